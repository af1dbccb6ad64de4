use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::action::ActionKind;
use crate::catalog::{Entity, Process};
use crate::free_form::without_named_secrets;
use crate::pointer;
use crate::record::Record;
use crate::redact::Redactor;

/// For whom a decision is made. It holds no credential.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Subject {
    /// The person's id in the gateway.
    pub id: String,
    /// The application's name in the configuration. None for a single `[application]`, and for the
    /// gateway's own tools.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub application: Option<String>,
    /// The person's id in that application, where it is not `id`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub account: Option<String>,
    /// How the call came: `assistant`.
    pub channel: String,
    /// The label of the assistant's credential.
    pub assistant: String,
    /// The profile of the assistant's credential.
    pub profile: String,
    pub facts: Arc<Facts>,
    /// When they are asking, to the minute.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time: Option<Timestamp>,
}

impl Subject {
    /// The channel of everything that passes through a gateway, even once it is confirmed.
    pub const CHANNEL: &str = "assistant";

    /// The subject for person `id` with the default assistant, as `person add` creates it.
    pub fn usual(id: &str, facts: Arc<Facts>) -> Self {
        let (channel, assistant, profile) =
            (Self::CHANNEL.into(), "default".into(), "interactive".into());
        Self { id: id.into(), channel, assistant, profile, facts, ..Self::default() }
    }

    /// The id that policies are given, since they compare it with the application's records.
    pub fn id_in_application(&self) -> &str {
        self.account.as_deref().unwrap_or(&self.id)
    }

    /// The same subject, asking in the minute of `now`.
    #[must_use]
    pub fn at(self, now: Timestamp) -> Self {
        let minute = now.as_second() - now.as_second().rem_euclid(60);
        Self { time: Timestamp::from_second(minute).ok(), ..self }
    }
}

/// A person's attributes. Each comes from a single configured source.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Facts {
    /// The organisation that they act in.
    pub tenant: Option<String>,
    /// Their roles.
    pub roles: BTreeSet<String>,
    /// Their permissions.
    pub permissions: BTreeSet<String>,
    /// Anything else that a policy may look up.
    pub attributes: BTreeMap<String, String>,
}

/// Something that may be offered to the assistant.
#[derive(Clone, Copy, Debug)]
pub enum Item<'a> {
    Process(&'a Process),
    Tool {
        name: &'a str,
        action: ActionKind,
        /// The entity that it reads.
        entity: Option<&'a str>,
    },
    Resource(&'a str),
    Skill(&'a str),
}

/// One checked call, for `call-check` and `approval`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Call {
    /// `process` or `tool`.
    pub kind: String,
    pub name: String,
    /// The entity that it reads or changes.
    pub entity: Option<String>,
    /// The final arguments, defaults included. For a process, its inputs.
    pub arguments: Map<String, Value>,
    /// The records that it would change.
    pub records: Vec<PinnedFields>,
    /// The records that it leads to, by each name that a policy can look up.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub related: BTreeMap<String, Vec<RelatedRecord>>,
    #[serde(default, skip_serializing_if = "OtherChanges::is_none")]
    pub others: OtherChanges,
}

/// A record that an input or a record of a call names.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RelatedRecord {
    /// The id of the call's record that names it, unless an input does.
    pub of: Option<String>,
    pub entity: String,
    /// `None` if the application did not say which record it is.
    pub id: Option<String>,
    /// Its fields for policies. It is read only if a policy looks it up.
    pub fields: Option<Map<String, Value>>,
}

/// What a policy finds when it looks up the other changes of a call's card.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OtherChanges {
    Known(Vec<CardChange>),
    /// A policy that looks gives no verdict now, and is asked again when they are known.
    Later,
}

impl OtherChanges {
    fn is_none(&self) -> bool {
        matches!(self, Self::Known(changes) if changes.is_empty())
    }
}

impl Default for OtherChanges {
    fn default() -> Self {
        Self::Known(Vec::new())
    }
}

/// One change of a card, as the policies that judge another can look it up.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CardChange {
    pub process: String,
    pub entity: Option<String>,
    pub arguments: Map<String, Value>,
    pub ids: Vec<String>,
}

/// All that a policy learns of a record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PinnedFields {
    pub id: String,
    /// Those of its fields that are declared for policies.
    pub fields: Map<String, Value>,
}

impl PinnedFields {
    /// What a policy is given of `record`.
    pub fn of(entity: &Entity, record: &Record) -> Self {
        let fields = entity.policy_fields().filter_map(|field| {
            // An object would carry fields that were never declared.
            let value = record.fields.get(&field.name);
            let value = value.filter(|it| field.is_json() || Record::is_flat(it))?;
            Some((field.name.clone(), without_named_secrets(value)))
        });
        Self { id: record.id.clone(), fields: fields.collect() }
    }

    /// Whether redaction would change its id or one of its fields.
    pub fn has_secret(&self, redactor: &Redactor) -> bool {
        redactor.finds(&self.id) || redactor.first_secret(&self.fields).is_some()
    }
}

/// A scalar, an empty list or an empty object, with its location.
#[derive(Clone, Debug, PartialEq)]
pub struct Leaf<'a> {
    /// A JSON Pointer, such as `/lines/0/amount`.
    pub pointer: String,
    pub value: &'a Value,
}

/// Flattens `object` into its leaves, in order. Policies and cards both see values this way.
pub fn leaves(object: &Map<String, Value>) -> Vec<Leaf<'_>> {
    let mut found = Vec::new();
    gather_members("", object, &mut found);
    found
}

fn gather_members<'a>(parent: &str, object: &'a Map<String, Value>, found: &mut Vec<Leaf<'a>>) {
    for (key, value) in object {
        gather(format!("{parent}/{}", pointer::escape(key)), value, found);
    }
}

fn gather<'a>(pointer: String, value: &'a Value, found: &mut Vec<Leaf<'a>>) {
    match value {
        Value::Object(object) if !object.is_empty() => gather_members(&pointer, object, found),
        Value::Array(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                gather(format!("{pointer}/{index}"), item, found);
            }
        }
        _ => found.push(Leaf { pointer, value }),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_leaf_is_found_again_by_its_pointer() {
        let value = json!({"a/b": {"~": null}, "list": [1, {}], "none": []});
        let found = leaves(value.as_object().unwrap());
        let pointers: Vec<_> = found.iter().map(|leaf| leaf.pointer.as_str()).collect();
        assert_eq!(pointers, ["/a~1b/~0", "/list/0", "/list/1", "/none"]);
        assert!(found.iter().all(|leaf| value.pointer(&leaf.pointer) == Some(leaf.value)));
    }
}
