//! What a policy is told, and the way to it from the core's types.

use countersign_core::action::ActionKind;
use countersign_core::{catalog, policy};
use serde_json::{Map, Value as Json};
use wasmtime::component::{ComponentType, Lower};

/// How large a question is.
#[derive(Clone, Copy, Default)]
pub(crate) struct Size {
    /// Its items, processes, fields, records and values, to which fuel is scaled.
    pub items: u64,
    /// Those of them that each get an answer, to which the answer's limit is scaled.
    pub answers: u64,
    pub bytes: u64,
}

/// Each method translates a part of a question, and counts it.
impl Size {
    pub fn subject<'a>(&mut self, subject: &'a policy::Subject) -> Subject<'a> {
        Subject {
            person: self.text(&subject.id),
            tenant: self.optional(&subject.facts.tenant),
            channel: self.text(&subject.channel),
            assistant: self.text(&subject.assistant),
            profile: self.text(&subject.profile),
        }
    }

    pub fn item<'a>(&mut self, item: &policy::Item<'a>) -> Item<'a> {
        match *item {
            policy::Item::Process(process) => Item::Process(self.process(process)),
            policy::Item::Tool { name, action, entity } => {
                self.ask_about_one();
                let action = match action {
                    ActionKind::Resolve => "resolve",
                    ActionKind::Read => "read",
                    ActionKind::UserInput => "user_input",
                    _ => "write",
                };
                Item::Tool(Tool {
                    name: self.text(name),
                    action: self.text(action),
                    entity: entity.map(|entity| self.text(entity)),
                })
            }
            policy::Item::Resource(id) => self.other("resource", id),
            policy::Item::Skill(name) => self.other("skill", name),
        }
    }

    fn other<'a>(&mut self, kind: &'a str, name: &'a str) -> Item<'a> {
        self.ask_about_one();
        Item::Other(Named { kind: self.text(kind), name: self.text(name) })
    }

    pub fn process<'a>(&mut self, process: &'a catalog::Process) -> Process<'a> {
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

    pub fn entity<'a>(&mut self, entity: &'a catalog::Entity) -> Entity<'a> {
        self.items += entity.fields.len() as u64;
        let name = self.text(&entity.name);
        let fields = entity.fields.iter().map(|field| Field {
            name: self.text(&field.name),
            kind: self.text(&field.kind),
            secret: field.secret,
        });
        Entity { name, fields: fields.collect() }
    }

    pub fn call<'a>(&mut self, call: &'a policy::Call) -> Call<'a> {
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

    fn screen<'a>(&mut self, screen: &'a catalog::Screen) -> Screen<'a> {
        let (name, components) = (self.text(&screen.name), self.texts(&screen.components));
        let inputs = screen.inputs.iter().map(|input| Input {
            name: self.text(&input.name),
            kind: self.text(input.kind.name()),
            required: input.required,
            has_default: input.default.is_some(),
        });
        Screen { name, components, inputs: inputs.collect() }
    }

    pub(super) fn leaves<'a>(&mut self, object: &'a Map<String, Json>) -> Vec<Leaf<'a>> {
        let leaves = policy::leaves(object).into_iter().map(|leaf| {
            self.items += 1;
            self.text(&leaf.pointer);
            Leaf { pointer: leaf.pointer, value: Value::of(leaf.value, |text| self.text(text)) }
        });
        leaves.collect()
    }

    pub(super) fn text<'a>(&mut self, text: &'a str) -> &'a str {
        self.bytes += bytes(text);
        text
    }

    pub(super) fn optional<'a>(&mut self, text: &'a Option<String>) -> Option<&'a str> {
        text.as_deref().map(|text| self.text(text))
    }

    pub(super) fn texts<'a>(&mut self, texts: &'a [String]) -> &'a [String] {
        self.bytes += texts.iter().map(|text| bytes(text)).sum::<u64>();
        texts
    }
}

