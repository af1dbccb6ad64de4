//! The options shared by the verbs that use a configuration.

use std::path::PathBuf;

/// Where the configuration and the state are.
#[derive(clap::Args)]
pub struct Setup {
    /// The configuration file
    #[arg(long, value_name = "FILE", default_value = "countersign.toml")]
    pub config: PathBuf,
    /// The state folder [default: one of your own for this application]
    #[arg(long, value_name = "DIR")]
    pub state: Option<PathBuf>,
}
