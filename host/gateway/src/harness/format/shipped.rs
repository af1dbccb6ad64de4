//! `config`: the team's own `countersign.toml`, from which a scenario takes its whole set-up.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use countersign_core::scope;
use countersign_files::{ConfigError, Place};

use super::{Checked, MergedScenario, PersonTable};
use crate::Config;
use crate::harness::policy::{Policy, PolicyTable};

/// The configuration that a scenario runs against.
#[derive(Clone, Debug)]
pub(crate) struct Shipped {
    /// It has no address, secret or state.
    pub(crate) config: Config,
    /// The policies that are evaluated and never enforced.
    pub(crate) monitored: Vec<Policy>,
}

/// The configurations that scenarios have named so far, so that a suite reads and checks each once.
#[derive(Default)]
pub(crate) struct Configs(HashMap<(PathBuf, Option<String>), ReadConfig>);

#[derive(Clone)]
struct ReadConfig {
    config: Config,
    /// Whether its connector declares the application.
    is_declared: bool,
}

impl Configs {
    /// Reads the file at `path`, or the `countersign.toml` in that folder, for the application `name`.
    fn read(&mut self, path: &Path, name: Option<&str>, place: &Place) -> Checked<ReadConfig> {
        let path = place.beside(path);
        let path = if path.is_dir() { path.join("countersign.toml") } else { path };
        let key = (path, name.map(String::from));
        if let Some(known) = self.0.get(&key) {
            return Ok(known.clone());
        }
        let config = Config::load(&key.0).and_then(|it| isolate(&it, name));
        let config = config.map_err(|error| place.blame(error))?;
        let read = ReadConfig { is_declared: config.declared_catalog()?.is_some(), config };
        self.0.insert(key, read.clone());
        Ok(read)
    }
}

/// What a scenario gets of `config`. Of several applications, that is the one called `name`.
fn isolate(config: &Config, name: Option<&str>) -> Checked<Config> {
    let Some(name) = name.filter(|_| config.has_several()) else {
        config.require_one("`application_name` in the scenario")?;
        return config.isolated();
    };
    config.check_offline()?;
    config.check_gateway(&Default::default())?;
    config.of_application(name)?.isolated()
}

impl Shipped {
    /// Gives `written` the policies, connector and limits of its configuration, if it names one.
    pub(crate) fn of(written: &mut MergedScenario, configs: &mut Configs) -> Checked<Option<Self>> {
        let Some((path, place)) = written.config.take() else { return Ok(None) };
        let name = written.application_name.as_deref();
        let ReadConfig { config, is_declared } = configs.read(&path, name, &place)?;
        if let Some((key, place)) = &written.own_set_up {
            return Err(overrides(key, place));
        }
        if is_declared {
            if let Some(place) = written.first_in_memory() {
                let error = place.error("the configuration's connector declares the application");
                return Err(error.with_help(Some("give its records as [[reply]] tables")));
            }
            written.connector = config.connector_file()?;
        }
        let mut monitored = Vec::new();
        for (table, place) in config.policy_tables() {
            let list = if table.monitor { &mut monitored } else { &mut written.policies };
            let policy = PolicyTable::from(table).check(place)?;
            let owner = table.application.as_ref().filter(|_| table.name.is_none());
            let name = owner.map(|owner| scope::qualified(owner.get_ref(), policy.name()));
            list.push(name.into_iter().fold(policy, Policy::named));
        }
        written.limits = config.limits.clone();
        let shipped = Self { config, monitored };
        written.people.values().try_for_each(|(it, place)| shipped.check_person(it, place))?;
        Ok(Some(shipped))
    }

    /// Refuses a person whom the configuration could not have.
    pub(crate) fn check_person(&self, person: &PersonTable, place: &Place) -> Checked {
        if person.whoami && !self.config.identifies_people() {
            return Err(place.at("whoami").error("this application cannot say who a person is"));
        }
        self.config.check_facts(&person.facts(), place)
    }
}

/// The error for a `key` that would make a scenario test something other than what ships.
pub(super) fn overrides(key: &str, place: &Place) -> ConfigError {
    let message = format_args!("`{key}` would override the configuration in `config`");
    let help = "change the configuration itself, or use a scenario without `config`";
    place.at(key).error(message).with_help(Some(help))
}
