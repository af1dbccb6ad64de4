//! The inputs to a review: policies, a catalog and a subject.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use countersign_core::catalog::Catalog;
use countersign_core::policy::{Facts, Subject};
use countersign_core::switch::Switches;
use countersign_engine::Error;
use countersign_files::syntax::{self, SyntaxError};
use countersign_files::{ConfigError, TomlFile, did_you_mean};
use countersign_gateway::tooling::catalog_of;
use countersign_gateway::{Config, GatewayBuilder};
use countersign_policy::{PolicySet, Sandbox};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::operator::{OpenOperator, Operator};
use crate::own_tools::OwnTools;

/// The version of a saved survey's format.
const FORMAT: u32 = 1;

/// An application's catalog, and the people whom it was read for. It holds no record or credential.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Survey {
    countersign_catalog: u32,
    pub people: BTreeMap<String, Subject>,
    pub catalog: Arc<Catalog>,
}

impl Survey {
    pub(crate) fn new(
        catalog: Arc<Catalog>,
        people: impl IntoIterator<Item = (String, Subject)>,
    ) -> Self {
        Self { countersign_catalog: FORMAT, people: people.into_iter().collect(), catalog }
    }

    /// A connector file's catalog, or a saved one.
    pub(super) fn of_file(path: &Path) -> Result<Self, ConfigError> {
        if path.extension().is_none_or(|extension| extension != "toml") {
            return Self::read(path);
        }
        let catalog = catalog_of(&TomlFile::read(path)?)?;
        Ok(Self::new(
            catalog.ok_or_else(|| ConfigError::new(path, "declares no catalog; save one"))?,
            [],
        ))
    }

    fn read(path: &Path) -> Result<Self, ConfigError> {
        let text = countersign_files::read_text(path)?;
        let survey: Self = syntax::json(&text).map_err(|error| {
            SyntaxError { message: format!("is not a saved catalog: {}", error.message), ..error }
                .in_file(path, &text)
                .with_help(Some("`countersign review --person NAME --save FILE` saves one"))
        })?;
        if survey.countersign_catalog > FORMAT {
            return Err(ConfigError::new(path, "was saved by a newer Countersign"));
        }
        Ok(survey)
    }

    /// Fetches the application's catalog as the person called `name`.
    async fn of_person(operator: &Operator, name: &str) -> Result<Self, Error> {
        let caller = operator.caller(name).await?;
        let catalog = operator.gateway()?.1.catalog(&caller).await?;
        let id = operator.person_id(name).await?;
        let account = Some(caller.identity.id).filter(|it| *it != id);
        let application = operator.gateway()?.0.name().map(String::from);
        let subject =
            Subject { application, account, ..Subject::usual(&id, caller.identity.facts) };
        Ok(Self::new(catalog, [(name.into(), subject)]))
    }
}

/// The subject of a review.
#[derive(Clone, Debug)]
pub enum Who {
    /// A person who was added, or saved with the catalog.
    Person(String),
    /// A synthetic person. If no permission is listed, they have all of them.
    Anyone(Facts),
}

/// A configuration's policies and switches, a catalog and one subject.
pub struct ReviewContext {
    /// The catalog, with the person if it was read for one.
    pub survey: Survey,
    pub(super) subject: Subject,
    /// Whether the subject is in the store, and so has assistant tokens there.
    is_stored: bool,
    pub(super) config: Config,
    pub(super) policies: PolicySet,
    pub(super) switches: Switches,
    pub(super) sandbox: Sandbox,
    /// Present where this configuration has a store.
    pub(super) operator: Option<Operator>,
    /// Present for one of several applications.
    pub(super) own_tools: Option<OwnTools>,
}

