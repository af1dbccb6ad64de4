//! Read tools, and the selection of a process's records.

use countersign_core::arguments::Arguments;
use countersign_core::record::{Listing, Reading, Record, Related};
use countersign_core::refusal::{Code, Refusal};
use countersign_engine::connector::Wanted;
use futures_util::future::try_join_all;
use serde_json::Value;

use super::Session;
use super::client::Miss;
use super::key::Parts;
use super::list::{Collected, Keep, Search};
use super::names::{LookupCache, insist_on_spelling};
use super::path::Path;
use super::projection::Projection;
use super::request::Request;
use super::rows::Row;
use super::scope::Scope;
use super::spec::{EntitySpec, Nested, ToolSpec};
use super::template::spelt;
use crate::refusals;

impl Session<'_> {
    pub(super) async fn read(
        self,
        tool: &ToolSpec,
        arguments: &Arguments,
        wanted: &Wanted,
    ) -> Result<Reading, Refusal> {
        let entity = self.rest.entity(tool.entity())?;
        let fields = entity.wanted(wanted, tool.fields.as_deref());
        if tool.list.is_some() {
            return self.list(entity, arguments, &fields, wanted).await.map(Reading::List);
        }

        let mut row = self.named(entity, arguments, &fields).await?;
        if let Some(download) = entity.download.as_ref().filter(|it| fields.contains(&&*it.field)) {
            let text = self.download(entity, download, &row).await?;
            row.record.fields.extend(text.map(|text| (download.field.clone(), text.into())));
        }
        let scope = self.scope().within(&entity.key, &row.parts);
        let lists = tool.with.iter().filter(|(name, _)| wanted.nested.iter().all(|it| it == *name));
        let lists = lists.map(|(name, it)| self.nested(name, it, &scope, wanted));
        let lists = try_join_all(lists.collect::<Vec<_>>()).await?;
        row.record.related = lists.into_iter().flatten().collect();
        Ok(Reading::One(row.record))
    }

    /// Every record that matches `filter`, or `wanted.rows` of them.
    pub(super) async fn find(
        self,
        entity: &EntitySpec,
        filter: &Arguments,
        wanted: &Wanted,
    ) -> Result<Vec<Record>, Refusal> {
        let scope = &self.bind_filters(entity, filter, "filter.").await?;
        let nested = entity.parent_filter.is_some();
        let (fields, keep) = (&entity.wanted(wanted, None), Keep::First(wanted.rows));
        let found = self.search(Search { entity, scope, nested, fields, keep }).await?;
        if found.cut_short && found.rows.len() < wanted.rows {
            return Err(refusals::incomplete());
        }
        Ok(found.rows.into_iter().map(|row| row.record).collect())
    }

    async fn list(
        self,
        entity: &EntitySpec,
        arguments: &Arguments,
        fields: &[&str],
        wanted: &Wanted,
    ) -> Result<Listing, Refusal> {
        let scope = &self.bind_filters(entity, arguments, "").await?;
        // One extra row shows whether there are more.
        let rows = wanted.rows.saturating_add(1);
        let keep = wanted.sort.as_ref().map_or(Keep::First(rows), |sort| Keep::Sorted(rows, sort));
        let search = Search { entity, scope, nested: entity.parent_filter.is_some(), fields, keep };
        let found = self.search(search).await?;
        if found.cut_short && found.rows.is_empty() {
            return Err(refusals::incomplete());
        }
        let more = found.cut_short || found.rows.len() >= rows;
        let records = found.rows.into_iter().map(|row| row.record).collect();
        let mut listing = Listing::new(records, self.list_url(search).await?);
        (listing.more, listing.unavailable) = (more, found.unavailable);
        (listing.total, listing.is_sorted) = (found.total, found.is_sorted);
        if let Some((request, from)) = found.counter.filter(|_| more && wanted.total) {
            listing.total = Some(self.count(request, from.as_ref()).await?);
        }
        Ok(listing)
    }

    /// The filters as variables, with the parent's key if the list is read beneath one.
    async fn bind_filters(
        self,
        entity: &EntitySpec,
        filters: &Arguments,
        prefix: &str,
    ) -> Result<Scope, Refusal> {
        let scope = self.bind(&entity.filters, filters, prefix).await?;
        let holder = scope.holder(&entity.key).filter(|_| entity.parent_filter.is_some()).cloned();
        Ok(match entity.parent.as_deref().zip(holder) {
            Some((parent, parts)) => scope.within(&self.rest.entity(parent)?.key, &parts),
            None => scope,
        })
    }

    /// The number that the application answers `request` with, at the path `from`.
    async fn count(self, request: Request, from: Option<&Path>) -> Result<usize, Refusal> {
        let reply = self.rest.reply_to(request, &self.caller.credential).await;
        let body = reply.map_err(Miss::into_refusal)?.body;
        let count = Projection::one(from.unwrap_or(&Path::ROOT), &body)?;
        let count = count.as_ref().and_then(spelt).and_then(|it| it.parse().ok());
        count.ok_or_else(|| refusals::lacks("count"))
    }

    /// The rows of `search`. An application ignores a name that it does not have, or finds nothing
    /// under it. In both cases the filters' look-ups say whether that was the cause.
    async fn search(self, search: Search<'_>) -> Result<Collected, Refusal> {
        let found = self.collect(search).await;
        let is_in_doubt = match &found {
            // Rows that are all hidden are none.
            Ok(found) => found.rows.is_empty() || self.may_hide(&search.entity.name)?,
            Err(refusal) => refusal.code == Code::FilterIgnored,
        };
        if !is_in_doubt {
            return found;
        }
        let (mut scope, filters) = (search.scope.clone(), &search.entity.filters);
        let ids: Vec<_> = filters.keys().map(|name| format!("{name}.id")).collect();
        let used: Vec<_> = ids.iter().map(String::as_str).collect();
        let looked =
            self.look_up(filters, &used, &mut scope, "", &mut LookupCache::default()).await;
        let Some(unknown) = looked.err().filter(|it| it.hint.is_some()) else { return found };
        let Err(mut ignored) = found else { return Err(unknown) };
        ignored.hint = unknown.hint;
        Err(ignored)
    }

    /// The first `list_url` that can be filled in, or else the application's front page.
    async fn list_url(self, search: Search<'_>) -> Result<String, Refusal> {
        let links = &self.rest.links;
        for link in search.routes()?.into_iter().filter_map(|route| route.list_url.as_ref()) {
            let (mut scope, filters) = (search.scope.clone(), &search.entity.filters);
            // A failed look-up does not affect the rows. It only makes the link less specific.
            let used = link.variables();
            let _ = self.look_up(filters, &used, &mut scope, "", &mut LookupCache::default()).await;
            let path = link.path.encoded(|name| scope.get(name));
            if let Some(url) = path.and_then(|path| links.join(&path)) {
                return scope.with_query(url, &link.query).map(Into::into);
            }
        }
        Ok(format!("{}/", links.as_str()))
    }

    /// The record that a read tool's arguments name.
    async fn named(
        self,
        entity: &EntitySpec,
        arguments: &Arguments,
        fields: &[&str],
    ) -> Result<Row, Refusal> {
        if entity.key.parts.is_empty() {
            return self.record_with(entity, &Parts::new(), fields).await;
        }
        let argument = |name| arguments.get(name).and_then(Value::as_str).unwrap_or_default();
        let Some(parent) = entity.parent.as_deref().filter(|_| !entity.key.stands_alone()) else {
            return self.record(entity, argument("id"), "id", fields).await;
        };
        let parent = self.rest.entity(parent)?;
        let mut parts = parent.key.parse(argument("id"), "id")?;
        let own = entity.key.parse(argument(&entity.name), &entity.name)?;
        // Read the parent for its canonical id, unless searching its list will do so anyway.
        if entity.own_route().is_some() || !entity.has_list(true) {
            parts = self.record_with(parent, &parts, &[]).await?.parts;
        }
        parts.extend(own);
        let mut row = self.record_with(entity, &parts, fields).await?;
        let holder = parent.key.spell(&mut row.parts).ok_or_else(refusals::not_found)?;
        insist_on_spelling("id", argument("id"), &holder).map(|()| row)
    }

    /// A list nested in the record of `scope`. `None` if none of its fields is wanted.
    async fn nested(
        self,
        name: &str,
        nested: &Nested,
        scope: &Scope,
        wanted: &Wanted,
    ) -> Result<Option<Related>, Refusal> {
        let entity = self.rest.entity(&nested.list)?;
        let fields = &entity.wanted(wanted, None);
        if fields.iter().all(|it| *it == EntitySpec::PARENT) {
            return Ok(None);
        }
        let declared = nested.last.or(nested.first).filter(|_| wanted.nested.is_none());
        let most = declared.map_or(wanted.rows, Into::into);
        let keep = if nested.last.is_some() { Keep::Last } else { Keep::First };
        let keep = keep(most.saturating_add(1));
        let found = self.collect(Search { entity, scope, nested: true, fields, keep }).await?;
        if found.cut_short && (nested.last.is_some() || found.rows.is_empty()) {
            return Err(refusals::incomplete());
        }
        let spare = found.rows.len().saturating_sub(most);
        let skipped = if nested.last.is_some() { spare } else { 0 };
        let rows = found.rows.into_iter().skip(skipped).take(most).map(|row| row.record);
        let mut related = Related::new(name, &entity.name, rows.collect());
        (related.more, related.is_end) = (spare > 0 || found.cut_short, nested.last.is_some());
        Ok(Some(related))
    }
}
