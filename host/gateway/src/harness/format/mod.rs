//! The scenario file, as types. `docs/scenarios.md` gives each key's meaning.

pub(super) mod backend;
mod catalog;
mod names;
mod process;
mod question;
mod reply;
mod shipped;
mod step;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use countersign_core::limits::Limits;
use countersign_core::policy::{Facts, Subject};
use countersign_core::scope::is_application_name;
use countersign_core::text::is_name;
use countersign_files::{ConfigError, Place, TomlFile};
use indexmap::IndexMap;
use jiff::Timestamp;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Deserializer};
use serde_json::{Map, Value};

pub(super) use self::catalog::Declared;
use self::catalog::{EntityTable, ToolTable};
pub(super) use self::process::Behaviour;
use self::process::ProcessTable;
pub(super) use self::question::Asked;
pub(super) use self::reply::Reply;
use self::reply::ReplyTable;
pub(super) use self::shipped::{Configs, Shipped};
pub(super) use self::step::{Action, Answer, Step, StepContext, StepTable};
use super::policy::{Policy, PolicyTable};
use crate::config::ScenarioTables;

/// The time in a file that sets none: 2030-01-01T00:00:00Z.
pub const START: Timestamp = Timestamp::constant(1_893_456_000, 0);

/// The maximum depth of `extends`. A longer chain is assumed to be a cycle.
const MAX_EXTENDED: usize = 8;

/// Records' fields, by entity and then by id.
pub(super) type Rows = IndexMap<String, IndexMap<String, Map<String, Value>>>;

type Checked<T = ()> = Result<T, ConfigError>;

/// Tables by name, each with where it was written.
type Named<T> = IndexMap<String, (T, Place)>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Document {
    name: Option<String>,
    extends: Option<PathBuf>,
    config: Option<PathBuf>,
    time: Option<Value>,
    application_name: Option<String>,
    policy: Option<Vec<PolicyTable>>,
    limits: Option<Limits>,
    /// Parsed by `Config::for_scenario`, as are the next two.
    conversation: Option<IgnoredAny>,
    profiles: Option<IgnoredAny>,
    budgets: Option<IgnoredAny>,
    people: IndexMap<String, PersonTable>,
    entities: IndexMap<String, EntityTable>,
    tools: IndexMap<String, ToolTable>,
    processes: IndexMap<String, ProcessTable>,
    rows: Rows,
    connector: Option<PathBuf>,
    reply: Vec<ReplyTable>,
    step: Vec<StepTable>,
}

impl Document {
    /// The first of its keys that a configuration has too.
    fn set_up_key(&self) -> Option<&'static str> {
        let keys = [
            ("policy", self.policy.is_some()),
            ("connector", self.connector.is_some()),
            ("limits", self.limits.is_some()),
            ("conversation", self.conversation.is_some()),
            ("profiles", self.profiles.is_some()),
            ("budgets", self.budgets.is_some()),
        ];
        keys.into_iter().find_map(|(key, is_given)| is_given.then_some(key))
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct PersonTable {
    pub(super) id: Option<String>,
    /// Whether the person's id and facts come from the connector's whoami.
    pub(super) whoami: bool,
    /// The label of their assistant's token, and its profile.
    assistant: Option<String>,
    profile: Option<String>,
    tenant: Option<String>,
    roles: BTreeSet<String>,
    permissions: BTreeSet<String>,
    attributes: BTreeMap<String, String>,
}

impl PersonTable {
    /// Whether the assistant's label or profile is set, overriding the default of `person add`.
    pub(super) fn names_assistant(&self) -> bool {
        self.assistant.is_some() || self.profile.is_some()
    }

    /// As policies see the person called `name`.
    pub(super) fn subject(&self, name: &str) -> Subject {
        let usual = Subject::usual(self.id.as_deref().unwrap_or(name), self.facts().into());
        Subject {
            assistant: self.assistant.clone().unwrap_or(usual.assistant),
            profile: self.profile.clone().unwrap_or(usual.profile),
            ..usual
        }
    }

    pub(super) fn facts(&self) -> Facts {
        let mut facts = Facts::default();
        facts.tenant.clone_from(&self.tenant);
        facts.roles.clone_from(&self.roles);
        facts.permissions.clone_from(&self.permissions);
        facts.attributes.clone_from(&self.attributes);
        facts
    }
}

/// A scenario file merged over the files it extends. Cross-references are not checked yet.
#[derive(Default)]
pub(super) struct MergedScenario {
    pub(super) name: Option<String>,
    config: Option<(PathBuf, Place)>,
    /// A key that does not go with `config`, and the file that has it.
    own_set_up: Option<(&'static str, Place)>,
    pub(super) policies: Vec<Policy>,
    pub(super) limits: Limits,
    pub(super) time: Option<Timestamp>,
    pub(super) application_name: Option<String>,
    pub(super) borrowed: ScenarioTables,
    pub(super) people: Named<PersonTable>,
    entities: Named<EntityTable>,
    tools: Named<ToolTable>,
    processes: Named<ProcessTable>,
    pub(super) rows: Vec<(Rows, Place)>,
    pub(super) connector: Option<TomlFile>,
    pub(super) replies: Vec<(ReplyTable, Place)>,
    pub(super) steps: Vec<(StepTable, Place)>,
}

impl MergedScenario {
    pub(super) fn read(path: &Path) -> Result<(Self, Place), ConfigError> {
        let top = Place::top(TomlFile::read(path)?);
        Ok((Self::layer(&top, 0)?, top))
    }

