//! One of the two things that a diff compares: a policy, or a whole set-up.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use countersign_core::catalog::Catalog;
use countersign_core::switch::Switches;
use countersign_sandbox::{Decision, Policy, PolicySet, Sandbox};
use serde_json::Value;

use super::offering::Offering;
use crate::config::PolicyChoice;
use crate::{Config, Error};

/// What is named on the command line.
#[derive(Clone, Debug)]
pub struct SideChoice {
    /// A configuration file or its folder; or a component, a policy's folder or a built-in name.
    pub source: PathBuf,
    /// A single policy's settings.
    pub settings: Option<PathBuf>,
}

pub(super) struct Side {
    pub(super) policies: PolicySet,
    pub(super) set_up: Option<SetUp>,
}

/// What a whole set-up has besides its policies.
#[derive(Clone)]
pub(super) struct SetUp {
    pub(super) switches: Switches,
    pub(super) declared: Option<Arc<Catalog>>,
    pub(super) offering: Offering,
    /// Why its resources and skills are not in the offering, as where only the server has them.
    unlisted: Option<String>,
    /// The configuration without its policies, and the connector file.
    pub(super) documents: [Value; 2],
}

impl SideChoice {
    pub(super) fn load(&self, sandbox: &Sandbox) -> Result<Side, Error> {
        let in_folder = Some(self.source.join("countersign.toml")).filter(|path| path.is_file());
        let named = Some(self.source.clone())
            .filter(|path| path.extension().is_some_and(|it| it == "toml"));
        let Some(path) = in_folder.or(named) else {
            let (source, settings) = (self.source.clone(), self.settings.clone());
            let policy = PolicyChoice { source, settings, name: None }.load(sandbox)?;
            return Ok(Side { policies: PolicySet::new(vec![policy]), set_up: None });
        };
        if self.settings.is_some() {
            return Err(Error::Invalid(format!("{} names its own settings", path.display())));
        }
        let config = Config::load(path)?;
        let (offering, unlisted) = match Offering::of(&config) {
            Ok(offering) => (offering, None),
            Err(error) => (Offering::without_documents(&config)?, Some(error.to_string())),
        };
        let set_up = SetUp {
            offering,
            unlisted,
            switches: Switches { tools_on: config.tools_on(), set: BTreeMap::new() },
            declared: config.declared_catalog()?,
            documents: config.documents()?,
        };
        Ok(Side {
            policies: PolicySet::new(config.before_signing().load_policies(sandbox)?.in_force),
            set_up: Some(set_up),
        })
    }
}

impl Side {
    /// Its policy that stands where the other side has `other`. Single ones may differ in name.
    pub(super) fn counterpart(&self, other: &Policy) -> Option<&Policy> {
        let fits = |policy: &&Policy| self.set_up.is_none() || policy.name() == other.name();
        self.policies.policies().iter().find(fits)
    }

    /// This side, with `policy` or nothing in the place of the one called `name`.
    pub(super) fn with(&self, name: &str, policy: Option<Policy>) -> Self {
        let others = self.policies.policies().iter().filter(|it| it.name() != name).cloned();
        Self {
            policies: PolicySet::new(others.chain(policy).collect()),
            set_up: self.set_up.clone(),
        }
    }

    pub(super) fn declared(&self) -> Option<Arc<Catalog>> {
        self.set_up.as_ref()?.declared.clone()
    }

    pub(super) fn offering(&self) -> Offering {
        self.set_up.as_ref().map_or_else(Offering::of_any_set_up, |it| it.offering.clone())
    }

    pub(super) fn unlisted(&self) -> Option<&str> {
        self.set_up.as_ref()?.unlisted.as_deref()
    }

    /// Whether it is a set-up with some conversation tool on.
    pub(super) fn converses(&self) -> bool {
        self.set_up.as_ref().is_some_and(|it| !it.offering.tools.is_empty())
    }

    /// Whether any of its decisions is about a catalog, and so could not be compared without one.
    pub(super) fn needs_catalog(&self) -> bool {
        let about_catalog = |it| {
            matches!(it, Decision::Runnability | Decision::ReservedNames | Decision::Whitelist)
        };
        self.policies.policies().iter().flat_map(Policy::decisions).any(about_catalog)
    }

    /// The roles that have whitelists of their own in its policies' settings, or open something.
    pub(super) fn roles(&self) -> impl Iterator<Item = String> {
        let tables = self
            .policies
            .policies()
            .iter()
            .filter_map(|policy| policy.settings()["roles"].as_object());
        tables.flat_map(|roles| roles.keys().cloned()).chain(self.restricted_to("roles"))
    }

    /// The `roles` or the `profiles` that `[[restricted]]` entries name in its policies' settings.
    pub(super) fn restricted_to(&self, key: &'static str) -> impl Iterator<Item = String> {
        let lists = self.policies.policies().iter().map(|it| &it.settings()["restricted"]);
        let entries = lists.filter_map(Value::as_array).flatten();
        let names = entries.filter_map(move |entry| entry[key].as_array()).flatten();
        names.filter_map(Value::as_str).map(Into::into)
    }
}

pub(super) fn decides_runnability(policy: &Policy) -> bool {
    policy.decisions().any(|decision| decision == Decision::Runnability)
}

pub(super) fn judges_calls(policy: &Policy) -> bool {
    policy.decisions().any(|decision| matches!(decision, Decision::CallCheck | Decision::AgentHook))
}
