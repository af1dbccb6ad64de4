//! The policies in force, as one set.

use std::sync::Arc;

use countersign_core::evidence::PolicyDigests;
use countersign_policy::decision::with_candidate;
use countersign_policy::verdicts::VerdictCache;
use countersign_policy::{LoadedPolicies, Policy, PolicySet, StatedTrust, TrustRecord};
use countersign_store::{Store, StoreError};

use crate::pipeline::bindings::Bindings;

/// It never changes. A reload makes a new one, and a turn keeps the one that it began with.
pub(crate) struct Policies {
    pub(crate) in_force: PolicySet,
    /// Each monitored policy, and the set as it would be with it.
    pub(crate) candidates: Vec<(Policy, PolicySet)>,
    pub(crate) digests: Arc<[PolicyDigests]>,
    /// What those in force have answered.
    pub(crate) verdicts: VerdictCache,
    /// Which of their restrictions name nothing for whom.
    pub(crate) bindings: Bindings,
    admissions: Vec<TrustRecord>,
}

impl Policies {
    pub(crate) fn new(configured: LoadedPolicies) -> Self {
        let LoadedPolicies { in_force, monitored, admissions, standard } = configured;
        let all =
            in_force.iter().map(|it| (it, false)).chain(monitored.iter().map(|it| (it, true)));
        let digests = countersign_policy::decision::digests(all);
        let in_force = PolicySet::new(in_force);
        let candidates =
            monitored.iter().map(|it| (it.clone(), with_candidate(&in_force, it))).collect();
        let (verdicts, bindings) = (VerdictCache::default(), Bindings::new(standard));
        Self { in_force, candidates, digests, verdicts, bindings, admissions }
    }

    /// If `stated` no longer trusts one of these policies: the set that is left, and why.
    ///
    /// Each policy narrows what the others allow, so to drop one alone could grant more. Those in
    /// force therefore all stop together, and so do the monitored ones.
    pub(crate) fn after_withdrawal(&self, stated: &StatedTrust) -> Option<(Self, String)> {
        let (monitored, in_force): (Vec<_>, Vec<_>) =
            self.admissions.iter().cloned().partition(|it| it.monitor);
        let withdrawn = |all: &[TrustRecord]| all.iter().find_map(|it| stated.withdraws(it));
        if let Some(why) = withdrawn(&in_force) {
            let outcome = format!("Nothing is offered until the files load, since {why}");
            return Some((Self::new(LoadedPolicies::default()), outcome));
        }
        let outcome = format!("Monitoring has stopped, since {}", withdrawn(&monitored)?);
        let (admissions, in_force) = (in_force, self.in_force.policies().to_vec());
        let standard = self.bindings.settings.clone();
        let left = LoadedPolicies { in_force, monitored: Vec::new(), admissions, standard };
        Some((Self::new(left), outcome))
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
