//! Holds what was loaded against the serials that the store remembers.

use countersign_core::serial::Superseded;
use countersign_engine::Error;
use countersign_files::ConfigError;
use countersign_policy::LoadedPolicies;
use countersign_store::Store;

use crate::Config;

/// Fails if the store has loaded something later than `loaded`. It changes nothing.
pub async fn check(store: &Store, config: &Config, loaded: &LoadedPolicies) -> Result<(), Error> {
    if loaded.versions.is_empty() {
        return Ok(());
    }
    refuse(config, store.serials().check(&loaded.versions).await?)
}

/// Like [`check`], but the store then refuses anything earlier than `loaded`.
pub(crate) async fn advance(
    store: &Store,
    config: &Config,
    loaded: &LoadedPolicies,
) -> Result<(), Error> {
    if loaded.versions.is_empty() {
        return Ok(());
    }
    refuse(config, store.serials().advance(&loaded.versions).await?)
}

fn refuse(config: &Config, superseded: Option<Superseded>) -> Result<(), Error> {
    let Some(why) = superseded else { return Ok(()) };
    let (name, next) = (&why.known.name, why.known.serial.saturating_add(1));
    let help = format!(
        "sign it under the name `{name}` with `--serial {next}` or, to go back to these files, run \
         `countersign policy rollback`"
    );
    Err(ConfigError::new(config.path(), &why).with_help(Some(help)).into())
}
