//! The policies in force, as one set.

use std::sync::Arc;

use countersign_sandbox::{Policy, PolicySet};

use super::verdicts::Verdicts;
use crate::config::Configured;
use crate::decision::{PolicyDigests, with_candidate};
use crate::store::{Store, StoreError};

/// It never changes. A reload makes a new one, and a turn keeps the one that it began with.
pub(crate) struct Policies {
    pub(crate) in_force: PolicySet,
    /// Each monitored policy, and the set as it would be with it.
    pub(super) candidates: Vec<(Policy, PolicySet)>,
    pub(crate) digests: Arc<[PolicyDigests]>,
    /// What those in force have answered.
    pub(super) verdicts: Verdicts,
}

impl Policies {
    pub(crate) fn new(Configured { in_force, monitored }: Configured) -> Self {
        let all =
            in_force.iter().map(|it| (it, false)).chain(monitored.iter().map(|it| (it, true)));
        let digests = PolicyDigests::of(all);
        let in_force = PolicySet::new(in_force);
        let candidates =
            monitored.iter().map(|it| (it.clone(), with_candidate(&in_force, it))).collect();
        Self { in_force, candidates, digests, verdicts: Verdicts::default() }
    }

    /// Stores each component and its settings under the digests that audit entries will name.
    pub(super) async fn keep_in(&self, store: &Store) -> Result<(), StoreError> {
        for policy in
            self.in_force.policies().iter().chain(self.candidates.iter().map(|(it, _)| it))
        {
            store.keep(policy.digest(), || policy.component().to_vec()).await?;
            let mut settings = policy.settings().clone();
            settings.sort_all_objects();
            store.keep(policy.settings_digest(), || settings.to_string().into()).await?;
        }
        Ok(())
    }
}
