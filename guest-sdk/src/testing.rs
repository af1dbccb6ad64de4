//! Test a policy natively, with `cargo test`.
//!
//! Install the [`Facts`] that the host would supply, then call the policy's methods.
//!
//! ```
//! use countersign_sdk::{settings, testing::{Facts, json}};
//!
//! let subject = Facts::default().settings(json!({"open": ["task"]})).role("finance").install();
//! assert!(subject.has_role("finance"));
//! assert!(settings().get("open").contains("task"));
//! ```
//!
//! Nothing is limited here, and the settings are not checked against the schema.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

pub use serde_json::{Value as Json, json};

use crate::facts::child;
use crate::hook::{Command, Event, Part, Script, ToolUse, Word};
use crate::{
    Call, Change, Leaf, Moment, Operation, Pinned, Process, RelatedRecord, Subject, Value,
};

thread_local! {
    static FACTS: RefCell<Facts> = RefCell::default();
}

/// What the look-ups answer. By default there are no settings, and the person has nothing.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    settings: Option<Json>,
    roles: BTreeSet<String>,
    permissions: BTreeSet<String>,
    attributes: BTreeMap<String, String>,
    times: BTreeMap<String, Moment>,
    application: Option<String>,
    related: BTreeMap<String, Vec<RelatedRecord>>,
    others: Vec<Change>,
}

impl Facts {
    /// Sets the policy's settings.
    pub fn settings(mut self, settings: Json) -> Self {
        self.settings = Some(settings);
        self
    }

    /// Gives the person a role.
    pub fn role(mut self, role: &str) -> Self {
        self.roles.insert(role.into());
        self
    }

    /// Gives the person a permission.
    pub fn permission(mut self, permission: &str) -> Self {
        self.permissions.insert(permission.into());
        self
    }

    /// Gives the person an attribute.
    pub fn attribute(mut self, name: &str, value: &str) -> Self {
        self.attributes.insert(name.into(), value.into());
        self
    }

    /// Sets what the clocks of `zone` show: a `weekday` from 1 for Monday, in the first full week of
    /// 2030. Any other zone is unknown.
    pub fn time(mut self, zone: &str, weekday: u8, hour: u8, minute: u8) -> Self {
        /// 2030-01-06T00:00:00Z, a Sunday.
        const WEEK: i64 = 1_893_888_000;
        let minutes = (i64::from(weekday) * 24 + i64::from(hour)) * 60 + i64::from(minute);
        let (unix_seconds, day) = (WEEK + minutes * 60, 6 + weekday);
        self.times.insert(
            zone.into(),
            Moment { unix_seconds, year: 2030, month: 1, day, weekday, hour, minute },
        );
        self
    }

    /// Names the application.
    pub fn application(mut self, name: &str) -> Self {
        self.application = Some(name.into());
        self
    }

    /// Has `name` lead from each record of a [`call`] to one with the next of these `fields`.
    pub fn related(mut self, name: &str, fields: impl IntoIterator<Item = Json>) -> Self {
        let each = call("", json!({}), fields).records.into_iter();
        let each = each.map(|target| RelatedRecord { of: Some(target.id.clone()), target });
        self.related.insert(name.into(), each.collect());
        self
    }

    /// Puts `other` on the same card.
    pub fn other_change(mut self, other: Call) -> Self {
        let records = other.records.into_iter().map(|record| record.id).collect();
        self.others.push(Change {
            operation: other.operation,
            arguments: other.arguments,
            records,
        });
        self
    }

    /// Puts these facts in force on this thread, in place of any before, and returns a subject to decide for.
    pub fn install(mut self) -> Subject {
        self.settings.get_or_insert_with(|| json!({}));
        FACTS.set(self);
        Subject {
            person: "1".into(),
            tenant: None,
            channel: "assistant".into(),
            assistant: "default".into(),
            profile: "interactive".into(),
        }
    }
}

/// An ordinary process with no screens. Set its fields to make it the one that your test needs.
pub fn process(name: &str, entity: &str) -> Process {
    Process {
        name: name.into(),
        entity: Some(entity.into()),
        creates: None,
        builtin: None,
        hidden: false,
        reachable: true,
        owner: None,
        data_access: "read_write".into(),
        denied_channels: Vec::new(),
        permission: None,
        screens: Vec::new(),
    }
}

/// A call of `process`. Each of `records` holds one record's fields, and their ids count from 1.
pub fn call(process: &str, arguments: Json, records: impl IntoIterator<Item = Json>) -> Call {
    let pinned =
        |(id, fields): (u32, Json)| Pinned { id: id.to_string(), fields: leaves("", &fields) };
    Call {
        operation: Operation { kind: "process".into(), name: process.into(), entity: None },
        arguments: leaves("", &arguments),
        records: (1..).zip(records).map(pinned).collect(),
    }
}

/// A row with these `fields`.
pub fn row(id: &str, fields: Json) -> Pinned {
    Pinned { id: id.into(), fields: leaves("", &fields) }
}

