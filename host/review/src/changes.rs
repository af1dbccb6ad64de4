//! A structural diff of two JSON documents.

use countersign_core::number::same_value;
use serde::Serialize;
use serde_json::Value;

/// One difference between the two sides.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Change {
    /// In which of several applications. `None` for what they have in common.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub application: Option<String>,
    /// Where: a policy's name, `connector`, `configuration` or `monitored`.
    pub of: String,
    /// What: a setting such as `limits.0.max`, or `(component)`.
    pub key: String,
    pub old: Option<Value>,
    pub new: Option<Value>,
    /// It is not known to narrow, and is not the cause of a widening that was found.
    pub unexamined: bool,
    /// It is known to take something away. Not set for `standard`'s settings, which count as one.
    #[serde(skip)]
    pub(super) narrows: bool,
    #[serde(skip)]
    pub(super) path: Vec<String>,
}

impl Change {
    pub(super) fn new(of: &str, path: Vec<String>, old: Option<Value>, new: Option<Value>) -> Self {
        Self {
            application: None,
            of: of.into(),
            key: path.join("."),
            old,
            new,
            unexamined: true,
            narrows: false,
            path,
        }
    }

    /// The change back.
    pub(super) fn reversed(&self) -> Self {
        Self::new(&self.of, self.path.clone(), self.new.clone(), self.old.clone())
    }

    /// Splits the addition or removal of a whole table into one change per member.
    pub(super) fn members(&self) -> Vec<Self> {
        let at = |key: &String| [&self.path[..], std::slice::from_ref(key)].concat();
        let member = |key, old: Option<&Value>, new: Option<&Value>| {
            Self::new(&self.of, at(key), old.cloned(), new.cloned())
        };
        match (&self.old, &self.new) {
            (Some(Value::Object(old)), None) => {
                old.iter().map(|(key, it)| member(key, Some(it), None)).collect()
            }
            (None, Some(Value::Object(new))) => {
                new.iter().map(|(key, it)| member(key, None, Some(it))).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The `new` document with this change reverted.
    pub(super) fn undone(&self, new: &Value) -> Option<Value> {
        let mut document = new.clone();
        let (key, parents) = self.path.split_last()?;
        let parent = parents.iter().try_fold(&mut document, |value, key| match value {
            Value::Array(items) => items.get_mut(key.parse::<usize>().ok()?),
            other => other.get_mut(key),
        })?;
        match (parent, self.old.clone()) {
            (Value::Object(members), Some(old)) => drop(members.insert(key.clone(), old)),
            (Value::Object(members), None) => drop(members.remove(key)),
            (Value::Array(items), Some(old)) if self.new.is_none() => items.push(old),
            (Value::Array(items), None) => {
                drop(items.remove(key.parse().ok().filter(|it| *it < items.len())?))
            }
            _ => return None,
        }
        Some(document)
    }
}

/// Every changed value, at any depth. A list of scalars counts as one value, and so does a table
/// added to or removed from a list of tables.
pub(super) fn between(of: &str, old: &Value, new: &Value) -> Vec<Change> {
    let mut found = Vec::new();
    walk(of, &[], Some(old), Some(new), &mut found);
    found
}

fn walk(
    of: &str,
    path: &[String],
    old: Option<&Value>,
    new: Option<&Value>,
    found: &mut Vec<Change>,
) {
    let is_tables = |list: &[Value]| list.iter().all(Value::is_object);
    let at = |key: String| [path, &[key]].concat();
    match (old, new) {
        (Some(old), Some(new)) if same_value(old, new) => {}
        (Some(Value::Object(old)), Some(Value::Object(new))) => {
            for key in old.keys().chain(new.keys().filter(|key| !old.contains_key(*key))) {
                walk(of, &at(key.clone()), old.get(key), new.get(key), found);
            }
        }
        (Some(Value::Array(old)), Some(Value::Array(new))) if is_tables(old) && is_tables(new) => {
            // Ignore tables in both lists. Pair up the rest only if as many were added as removed.
            let left = |these: &[Value], those: &[Value]| -> Vec<usize> {
                let is_in_those = |it: &Value| those.iter().any(|other| same_value(it, other));
                these
                    .iter()
                    .enumerate()
                    .filter(|(_, it)| !is_in_those(it))
                    .map(|(index, _)| index)
                    .collect()
            };
            let (went, came) = (left(old, new), left(new, old));
            // Order matters where the first matching table wins, so it is compared too.
            let stayed = |list: &[Value], gone: &[usize]| -> Value {
                let each = list.iter().enumerate().filter(|(index, _)| !gone.contains(index));
                each.map(|(_, table)| table.clone()).collect()
            };
            let (was, is) = (stayed(old, &went), stayed(new, &came));
            if !same_value(&was, &is) {
                found.push(Change::new(of, at("(order)".into()), Some(was), Some(is)));
            }
            if went.len() == came.len() {
                for (was, is) in went.into_iter().zip(came) {
                    walk(of, &at(is.to_string()), old.get(was), new.get(is), found);
                }
            } else {
                went.into_iter()
                    .for_each(|was| walk(of, &at(was.to_string()), old.get(was), None, found));
                came.into_iter()
                    .for_each(|is| walk(of, &at(is.to_string()), None, new.get(is), found));
            }
        }
        _ => found.push(Change::new(of, path.into(), old.cloned(), new.cloned())),
    }
}
