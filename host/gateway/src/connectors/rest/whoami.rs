//! Asks the application whose credential this is.

use countersign_core::policy::Facts;
use countersign_core::refusal::Refusal;
use reqwest::StatusCode;
use secrecy::SecretString;

use super::client::Miss;
use super::filter::items;
use super::pages::Pages;
use super::path::Path;
use super::projection::{Picked, Projection, Slot};
use super::scope::Scope;
use super::spec::{Fact, Query};
use super::template::spelt;
use super::{Rest, refusals};
use crate::connectors::Identity;

impl Rest {
    pub(super) async fn identify(&self, credential: &SecretString) -> Result<Identity, Refusal> {
        let spec = &self.spec.whoami;
        let url = Scope::default().url(&self.api, &spec.get, &Query::new())?;
        let reply = match self.client.read(url, credential).await {
            Err(Miss::Absent(StatusCode::FORBIDDEN)) => return Err(refusals::credential_rejected()),
            reply => reply.map_err(unreadable)?.1,
        };
        let required = |path| {
            let text = one(texts_at(path, &reply)?)?;
            text.filter(|text| !text.is_empty()).ok_or_else(refusals::misshapen)
        };
        let me = Identity::new(required(&spec.id)?, required(&spec.name)?, Facts::default());

        let scope = Scope::new(&me);
        let read = |fact| self.fact(fact, &reply, &scope, credential);
        let mut facts = Facts::default();
        facts.tenant = one(read(spec.tenant.as_deref()).await?)?;
        facts.roles.extend(read(spec.roles.as_deref()).await?);
        facts.permissions.extend(read(spec.permissions.as_deref()).await?);
        for (name, fact) in &spec.attributes {
            let value = one(read(Some(fact)).await?)?;
            facts.attributes.extend(value.map(|value| (name.clone(), value)));
        }
        Ok(Identity::new(me.id, me.name, facts))
    }

    /// The values of `fact`, from whoami's `reply` or from a route of its own.
    async fn fact(
        &self,
        fact: Option<&Fact>,
        reply: &str,
        scope: &Scope,
        credential: &SecretString,
    ) -> Result<Vec<String>, Refusal> {
        let Some(fact) = fact else { return Ok(Vec::new()) };
        let Some(route) = &fact.get else { return texts_at(&fact.from, reply) };
        let url = scope.url(&self.api, route, &fact.query)?;
        if fact.paging.is_none() && fact.rows.is_none() {
            let (_, reply) = self.client.read(url, credential).await.map_err(unreadable)?;
            return texts_at(&fact.from, &reply);
        }

        let (mut projection, mut values) = (Projection::default(), Vec::new());
        let slot = projection.add(&fact.from);
        let (rows, paging) = (fact.rows.as_ref(), fact.paging.as_deref());
        let pages = Pages { url, rows, paging, enough: usize::MAX };
        let read = self.each_row(credential, pages, &projection, |row| {
            values.extend(texts(row, slot)?);
            Ok(true)
        });
        if read.await.map_err(unreadable)? { Ok(values) } else { Err(refusals::incomplete()) }
    }
}

fn texts_at(path: &Path, reply: &str) -> Result<Vec<String>, Refusal> {
    let mut projection = Projection::default();
    let slot = projection.add(path);
    texts(&projection.pick(reply)?, slot)
}

/// Null means that the person has none. A reply that lacks the path tells nothing.
fn texts(picked: &Picked<'_>, slot: Slot) -> Result<Vec<String>, Refusal> {
    let value = picked.value(slot)?.ok_or_else(refusals::misshapen)?;
    Ok(items(&value).iter().filter_map(spelt).map(Into::into).collect())
}

fn one(mut values: Vec<String>) -> Result<Option<String>, Refusal> {
    if values.len() > 1 { Err(refusals::misshapen()) } else { Ok(values.pop()) }
}

fn unreadable(miss: Miss) -> Refusal {
    match miss {
        Miss::Absent(status) => refusals::status(status),
        Miss::Failed(refusal) => refusal,
    }
}
