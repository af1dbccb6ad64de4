//! One table of the file, whose keys are taken out or handed on.

use countersign_files::Place;
use regex::Regex;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::Checked;

pub(super) struct Table {
    pub(super) members: Map<String, Value>,
    pub(super) place: Place,
}

impl Table {
    pub(super) fn new(value: Value, place: Place) -> Checked<Self> {
        match value {
            Value::Object(members) => Ok(Self { members, place }),
            _ => Err(place.error("this must be a table")),
        }
    }

    pub(super) fn has(&self, key: &str) -> bool {
        self.members.contains_key(key)
    }

    pub(super) fn text(&self, key: &str) -> Option<&str> {
        self.members.get(key)?.as_str()
    }

    /// Refuses any key that is not in one of the `lists`.
    pub(super) fn allow(&self, lists: &[&[&str]]) -> Checked {
        let mut keys = self.members.keys();
        keys.try_for_each(|key| self.place.at(key).one_of("key", key, lists.concat()))
    }

    pub(super) fn take<T: DeserializeOwned>(&mut self, key: &str) -> Checked<Option<T>> {
        let value = self.members.shift_remove(key).map(serde_json::from_value);
        value.transpose().map_err(|error| self.place.at(key).error(error))
    }

    pub(super) fn take_regex(&mut self, key: &str) -> Checked<Option<Regex>> {
        let regex = self.take::<String>(key)?.map(|source| Regex::new(&source));
        regex.transpose().map_err(|error| self.place.at(key).error(error))
    }

    pub(super) fn take_table(&mut self, key: &str) -> Checked<Option<Self>> {
        self.members.shift_remove(key).map(|it| Self::new(it, self.place.at(key))).transpose()
    }

    /// Each `[KEY.NAME]`, with its name.
    pub(super) fn take_named(&mut self, key: &str) -> Checked<Vec<(String, Self)>> {
        let members = self.take_table(key)?.into_iter().flat_map(|it| it.members);
        let each = members.map(|(name, value)| {
            let place = self.place.at(key).at(&name);
            place.name(&name)?;
            Ok((name, Self::new(value, place)?))
        });
        each.collect()
    }

    pub(super) fn set(&mut self, key: &str, value: impl Into<Value>) {
        self.members.insert(key.into(), value.into());
    }
}
