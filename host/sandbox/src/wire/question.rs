//! Converts core types into the WIT types that a policy receives.

use countersign_core::{catalog, policy};
use serde_json::{Map, Value as Json};

use super::bindings::{
    Call, Entity, Field, Input, Item, Leaf, Named, Node, Operation, Pinned, Process, Screen,
    Subject, Tool, Value,
};

/// How large a question is.
#[derive(Clone, Copy, Default)]
pub(crate) struct Size {
    /// The count of items, processes, fields, records and values. It scales the fuel limit.
    pub items: u64,
    /// How many items each get an answer. It scales the answer size limit.
    pub answers: u64,
    pub bytes: u64,
}

/// Each method translates a part of a question, and counts it.
impl Size {
    pub fn subject(&mut self, subject: &policy::Subject) -> Subject {
        Subject {
            person: self.text(&subject.id),
            tenant: self.optional(&subject.facts.tenant),
            channel: self.text(&subject.channel),
            assistant: self.text(&subject.assistant),
            profile: self.text(&subject.profile),
        }
    }

    pub fn item(&mut self, item: &policy::Item<'_>) -> Item {
        match *item {
            policy::Item::Process(process) => Item::Process(self.process(process)),
            policy::Item::Tool { name, action, entity } => {
                self.ask_about_one();
                Item::Tool(Tool {
                    name: self.text(name),
                    action: self.text(action.as_str()),
                    entity: entity.map(|entity| self.text(entity)),
                })
            }
            policy::Item::Resource(id) => self.other("resource", id),
            policy::Item::Skill(name) => self.other("skill", name),
        }
    }

    fn other(&mut self, kind: &str, name: &str) -> Item {
        self.ask_about_one();
        Item::Other(Named { kind: self.text(kind), name: self.text(name) })
    }

    pub fn process(&mut self, process: &catalog::Process) -> Process {
        self.ask_about_one();
        Process {
            name: self.text(&process.name),
            entity: self.optional(&process.entity),
            creates: self.optional(&process.creates),
            builtin: self.optional(&process.builtin),
            hidden: process.hidden,
            reachable: process.reachable,
            owner: self.optional(&process.owner),
            data_access: self.text(&process.data_access),
            denied_channels: self.texts(&process.denied_channels),
            permission: self.optional(&process.permission),
            screens: process.screens.iter().map(|screen| self.screen(screen)).collect(),
        }
    }

    pub fn entity(&mut self, entity: &catalog::Entity) -> Entity {
        self.items += entity.fields.len() as u64;
        let name = self.text(&entity.name);
        let fields = entity.fields.iter().map(|field| Field {
            name: self.text(&field.name),
            kind: self.text(&field.kind),
            secret: field.secret,
        });
        Entity { name, fields: fields.collect() }
    }

    pub fn call(&mut self, call: &policy::Call) -> Call {
        self.items += call.records.len() as u64;
        let operation = Operation {
            kind: self.text(&call.kind),
            name: self.text(&call.name),
            entity: self.optional(&call.entity),
        };
        let arguments = self.leaves(&call.arguments);
        let records = call
            .records
            .iter()
            .map(|it| Pinned { id: self.text(&it.id), fields: self.leaves(&it.fields) });
        Call { operation, arguments, records: records.collect() }
    }

    fn ask_about_one(&mut self) {
        self.items += 1;
        self.answers += 1;
    }

    fn screen(&mut self, screen: &catalog::Screen) -> Screen {
        let (name, components) = (self.text(&screen.name), self.texts(&screen.components));
        let inputs = screen.inputs.iter().map(|input| Input {
            name: self.text(&input.name),
            kind: self.text(input.kind.name()),
            required: input.required,
            has_default: input.default.is_some(),
        });
        Screen { name, components, inputs: inputs.collect() }
    }

    pub(super) fn leaves(&mut self, object: &Map<String, Json>) -> Vec<Leaf> {
        let leaves = policy::leaves(object).into_iter().map(|leaf| {
            self.items += 1;
            let value = Value::of(leaf.value);
            self.bytes += bytes(&leaf.pointer) + value.bytes();
            Leaf { pointer: leaf.pointer, value }
        });
        leaves.collect()
    }

    pub(super) fn text(&mut self, text: &str) -> String {
        self.bytes += bytes(text);
        text.into()
    }

    pub(super) fn optional(&mut self, text: &Option<String>) -> Option<String> {
        text.as_deref().map(|text| self.text(text))
    }

    pub(super) fn texts(&mut self, texts: &[String]) -> Vec<String> {
        texts.iter().map(|text| self.text(text)).collect()
    }
}

/// The size of `text` plus its pointer and length, so that empty strings count too.
fn bytes(text: &str) -> u64 {
    text.len() as u64 + 8
}

impl Value {
    /// Converts `leaf`, which must be a scalar, an empty list or an empty object.
    pub fn of(leaf: &Json) -> Self {
        match leaf {
            Json::Null => Self::Null,
            Json::Bool(boolean) => Self::Boolean(*boolean),
            Json::String(string) => Self::Text(string.clone()),
            Json::Number(number) => Self::Number(number.as_str().into()),
            Json::Array(_) => Self::EmptyList,
            Json::Object(_) => Self::EmptyObject,
        }
    }

    fn bytes(&self) -> u64 {
        match self {
            Self::Text(text) | Self::Number(text) => bytes(text),
            _ => 0,
        }
    }
}

impl Node {
    pub fn bytes(&self) -> u64 {
        match self {
            Self::Leaf(value) => value.bytes(),
            Self::Keys(keys) => keys.iter().map(|key| bytes(key)).sum(),
            Self::Items(_) => 0,
        }
    }
}
