//! The context of one call or confirmation, with a fixed person, catalog and set of policies.

use std::sync::{Arc, Mutex};

use countersign_core::catalog::Catalog;
use countersign_core::policy::Subject;
use countersign_core::profile::Profile;
use countersign_core::redact::Redactor;
use countersign_core::refusal::{Code, Refusal};
use countersign_core::result::{Head, ToolResult};
use countersign_core::view::View;
use countersign_store::{Charge, Entry, Event, Holder, Proposal, StoreError, StoredCard, Token};
use serde_json::Value;

use crate::connector::Caller;
use crate::pipeline::attempt::Attempt;
use crate::pipeline::call_check::CallCheck;
use crate::pipeline::closed;
use crate::pipeline::identify::Freshness;
use crate::pipeline::judge::Judge;
use crate::pipeline::offered_processes::OfferedProcesses;
use crate::pipeline::offered_tools::OfferedTools;
use crate::pipeline::refusals::{connector_fault, not_found};
use crate::pipeline::related::LookedUp;
use crate::pipeline::rows::{KeptParents, RowJudge};
use crate::pipeline::services::Services;
use crate::pipeline::spend::Spending;

pub(crate) struct CallContext<'a> {
    pub(crate) services: &'a Services,
    pub(crate) holder: &'a Holder,
    pub(crate) assistant: &'a Token,
    pub(crate) caller: Caller,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) redactor: &'a Redactor,
    pub(crate) judge: Arc<Judge>,
    pub(crate) profile: &'a Profile,
    /// Budget charges for the answer, applied together with the call's audit entry.
    pub(crate) owed: Mutex<Vec<Charge>>,
    pub(crate) parents: KeptParents,
    pub(crate) related: LookedUp,
    pub(crate) attempt: Attempt,
}

/// How much of the person's catalog a context has.
#[derive(PartialEq)]
enum Extent {
    Whole,
    Part,
}

impl<'a> CallContext<'a> {
    /// A context for a call by the assistant `holder`. It may use a cached identity and verdicts.
    pub(crate) async fn for_call(
        services: &'a Services,
        holder: &'a Holder,
        redactor: &'a Redactor,
    ) -> Result<Self, Refusal> {
        let caller = services.identify(holder, Freshness::Recent).await?;
        let catalog = services.application.catalog(&caller).await?;
        Self::new(services, holder, &holder.token, redactor, caller, (catalog, Extent::Whole)).await
    }

    /// A context for confirming `proposal`, with a fresh identity and no cached verdicts.
    pub(crate) async fn for_confirmation(
        services: &'a Services,
        holder: &'a Holder,
        proposal: &'a Proposal,
        redactor: &'a Redactor,
    ) -> Result<Self, Refusal> {
        let caller = services.identify(holder, Freshness::Fresh).await?;
        let listed = proposal.continues.iter().flat_map(|it| &it.entities);
        let quoted = proposal.changes().flat_map(|it| &it.quoted.related).map(|it| &it.entity);
        let entities = proposal.changes().flat_map(|it| &it.entity).chain(listed).chain(quoted);
        let entities: Vec<_> = entities.map(String::as_str).collect();
        let mut catalogs = Vec::new();
        for process in proposal.processes() {
            catalogs.push(match proposal.host_call {
                Some(_) => services.application.catalog(&caller).await?,
                None => services.application.catalog_afresh(&caller, process, &entities).await?,
            });
        }
        catalogs.dedup_by(|one, other| Arc::ptr_eq(one, other));
        let catalog = match &catalogs[..] {
            [one] => Arc::clone(one),
            several => Catalog::union(several.iter().map(|it| &**it)).into(),
        };
        Self::with_catalog(services, holder, &proposal.assistant, redactor, caller, catalog).await
    }

    /// A context for `holder`'s person, in which policies see `assistant` as the caller. `catalog`
    /// may be only the part that the call needs.
    pub(crate) async fn with_catalog(
        services: &'a Services,
        holder: &'a Holder,
        assistant: &'a Token,
        redactor: &'a Redactor,
        caller: Caller,
        catalog: Arc<Catalog>,
    ) -> Result<Self, Refusal> {
        Self::new(services, holder, assistant, redactor, caller, (catalog, Extent::Part)).await
    }

