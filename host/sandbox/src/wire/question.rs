//! Converts core types into the WIT types that a policy receives.

use countersign_core::{catalog, policy};
use serde_json::{Map, Value as Json};

use super::bindings::{
    Call, Change, Entity, Field, Leaf, Node, Operation, Pinned, RelatedRecord, Subject, Value,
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
            person: self.text(subject.id_in_application()),
            tenant: self.optional(&subject.facts.tenant),
            channel: self.text(&subject.channel),
            assistant: self.text(&subject.assistant),
            profile: self.text(&subject.profile),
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
        let operation = self.operation(&call.kind, &call.name, &call.entity);
        Call {
            operation,
            arguments: self.leaves(&call.arguments),
            records: self.rows(&call.records),
        }
    }

    pub fn rows(&mut self, rows: &[policy::PinnedFields]) -> Vec<Pinned> {
        rows.iter().map(|row| self.pinned(&row.id, &row.fields)).collect()
    }

    /// `None` unless every one of `records` has been read.
    pub fn related(&mut self, records: &[policy::RelatedRecord]) -> Option<Vec<RelatedRecord>> {
        let each = records.iter().map(|it| {
            let target = self.pinned(it.id.as_ref()?, it.fields.as_ref()?);
            Some(RelatedRecord { of: self.optional(&it.of), target })
        });
        each.collect()
    }

    pub fn changes(&mut self, changes: &[policy::CardChange]) -> Vec<Change> {
        let each = changes.iter().map(|it| {
            self.items += 1 + it.ids.len() as u64;
            let operation = self.operation("process", &it.process, &it.entity);
            Change {
                operation,
                arguments: self.leaves(&it.arguments),
                records: self.texts(&it.ids),
            }
        });
        each.collect()
    }

    fn operation(&mut self, kind: &str, name: &str, entity: &Option<String>) -> Operation {
        Operation { kind: self.text(kind), name: self.text(name), entity: self.optional(entity) }
    }

    fn pinned(&mut self, id: &str, fields: &Map<String, Json>) -> Pinned {
        self.items += 1;
        Pinned { id: self.text(id), fields: self.leaves(fields) }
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

    pub fn text(&mut self, text: &str) -> String {
        self.count(text).into()
    }

    pub(super) fn count<'a>(&mut self, text: &'a str) -> &'a str {
        self.bytes += bytes(text);
        text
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
