//! Checks that every restriction names something, since one that names nothing restricts nothing.
//!
//! The start, a reload, `check` and the reviewer's commands all ask here. What is known at load
//! is checked then, and a fault refuses the set-up. An application that describes itself, and the
//! roles that an application or a token gives, are known only for one person at a time. They are
//! checked when that person calls, and whatever a name may have meant is closed to them.

mod checker;
mod connector;
mod limits;
mod nearness;
mod people;
mod reserved;
mod standard;
mod switches;

use std::collections::BTreeMap;
use std::sync::Arc;

use countersign_core::catalog::Catalog;
use countersign_core::digest::Digest;
use countersign_core::policy::{Facts, Subject};
use countersign_core::switch::Switch;
use countersign_engine::conversation::{ConversationTool, Hosted};
use countersign_engine::library::Library;
use countersign_engine::name_check::{CallerNames, NameCheck};
use countersign_files::ConfigError;
use countersign_files::document::Document;
use countersign_policy::{Severity, StandardSettings, Unbound};

use self::checker::{Checker, Scope};
pub(crate) use self::people::require_ids;
pub use self::people::unknown_people;
use crate::Config;

/// The parts of a set-up that stay as they are until a restart.
pub struct SetUp {
    config: Config,
    /// What `status` compares with the files on disk.
    pub(crate) digest: Digest,
    configuration: Document,
    /// A Rust application has none.
    connector: Option<Document>,
    observer: Option<Document>,
    /// The whole catalog, unless the application describes itself.
    declared: Option<Arc<Catalog>>,
    /// The conversation tools, on or off, and the host's own.
    tools: Vec<String>,
    /// The conversation tools that the host answers.
    provided: Vec<ConversationTool>,
    /// Whether a Rust host may add tools and documents that are not known here.
    may_have_host: bool,
}

impl SetUp {
    /// The set-up of `config`, whose connector file describes the application.
    pub fn of_connector(
        config: &Config,
        declared: Option<Arc<Catalog>>,
        hosted: &Hosted,
    ) -> Result<Self, ConfigError> {
        let connector = config.connector_file()?.map(|file| Document::read("connector", file));
        let connector = connector.transpose()?;
        Ok(Self { connector, declared, ..Self::of_application(config, hosted)? })
    }

    /// The set-up of `config`, in front of an application that a Rust host brings.
    pub(crate) fn of_application(config: &Config, hosted: &Hosted) -> Result<Self, ConfigError> {
        let observer = config.observers_file()?.map(|file| Document::read("observer", file));
        let own = hosted.tools.iter().map(|(tool, _)| tool.name.clone());
        Ok(Self {
            config: config.clone(),
            digest: config.set_up_digest()?,
            configuration: Document::unread("configuration", Some(config.file().clone())),
            connector: None,
            observer: observer.transpose()?,
            declared: None,
            tools: config.conversation_tool_names()?.into_iter().chain(own).collect(),
            provided: hosted.providers.keys().copied().collect(),
            may_have_host: hosted.is_unknown,
        })
    }

    /// The same for a reviewer, who has the files and not the program that serves them.
    pub fn under_review(self) -> Self {
        Self { may_have_host: true, ..self }
    }

    /// Refuses the set-up if a restriction in it names nothing.
    pub fn require_bound(
        &self,
        settings: &[StandardSettings],
        library: Option<&Library>,
    ) -> Result<(), ConfigError> {
        refuse(&self.at_load(settings, library))
    }

    /// Every name that is known to name nothing before anyone calls.
    pub fn at_load(
        &self,
        settings: &[StandardSettings],
        library: Option<&Library>,
    ) -> Vec<Unbound> {
        let scope = Scope::Load { library };
        Checker::new(self, settings, self.declared.as_deref(), scope).run()
    }

    /// Refuses a set-up that would close something to `subject`, or without one to everybody.
    /// The `catalog` may be only part of the application, as a scenario's is.
    pub fn require_open(
        &self,
        settings: &[StandardSettings],
        catalog: &Catalog,
        subject: Option<&Subject>,
    ) -> Result<(), ConfigError> {
        let none = Facts::default();
        let (id, facts) = subject.map_or(("", &none), |it| (it.id.as_str(), &*it.facts));
        let person = CallerNames { id, mistaken_keys: Vec::new(), facts };
        let unbound = self.for_person(settings, catalog, &person, &BTreeMap::new());
        unbound.iter().find(|it| !it.closes.is_empty()).map_or(Ok(()), |it| Err(it.error()))
    }
}

impl NameCheck for SetUp {
    fn mistaken_keys(&self, id: &str, names: [&str; 3]) -> Vec<&str> {
        people::mistaken_keys(&self.config, id, names)
    }

    fn for_person(
        &self,
        settings: &[StandardSettings],
        catalog: &Catalog,
        person: &CallerNames<'_>,
        switches: &BTreeMap<Switch, bool>,
    ) -> Vec<Unbound> {
        // A declared catalog was checked at load.
        let catalog = Some(catalog).filter(|_| self.declared.is_none());
        Checker::new(self, settings, catalog, Scope::Call { person, switches }).run()
    }
}

/// Refuses a set-up for the first of these that restricts.
pub fn refuse<'a>(unbound: impl IntoIterator<Item = &'a Unbound>) -> Result<(), ConfigError> {
    let first = unbound.into_iter().find(|it| it.severity == Severity::Restriction);
    first.map_or(Ok(()), |it| Err(it.error()))
}
