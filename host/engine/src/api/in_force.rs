//! The active policies: replacing them, and reporting on them.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use countersign_core::evidence::PolicyDigests;
use countersign_core::sync::lock;
use countersign_policy::{LoadedPolicies, StatedTrust, Unbound};
use tokio::sync::watch;

use crate::Error;
use crate::api::engine::Engine;
use crate::pipeline::closed;
use crate::pipeline::identify::Freshness;
use crate::pipeline::policies::Policies;
use crate::pipeline::services::Services;

/// How often the store is polled for changes to the switches.
const POLL_INTERVAL: Duration = Duration::from_millis(250);

impl Engine {
    /// The enforced policies, followed by the monitored ones.
    pub fn policies(&self) -> Vec<PolicyDigests> {
        self.0.policies().digests.to_vec()
    }

    /// Stops the running policies if the configuration on disk distrusts one, and returns why.
    pub fn stop_untrusted(&self, stated: &StatedTrust) -> Option<String> {
        let stop = |services: &Arc<Services>| {
            let (left, outcome) = services.policies().after_withdrawal(stated, services.scope())?;
            *lock(&services.policies) = Arc::new(left);
            Some(outcome)
        };
        let outcome = Vec::from_iter(self.all_services().filter_map(stop)).into_iter().next()?;
        self.0.changes.send_replace(());
        tracing::error!(outcome, "trust in a running policy was withdrawn");
        Some(outcome)
    }

    /// Records the active policies, and any load `problem`, for `countersign status`.
    pub async fn note_load(&self, problem: Option<String>) -> Result<(), Error> {
        let (digests, set_up) = (self.0.policies().digests.clone(), self.0.set_up);
        Ok(self.0.store.audit().note_policies(digests, set_up, problem).await?)
    }

    /// Polls for switches that another process has set, until dropped.
    pub async fn watch_switches(&self) -> Infallible {
        let mut known = None;
        loop {
            if let Ok(version) = self.0.store.switches().version().await
                && known.replace(version).is_some_and(|known| known != version)
            {
                self.0.changes.send_replace(());
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    /// Signals each policy reload and switch change. Either may have changed someone's tools.
    pub fn changes(&self) -> watch::Receiver<()> {
        self.0.changes.subscribe()
    }

    pub async fn put_in_force(&self, configured: LoadedPolicies) -> Result<(), Error> {
        let policies = Arc::new(Policies::of(&configured, self.0.scope()));
        policies.keep_in(&self.0.store).await?;
        // Swapped first, so that `status` never names a set that is not yet in force.
        let former = std::mem::replace(&mut *lock(&self.0.policies), Arc::clone(&policies));
        for services in self.1.iter() {
            *lock(&services.policies) = Policies::of(&configured, services.scope()).into();
        }
        self.0.changes.send_replace(());
        for policy in policies.digests.iter().filter(|it| !former.digests.contains(it)) {
            let PolicyDigests { name, component, settings, monitor, .. } = policy;
            tracing::info!(name, %component, %settings, monitor, "a policy was loaded");
        }
        for gone in former
            .digests
            .iter()
            .filter(|it| policies.digests.iter().all(|now| now.name != it.name))
        {
            tracing::warn!(name = gone.name, "a policy is no longer loaded");
        }
        self.note_load(None).await
    }

    pub async fn unbound_restrictions(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for policies in Vec::from_iter(self.all_services().map(|it| it.policies())) {
            lines.extend(policies.bindings.report.lock().await.lines());
        }
        lines
    }

    /// The configured names that do not resolve for the person called `name`, for `countersign
    /// check`. After this call, the engine stops updating the report that `status` prints.
    pub async fn unbound_for(
        &self,
        application: Option<&str>,
        name: &str,
    ) -> Result<Vec<Unbound>, Error> {
        let services = self.services_of(application)?;
        let holder = services.holder_named(name, "check").await?;
        let caller = services.identify(&holder, Freshness::Recent).await?;
        let (catalog, policies) =
            (services.application.catalog(&caller).await?, services.policies());
        policies.bindings.report.lock().await.is_trial = true;
        Ok(closed::unbound(services, &policies, &holder, &caller, &catalog).await?)
    }
}