/// A text with its address and length, so that many empty ones still add up.
fn bytes(text: &str) -> u64 {
    text.len() as u64 + 8
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub(crate) struct Subject<'a> {
    person: &'a str,
    tenant: Option<&'a str>,
    channel: &'a str,
    assistant: &'a str,
    profile: &'a str,
}

#[derive(ComponentType, Lower)]
#[component(variant)]
pub(crate) enum Item<'a> {
    #[component(name = "process")]
    Process(Process<'a>),
    #[component(name = "tool")]
    Tool(Tool<'a>),
    #[component(name = "other")]
    Other(Named<'a>),
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub(crate) struct Process<'a> {
    pub name: &'a str,
    pub entity: Option<&'a str>,
    pub creates: Option<&'a str>,
    pub builtin: Option<&'a str>,
    pub hidden: bool,
    pub reachable: bool,
    pub owner: Option<&'a str>,
    #[component(name = "data-access")]
    pub data_access: &'a str,
    #[component(name = "denied-channels")]
    pub denied_channels: &'a [String],
    pub permission: Option<&'a str>,
    pub screens: Vec<Screen<'a>>,
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub(crate) struct Screen<'a> {
    pub name: &'a str,
    pub components: &'a [String],
    pub inputs: Vec<Input<'a>>,
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub(crate) struct Input<'a> {
    pub name: &'a str,
    pub kind: &'a str,
    pub required: bool,
    #[component(name = "has-default")]
    pub has_default: bool,
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub(crate) struct Tool<'a> {
    pub name: &'a str,
    pub action: &'a str,
    pub entity: Option<&'a str>,
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub(crate) struct Named<'a> {
    pub kind: &'a str,
    pub name: &'a str,
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub(crate) struct Entity<'a> {
    name: &'a str,
    fields: Vec<Field<'a>>,
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub(crate) struct Field<'a> {
    name: &'a str,
    kind: &'a str,
    secret: bool,
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub(crate) struct Call<'a> {
    operation: Operation<'a>,
    arguments: Vec<Leaf<'a>>,
    records: Vec<Pinned<'a>>,
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub(crate) struct Operation<'a> {
    kind: &'a str,
    name: &'a str,
    entity: Option<&'a str>,
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub(crate) struct Pinned<'a> {
    id: &'a str,
    fields: Vec<Leaf<'a>>,
}

#[derive(ComponentType, Lower)]
#[component(record)]
pub(crate) struct Leaf<'a> {
    pointer: String,
    value: Value<&'a str>,
}

#[derive(Clone, ComponentType, Lower)]
#[component(variant)]
pub(crate) enum Value<Text> {
    #[component(name = "null")]
    Null,
    #[component(name = "boolean")]
    Boolean(bool),
    #[component(name = "text")]
    Text(Text),
    #[component(name = "number")]
    Number(Text),
    #[component(name = "empty-list")]
    EmptyList,
    #[component(name = "empty-object")]
    EmptyObject,
}

impl<Text> Value<Text> {
    /// `leaf` must hold no other value.
    pub fn of<'a>(leaf: &'a Json, text: impl FnOnce(&'a str) -> Text) -> Self {
        match leaf {
            Json::Null => Self::Null,
            Json::Bool(boolean) => Self::Boolean(*boolean),
            Json::String(string) => Self::Text(text(string)),
            Json::Number(number) => Self::Number(text(number.as_str())),
            Json::Array(_) => Self::EmptyList,
            Json::Object(_) => Self::EmptyObject,
        }
    }
}

#[derive(Clone, ComponentType, Lower)]
#[component(variant)]
pub(crate) enum Node {
    #[component(name = "leaf")]
    Leaf(Value<String>),
    #[component(name = "items")]
    Items(u32),
    #[component(name = "keys")]
    Keys(Vec<String>),
}

impl Node {
    pub fn bytes(&self) -> u64 {
        match self {
            Self::Leaf(Value::Text(text) | Value::Number(text)) => bytes(text),
            Self::Keys(keys) => keys.iter().map(|key| bytes(key)).sum(),
            Self::Leaf(_) | Self::Items(_) => 0,
        }
    }
}
