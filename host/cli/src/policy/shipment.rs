//! The options shared by `inspect`, `sign` and `verify`.

use std::path::PathBuf;

use countersign_gateway::Error;
use countersign_policy::PolicyChoice;
use countersign_toolchain::{PolicyBundle, Workbench};

#[derive(clap::Args)]
pub struct BundleArgs {
    /// A policy's folder, a component, or the name of a built-in policy
    policy: PathBuf,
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
    pub fn open(self) -> Result<(Workbench, PolicyBundle), Error> {
        let policy = PolicyChoice { source: self.policy, settings: self.settings, name: None };
        Ok((
            Workbench::new(self.cache, &self.limit)?,
            PolicyBundle { policy, signature: self.signature },
        ))
    }
}
