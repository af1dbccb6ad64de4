//! Asks the application whose credential this is.

use countersign_core::policy::Facts;
use countersign_core::refusal::Refusal;
use countersign_engine::connector::Identity;
use reqwest::StatusCode;
use secrecy::SecretString;

use super::Rest;
use super::client::{Miss, Reply};
use super::filter::items;
use super::pages::{Pages, announces_more};
use super::path::Path;
use super::projection::{Picked, Projection, Slot};
use super::scope::Scope;
use super::spec::Fact;
use super::template::spelt;
use crate::refusals;

impl Rest {
    pub(super) async fn identify(&self, credential: &SecretString) -> Result<Identity, Refusal> {
        let spec = self.spec.whoami.as_ref().ok_or_else(refusals::undeclared)?;
        let request = self.request(spec.route(), &Scope::default())?;
        let reply = match self.reply_to(request, credential).await {
            Err(Miss::Absent(StatusCode::FORBIDDEN)) => return Err(refusals::credential_rejected()),
            reply => reply.map_err(Miss::into_refusal)?.body,
        };
        let required = |key, path| {
            let text = one(key, texts_at(key, path, &reply)?)?;
            text.filter(|text| !text.is_empty()).ok_or_else(|| lacks(key))
        };
        let (id, name) = (required("id", &spec.id)?, required("name", &spec.name)?);
        let me = Identity::new(id, name, Facts::default());

        let scope = Scope::new(&me);
        let read = |key, fact| self.fact(key, fact, &reply, &scope, credential);
        let mut facts = Facts::default();
        facts.tenant = one("tenant", read("tenant", spec.tenant.as_deref()).await?)?;
        facts.roles.extend(read("roles", spec.roles.as_deref()).await?);
        facts.permissions.extend(read("permissions", spec.permissions.as_deref()).await?);
        for (name, fact) in &spec.attributes {
            let value = one("attributes", read("attributes", Some(fact)).await?)?;
            facts.attributes.extend(value.map(|value| (name.clone(), value)));
        }
        Ok(Identity::new(me.id, me.name, facts))
    }

    /// The values of the `fact` under `key`, from whoami's `reply` or from a route of its own.
    async fn fact(
        &self,
        key: &str,
        fact: Option<&Fact>,
        reply: &str,
        scope: &Scope,
        credential: &SecretString,
    ) -> Result<Vec<String>, Refusal> {
        let Some(fact) = fact else { return Ok(Vec::new()) };
        if !fact.has_route() {
            return texts_at(key, &fact.from, reply);
        }
        let request = self.request(fact.route(), scope)?;
        if fact.paging.is_none() && fact.rows.is_none() {
            let Reply { headers, body, .. } =
                self.reply_to(request, credential).await.map_err(Miss::into_refusal)?;
            let values = texts_at(key, &fact.from, &body)?;
            let is_partial =
                fact.from.is_list() && announces_more(&headers, &body, &fact.from, values.len());
            return if is_partial { Err(refusals::incomplete()) } else { Ok(values) };
        }

        let (mut projection, mut values) = (Projection::default(), Vec::new());
        let slot = projection.add(&fact.from);
        let (rows, paging) = (fact.rows.as_ref(), fact.paging.as_deref());
        let pages = Pages { request, rows, paging, enough: usize::MAX };
        let read = self.each_row(credential, pages, &projection, |row| {
            values.extend(texts(key, row, slot)?);
            Ok(true)
        });
        read.await
            .map_err(Miss::into_refusal)?
            .is_whole
            .then_some(values)
            .ok_or_else(refusals::incomplete)
    }
}

fn texts_at(key: &str, path: &Path, reply: &str) -> Result<Vec<String>, Refusal> {
    let mut projection = Projection::default();
    let slot = projection.add(path);
    texts(key, &projection.pick(reply)?, slot)
}

/// Null means that the person has no such value. A reply that lacks the path is an error.
fn texts(key: &str, picked: &Picked<'_>, slot: Slot) -> Result<Vec<String>, Refusal> {
    let value = picked.value(slot)?.ok_or_else(|| lacks(key))?;
    Ok(items(&value).iter().filter_map(spelt).map(Into::into).collect())
}

fn one(key: &str, mut values: Vec<String>) -> Result<Option<String>, Refusal> {
    if values.len() > 1 { Err(lacks(key)) } else { Ok(values.pop()) }
}

fn lacks(key: &str) -> Refusal {
    refusals::lacks(&format!("whoami.{key}"))
}
