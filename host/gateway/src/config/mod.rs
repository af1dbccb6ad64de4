//! Configuration: `countersign.toml`, and the files that it names.

mod account;
mod address;
mod applications;
pub mod binding;
mod budgets;
mod conversation;
mod draft;
mod isolated;
mod mcp;
mod notify;
mod observer;
mod offline;
mod policies;
mod profiles;
mod scenario;
mod sign_in;
mod signing;
mod storage;
mod view;

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use countersign_connectors as connectors;
use countersign_connectors::Loaded;
use countersign_core::budget::Budget;
use countersign_core::catalog::Catalog;
use countersign_core::limits::Limits;
use countersign_core::policy::Facts;
use countersign_engine::Settings;
use countersign_engine::facts::{ConfiguredFacts, Sources};
use countersign_files::{ConfigError, TomlFile, did_you_mean};
use countersign_identity::SignInTable;
use countersign_mcp_connector::is_mcp;
use countersign_notify::NotifyTable;
use countersign_policy::{PolicyTable, Trust};
use countersign_store::KeySource;
use indexmap::IndexMap;
use serde::Deserialize;
use serde::de::IgnoredAny;
use toml::Spanned;
use url::Url;

use self::address::ApplicationTable;
pub(crate) use self::address::base_url;
use self::budgets::BudgetTable;
use self::conversation::ConversationTable;
pub use self::draft::unpinned_tools;
pub(crate) use self::mcp::Need;
use self::observer::ObserverTable;
pub use self::offline::catalog_of;
use self::profiles::{ProfileTable, Profiles};
pub(crate) use self::scenario::ScenarioTables;
use self::sign_in::ConnectTable;
pub use self::signing::Signatures;

/// A configuration file, read and checked. The files that it names are read when a gateway opens.
#[derive(Clone, Debug)]
pub struct Config {
    file: TomlFile,
    /// The application's name, which policies look up.
    pub(crate) name: Option<String>,
    /// In a file of `[applications.NAME]` tables, each as a configuration of its own.
    views: Vec<Self>,
    /// In one of those, the configuration of the whole file.
    whole: Option<Arc<Self>>,
    application: Option<Spanned<ApplicationTable>>,
    policies: Vec<Spanned<PolicyTable>>,
    trust: Option<Trust>,
    /// Keys from outside the file, which replace `trust`.
    outside_trust: Option<Trust>,
    /// Set by [`Config::with_connectors_read`].
    connectors: Option<Arc<Connectors>>,
    database: storage::Database,
    tools_on: Vec<Spanned<String>>,
    conversation: ConversationTable,
    observer: Option<Spanned<ObserverTable>>,
    notify: Option<Spanned<NotifyTable>>,
    sign_in: Option<SignInTable>,
    connect: Option<ConnectTable>,
    #[doc(hidden)]
    pub profiles: Profiles,
    pub(crate) budgets: Vec<Arc<Budget>>,
    pub(crate) public_url: Option<Url>,
    allowed_origins: BTreeSet<String>,
    pub(crate) state: Option<PathBuf>,
    #[doc(hidden)]
    pub key: KeySource,
    #[doc(hidden)]
    pub retention_days: Option<NonZeroU16>,
    pub(crate) cache_verdicts: bool,
    typed_tools: bool,
    pub(crate) limits: Limits,
    #[doc(hidden)]
    pub facts: ConfiguredFacts,
}

/// The connector files, as they were at one moment.
#[derive(Debug)]
struct Connectors {
    application: Result<Option<TomlFile>, ConfigError>,
    observer: Result<Option<TomlFile>, ConfigError>,
    /// What the application's file declares, once that has been asked.
    declared: OnceLock<Result<Option<Arc<Catalog>>, ConfigError>>,
}

