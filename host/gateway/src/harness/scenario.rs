//! Loads and validates a scenario.

use std::collections::HashSet;
use std::path::Path;

use countersign_core::limits::Limits;
use countersign_core::policy::Facts;
use countersign_files::{ConfigError, Place};
use indexmap::IndexMap;
use jiff::Timestamp;

use super::format::backend::Backend;
use super::format::{
    Action, Configs, MergedScenario, PersonTable, START, Shipped, Step, StepContext,
};
use super::policy::{Current, Policy};
use crate::config::ScenarioTables;

/// Policies, people, an application and steps. It can be run any number of times.
#[derive(Clone, Debug)]
pub struct Scenario {
    name: String,
    pub(super) top: Place,
    /// The configuration that its set-up comes from, unless it has its own.
    pub(super) shipped: Option<Shipped>,
    pub(super) policies: Vec<Policy>,
    /// Policies that are swapped in before the first step.
    pub(super) swapped_in: Vec<Policy>,
    /// Components that replace the policies with the same names.
    pub(super) stand_ins: Vec<Policy>,
    /// Skips the check that components match their sources, for runs that test no verdict.
    pub(super) allows_stale: bool,
    /// What that check has passed so far, while this runs as part of a suite.
    pub(super) current: Option<Current>,
    /// The one mistake that this run is made with.
    pub(super) mutation: Option<Mutation>,
    pub(super) limits: Limits,
    /// When its clock starts.
    pub(super) time: Timestamp,
    /// What policies find when they look up the application.
    pub(super) application_name: Option<String>,
    pub(super) borrowed: ScenarioTables,
    pub(super) people: IndexMap<String, PersonTable>,
    pub(super) backend: Backend,
    pub(super) steps: Vec<Step>,
}

/// What takes the place of a policy wherever a scenario loads it.
#[derive(Clone, Debug)]
pub(super) struct Mutation {
    pub(super) original: countersign_policy::Policy,
    /// `None` takes the policy out, whatever its settings.
    pub(super) mutant: Option<countersign_policy::Policy>,
}

impl Mutation {
    pub(super) fn applies_to(&self, policy: &countersign_policy::Policy) -> bool {
        let Self { original, mutant } = self;
        (policy.name(), policy.digest()) == (original.name(), original.digest())
            && (mutant.is_none() || policy.settings_digest() == original.settings_digest())
    }

    pub(super) fn takes_out(&self, name: &str) -> bool {
        self.mutant.is_none() && self.original.name() == name
    }
}

impl Scenario {
    /// Reads the scenario at `path`, and the files that it extends.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, ConfigError> {
        let path = path.as_ref();
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        Self::load_as(path, &name, &mut Configs::default())
    }

    /// The scenario's name in reports.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Adds `policy`. It replaces the policy with the same name, or else the one with the same
    /// manifest name, if there is one.
    #[must_use]
    pub fn with_policy(mut self, policy: Policy) -> Self {
        match self.policies.iter_mut().find(|it| it.name() == policy.name()) {
            Some(place) => *place = policy,
            None => self.swapped_in.push(policy),
        }
        self
    }

    /// The same scenario, starting with these policies and no others.
    #[must_use]
    pub fn with_policies(self, policies: impl IntoIterator<Item = Policy>) -> Self {
        Self { policies: policies.into_iter().collect(), swapped_in: Vec::new(), ..self }
    }

    /// Uses the component and limits of `other` for every policy with its name, including those
    /// that steps swap in. Settings are kept. Fails if no policy has that name.
    pub fn with_component(mut self, other: Policy) -> Result<Self, ConfigError> {
        self.top.one_of("policy", other.name(), self.every_policy().map(Policy::name))?;
        self.stand_ins.insert(0, other);
        Ok(self)
    }

    /// Reads the scenario at `path`. `name` applies if the file sets none.
    pub(super) fn load_as(
        path: &Path,
        name: &str,
        configs: &mut Configs,
    ) -> Result<Self, ConfigError> {
        let (mut written, top) = MergedScenario::read(path)?;
        let shipped = Shipped::of(&mut written, configs)?;
        let people = people(&written)?;
        let mut scenario = Self {
            backend: Backend::of(&mut written, &people)?,
            name: written.name.unwrap_or_else(|| name.into()),
            top,
            shipped,
            policies: written.policies,
            swapped_in: Vec::new(),
            stand_ins: Vec::new(),
            allows_stale: false,
            current: None,
            mutation: None,
            limits: written.limits,
            time: written.time.unwrap_or(START),
            application_name: written.application_name,
            borrowed: written.borrowed,
            people,
            steps: Vec::new(),
        };
        for (table, place) in written.steps {
            let step = table.check(scenario.cast(), place)?;
            scenario.steps.push(step);
        }
        Ok(scenario)
    }

    pub(super) fn cast(&self) -> StepContext<'_> {
        StepContext { people: &self.people, backend: &self.backend, shipped: self.shipped.as_ref() }
    }

    pub(super) fn stand_in_for(&self, policy: &Policy) -> Option<&Policy> {
        self.stand_ins.iter().find(|it| it.name() == policy.name())
    }

    pub(super) fn path(&self) -> &Path {
        self.top.file().path()
    }

    /// The initial policies, and those that steps swap in.
    pub(super) fn every_policy(&self) -> impl Iterator<Item = &Policy> {
        self.policies.iter().chain(&self.swapped_in).chain(self.steps.iter().filter_map(|step| {
            match &step.action {
                Action::Swap(policy) => Some(&**policy),
                _ => None,
            }
        }))
    }

    /// Rejects a scenario with no expectations, since it could never fail.
    pub(super) fn must_expect_something(&self) -> Result<(), ConfigError> {
        let mut asking = self.steps.iter().filter(|step| {
            matches!(
                step.action,
                Action::Call { .. } | Action::ListTools | Action::Card { .. } | Action::Hook(_)
            )
        });
        if asking.any(|step| !step.expect.is_empty()) {
            return Ok(());
        }
        Err(ConfigError::new(self.path(), "this scenario expects nothing").with_help(Some(
            "give a [[step]] an `expect`; if the file is only shared set-up, start its name with `_`",
        )))
    }
}

fn people(written: &MergedScenario) -> Result<IndexMap<String, PersonTable>, ConfigError> {
    let (mut people, mut ids) = (IndexMap::new(), HashSet::new());
    for (name, (table, place)) in &written.people {
        if table.whoami && written.connector.is_none() {
            return Err(place.at("whoami").error("`whoami` needs a `connector`"));
        }
        if table.whoami && (table.id.is_some() || table.facts() != Facts::default()) {
            return Err(
                place.error("with `whoami`, a person's id and facts come from the connector")
            );
        }
        if !ids.insert(table.id.as_ref().unwrap_or(name)) {
            return Err(place.error("another person has the same id"));
        }
        people.insert(name.clone(), table.clone());
    }
    if people.is_empty() {
        people.insert("someone".into(), PersonTable::default());
    }
    Ok(people)
}
