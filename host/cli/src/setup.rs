//! The options shared by the verbs that use a configuration.

use std::path::{Path, PathBuf};

use countersign_gateway::{Config, ConfigError, Gateway, GatewayBuilder};
use countersign_hook as hook;
use countersign_review::{OpenOperator, Operator};

pub const DEFAULT_CONFIG: &str = "countersign.toml";

/// Where the configuration and the state are.
#[derive(clap::Args)]
pub struct Setup {
    /// The configuration file
    #[arg(long, value_name = "FILE", default_value = DEFAULT_CONFIG)]
    pub config: PathBuf,
    /// The state folder [default: one of your own for this application]
    #[arg(long, value_name = "DIR")]
    pub state: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct Someone {
    /// Their name, or their id in the application
    pub person: String,
    #[command(flatten)]
    pub setup: Setup,
    /// Report as one line of JSON
    #[arg(long)]
    pub json: bool,
}

impl Setup {
    /// Like [`Self::builder`], for a command that would bind a new store to the application's address.
    pub fn for_its_application(&self) -> anyhow::Result<GatewayBuilder> {
        let builder = self.builder()?;
        builder.config.refuse_placeholder()?;
        Ok(builder)
    }

    /// Loads the configuration, for a gateway that is yet to be opened.
    pub fn builder(&self) -> Result<GatewayBuilder, ConfigError> {
        let builder = Gateway::builder(Config::load(&self.config)?);
        Ok(match &self.state {
            Some(state) => builder.state(state),
            None => builder,
        })
    }

    /// Opens the store, which must exist. A mistyped folder would otherwise look like an empty log.
    pub async fn existing(&self) -> anyhow::Result<Operator> {
        Ok(self.builder()?.existing_operator().await?)
    }

    /// Formats these options for use in a suggested command.
    pub fn as_options(&self) -> String {
        let config = Some(&self.config).filter(|config| *config != Path::new(DEFAULT_CONFIG));
        let given = [("config", config), ("state", self.state.as_ref())].into_iter();
        given.filter_map(|(name, path)| Some(format!(" --{name} {}", quoted(path?)))).collect()
    }
}

/// Trusted keys that whoever edits the configuration cannot change.
#[derive(clap::Args)]
pub struct TrustedKeys {
    /// Trust only this public key, as `ed25519:…` or its file, in place of [trust] and
    /// COUNTERSIGN_TRUSTED_KEYS; can be repeated
    #[arg(long, value_name = "KEY")]
    trust: Vec<PathBuf>,
}

impl TrustedKeys {
    pub fn apply(&self, mut builder: GatewayBuilder) -> Result<GatewayBuilder, ConfigError> {
        if !self.trust.is_empty() {
            builder.config = builder.config.with_trusted_keys(&self.trust)?;
        }
        Ok(builder)
    }
}

/// Which audit log is meant.
#[derive(clap::Args)]
pub struct Log {
    /// The configuration file [default: countersign.toml, or the hook's own]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The state folder [default: one of your own for this application]
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    /// The coding agents' hook's log. --config and --state are then the hook's
    #[arg(long)]
    hook: bool,
}

impl Log {
    /// Opens its store, which must exist.
    pub async fn existing(&self) -> anyhow::Result<Operator> {
        if self.hook {
            let (config, state) = (self.config.clone(), self.state.clone());
            return Ok(Operator::of_hook(&hook::Options { config, state }).await?);
        }
        self.of_gateway().existing().await
    }

    /// Like [`Self::existing`], even on a full disk.
    pub async fn to_prune(&self) -> anyhow::Result<Operator> {
        if !self.hook {
            self.of_gateway().builder()?.make_room_to_prune()?;
        }
        self.existing().await
    }

    fn of_gateway(&self) -> Setup {
        let config = self.config.clone().unwrap_or_else(|| DEFAULT_CONFIG.into());
        Setup { config, state: self.state.clone() }
    }
}

/// Quotes `path` for a shell.
pub fn quoted(path: &Path) -> String {
    let path = path.to_string_lossy();
    shlex::try_quote(&path).map_or_else(|_| path.to_string(), String::from)
}
