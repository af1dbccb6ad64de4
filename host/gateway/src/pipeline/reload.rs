//! Changing the policies of a running gateway.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use countersign_core::evidence::PolicyDigests;
use countersign_core::sync::lock;
use countersign_files::ConfigError;
use countersign_policy::{Configured, Files, Sandbox, StatedTrust};
use tokio::sync::watch;

use super::{Gateway, Policies};
use crate::config::binding::require_ids;
use crate::{Config, Error};

/// How often files and switches are looked at. A change must also stand still for this long.
const LOOK_EVERY: Duration = Duration::from_millis(250);

/// How many looks a changed configuration waits for its policies' files to stand still, before its
/// keys and pins are applied without them.
const MAX_UNSETTLED_LOOKS: usize = 8;

/// How often a reload starts over because a file changed under it.
const MAX_LOADS: usize = 5;

impl Gateway {
    /// The policies in force, and after them those that are monitored.
    pub fn policies(&self) -> Vec<PolicyDigests> {
        self.0.policies().digests.to_vec()
    }

    /// Reads the configuration's policies and their settings again, and swaps them in as one set.
    ///
    /// If any is at fault, the set in force stays, unless the configuration's keys or pins no longer
    /// admit it. Then nothing is offered. The rest of the configuration needs a restart.
    pub async fn reload(&self) -> Result<(), Error> {
        let _one_at_a_time = self.0.reloading.lock().await;
        // A store that is down must not keep a withdrawal of trust from being applied.
        let members = self.0.store.members().await.unwrap_or_default();
        let shared = Arc::clone(&self.0);
        let load = move || {
            let loaded = load_as_one(&shared.config, &shared.sandbox)?;
            shared.policies().set_up.require_bound(&loaded.standard, Some(&shared.library))?;
            require_ids(&Config::load(shared.config.path())?, &members).map(|()| loaded)
        };
        // Compiling takes long enough to hold up calls.
        let loaded = tokio::task::spawn_blocking(load).await;
        let loaded =
            loaded.unwrap_or_else(|error| Err(ConfigError::new(self.0.config.path(), error)));
        self.0.metrics.reload(loaded.is_ok());
        match loaded {
            Ok(configured) => self.put_in_force(configured).await.inspect_err(|_| {
                // The store may have failed before the swap.
                self.stop_untrusted();
            }),
            Err(error) => {
                tracing::error!(%error, "the new policies were not loaded");
                self.note_refusal(&error, self.stop_untrusted()).await?;
                Err(error.into())
            }
        }
    }

    /// Stops the running policies if the configuration on disk no longer trusts them, and says so.
    fn stop_untrusted(&self) -> Option<String> {
        let stated = StatedTrust::read(self.0.config.path())?;
        let (left, outcome) = self.0.policies().after_withdrawal(&stated)?;
        *lock(&self.0.policies) = Arc::new(left);
        self.0.changes.send_replace(());
        tracing::error!(outcome, "trust in a running policy was withdrawn");
        Some(outcome)
    }

    /// Records for `status` why the files were refused, and what that `stopped`.
    async fn note_refusal(
        &self,
        error: &ConfigError,
        stopped: Option<String>,
    ) -> Result<(), Error> {
        let problem = stopped.map_or_else(|| error.to_string(), |it| format!("{error}. {it}"));
        self.note_load(&self.0.policies(), Some(problem)).await
    }

    /// Records for `status` what is in force.
    async fn note_load(&self, policies: &Policies, problem: Option<String>) -> Result<(), Error> {
        let (digests, set_up) = (policies.digests.clone(), policies.set_up.digest);
        Ok(self.0.store.note_policies(digests, set_up, problem).await?)
    }

    /// Applies the keys and pins alone. Whoever can write to a policy's files could otherwise put
    /// off the removal of their key, by never letting those stand still.
    async fn stop_untrusted_while_unsettled(&self) {
        let _one_at_a_time = self.0.reloading.lock().await;
        if let Some(stopped) = self.stop_untrusted()
            && let Err(error) = self.note_refusal(&unsettled(&self.0.config), Some(stopped)).await
        {
            tracing::error!(%error, "the policies in force could not be recorded");
        }
    }

    /// Reloads whenever the configuration, a policy or its settings change on disk, until dropped.
    ///
    /// Files are looked at by their paths, so a rename or a swapped link counts as a change.
    pub async fn watch(&self) -> Infallible {
        if let Err(error) = self.note_load(&self.0.policies(), None).await {
            tracing::error!(%error, "the policies in force could not be recorded");
        }
        let mut loaded = self.0.files_at_start.clone();
        let (mut previous, mut unsettled_looks) = (loaded.clone(), 0);
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            // Files that are still being written could load as a mix of old and new.
            let current = previous.again();
            unsettled_looks = if current == previous { 0 } else { unsettled_looks + 1 };
            if unsettled_looks >= MAX_UNSETTLED_LOOKS && current.has_same_config(&previous) {
                self.stop_untrusted_while_unsettled().await;
            }
            if current != loaded && current == previous {
                let named_now = Config::load(self.0.config.path())
                    .map(|config| Files::of(config.policy_files()));
                let attempt = named_now.unwrap_or_else(|_| current.clone());
                // A set at fault is tried again when it changes; a store at fault, at the next look.
                if !matches!(self.reload().await, Err(Error::Store(_))) {
                    loaded = attempt.clone();
                }
                previous = attempt;
            } else {
                previous = current;
            }
        }
    }

    /// Looks for switches that another process has set, until dropped.
    pub(crate) async fn watch_switches(&self) -> Infallible {
        let mut known = None;
        loop {
            if let Ok(version) = self.0.store.switches_version().await
                && known.replace(version).is_some_and(|known| known != version)
            {
                self.0.changes.send_replace(());
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }

    /// Tells of each reload and each switch. Either may have changed someone's tools.
    pub(crate) fn changes(&self) -> watch::Receiver<()> {
        self.0.changes.subscribe()
    }

    pub(crate) async fn put_in_force(&self, configured: Configured) -> Result<(), Error> {
        let set_up = Arc::clone(&self.0.policies().set_up);
        let policies = Arc::new(Policies::new(configured, set_up));
        policies.keep_in(&self.0.store).await?;
        // Swapped first, so that `status` never names a set that is not yet in force.
        let former = std::mem::replace(&mut *lock(&self.0.policies), Arc::clone(&policies));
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
        self.note_load(&policies, None).await
    }
}

/// Loads the policies that `running`'s file now names, from files that did not change meanwhile.
fn load_as_one(running: &Config, sandbox: &Sandbox) -> Result<Configured, ConfigError> {
    for _ in 0..MAX_LOADS {
        let files = Files::of(Config::load(running.path())?.policy_files());
        let config = Config::load(running.path())?;
        config.can_follow(running)?;
        let loaded = config.load_policies(sandbox);
        if files == Files::of(config.policy_files()) {
            if config.fixed_at_start()? != running.fixed_at_start()? {
                tracing::warn!(
                    "the configuration changed outside its policies, which takes a restart"
                );
            }
            return loaded;
        }
    }
    Err(unsettled(running))
}

fn unsettled(config: &Config) -> ConfigError {
    ConfigError::new(config.path(), "its policies' files kept changing while they were read")
}
