//! The policies in force, as one set.

use std::sync::Arc;

use countersign_core::budget::Budget;
use countersign_core::evidence::PolicyDigests;
use countersign_core::scope::Scope;
use countersign_policy::decision::with_candidate;
use countersign_policy::verdicts::VerdictCache;
use countersign_policy::{LoadedPolicies, Policy, PolicySet, StatedTrust, TrustRecord, budgets_of};
use countersign_store::{Store, StoreError};

use crate::pipeline::bindings::Bindings;

/// Immutable. A reload creates a new set, and a call keeps the set that it started with.
pub(crate) struct Policies {
    pub(crate) in_force: PolicySet,
    /// Each monitored policy, and the set that would result from enforcing it.
    pub(crate) candidates: Vec<(Policy, PolicySet)>,
    pub(crate) digests: Arc<[PolicyDigests]>,
    /// Those of all the gateway's policies, as the log's last load has them.
    pub(crate) loaded: Arc<[PolicyDigests]>,
    /// Cached verdicts of the enforced policies.
    pub(crate) verdicts: VerdictCache,
    /// Which restrictions fail to resolve, and for whom.
    pub(crate) bindings: Bindings,
    /// The budgets that their settings declare.
    pub(crate) budgets: Vec<Arc<Budget>>,
    admissions: Vec<TrustRecord>,
}

impl Policies {
    /// Those of `all` that apply to `scope`.
    ///
    /// The gateway's own tools answer to every policy, so that a restriction on one holds wherever
    /// it is written. The names in settings are each application's to check.
    pub(crate) fn of(all: &LoadedPolicies, scope: &Scope) -> Self {
        let own = match &scope.name {
            Some(name) => all.of_application(name),
            None if scope.is_among_several() => {
                LoadedPolicies { standard: Vec::new(), ..all.clone() }
            }
            None => all.clone(),
        };
        Self { loaded: digests_of(all), ..Self::new(own, scope) }
    }

    fn new(configured: LoadedPolicies, scope: &Scope) -> Self {
        let digests = digests_of(&configured);
        let LoadedPolicies { in_force, monitored, admissions, standard, .. } = configured;
        let budgets = budgets_of(&in_force).into_iter().filter(|_| *scope != Scope::of_gateway());
        let budgets = budgets.map(Arc::unwrap_or_clone);
        let budgets =
            budgets.map(|it| Budget { name: scope.key(&it.name).into(), ..it }.into()).collect();
        let in_force = PolicySet::new(in_force);
        let candidates =
            monitored.iter().map(|it| (it.clone(), with_candidate(&in_force, it))).collect();
        let (verdicts, bindings) = (VerdictCache::default(), Bindings::new(standard));
        let loaded = Arc::clone(&digests);
        Self { in_force, candidates, digests, loaded, verdicts, bindings, budgets, admissions }
    }

    /// If `stated` withdraws trust from one of these policies, returns the remaining set and why.
    ///
    /// Each policy narrows what the others allow, so dropping just one could grant more. All the
    /// enforced policies therefore stop together, and likewise all the monitored ones.
    pub(crate) fn after_withdrawal(
        &self,
        stated: &StatedTrust,
        scope: &Scope,
    ) -> Option<(Self, String)> {
        let (monitored, in_force): (Vec<_>, Vec<_>) =
            self.admissions.iter().cloned().partition(|it| it.monitor);
        let withdrawn = |all: &[TrustRecord]| all.iter().find_map(|it| stated.withdraws(it));
        if let Some(why) = withdrawn(&in_force) {
            let outcome = format!("Nothing is offered until the files load, since {why}");
            return Some((Self::new(LoadedPolicies::default(), scope), outcome));
        }
        let outcome = format!("Monitoring has stopped, since {}", withdrawn(&monitored)?);
        let (admissions, in_force) = (in_force, self.in_force.policies().to_vec());
        let standard = self.bindings.settings.clone();
        let left = LoadedPolicies { in_force, admissions, standard, ..LoadedPolicies::default() };
        Some((Self::new(left, scope), outcome))
    }

    /// Stores each component and its settings under the digests that audit entries will name.
    pub(crate) async fn keep_in(&self, store: &Store) -> Result<(), StoreError> {
        for policy in
            self.in_force.policies().iter().chain(self.candidates.iter().map(|(it, _)| it))
        {
            store.audit().keep(policy.digest(), || policy.component().to_vec()).await?;
            store.audit().keep(policy.settings_digest(), || policy.settings_json()).await?;
        }
        Ok(())
    }
}

fn digests_of(LoadedPolicies { in_force, monitored, .. }: &LoadedPolicies) -> Arc<[PolicyDigests]> {
    let all = in_force.iter().map(|it| (it, false)).chain(monitored.iter().map(|it| (it, true)));
    countersign_policy::decision::digests(all)
}
