//! The `[applications.NAME]` tables. Each is read as a configuration of its own.

use std::sync::Arc;

use countersign_core::budget::Measure;
use countersign_core::catalog::Catalog;
use countersign_core::scope::{self, NAME_RULE};
use countersign_core::text::is_tool_name;
use countersign_engine::conversation::Hosted;
use countersign_engine::facts::Source;
use countersign_files::{ConfigError, Place, did_you_mean};
use toml::Spanned;

use super::{Config, view};

/// Each application's tools are listed on their own, and each may keep children and connections.
const MAX_APPLICATIONS: usize = 32;

impl Config {
    /// The configuration of each of several applications, in the file's order. A single
    /// `[application]`, or one of several, gives itself.
    #[doc(hidden)]
    pub fn applications(&self) -> Vec<Self> {
        if !self.has_several() {
            return vec![self.clone()];
        }
        let whole = Arc::new(self.clone());
        let attach = |view: &Self| view.set_like(self, Some(Arc::clone(&whole)));
        self.views.iter().map(attach).collect()
    }

    /// The configuration of the application called `name`.
    #[doc(hidden)]
    pub fn of_application(&self, name: &str) -> Result<Self, ConfigError> {
        let own = self.applications().into_iter().find(|it| it.name() == Some(name));
        own.ok_or_else(|| {
            let top = Place::top(self.file.clone()).at("applications");
            top.unknown("application", name, self.application_names())
        })
    }

    /// Fails for a whole file of several applications. The help lists them after `remedy`.
    #[doc(hidden)]
    pub fn require_one(&self, remedy: &str) -> Result<(), ConfigError> {
        if !self.has_several() {
            return Ok(());
        }
        let names = Vec::from_iter(self.application_names()).join(", ");
        Err(ConfigError::new(self.path(), "has several applications, and this needs one")
            .with_help(Some(format_args!("give {remedy}, with one of {names}"))))
    }