    /// The location of the first table that declares an in-memory application.
    pub(super) fn first_in_memory(&self) -> Option<&Place> {
        let entities = self.entities.values().map(|it| &it.1);
        let tools = self.tools.values().map(|it| &it.1);
        let processes = self.processes.values().map(|it| &it.1);
        let rows = self.rows.iter().filter(|it| !it.0.is_empty()).map(|it| &it.1);
        entities.chain(tools).chain(processes).chain(rows).next()
    }

    fn layer(top: &Place, depth: usize) -> Result<Self, ConfigError> {
        let own: Document = read_exactly(top)?;

        let named_file = |key: &str, path: &Path| {
            TomlFile::read(&top.beside(path)).map_err(|error| top.at(key).blame(error))
        };
        let mut all = match &own.extends {
            None => Self::default(),
            Some(_) if depth == MAX_EXTENDED => {
                return Err(top.at("extends").error("these files extend each other in a circle"));
            }
            Some(path) => Self::layer(&Place::top(named_file("extends", path)?), depth + 1)?,
        };
        if let Some((_, place)) = all.steps.first() {
            return Err(place.error("a file that another extends can have no steps"));
        }

        if let Some(path) = &own.config {
            all.config = Some((path.clone(), top.at("config")));
        }
        all.own_set_up = own.set_up_key().map(|key| (key, top.clone())).or(all.own_set_up);
        if let Some(tables) = own.policy {
            let each = numbered(tables, top.at("policy"));
            all.policies = each.map(|(it, place)| it.check(place)).collect::<Result<_, _>>()?;
        }
        if let Some(path) = &own.connector {
            all.connector = Some(named_file("connector", path)?);
        }
        if own.conversation.is_some() {
            all.borrowed.conversation = Some(top.file().clone());
        }
        if own.budgets.is_some() {
            all.borrowed.budgets = Some(top.file().clone());
        }
        if own.profiles.is_some() {
            all.borrowed.profiles = Some(top.file().clone());
        }
        all.name = own.name;
        all.time = own.time.map(|it| time(&it, &top.at("time"))).transpose()?.or(all.time);
        all.application_name =
            application_name(own.application_name, top)?.or(all.application_name);
        all.limits = own.limits.unwrap_or(all.limits);
        all.people.extend(named(own.people, top.at("people")));
        all.entities.extend(named(own.entities, top.at("entities")));
        all.tools.extend(named(own.tools, top.at("tools")));
        all.processes.extend(named(own.processes, top.at("processes")));
        all.rows.push((own.rows, top.at("rows")));
        all.replies.extend(numbered(own.reply, top.at("reply")));
        all.steps.extend(numbered(own.step, top.at("step")));
        Ok(all)
    }
}

/// Parses twice: as TOML for errors with locations, then via JSON to keep numbers' exact digits.
fn read_exactly<T: DeserializeOwned>(top: &Place) -> Checked<T> {
    top.file().parse::<T>()?;
    let mut json = top.file().json()?;
    replace(&mut json, "{null}", &Value::Null);
    T::deserialize(json).map_err(|error| top.error(error))
}

/// A time with its offset, written in quotes or as TOML's own.
fn time(written: &Value, place: &Place) -> Checked<Timestamp> {
    let time = written.as_str().and_then(|text| text.parse().ok());
    time.ok_or_else(|| {
        place.error("this is not a time with its offset, such as 2030-01-07T09:00:00Z")
    })
}

/// Checks the `application_name` of the file at `top`.
fn application_name(written: Option<String>, top: &Place) -> Checked<Option<String>> {
    let message = "this is not an application's name, such as `shop`";
    let is_fine = written.as_deref().is_none_or(|it| is_name(it) || is_application_name(it));
    top.at("application_name").ensure(is_fine, message)?;
    Ok(written)
}

/// Replaces every string equal to `marker` with `new`.
pub(super) fn replace(value: &mut Value, marker: &str, new: &Value) {
    match value {
        Value::String(text) if text == marker => value.clone_from(new),
        Value::Array(items) => items.iter_mut().for_each(|it| replace(it, marker, new)),
        Value::Object(members) => members.values_mut().for_each(|it| replace(it, marker, new)),
        _ => {}
    }
}

fn named<T>(
    tables: IndexMap<String, T>,
    parent: Place,
) -> impl Iterator<Item = (String, (T, Place))> {
    tables.into_iter().map(move |(name, table)| (name.clone(), (table, parent.at(name))))
}

fn numbered<T>(tables: Vec<T>, parent: Place) -> impl Iterator<Item = (T, Place)> {
    tables.into_iter().enumerate().map(move |(index, table)| (table, parent.at(index)))
}

/// Distinguishes an explicit null from a missing key.
fn present<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}
