//! Reloads a running gateway's policies, on request or when their files change.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use countersign_engine::{Engine, Error};
use countersign_files::ConfigError;
use countersign_library::Library;
use countersign_policy::{FileStamps, LoadedPolicies, Sandbox};

use crate::config::Config;
use crate::config::binding::{SetUp, require_ids};
use crate::serials;

/// How often files are polled. A change is loaded once it has been stable for one interval.
const POLL_INTERVAL: Duration = Duration::from_millis(250);
/// After this many polls with policy files still changing, the configuration's keys and pinned
/// digests are applied without waiting for those files.
const MAX_UNSETTLED_POLLS: usize = 8;
/// The most attempts that one reload makes when files change while they are read.
const MAX_LOADS: usize = 5;

pub(crate) struct Reloader {
    pub engine: Engine,
    pub config: Config,
    /// One for each application.
    pub set_ups: Vec<Arc<SetUp>>,
    pub library: Arc<Library>,
    pub sandbox: Sandbox,
    /// The policy files' stamps from just before the first load.
    pub files_at_start: FileStamps,
    pub reloading: tokio::sync::Mutex<()>,
}

impl Reloader {
    pub(crate) async fn reload(self: &Arc<Self>) -> Result<(), Error> {
        let _one_at_a_time = self.reloading.lock().await;
        // A store outage must not prevent a revocation of trust from taking effect.
        let members = self.engine.store().people().members().await.unwrap_or_default();
        let shared = Arc::clone(self);
        let load = move || {
            let loaded = load_consistent(&shared.config, &shared.sandbox)?;
            shared
                .set_ups
                .iter()
                .try_for_each(|it| it.require_bound_in(&loaded, &shared.library))?;
            require_ids(&shared.config.read_again()?, &members).map(|()| loaded)
        };
        // Compiling is slow enough to block other calls.
        let loaded = tokio::task::spawn_blocking(load).await;
        let loaded =
            loaded.unwrap_or_else(|error| Err(ConfigError::new(self.config.path(), error)));
        let loaded = match loaded {
            Ok(loaded) => {
                serials::advance(self.engine.store(), &self.config, &loaded).await.map(|()| loaded)
            }
            Err(error) => Err(error.into()),
        };
        self.engine.metrics().reload(loaded.is_ok());
        match loaded {
            Ok(configured) => {
                self.engine.put_in_force(configured).await.inspect_err(|_| {
                    // The store may have failed before the swap.
                    self.stop_untrusted();
                })?;
                self.sandbox.prune_cache();
                Ok(())
            }
            // The watcher tries again at its next poll, so this is not recorded as a refusal.
            Err(Error::Store(error)) if !error.is_damage() => {
                self.stop_untrusted();
                Err(error.into())
            }
            Err(error) => {
                // A damaged row stays damaged, so the watcher must not take it for an outage.
                let error = match error {
                    Error::Config(error) => error,
                    other => ConfigError::new(self.config.path(), other),
                };
                tracing::error!(%error, "the new policies were not loaded");
                self.note_refusal(&error, self.stop_untrusted()).await?;
                self.sandbox.prune_cache();
                Err(error.into())
            }
        }
    }

    pub(crate) async fn watch(self: &Arc<Self>) -> Infallible {
        if let Err(error) = self.engine.note_load(None).await {
            tracing::error!(%error, "the policies in force could not be recorded");
        }
        let mut loaded = self.files_at_start.clone();
        let (mut previous, mut unsettled_polls) = (loaded.clone(), 0);
        loop {
            tokio::time::sleep(POLL_INTERVAL).await;
            // Files that are still being written could load as a mix of old and new.
            let current = previous.again();
            if current == loaded {
                // A call that was open during a reload may have kept the old policies until now.
                self.sandbox.prune_cache();
            }
            unsettled_polls = if current == previous { 0 } else { unsettled_polls + 1 };
            if unsettled_polls >= MAX_UNSETTLED_POLLS && current.has_same_config(&previous) {
                self.stop_untrusted_while_unsettled().await;
            }
            if current != loaded && current == previous {
                let named_now =
                    self.config.read_again().map(|config| FileStamps::of(config.policy_files()));
                let attempt = named_now.unwrap_or_else(|_| current.clone());
                // Invalid policies are retried when they change, and store errors at the next poll.
                if !matches!(self.reload().await, Err(Error::Store(_))) {
                    loaded = attempt.clone();
                }
                previous = attempt;
            } else {
                previous = current;
            }
        }
    }

    /// Stops the running policies if the configuration on disk distrusts them, and returns why.
    fn stop_untrusted(&self) -> Option<String> {
        self.engine.stop_untrusted(&self.config.stated_trust()?)
    }

    /// Records, for `status`, why the reload failed and whether it `stopped` the running policies.
    async fn note_refusal(
        &self,
        error: &ConfigError,
        stopped: Option<String>,
    ) -> Result<(), Error> {
        let problem = stopped.map_or_else(|| error.to_string(), |it| format!("{error}. {it}"));
        self.engine.note_load(Some(problem)).await
    }

    /// Applies only the trusted keys and pinned digests. Otherwise someone who can write a policy's
    /// files could delay the revocation of their key by changing those files continuously.
    async fn stop_untrusted_while_unsettled(&self) {
        let _one_at_a_time = self.reloading.lock().await;
        if let Some(stopped) = self.stop_untrusted()
            && let Err(error) = self.note_refusal(&unsettled(&self.config), Some(stopped)).await
        {
            tracing::error!(%error, "the policies in force could not be recorded");
        }
    }
}

/// Loads the policies in the configuration on disk, retrying if any file changes meanwhile.
fn load_consistent(running: &Config, sandbox: &Sandbox) -> Result<LoadedPolicies, ConfigError> {
    for _ in 0..MAX_LOADS {
        let files = FileStamps::of(running.read_again()?.policy_files());
        let config = running.read_again()?;
        config.check_reloadable(running)?;
        let loaded = config.reload_policies(running, sandbox);
        if files == FileStamps::of(config.policy_files()) {
            if loaded.is_ok() && config.fixed_at_start()? != running.fixed_at_start()? {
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