/// An event of `kind`, such as `pre-tool`, for a shell tool that runs `line`.
///
/// The shell's parser is the host's, so here a line is only plain words, with `;` or `&&` between
/// commands. Test anything more with `countersign policy test`.
pub fn shell_event(kind: &str, line: &str) -> Event {
    let tool = ToolUse {
        name: "Bash".into(),
        kind: "shell".into(),
        paths: Vec::new(),
        line: Some(line.into()),
        script: Some(host::parse(line)),
    };
    Event {
        kind: kind.into(),
        agent: "claude-code".into(),
        folder: Some("/home/ada/project".into()),
        home: Some("/home/ada".into()),
        own_paths: Vec::new(),
        tool: Some(tool),
        input: leaves("", &json!({ "command": line })),
        output: Vec::new(),
    }
}

fn leaves(pointer: &str, json: &Json) -> Vec<Leaf> {
    match (leaf(json), json) {
        (Some(Value::EmptyObject), _) if pointer.is_empty() => Vec::new(),
        (Some(value), _) => vec![Leaf { pointer: pointer.into(), value }],
        (None, Json::Object(members)) => {
            members.iter().flat_map(|(key, member)| leaves(&child(pointer, key), member)).collect()
        }
        (None, list) => {
            let items = list.as_array().into_iter().flatten().enumerate();
            items.flat_map(|(index, item)| leaves(&format!("{pointer}/{index}"), item)).collect()
        }
    }
}

fn leaf(json: &Json) -> Option<Value> {
    match json {
        Json::Null => Some(Value::Null),
        Json::Bool(boolean) => Some(Value::Boolean(*boolean)),
        Json::Number(number) => Some(Value::Number(number.to_string())),
        Json::String(text) => Some(Value::Text(text.clone())),
        Json::Array(items) => items.is_empty().then_some(Value::EmptyList),
        Json::Object(members) => members.is_empty().then_some(Value::EmptyObject),
    }
}

/// Stands in for the imported look-ups.
pub(crate) mod host {
    use super::{Change, Command, FACTS, Json, Moment, Part, RelatedRecord, Script, Word, leaf};
    use crate::bindings::facts::Node;

    pub fn setting(pointer: &str) -> Option<Node> {
        at(pointer, |json| match (leaf(json), json) {
            (Some(value), _) => Some(Node::Leaf(value)),
            (None, Json::Object(members)) => {
                let mut keys: Vec<_> = members.keys().cloned().collect();
                keys.sort();
                Some(Node::Keys(keys))
            }
            (None, list) => Some(Node::Items(list.as_array()?.len().try_into().ok()?)),
        })
    }

    pub fn setting_contains(pointer: &str, text: &str) -> bool {
        at(pointer, |json| Some(json.as_array()?.iter().any(|item| item == text))) == Some(true)
    }

    pub fn has_role(role: &str) -> bool {
        FACTS.with_borrow(|facts| facts.roles.contains(role))
    }

    pub fn has_permission(permission: &str) -> bool {
        FACTS.with_borrow(|facts| facts.permissions.contains(permission))
    }

    pub fn attribute(name: &str) -> Option<String> {
        FACTS.with_borrow(|facts| facts.attributes.get(name).cloned())
    }

    pub fn time(zone: &str) -> Option<Moment> {
        FACTS.with_borrow(|facts| facts.times.get(zone).copied())
    }

    pub fn application() -> Option<String> {
        FACTS.with_borrow(|facts| facts.application.clone())
    }

    #[expect(clippy::panic, reason = "in the sandbox, this is a fault")]
    pub fn related(name: &str) -> Vec<RelatedRecord> {
        let related = FACTS.with_borrow(|facts| facts.related.get(name).cloned());
        related.unwrap_or_else(|| panic!("the facts have no related records called `{name}`"))
    }

    pub fn other_changes() -> Vec<Change> {
        FACTS.with_borrow(|facts| facts.others.clone())
    }

    /// Anything but plain words leaves the script incomplete, and is never misread.
    pub fn parse(line: &str) -> Script {
        let line = line.replace("&&", ";");
        if line.contains(|it| "\"'`$\\|&<>(){}~#\n".contains(it)) {
            return Script { commands: Vec::new(), complete: false };
        }
        let word = |text: &str| Word {
            parts: vec![Part { kind: "text".into(), text: text.into(), quoted: false }],
        };
        let command = |text: &str| Command {
            assignments: Vec::new(),
            words: text.split_whitespace().map(word).collect(),
            redirects: Vec::new(),
            piped: false,
            subshells: Vec::new(),
        };
        let commands = line.split(';').map(command).filter(|it| !it.words.is_empty());
        Script { commands: commands.collect(), complete: true }
    }

    fn at<T>(pointer: &str, read: impl FnOnce(&Json) -> Option<T>) -> Option<T> {
        FACTS.with_borrow(|facts| read(facts.settings.as_ref()?.pointer(pointer)?))
    }
}
