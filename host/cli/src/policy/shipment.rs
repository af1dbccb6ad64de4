//! The options shared by `inspect`, `sign` and `verify`.

use std::path::PathBuf;

use countersign_gateway::{Config, Error};
use countersign_policy::{PolicyChoice, Sandbox};
use countersign_toolchain::{PolicyBundle, Workbench};

use crate::setup::DEFAULT_CONFIG;

#[derive(clap::Args)]
pub struct BundleArgs {
    /// A policy's folder, a component, or the name of a built-in policy. To sign or verify, also a
    /// set-up's folder or configuration file
    pub policy: PathBuf,
    /// Its settings [default: a folder's settings.toml, and otherwise none]
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
    /// Its signature [default: beside the component, or a built-in policy's settings, as .sig]
    #[arg(long, value_name = "FILE")]
    signature: Option<PathBuf>,
    /// Set one of its limits in the sandbox, as in memory_bytes=67108864
    #[arg(long, value_name = "KEY=N")]
    limit: Vec<String>,
    /// Keep compiled policies there, for the next run
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
}

impl BundleArgs {
    /// The configuration, if a set-up is named.
    pub fn set_up(&self) -> anyhow::Result<Option<Config>> {
        let in_folder = Some(self.policy.join(DEFAULT_CONFIG)).filter(|it| it.exists());
        let is_file = self.policy.extension().is_some_and(|it| it == "toml");
        let Some(path) = in_folder.or(is_file.then(|| self.policy.clone())) else {
            return Ok(None);
        };
        anyhow::ensure!(
            self.settings.is_none() && self.signature.is_none() && self.limit.is_empty(),
            "{} is a set-up, so it takes no --settings, --signature or --limit",
            path.display()
        );
        Ok(Some(Config::load(path)?))
    }

    pub fn sandbox(&self) -> Result<Sandbox, Error> {
        Ok(countersign_policy::sandbox(self.cache.clone())?)
    }

    pub fn open(self) -> Result<(Workbench, PolicyBundle), Error> {
        let policy = PolicyChoice { source: self.policy, settings: self.settings, name: None };
        Ok((
            Workbench::new(self.cache, &self.limit)?,
            PolicyBundle { policy, signature: self.signature },
        ))
    }
}
