//! Configuration: `countersign.toml`, and the files that it names.

mod address;
mod error;
mod facts;
mod file;
mod limits;
mod offline;
mod policies;
mod scenario;
mod trust;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use countersign_core::catalog::Catalog;
use countersign_core::policy::Facts;
use serde::Deserialize;
use toml::Spanned;
use url::Url;

use self::address::ApplicationTable;
pub(crate) use self::address::base_url;
pub use self::error::ConfigError;
pub(crate) use self::facts::ConfiguredFacts;
use self::facts::Sources;
pub(crate) use self::file::{TomlFile, decode_text, did_you_mean, read_text};
pub(crate) use self::limits::Limits;
pub(crate) use self::offline::catalog_of;
pub use self::policies::PolicyChoice;
use self::policies::PolicyTable;
pub(crate) use self::policies::{Configured, Found, load_named_policy};
pub(crate) use self::scenario::Shipped;
use self::trust::Trust;
use crate::connectors::{self, Loaded};

/// A configuration file, read and checked. The files that it names are read when a gateway opens.
#[derive(Clone, Debug)]
pub struct Config {
    file: TomlFile,
    application: Option<Spanned<ApplicationTable>>,
    policies: Vec<Spanned<PolicyTable>>,
    trust: Option<Trust>,
    tools_on: Vec<Spanned<String>>,
    pub(crate) public_url: Option<Url>,
    pub(crate) state: Option<PathBuf>,
    pub(crate) key_file: Option<PathBuf>,
    pub(crate) limits: Limits,
    pub(crate) facts: ConfiguredFacts,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    public_url: Option<Spanned<String>>,
    state: Option<PathBuf>,
    key_file: Option<PathBuf>,
    application: Option<Spanned<ApplicationTable>>,
    #[serde(default)]
    switches: Switches,
    #[serde(default)]
    policy: Vec<Spanned<PolicyTable>>,
    trust: Option<Trust>,
    #[serde(default)]
    limits: Limits,
    #[serde(default)]
    facts: Sources,
    #[serde(default)]
    people: BTreeMap<String, Facts>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Switches {
    tools_on: Vec<Spanned<String>>,
}

impl Config {
    /// Reads the file at `path`. The paths inside it are relative to its folder.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, ConfigError> {
        Self::of(TomlFile::read(path.as_ref())?)
    }

    fn of(file: TomlFile) -> Result<Self, ConfigError> {
        let document: Document = file.parse()?;
        Ok(Self {
            application: document.application,
            policies: document.policy,
            trust: document.trust,
            tools_on: document.switches.tools_on,
            public_url: document.public_url.map(|url| address::parse(&file, &url)).transpose()?,
            state: document.state.map(|path| file.beside(&path)),
            key_file: document.key_file.map(|path| file.beside(&path)),
            limits: document.limits,
            facts: ConfiguredFacts::new(&file, document.facts, document.people)?,
            file,
        })
    }

    /// The file's path, as it was given.
    pub(crate) fn path(&self) -> &Path {
        self.file.path()
    }

    /// The application that the `[application]` table describes, and all that it declares.
    pub(crate) fn connect(&self) -> Result<Loaded, ConfigError> {
        let table = self.application.as_ref().ok_or_else(|| {
            ConfigError::new(self.file.path(), "has no [application] table")
                .with_help(Some("give it `connector`, and `url` or `url_env`"))
        })?;
        let (url, link_url) = address::of_application(&self.file, table)?;
        let connector = self.file.named(&table.get_ref().connector, TomlFile::read)?;
        let (application, catalog) = connectors::load(&connector, &url, &link_url, &self.limits)?;
        catalog.iter().try_for_each(|catalog| self.check_switches(catalog))?;
        Ok((application, catalog))
    }

    /// The entities whose read tools start switched on.
    pub(crate) fn tools_on(&self) -> BTreeSet<String> {
        self.tools_on.iter().map(|entity| entity.get_ref().clone()).collect()
    }

    fn check_switches(&self, catalog: &Catalog) -> Result<(), ConfigError> {
        let Some(name) = self.tools_on.iter().find(|it| catalog.entity(it.get_ref()).is_none())
        else {
            return Ok(());
        };
        let help = did_you_mean(name.get_ref(), catalog.entities().map(|it| it.name.as_str()));
        let message = format_args!("the connector declares no entity `{}`", name.get_ref());
        Err(self.file.error(name.span(), message).with_help(help))
    }
}
