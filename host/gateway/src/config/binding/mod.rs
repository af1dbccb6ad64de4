//! Checks that the names in restrictions exist, since a misspelt restriction would have no effect.
//!
//! Start-up, reload, `check` and the review commands all use this module. Names known at load are
//! checked then, and a mistake rejects the configuration. A catalog discovered at run time, and
//! roles from an application or a token, are known only per person. They are checked when that
//! person calls, and anything a misspelt name may refer to is closed (blocked) for that person.

mod approvals;
mod checker;
mod connector;
mod limits;
mod nearness;
mod people;
mod reserved;
mod rows;
mod standard;
mod switches;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use countersign_core::catalog::Catalog;
use countersign_core::policy::{Closed, Facts, Subject};
use countersign_core::switch::Switch;
use countersign_engine::conversation::{ConversationTool, Hosted};
use countersign_engine::name_check::{CallerNames, NameCheck};
use countersign_files::ConfigError;
use countersign_files::document::Document;
use countersign_library::Library;
use countersign_policy::{LoadedPolicies, Severity, StandardSettings, Unbound};

use self::checker::{Checker, Scope};
pub(crate) use self::people::require_ids;
pub use self::people::unknown_people;
use crate::Config;

/// The configuration that names are checked against. It is fixed until a restart.
pub struct SetUp {
    config: Config,
    configuration: Document,
    /// `None` for an application implemented in Rust.
    connector: Option<Document>,
    observer: Option<Document>,
    /// The full catalog, unless it is discovered at run time.
    declared: Option<Arc<Catalog>>,
    /// The conversation tools, on or off, and the host's own.
    tools: Vec<String>,
    /// The conversation tools that the host implements.
    provided: Vec<ConversationTool>,
    /// Whether a Rust host may add tools and documents that are not known here.
    may_have_host: bool,
}

/// What the gateway withholds on a call, in case a name in a restriction is misspelt.
pub struct Precautions {
    /// From everyone whose catalog lacks the name.
    pub by_catalog: BTreeSet<Closed>,
    /// By role, from whoever holds a near miss of it.
    pub by_role: BTreeMap<String, BTreeSet<Closed>>,
}

impl SetUp {
    /// For an application described by `config`'s connector file.
    pub fn of_connector(
        config: &Config,
        declared: Option<Arc<Catalog>>,
        hosted: &Hosted,
    ) -> Result<Self, ConfigError> {
        let connector = config.connector_file()?.map(|file| Document::read("connector", file));
        let connector = connector.transpose()?;
        Ok(Self { connector, declared, ..Self::of_application(config, hosted)? })
    }

    /// For an application supplied by a Rust host.
    pub(crate) fn of_application(config: &Config, hosted: &Hosted) -> Result<Self, ConfigError> {
        let observer = config.observers_file()?.map(|file| Document::read("observer", file));
        let own = hosted.tools.iter().map(|(tool, _)| tool.name.clone());
        Ok(Self {
            config: config.clone(),
            configuration: Document::unread("configuration", Some(config.file().clone())),
            connector: None,
            observer: observer.transpose()?,
            declared: None,
            tools: config.conversation_tool_names()?.into_iter().chain(own).collect(),
            provided: hosted.providers.keys().copied().collect(),
            may_have_host: hosted.is_unknown,
        })
    }

    /// Allows for unknown host tools and documents, since a reviewer has only the files.
    pub fn under_review(self) -> Self {
        Self { may_have_host: true, ..self }
    }

    /// Fails if a restriction uses an unknown name.
    pub fn require_bound(
        &self,
        settings: &[StandardSettings],
        library: Option<&Library>,
    ) -> Result<(), ConfigError> {
        refuse(&self.at_load(settings, library))
    }

    /// Like [`SetUp::require_bound`], for those of `all` the gateway's policies that apply here.
    pub(crate) fn require_bound_in(
        &self,
        all: &LoadedPolicies,
        library: &Library,
    ) -> Result<(), ConfigError> {
        self.require_bound(&self.config.own_policies(all.clone()).standard, Some(library))
    }

    /// The unknown names that can be detected at load.
    pub fn at_load(
        &self,
        settings: &[StandardSettings],
        library: Option<&Library>,
    ) -> Vec<Unbound> {
        let scope = Scope::Load { library };
        Checker::new(self, settings, self.declared.as_deref(), scope).run().found
    }

    /// The precautions under `settings`. `catalog` is what the application supplies, if known.
    pub fn precautions(
        &self,
        settings: &[StandardSettings],
        catalog: Option<&Catalog>,
    ) -> Precautions {
        let (facts, switches) = (Facts::default(), BTreeMap::new());
        let person = CallerNames { id: "", mistaken_keys: Vec::new(), facts: &facts };
        let scope = Scope::Call { person: &person, switches: &switches };
        let catalog = catalog.filter(|_| self.declared.is_none());
        let Checker { found, by_role, .. } = Checker::new(self, settings, catalog, scope).run();
        Precautions { by_catalog: found.into_iter().flat_map(|it| it.closes).collect(), by_role }
    }

    /// Fails if an unknown name would close anything to `subject`, or to everyone if that is
    /// `None`. `catalog` may cover only part of the application, as a scenario's does.
    pub fn require_open(
        &self,
        settings: &[StandardSettings],
        catalog: &Catalog,
        subject: Option<&Subject>,
    ) -> Result<(), ConfigError> {
        let none = Facts::default();
        let (id, facts) = subject.map_or(("", &none), |it| (it.id_in_application(), &*it.facts));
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
        Checker::new(self, settings, catalog, Scope::Call { person, switches }).run().found
    }
}

/// Fails on the first finding of severity [`Severity::Restriction`].
pub fn refuse<'a>(unbound: impl IntoIterator<Item = &'a Unbound>) -> Result<(), ConfigError> {
    let first = unbound.into_iter().find(|it| it.severity == Severity::Restriction);
    first.map_or(Ok(()), |it| Err(it.error()))
}