impl ReviewContext {
    /// Takes the catalog from the `saved` file, or else from the application as the person, or else
    /// from the connector file. Only the second calls the application.
    pub async fn gather(
        builder: GatewayBuilder,
        who: Who,
        saved: Option<PathBuf>,
    ) -> Result<Self, Error> {
        let (config, shared) = (builder.config.clone(), builder.sandbox.clone());
        config.require_one("--application")?;
        let whole = if builder.has_application() { None } else { config.declared_catalog()? };
        let set_up = builder.set_up(whole)?.under_review();
        let operator = builder.operator_if_stored().await?;
        let is_stored = saved.is_none() && matches!(who, Who::Person(_));
        let survey = match (saved, &who, &operator) {
            (Some(path), ..) => Survey::of_file(&path)?,
            (None, Who::Person(name), Some(operator)) => Survey::of_person(operator, name).await?,
            (None, Who::Person(_), None) => {
                return Err(Error::Invalid(
                    "this configuration has no store, and so no people".into(),
                ));
            }
            (None, Who::Anyone(_), _) => Survey::new(declared(&config)?, []),
        };
        let subject = match who {
            Who::Anyone(facts) => made_up("anyone", facts, [&*survey.catalog]),
            Who::Person(name) => survey.people.get(&name).cloned().ok_or_else(|| {
                let hint = did_you_mean(&name, survey.people.keys().map(String::as_str));
                Error::Invalid(format!(
                    "the catalog was not saved for `{name}`. {}",
                    hint.unwrap_or_default()
                ))
            })?,
        };
        let application = config.name().map(String::from);
        let subject = Subject { application, ..subject }.at(Timestamp::now());
        let (sandbox, set) = match &operator {
            Some(operator) => (operator.sandbox.clone(), operator.store.switches().all().await?),
            None => {
                (shared.map_or_else(|| countersign_policy::sandbox(None), Ok)?, BTreeMap::new())
            }
        };
        let configured = config.load_policies(&sandbox)?;
        // The document folders may exist only on the server.
        set_up.require_bound(&configured.standard, config.library().ok().as_ref())?;
        set_up.require_open(&configured.standard, &survey.catalog, Some(&subject))?;
        let policies = PolicySet::new(configured.in_force);
        let switches = Switches { tools_on: config.tools_on(), set };
        let mut own_tools = OwnTools::beside(&config, &sandbox)?;
        if let Some((own, operator)) =
            own_tools.as_mut().zip(operator.as_ref().filter(|_| is_stored))
        {
            own.facts = Some(operator.facts_in(&own.config, &subject.id).await?);
        }
        Ok(Self {
            survey,
            subject,
            is_stored,
            config,
            policies,
            switches,
            sandbox,
            operator,
            own_tools,
        })
    }

    /// Asks at `time`, and not now.
    #[must_use]
    pub fn at(self, time: Timestamp) -> Self {
        Self { subject: self.subject.at(time), ..self }
    }

    /// Switches the subject to the assistant `label`. Without a `profile`, a stored person's
    /// assistant uses its token's profile.
    pub async fn for_assistant(
        mut self,
        label: Option<String>,
        profile: Option<String>,
    ) -> Result<Self, Error> {
        let is_named = label.is_some();
        let subject = &mut self.subject;
        subject.assistant = label.unwrap_or_else(|| subject.assistant.clone());
        if let Some(profile) = profile {
            subject.profile = profile;
        } else if let Some(operator) = self.operator.as_ref().filter(|_| self.is_stored) {
            let members = operator.store.people().members().await?.into_iter();
            let mut theirs = members.filter(|it| it.id == subject.id).flat_map(|it| it.assistants);
            match theirs.find(|it| it.label == subject.assistant) {
                Some(token) => subject.profile = token.profile,
                None if is_named => {
                    return Err(Error::Invalid(format!(
                        "this person has no token for an assistant `{}`; give --profile",
                        subject.assistant
                    )));
                }
                None => {}
            }
        }
        Ok(self)
    }
}

/// A synthetic subject. If `facts` lists no permission, it gets all those that `catalogs` require.
pub(super) fn made_up<'a>(
    id: &str,
    mut facts: Facts,
    catalogs: impl IntoIterator<Item = &'a Catalog>,
) -> Subject {
    if facts.permissions.is_empty() {
        let processes = catalogs.into_iter().flat_map(Catalog::processes);
        facts.permissions = processes.filter_map(|process| process.permission.clone()).collect();
    }
    Subject::usual(id, facts.into())
}

fn declared(config: &Config) -> Result<Arc<Catalog>, Error> {
    let no_catalog =
        "the connector file declares no catalog; give --person, or a saved one with --catalog";
    config.declared_catalog()?.ok_or_else(|| Error::Invalid(no_catalog.into()))
}