impl Connectors {
    fn of_application(file: Result<Option<TomlFile>, ConfigError>) -> Self {
        Self { application: file, observer: Ok(None), declared: OnceLock::new() }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    public_url: Option<Spanned<String>>,
    #[serde(default)]
    allowed_origins: Vec<Spanned<String>>,
    state: Option<PathBuf>,
    key_file: Option<PathBuf>,
    key_env: Option<Spanned<String>>,
    database: Option<Spanned<String>>,
    database_env: Option<Spanned<String>>,
    retention_days: Option<Spanned<i64>>,
    cache_verdicts: Option<bool>,
    #[serde(default)]
    typed_tools: bool,
    application: Option<Spanned<ApplicationTable>>,
    applications: Option<IndexMap<Spanned<String>, IgnoredAny>>,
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
    #[serde(default)]
    conversation: ConversationTable,
    #[serde(default)]
    profiles: BTreeMap<Spanned<String>, ProfileTable>,
    #[serde(default)]
    budgets: BTreeMap<Spanned<String>, BudgetTable>,
    observer: Option<Spanned<ObserverTable>>,
    notify: Option<Spanned<NotifyTable>>,
    sign_in: Option<SignInTable>,
    connect: Option<ConnectTable>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Switches {
    tools_on: Vec<Spanned<String>>,
}

impl Config {
    /// Reads the file at `path`. The paths inside it are relative to its folder.
    ///
    /// If `COUNTERSIGN_TRUSTED_KEYS` is set, it is given to [`Config::with_trusted_keys`].
    pub fn load(path: impl AsRef<Path>) -> Result<Self, ConfigError> {
        Self::of(TomlFile::read(path.as_ref())?)?.with_keys_of_environment()
    }

    /// A copy that reads the connector files now and never again, so that the bytes which a
    /// signature is checked against are the bytes which are loaded.
    pub(crate) fn with_connectors_read(&self) -> Self {
        let read = || {
            let own = Connectors::of_application(self.connector_file());
            Arc::new(Connectors { observer: self.observers_file(), ..own })
        };
        let views = self.views.iter().map(Self::with_connectors_read).collect();
        Self {
            connectors: Some(self.connectors.clone().unwrap_or_else(read)),
            views,
            ..self.clone()
        }
    }

    fn of(file: TomlFile) -> Result<Self, ConfigError> {
        let mut document: Document = file.parse()?;
        let names = document.applications.take().map(|all| all.into_keys().collect());
        Self::of_document(file, document, names.is_some())?.with_applications(names)
    }

    /// The configuration in one [`view`] of a file.
    fn of_view(file: TomlFile) -> Result<Self, ConfigError> {
        let document = file.parse()?;
        Self::of_document(file, document, true)
    }

    fn of_document(
        file: TomlFile,
        document: Document,
        is_among_several: bool,
    ) -> Result<Self, ConfigError> {
        let profiles = profiles::load(&file, document.profiles)?;
        sign_in::check(&file, document.sign_in.as_ref(), document.connect.as_ref())?;
        document.notify.iter().try_for_each(|table| table.get_ref().check(&file, table.span()))?;
        let claims = document.sign_in.as_ref().map(|it| &it.claims);
        Ok(Self {
            name: None,
            views: Vec::new(),
            whole: None,
            application: document.application,
            conversation: document.conversation,
            observer: document.observer,
            notify: document.notify,
            budgets: budgets::load(&file, document.budgets, &profiles)?,
            profiles,
            policies: document.policy,
            trust: document.trust,
            outside_trust: None,
            connectors: None,
            tools_on: document.switches.tools_on,
            public_url: document.public_url.map(|url| address::parse(&file, &url)).transpose()?,
            allowed_origins: address::origins(&file, &document.allowed_origins)?,
            state: document.state.map(|path| file.beside(&path)),
            key: storage::key(&file, document.key_file, document.key_env)?,
            database: storage::database(&file, document.database, document.database_env)?,
            retention_days: document
                .retention_days
                .map(|it| storage::days(&file, &it))
                .transpose()?,
            cache_verdicts: document.cache_verdicts.unwrap_or(true),
            typed_tools: document.typed_tools,
            limits: document.limits,
            facts: ConfiguredFacts::new(
                &file,
                document.facts,
                document.people,
                claims,
                is_among_several,
            )?,
            sign_in: document.sign_in,
            connect: document.connect,
            file,
        })
    }

    /// The file's path, as it was given.
    #[doc(hidden)]
    pub fn path(&self) -> &Path {
        self.file.path()
    }

    /// The parsed file, for errors that point to a line in it.
    #[doc(hidden)]
    pub fn file(&self) -> &TomlFile {
        &self.file
    }

    /// Loads the application in the `[application]` table, with its declared catalog.
    #[doc(hidden)]
    pub fn connect(&self) -> Result<Loaded, ConfigError> {
        self.connect_beside(self.state.as_deref(), Need::Calls)
    }

    /// Like [`Config::connect`], for a gateway whose state is in `state`, or else in the default folder.
    pub(crate) fn connect_beside(
        &self,
        state: Option<&Path>,
        need: Need,
    ) -> Result<Loaded, ConfigError> {
        self.require_one("--application")?;
        let absent = || {
            ConfigError::new(self.file.path(), "has no [application] table")
                .with_help(Some("give it `connector`, and `url` or `url_env`"))
        };
        let table = self.application.as_ref().ok_or_else(absent)?;
        let connector = self.connector_file()?.ok_or_else(absent)?;
        let (application, catalog) = if is_mcp(&connector)? {
            self.connect_mcp(table, &connector, state, need)?
        } else {
            let (server, link_url) = address::of_application(&self.file, table)?;
            connectors::load(&connector, &server, &link_url, &self.limits)?
        };
        self.check_connector(&connector, catalog.as_deref())?;
        Ok((application, catalog))
    }

    /// Refuses an account or a switch that does not fit `connector`, which declares `catalog`.
    fn check_connector(
        &self,
        connector: &TomlFile,
        catalog: Option<&Catalog>,
    ) -> Result<(), ConfigError> {
        // QQQ, whose catalog is not declared, always says who a person is.
        self.check_account(catalog.is_none() || connector.json()?.get("whoami").is_some())?;
        self.check_server(connector)?;
        catalog.map_or(Ok(()), |it| self.check_switches(it).and(self.check_tool_names(it)))
    }

    /// The entities whose read tools start switched on.
    #[doc(hidden)]
    pub fn tools_on(&self) -> BTreeSet<String> {
        self.tools_on.iter().map(|entity| entity.get_ref().clone()).collect()
    }

    /// Refuses a switch for an entity that `catalog` lacks.
    #[doc(hidden)]
    pub fn check_switches(&self, catalog: &Catalog) -> Result<(), ConfigError> {
        let Some(name) = self.tools_on.iter().find(|it| catalog.entity(it.get_ref()).is_none())
        else {
            return Ok(());
        };
        let help = did_you_mean(name.get_ref(), catalog.entities().map(|it| it.name.as_str()));
        let message = format_args!("the connector declares no entity `{}`", name.get_ref());
        Err(self.file.error(name.span(), message).with_help(help))
    }

    #[doc(hidden)]
    pub fn settings(&self) -> Settings {
        Settings {
            application: self.name.clone(),
            limits: self.limits.clone(),
            facts: self.facts.clone(),
            tools_on: self.tools_on(),
            profiles: self.profiles.clone(),
            budgets: self.budgets.clone(),
            public_url: self.public_url.clone(),
            allowed_origins: self.allowed_origins.clone(),
            cache_verdicts: self.cache_verdicts,
            typed_tools: self.typed_tools,
            is_catalog_reviewed: false,
        }
    }
}
