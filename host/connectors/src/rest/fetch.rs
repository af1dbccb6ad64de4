//! Reads one record.

use countersign_core::record::{Fetched, RawReply};
use countersign_core::refusal::Refusal;
use countersign_engine::connector::Wanted;
use reqwest::StatusCode;
use reqwest::header::ETAG;

use super::client::{Miss, Reply};
use super::key::Parts;
use super::list::{Keep, Search};
use super::rows::{Reader, Row, values_in};
use super::spec::EntitySpec;
use super::{Session, Transport};
use crate::refusals;

enum Sought {
    Found(Box<Row>),
    /// The record does not exist, or the person has lost access to its parent or list.
    Missing,
    /// The record may exist, but it is hidden from the person or fails the entity's guard.
    Withheld,
}

impl<'a> Session<'a> {
    /// The record `id`. A missing one is `Gone` only if its parent or list is still readable.
    pub(super) async fn fetch(
        self,
        entity: &EntitySpec,
        id: &str,
        wanted: &Wanted,
    ) -> Result<Fetched, Refusal> {
        let parts = entity.key.parse(id, "ids")?;
        Ok(match self.seek(entity, &parts, &entity.wanted(wanted, None)).await? {
            Sought::Found(row) => Fetched::Found(row.record),
            Sought::Missing if self.can_read_container(entity, &parts).await? => Fetched::Gone,
            Sought::Missing | Sought::Withheld => Fetched::OutOfReach,
        })
    }

    /// The record whose `id` the assistant gave at `path`.
    pub(super) async fn record(
        self,
        entity: &EntitySpec,
        id: &str,
        path: &str,
        fields: &[&str],
    ) -> Result<Row, Refusal> {
        self.record_with(entity, &entity.key.parse(id, path)?, fields).await
    }

    pub(super) async fn record_with(
        self,
        entity: &EntitySpec,
        parts: &Parts,
        fields: &[&str],
    ) -> Result<Row, Refusal> {
        match self.seek(entity, parts, fields).await? {
            Sought::Found(row) => Ok(*row),
            Sought::Missing | Sought::Withheld => Err(refusals::not_found()),
        }
    }

    async fn seek(
        self,
        entity: &EntitySpec,
        parts: &Parts,
        fields: &[&str],
    ) -> Result<Sought, Refusal> {
        let Some(route) = entity.own_route() else {
            return Box::pin(self.seek_in_list(entity, parts, fields)).await;
        };
        let mut parts = parts.clone();
        if let Some(parent) = self.spelling_parent(entity)? {
            let Sought::Found(holder) = Box::pin(self.seek(parent, &parts, &[])).await? else {
                return Ok(Sought::Withheld);
            };
            parts.extend(holder.parts);
        }
        let scope = self.scope().within(&entity.key, &parts);
        let request = self.rest.request(route, &scope)?;
        let Reply { headers, body, .. } =
            match self.rest.reply_to(request, &self.caller.credential).await {
                Ok(reply) => reply,
                Err(Miss::Absent(StatusCode::NOT_FOUND | StatusCode::GONE)) => {
                    return Ok(Sought::Missing);
                }
                Err(Miss::Absent(_)) => return Ok(Sought::Withheld),
                Err(Miss::Failed(refusal)) => return Err(refusal),
            };
        let reader = Reader::new(entity, None, fields, &scope, &self.rest.links)?;
        let row = reader.row(&reader.projection.pick_at(entity.row.as_ref(), &body)?)?;
        let Some(mut row) = row else { return Ok(Sought::Withheld) };
        if fields.contains(&EntitySpec::WHOLE_ROW) {
            // A write may send back what lies beside the row, and an error may then quote it.
            let mut processes = self.rest.spec.processes.values();
            if processes.any(|it| it.copies() && it.entity.as_ref() == Some(&entity.name)) {
                row.record.undeclared = values_in(&body, entity);
            }
            let etag = headers.get(ETAG).and_then(|it| it.to_str().ok()).map(Into::into);
            row.record.reply = Some(RawReply { body: body.into_inner(), etag }.into());
        }
        Ok(Sought::Found(row.into()))
    }

    /// The parent of `entity`, if it must be read to get the canonical spelling of the id.
    fn spelling_parent(self, entity: &EntitySpec) -> Result<Option<&'a EntitySpec>, Refusal> {
        let key = &entity.key;
        let is_needed =
            key.stands_alone() && key.parts.iter().any(|it| it.inherited && it.is_free_text());
        let parent = entity.parent.as_deref().filter(|_| is_needed);
        let parent = parent.map(|name| self.rest.entity(name)).transpose()?;
        Ok(parent.filter(|parent| parent.can_be_read()))
    }

    async fn seek_in_list(
        self,
        entity: &EntitySpec,
        parts: &Parts,
        fields: &[&str],
    ) -> Result<Sought, Refusal> {
        let mut scope = self.scope().beside(&entity.key, parts);
        let mut parts = parts.clone();
        let parent = entity.parent.as_deref().filter(|_| entity.has_list(true));
        if let Some(parent) = parent {
            // A list under a missing parent may return anything, so the parent is read first.
            let parent = self.rest.entity(parent)?;
            let Sought::Found(holder) = self.seek(parent, &parts, &[]).await? else {
                return Ok(Sought::Withheld);
            };
            scope = scope.within(&parent.key, &holder.parts);
            parts.extend(holder.parts);
        }
        let id = entity.key.spell(&mut parts).ok_or_else(refusals::not_found)?;
        let (nested, keep) = (parent.is_some(), Keep::Id(&id));
        let mut found =
            self.collect(Search { entity, scope: &scope, nested, fields, keep }).await?;
        match found.rows.pop_front() {
            Some(row) => Ok(Sought::Found(row.into())),
            None if found.cut_short => Err(refusals::incomplete()),
            None if found.unavailable.is_empty() => Ok(Sought::Missing),
            None => Ok(Sought::Withheld),
        }
    }

    /// Whether the person can still read the record's parent or, if it has none, its list.
    async fn can_read_container(self, entity: &EntitySpec, parts: &Parts) -> Result<bool, Refusal> {
        if let Some(parent) = &entity.parent {
            let parent = self.seek(self.rest.entity(parent)?, parts, &[]).await?;
            return Ok(matches!(parent, Sought::Found(_)));
        }
        // A status may hide a lack of access. Here the file says which answer means "no such record".
        if entity.list.is_empty() && matches!(self.rest.transport, Transport::Routed(_)) {
            return Ok(true);
        }
        // An `each` list silently omits the rows under records that the person can no longer see.
        if entity.list.iter().any(|route| route.each.is_some()) {
            return Ok(false);
        }
        let scope = self.scope().beside(&entity.key, parts);
        let search =
            Search { entity, scope: &scope, nested: false, fields: &[], keep: Keep::First(1) };
        Ok(self.collect(search).await.is_ok_and(|found| found.unavailable.is_empty()))
    }
}