    async fn new(
        services: &'a Services,
        holder: &'a Holder,
        assistant: &'a Token,
        redactor: &'a Redactor,
        mut caller: Caller,
        (catalog, extent): (Arc<Catalog>, Extent),
    ) -> Result<Self, Refusal> {
        let profile = services.settings.profiles.get(&assistant.profile).ok_or_else(|| {
            let message = "The assistant's credential has a profile that is not configured.";
            Refusal::new(Code::NotAuthorised, message)
        })?;
        // An application that describes itself could not be checked for this at load.
        if services.mounts.by_name.keys().any(|name| catalog.tool(name).is_some()) {
            return Err(connector_fault("has a tool with the name of one of the gateway's"));
        }
        services.store.audit().keep(catalog.digest(), || catalog.to_json().into()).await?;
        let subject = Subject {
            id: holder.person.clone(),
            application: services.settings.application.clone(),
            account: Some(&caller.identity.id).filter(|it| **it != holder.person).cloned(),
            channel: Subject::CHANNEL.into(),
            assistant: assistant.label.clone(),
            profile: assistant.profile.clone(),
            facts: Arc::clone(&caller.identity.facts),
            time: None,
        };
        let mut judge = Judge::new(
            services.policies(),
            services.switches(holder).await?,
            Arc::clone(&catalog),
            subject.at(services.store.now()),
            services.admission.of(&holder.person),
            services.metrics.decisions.clone(),
        );
        let policies = judge.policies();
        judge.close(match extent {
            Extent::Whole => {
                closed::in_whole(services, policies, holder, &caller, &catalog).await?
            }
            Extent::Part => closed::in_part(services, policies, holder, &caller, &catalog).await?,
        });
        if extent == Extent::Whole && services.settings.cache_verdicts {
            judge.enable_cache();
        }
        let judge = Arc::new(judge);
        caller.row_filter = Some(Arc::new(RowJudge::new(&judge, redactor)));
        let (owed, parents, related) = Default::default();
        Ok(Self {
            services,
            holder,
            assistant,
            caller,
            catalog,
            redactor,
            judge,
            profile,
            owed,
            parents,
            related,
            attempt: Attempt::default(),
        })
    }

    /// An audit entry for a change to the gateway's state. Decisions go in the call's own entry.
    pub(crate) fn entry(&self, event: Event) -> Entry {
        Entry { tenant: self.caller.identity.facts.tenant.clone(), ..self.holder.entry(event) }
    }

    /// Adds to `entry` this call's digests, and the decisions that no earlier entry recorded.
    pub(crate) fn attest(&self, entry: Entry) -> Result<Entry, StoreError> {
        let connector = Some(self.services.application.digest());
        let shared_account = self.services.account.is_shared();
        self.judge.attest(Entry { connector, shared_account, ..entry })
    }

    /// The person's card `id`. One of another application is as if missing.
    pub(crate) async fn card(&self, id: &str) -> Result<StoredCard, Refusal> {
        let card = self.services.store.cards().card(&self.holder.person, id).await?;
        card.filter(|it| it.belongs_to(self.services.scope())).ok_or_else(not_found)
    }

    /// The entity called `name`, as this person may see it.
    pub(crate) fn view(&self, name: &str) -> Result<View<'_>, Refusal> {
        self.judge.view_of(name)
    }

    /// Rechecks the credential, since an application may answer a revoked one with an empty list.
    pub(crate) async fn recheck_credential(&self) -> Result<(), Refusal> {
        self.services.identify(self.holder, Freshness::Fresh).await.map(drop)
    }

    /// An answer whose `data` has a list under `key`, which is shortened to fit the limit.
    pub(crate) fn answer_list(
        &self,
        tool: &str,
        head: &Head<'_>,
        mut data: Value,
        key: &str,
    ) -> ToolResult {
        let length = data[key].as_array().map_or(0, Vec::len);
        let shortened = |count| {
            if let Some(items) = data[key].as_array_mut().filter(|_| count < length) {
                items.truncate(count);
                data["more"] = true.into();
            }
            data.clone()
        };
        let max_bytes = self.services.settings.limits.result_bytes.get();
        ToolResult::fitted(tool, head, (length, max_bytes), self.redactor, shortened).0
    }

    pub(crate) fn tools(&self) -> OfferedTools<'_> {
        OfferedTools {
            processes: self.processes(),
            judge: &self.judge,
            scope: self.services.scope(),
            mounts: &self.services.mounts,
            profile: self.profile,
            settings: &self.services.settings,
            redactor: self.redactor,
        }
    }

    pub(crate) fn processes(&self) -> OfferedProcesses<'_> {
        OfferedProcesses { judge: &self.judge, application: &*self.services.application }
    }

    pub(crate) fn call_check(&self) -> CallCheck<'_> {
        CallCheck { judge: &self.judge, redactor: self.redactor }
    }

    pub(crate) fn spending(&self) -> Spending<'_> {
        let Services { settings, store, .. } = self.services;
        Spending {
            budgets: [&settings.budgets, &self.judge.policies().budgets],
            subject: self.judge.subject(),
            store,
            owed: &self.owed,
        }
    }
}
