//! Loads a running gateway's policies again, on request or when their files change.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use countersign_engine::library::Library;
use countersign_engine::{Engine, Error};
use countersign_files::ConfigError;
use countersign_policy::{FileStamps, LoadedPolicies, Sandbox, StatedTrust};

use crate::config::Config;
use crate::config::binding::{SetUp, require_ids};

/// How often the files are looked at. A change must also stand still for this long.
const LOOK_EVERY: Duration = Duration::from_millis(250);
/// How many looks a changed configuration waits for its policies' files to stand still, before its
/// keys and pins are applied without them.
const MAX_UNSETTLED_LOOKS: usize = 8;
/// How often a reload starts over because a file changed under it.
const MAX_LOADS: usize = 5;

pub(crate) struct Reloader {
    pub engine: Engine,
    pub config: Config,
    pub set_up: Arc<SetUp>,
    pub library: Arc<Library>,
    pub sandbox: Sandbox,
    /// The policies' files as they were just before they were first loaded.
    pub files_at_start: FileStamps,
    pub reloading: tokio::sync::Mutex<()>,
}

impl Reloader {
    pub(crate) async fn reload(self: &Arc<Self>) -> Result<(), Error> {
        let _one_at_a_time = self.reloading.lock().await;
        // A store that is down must not keep a withdrawal of trust from being applied.
        let members = self.engine.store().people().members().await.unwrap_or_default();
        let shared = Arc::clone(self);
        let load = move || {
            let loaded = load_as_one(&shared.config, &shared.sandbox)?;
            shared.set_up.require_bound(&loaded.standard, Some(&shared.library))?;
            require_ids(&Config::load(shared.config.path())?, &members).map(|()| loaded)
        };
        // Compiling takes long enough to hold up calls.
        let loaded = tokio::task::spawn_blocking(load).await;
        let loaded =
            loaded.unwrap_or_else(|error| Err(ConfigError::new(self.config.path(), error)));
        self.engine.metrics().reload(loaded.is_ok());
        match loaded {
            Ok(configured) => self.engine.put_in_force(configured).await.inspect_err(|_| {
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

    pub(crate) async fn watch(self: &Arc<Self>) -> Infallible {
        if let Err(error) = self.engine.note_load(None).await {
            tracing::error!(%error, "the policies in force could not be recorded");
        }
        let mut loaded = self.files_at_start.clone();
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
                let named_now = Config::load(self.config.path())
                    .map(|config| FileStamps::of(config.policy_files()));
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

    /// Stops the running policies if the configuration on disk no longer trusts them, and says so.
    fn stop_untrusted(&self) -> Option<String> {
        self.engine.stop_untrusted(&StatedTrust::read(self.config.path())?)
    }

    /// Records for `status` why the files were refused, and what that `stopped`.
    async fn note_refusal(
        &self,
        error: &ConfigError,
        stopped: Option<String>,
    ) -> Result<(), Error> {
        let problem = stopped.map_or_else(|| error.to_string(), |it| format!("{error}. {it}"));
        self.engine.note_load(Some(problem)).await
    }

    /// Applies the keys and pins alone. Whoever can write to a policy's files could otherwise put
    /// off the removal of their key, by never letting those stand still.
    async fn stop_untrusted_while_unsettled(&self) {
        let _one_at_a_time = self.reloading.lock().await;
        if let Some(stopped) = self.stop_untrusted()
            && let Err(error) = self.note_refusal(&unsettled(&self.config), Some(stopped)).await
        {
            tracing::error!(%error, "the policies in force could not be recorded");
        }
    }
}

/// Loads the policies that `running`'s file now names, from files that did not change meanwhile.
fn load_as_one(running: &Config, sandbox: &Sandbox) -> Result<LoadedPolicies, ConfigError> {
    for _ in 0..MAX_LOADS {
        let files = FileStamps::of(Config::load(running.path())?.policy_files());
        let config = Config::load(running.path())?;
        config.can_follow(running)?;
        let loaded = config.load_policies(sandbox);
        if files == FileStamps::of(config.policy_files()) {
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