    /// The application's name and the rest, if `name` begins with that of a configured one.
    #[doc(hidden)]
    pub fn split_name<'a>(&self, name: &'a str) -> Option<(&'a str, &'a str)> {
        let whole = self.whole.as_deref().unwrap_or(self);
        scope::split(name).filter(|(owner, _)| whole.application_names().any(|it| it == *owner))
    }

    /// The one application that the policy called `name` is for. `None` if it covers all.
    #[doc(hidden)]
    pub fn owner_of_policy<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        let mut tables =
            self.whole.as_deref().unwrap_or(self).policies.iter().map(Spanned::get_ref);
        match tables.find(|table| table.name.as_deref() == Some(name)) {
            Some(table) => table.application.as_ref().map(|it| it.get_ref().as_str()),
            None => self.split_name(name).map(|(owner, _)| owner),
        }
    }

    /// Whether this is a whole file of `[applications.NAME]` tables.
    #[doc(hidden)]
    pub fn has_several(&self) -> bool {
        !self.views.is_empty()
    }

    /// The name of this configuration's application, if it is one of several.
    #[doc(hidden)]
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// Like [`Config::name`], but `None` for a scenario, which runs one named application alone.
    #[doc(hidden)]
    pub fn name_among_several(&self) -> Option<&str> {
        self.name().filter(|_| self.whole.is_some())
    }

    /// Whether any `[people]` table has an entry.
    pub(crate) fn has_people(&self) -> bool {
        self.views.iter().chain([self]).any(|it| !it.facts.people().is_empty())
    }

    /// The configuration that this is one application of, or else itself.
    #[doc(hidden)]
    #[must_use]
    pub fn whole(&self) -> Self {
        self.whole.as_ref().map_or_else(|| self.clone(), |whole| whole.set_like(self, None))
    }

    /// What applies to the gateway's own tools, which belong to none of several applications.
    /// It loads every policy, since each is asked about them.
    #[doc(hidden)]
    pub fn of_gateway(&self) -> Result<Self, ConfigError> {
        let whole = self.whole();
        Ok(Self::of_view(view::of(&whole.file, None))?.set_like(self, Some(Arc::new(whole))))
    }

    /// Whether this came from [`Config::of_gateway`].
    #[doc(hidden)]
    pub fn is_of_gateway(&self) -> bool {
        self.whole.is_some() && self.name.is_none()
    }

    /// Refuses what would stop a start, and is in none of several applications' own configuration.
    #[doc(hidden)]
    pub fn check_gateway(&self, hosted: &Hosted) -> Result<(), ConfigError> {
        self.of_gateway()?.mount(hosted, Some(&Catalog::default())).map(drop)
    }

    pub(super) fn application_names(&self) -> impl Iterator<Item = &str> {
        self.views.iter().filter_map(Self::name)
    }

    /// A copy with the keys and the database of `other`, which may have been changed since loading.
    fn set_like(&self, other: &Self, whole: Option<Arc<Self>>) -> Self {
        let (trust, outside_trust) = (other.trust.clone(), other.outside_trust.clone());
        Self { trust, outside_trust, database: other.database.clone(), whole, ..self.clone() }
    }

    /// Reads the applications that have these `names`, and checks what names them.
    pub(super) fn with_applications(
        mut self,
        names: Option<Vec<Spanned<String>>>,
    ) -> Result<Self, ConfigError> {
        if let Some(names) = names {
            self.check_layout(&names)?;
            for name in names.into_iter().map(Spanned::into_inner) {
                let own = Self::of_view(view::of(&self.file, Some(&name)))?;
                self.views.push(Self { name: Some(name), ..own });
            }
            self.check_budgets()?;
            self.check_claims()?;
        }
        let top = Place::top(self.file.clone()).at("policy");
        for (index, table) in self.policies.iter().enumerate() {
            if let Some(name) = &table.get_ref().application {
                let place = top.at(index).at("application");
                place.one_of("application", name.get_ref(), self.application_names())?;
            }
        }
        Ok(self)
    }

    fn check_layout(&self, names: &[Spanned<String>]) -> Result<(), ConfigError> {
        let (file, document) = (&self.file, self.file.json()?);
        if !(1..=MAX_APPLICATIONS).contains(&names.len()) {
            let message = format_args!("name from 1 to {MAX_APPLICATIONS} applications");
            return Err(file.error_at("/applications", message));
        }
        if let Some(name) = names.iter().find(|it| !scope::is_application_name(it.get_ref())) {
            return Err(file.error(name.span(), NAME_RULE));
        }
        if self.application.is_some() {
            let help = "give this one a name too, as [applications.NAME]; it keeps its store";
            let error = file.error_at("/application", "this does not go with [applications]");
            return Err(error.with_help(Some(help)));
        }
        for (name, own) in document["applications"].as_object().into_iter().flatten() {
            if let Some(key) =
                ["policy", "budgets", "profiles"].iter().find(|it| own.get(it).is_some())
            {
                let help = format!(
                    "a policy names its application with `application = \"{name}\"`, and a budget or \
                     a profile with `{name}__` before a name"
                );
                let place = format!("/applications/{name}/{key}");
                return Err(file
                    .error_at(&place, "this goes at the top of the file")
                    .with_help(Some(help)));
            }
        }
        match view::NESTED.into_iter().find(|key| document.get(key).is_some()) {
            Some(key) => Err(file
                .error_at(&format!("/{key}"), "this table is about one application")
                .with_help(Some(format_args!("write it as [applications.NAME.{key}]")))),
            None => Ok(()),
        }
    }

    /// Refuses a budget that would count nothing.
    fn check_budgets(&self) -> Result<(), ConfigError> {
        for budget in &self.budgets {
            let at = |key: &str, message: &str| {
                self.file.error_at(&format!("/budgets/{}/{key}", budget.name), message)
            };
            if let Some(process) = &budget.process {
                let owner = scope::split(process).map_or("", |it| it.0);
                if self.application_names().all(|name| name != owner) {
                    let message =
                        "begin it with its application's name, as in `shop__refund_order`";
                    let help = did_you_mean(owner, self.application_names());
                    return Err(at("process", message).with_help(help));
                }
            }
            if matches!(budget.measure, Measure::Turns | Measure::Cost)
                && budget.roles.is_some()
                && self.facts.source_of_roles() == Source::Application
            {
                let message =
                    "turns and cost belong to no application, so none gives roles for them";
                let help = "take `roles` from the configuration or the token, under [facts]";
                return Err(at("roles", message).with_help(Some(help)));
            }
        }
        Ok(())
    }

    /// Refuses a claim that nothing reads, since its author expects it to apply.
    fn check_claims(&self) -> Result<(), ConfigError> {
        let is_ignored = |fact: &&str| {
            self.sign_in.as_ref().is_some_and(|it| it.claims.gives(fact))
                && self.views.iter().all(|own| own.facts.unclaimed().any(|it| it == *fact))
        };
        let Some(fact) = self.facts.unclaimed().find(is_ignored) else { return Ok(()) };
        let message = format_args!("no application reads `{fact}` from the token");
        let error = self.file.error_at(&format!("/sign_in/claims/{fact}"), message);
        Err(error.with_help(Some(format_args!("put `{fact} = \"token\"` under [facts]"))))
    }

    /// Whether a new person's id is the name that the operator adds them under.
    pub(super) fn gives_names_as_ids(&self) -> bool {
        (self.has_several() || self.whole.is_some()) && self.sign_in.is_none()
    }

    /// Refuses a tool that could not be called with its application's name before its own.
    pub(super) fn check_tool_names(&self, catalog: &Catalog) -> Result<(), ConfigError> {
        let Some(name) = self.name() else { return Ok(()) };
        if catalog.tool(scope::CONNECT).is_some() {
            let message = format_args!("the gateway has its own tool `{}`", scope::CONNECT);
            let error = self.file.error_at("/application/connector", message);
            return Err(error.with_help(Some("give the connector's tool another name")));
        }
        let mut tools = catalog.tools().map(|tool| scope::qualified(name, &tool.name));
        match tools.find(|it| !is_tool_name(it)) {
            Some(tool) => Err(self
                .file
                .error_at("/application", format_args!("`{tool}` is longer than 64 characters"))
                .with_help(Some("shorten the application's name, or the tool's in its connector"))),
            None => Ok(()),
        }
    }
}
