//! One call or one confirmation: one person, one catalog and one set of policies throughout.

use std::sync::{Arc, Mutex};

use countersign_core::catalog::{Catalog, Entity, Parameter};
use countersign_core::json::{Json, Object};
use countersign_core::policy::Subject;
use countersign_core::profile::Profile;
use countersign_core::redact::Redactor;
use countersign_core::refusal::{Code, Refusal};
use countersign_core::result::{Head, ToolResult};
use countersign_core::view::View;
use countersign_store::{Charge, Entry, Event, Holder, StoreError, Token};

use super::identify::Facts;
use super::{Judge, Shared};
use crate::connector::Caller;

pub(super) struct Turn<'a> {
    pub(super) gateway: &'a Shared,
    pub(super) holder: &'a Holder,
    pub(super) assistant: &'a Token,
    pub(super) caller: Caller,
    pub(super) catalog: Arc<Catalog>,
    pub(super) redactor: &'a Redactor,
    pub(super) judge: Judge,
    pub(super) profile: &'a Profile,
    /// What the answer costs. It is taken together with the turn's audit entry.
    pub(super) owed: Mutex<Vec<Charge>>,
}

impl<'a> Turn<'a> {
    /// Begins a turn for the assistant that is `holder`, on what was lately learnt of its person.
    pub(super) async fn recent(
        gateway: &'a Shared,
        holder: &'a Holder,
        redactor: &'a Redactor,
    ) -> Result<Self, Refusal> {
        let caller = gateway.identify(holder, Facts::Recent).await?;
        let catalog = gateway.application.catalog(&caller).await?;
        let mut turn =
            Self::unchecked(gateway, holder, &holder.token, redactor, caller, catalog).await?;
        turn.close_unbound(&Arc::clone(&turn.catalog)).await?;
        if gateway.settings.cache_verdicts {
            turn.judge.allow_recall();
        }
        Ok(turn)
    }

    /// Begins a turn for `holder`'s person, judged as the doing of `assistant`. The `catalog` may
    /// be only the part that the turn needs.
    pub(super) async fn over(
        gateway: &'a Shared,
        holder: &'a Holder,
        assistant: &'a Token,
        redactor: &'a Redactor,
        caller: Caller,
        catalog: Arc<Catalog>,
    ) -> Result<Self, Refusal> {
        let mut turn =
            Self::unchecked(gateway, holder, assistant, redactor, caller, catalog).await?;
        turn.close_unbound_in_part().await?;
        Ok(turn)
    }

    /// A turn in which nothing has been closed yet for a restriction that names nothing.
    async fn unchecked(
        gateway: &'a Shared,
        holder: &'a Holder,
        assistant: &'a Token,
        redactor: &'a Redactor,
        caller: Caller,
        catalog: Arc<Catalog>,
    ) -> Result<Self, Refusal> {
        let profile = gateway.settings.profiles.get(&assistant.profile).ok_or_else(|| {
            let message = "The assistant's credential has a profile that is not configured.";
            Refusal::new(Code::NotAuthorised, message)
        })?;
        // An application that describes itself could not be checked for this at load.
        if gateway.mounts.by_name.keys().any(|name| catalog.tool(name).is_some()) {
            return Err(connector_fault("has a tool with the name of one of the gateway's"));
        }
        gateway.store.keep(catalog.digest(), || catalog.to_json().into()).await?;
        let subject = Subject {
            id: holder.person.clone(),
            channel: Subject::CHANNEL.into(),
            assistant: assistant.label.clone(),
            profile: assistant.profile.clone(),
            facts: Arc::clone(&caller.identity.facts),
        };
        let judge = Judge::new(
            gateway.policies(),
            gateway.switches(holder).await?,
            Arc::clone(&catalog),
            subject,
            gateway.lanes.of(&holder.person),
            gateway.metrics.decisions.clone(),
        );
        let owed = Mutex::default();
        Ok(Self { gateway, holder, assistant, caller, catalog, redactor, judge, profile, owed })
    }

    /// An entry about a change of the gateway's own state. The call's own entry has its decisions.
    pub(super) fn entry(&self, event: Event) -> Entry {
        Entry { tenant: self.caller.identity.facts.tenant.clone(), ..self.holder.entry(event) }
    }

    /// `entry`, with this turn's digests and the decisions that no earlier entry has.
    pub(super) fn attest(&self, entry: Entry) -> Result<Entry, StoreError> {
        let entry = Entry { connector: Some(self.gateway.application.digest()), ..entry };
        self.judge.attest(entry)
    }

    /// The entity called `name`, as this person may see it.
    pub(super) fn view(&self, name: &str) -> Result<View<'_>, Refusal> {
        self.judge.view(self.entity(name)?)
    }

    /// The `parameters` that reveal nothing off the whitelist, and then the others.
    pub(super) fn open_and_closed<'p>(
        &self,
        view: &View<'_>,
        parameters: &'p [Parameter],
    ) -> Result<[Vec<&'p Parameter>; 2], Refusal> {
        let [mut open, mut closed] = [Vec::new(), Vec::new()];
        for parameter in parameters {
            let mut is_open = view.offers(parameter);
            for other in &parameter.covers_elsewhere {
                is_open &= self.view(&other.entity)?.is_clear(&other.field);
            }
            if is_open { &mut open } else { &mut closed }.push(parameter);
        }
        Ok([open, closed])
    }

    /// An application may answer a credential that it no longer knows with an empty list.
    pub(super) async fn trust_empty_list(&self) -> Result<(), Refusal> {
        self.gateway.identify(self.holder, Facts::Fresh).await.map(drop)
    }

    /// An answer whose `data` has a list under `key`, shortened from its end until the result is
    /// within its limit. It also gives how many items are left.
    pub(super) fn answer_list(
        &self,
        tool: &str,
        head: &Head<'_>,
        mut data: Object<'_>,
        key: &str,
    ) -> (ToolResult, usize) {
        loop {
            let result = ToolResult::answer_from(tool, head, &data, self.redactor);
            let (size, most) = (result.size(), self.gateway.settings.limits.result_bytes.get());
            let Some(Json::List(items)) = data.get_mut(key) else { return (result, 0) };
            if size <= most || items.len() <= 1 {
                return (result, items.len());
            }
            items.truncate((items.len() * most / size).max(1));
            data.set("more", true);
        }
    }

    fn entity(&self, name: &str) -> Result<&Entity, Refusal> {
        self.catalog
            .entity(name)
            .ok_or_else(|| connector_fault("names an entity that it does not declare"))
    }
}

/// The connector broke its side of the contract, so nothing that it said can be relied on.
pub(super) fn connector_fault(how: &str) -> Refusal {
    tracing::error!("the connector {how}");
    Refusal::new(Code::ApplicationUnavailable, format!("The connector {how}. Nothing was done."))
}

/// The one answer for a record or a card that is missing, and for one that is someone else's.
pub(super) fn not_found() -> Refusal {
    Refusal::new(
        Code::NotFound,
        "Nothing was found under that name. It does not exist, or the person cannot see it.",
    )
}
