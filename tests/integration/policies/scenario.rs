//! Runs a file of single decisions against one component.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use countersign_core::action::ActionKind;
use countersign_core::catalog::{Entity, Field, Input, Kind, Process, Screen};
use countersign_core::policy::{Fault, Item, Subject, Verdict};
use countersign_sandbox::{PolicySet, PolicySource};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::sandbox::{SANDBOX, source, subject};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    settings: Value,
    cases: BTreeMap<String, Case>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Case {
    /// In place of the file's.
    settings: Option<Value>,
    #[serde(default)]
    person: Map<String, Value>,
    ask: Question,
    /// A verdict is `allow`, `hide RULE` or `refuse RULE`, and after `: ` its message if that matters.
    expect: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
enum Question {
    /// How it differs from an ordinary `close_tasks` on `task`.
    Process(Map<String, Value>),
    /// The second screen of that ordinary process.
    Screen {
        #[serde(default)]
        components: Vec<String>,
        input: Option<Kind>,
        #[serde(default)]
        required: bool,
    },
    Tool(ActionKind),
    Reserved(Map<String, Value>),
    Whitelist {
        entity: String,
        fields: Vec<String>,
    },
    Call {
        kind: Option<String>,
        name: String,
        #[serde(default)]
        inputs: Map<String, Value>,
        #[serde(default)]
        records: Vec<Value>,
    },
}

pub fn run(path: &Path, component: Arc<[u8]>) {
    let file: File = toml::from_str(&std::fs::read_to_string(path).unwrap()).unwrap();
    assert!(!file.cases.is_empty());

    let mut failures = Vec::new();
    for (name, Case { settings, person, ask, expect }) in file.cases {
        let settings = settings.unwrap_or_else(|| file.settings.clone());
        let policy =
            SANDBOX.load(PolicySource { settings, ..source("it", component.clone()) }).unwrap();
        let answer = answer(&PolicySet::new(vec![policy]), &subject(person.into()), ask);
        let answer = answer.unwrap_or_else(|fault| fault.to_string().into());
        let without_message = answer.as_str().and_then(|verdict| Some(verdict.split_once(": ")?.0));
        if answer != expect && without_message.is_none_or(|verdict| expect != verdict) {
            failures.push(format!("{name}\n  expected {expect}\n  got      {answer}"));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn answer(policies: &PolicySet, subject: &Subject, question: Question) -> Result<Value, Fault> {
    let judge = |item: Item| Ok(spell(&policies.runnability(subject, &[item]).answer?[0]));
    match question {
        Question::Process(changes) => judge(Item::Process(&process(changes))),
        Question::Screen { components, input, required } => {
            let mut screen = Screen::form(
                "second",
                input.into_iter().map(|kind| Input::new("it", kind)).collect(),
            );
            screen.components = components;
            screen.inputs.iter_mut().for_each(|input| input.required = required);
            let mut process = process(Map::new());
            process.screens = vec![Screen::form("first", Vec::new()), screen];
            judge(Item::Process(&process))
        }
        Question::Tool(action) => {
            judge(Item::Tool { name: "list_credentials", action, entity: Some("credential") })
        }
        Question::Reserved(changes) => {
            Ok(json!(policies.reserved_names(subject, &[&process(changes)]).answer?[0]))
        }
        Question::Whitelist { entity, fields } => {
            let entity =
                Entity::new(entity, fields.iter().map(|name| Field::new(name, "text")).collect());
            Ok(json!(policies.whitelist(subject, &entity).answer?))
        }
        Question::Call { kind, name, inputs, records } => {
            let pinned = (1..)
                .zip(records)
                .map(|(id, fields): (u32, _)| json!({"id": id.to_string(), "fields": fields}));
            let kind = kind.unwrap_or("process".into());
            let call = json!({"kind": kind, "name": name, "arguments": inputs, "records": pinned.collect::<Vec<_>>()});
            Ok(spell(&policies.call_check(subject, &serde_json::from_value(call).unwrap()).answer?))
        }
    }
}

fn process(changes: Map<String, Value>) -> Process {
    let mut process = json!(Process::new("close_tasks", "Close tasks"));
    process["entity"] = "task".into();
    for (key, value) in changes {
        // TOML has no null.
        *process.get_mut(&key).expect("a fact of a process") =
            if value == "" { Value::Null } else { value };
    }
    serde_json::from_value(process).unwrap()
}

fn spell(verdict: &Verdict) -> Value {
    match verdict {
        Verdict::Allow => "allow".into(),
        Verdict::Hide(ruling) => format!("hide {}", ruling.rule).into(),
        Verdict::Refuse(ruling, message) => {
            format!("refuse {}: {}", ruling.rule, message.plain()).into()
        }
    }
}
