//! Makes changed copies of one policy's settings, and says what each change was.

use bigdecimal::BigDecimal;
use countersign_core::pointer::unescape;
use serde_json::Value;

use crate::values::{decimal, number};

/// Settings with one change.
#[derive(Clone, Debug)]
pub struct Mutant {
    /// Where, as in `limits.0.max`.
    pub setting: String,
    /// What, as in `500 → 501`.
    pub change: String,
    pub settings: Value,
}

/// Each method adds one mutant. Places are JSON Pointers.
pub(super) struct Editor<'a> {
    pub settings: &'a Value,
    made: Vec<Mutant>,
}

impl<'a> Editor<'a> {
    pub(super) fn new(settings: &'a Value) -> Self {
        Self { settings, made: Vec::new() }
    }

    pub(super) fn finish(self) -> Vec<Mutant> {
        self.made
    }

    /// What is at `pointer`, or null.
    pub(super) fn get(&self, pointer: &str) -> &'a Value {
        self.settings.pointer(pointer).unwrap_or(&Value::Null)
    }

    /// The items of the list at `pointer`, each with its own.
    pub(super) fn items(&self, pointer: &str) -> Vec<(String, &'a Value)> {
        let items = self.get(pointer).as_array().into_iter().flatten().enumerate();
        items.map(|(index, item)| (format!("{pointer}/{index}"), item)).collect()
    }

    pub(super) fn replace(&mut self, pointer: &str, old: &Value, new: Value) {
        self.edit(pointer, format!("{old} → {new}"), |place| *place = new);
    }

    /// Adds `item` to a list, unless it is there.
    pub(super) fn add(&mut self, list: &str, item: Value) {
        let mut items = self.get(list).as_array().cloned().unwrap_or_default();
        if !items.contains(&item) {
            let change = format!("with {item}");
            items.push(item);
            self.edit(list, change, |place| *place = items.into());
        }
    }

    /// Takes a key out of its table, or an item out of its list.
    pub(super) fn remove(&mut self, pointer: &str) {
        let Some((parent, key)) = pointer.rsplit_once('/') else { return };
        let gone = self.get(pointer);
        match (self.get(parent).is_array(), key.parse::<usize>()) {
            (true, Ok(index)) => {
                let remove =
                    |list: &mut Value| drop(list.as_array_mut().map(|it| it.remove(index)));
                self.edit(parent, format!("without {gone}"), remove);
            }
            _ => self.remove_keys(parent, &[&unescape(key)]),
        }
    }

    /// Takes `keys` out of a table, if it has the first.
    pub(super) fn remove_keys(&mut self, table: &str, keys: &[&str]) {
        let Some(first) = keys.first().filter(|it| self.get(table).get(**it).is_some()) else {
            return;
        };
        self.edit(table, format!("without {first}"), |place| {
            if let Some(members) = place.as_object_mut() {
                members.retain(|key, _| !keys.contains(&key.as_str()));
            }
        });
    }

    /// Tables on the way to `pointer` are made if they are missing.
    fn edit(&mut self, pointer: &str, change: String, edit: impl FnOnce(&mut Value)) {
        let keys = Vec::from_iter(pointer.split('/').skip(1).map(unescape));
        let mut settings = self.settings.clone();
        let place = keys.iter().try_fold(&mut settings, |value, key| match value {
            Value::Array(items) => items.get_mut(key.parse::<usize>().ok()?),
            Value::Object(_) | Value::Null => Some(&mut value[key]),
            _ => None,
        });
        if let Some(place) = place {
            edit(place);
            let setting = if keys.is_empty() { "(settings)".into() } else { keys.join(".") };
            self.made.push(Mutant { setting, change, settings });
        }
    }
}

/// The number in `value`, with `step` added.
pub(super) fn plus(value: &Value, step: i8) -> Option<Value> {
    Some(number(&(decimal(value)? + BigDecimal::from(step))))
}
