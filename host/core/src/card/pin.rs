use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::NotSent;
use crate::digest::Digest;
use crate::record::{Fetched, Record};

/// A snapshot of a record when the card was made, used to detect later changes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pin {
    pub id: String,
    identity: String,
    /// Digests, since a watched field need not be one that the person may see.
    watched: BTreeMap<String, Digest>,
    /// Digests of the fields that the filter tested, if a filter selected the record.
    filtered: BTreeMap<String, Digest>,
}

impl Pin {
    /// Pins `record` by its identity and the `watched` fields.
    pub fn new<'a>(record: &Record, watched: impl IntoIterator<Item = &'a str>) -> Self {
        let (id, identity) = (record.id.clone(), record.identity.clone());
        Self { id, identity, watched: digests(record, watched), filtered: BTreeMap::new() }
    }

    /// Also pins the `fields` by which a filter selected `record`.
    #[must_use]
    pub fn selected_by<'a>(
        self,
        record: &Record,
        fields: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        Self { filtered: digests(record, fields), ..self }
    }

    /// Drops the filter's fields, so that pins compare equal however the record was selected.
    pub fn without_filter_fields(&self) -> Self {
        Self { filtered: BTreeMap::new(), ..self.clone() }
    }

    pub fn filtered(&self) -> impl Iterator<Item = &str> {
        self.filtered.keys().map(String::as_str)
    }

    /// The record's immutable id. See [`Record::identity`].
    pub fn identity(&self) -> &str {
        &self.identity
    }

    /// The fields that must be read to check this pin.
    pub fn watched(&self) -> impl Iterator<Item = &str> {
        self.watched.keys().chain(self.filtered.keys()).map(String::as_str)
    }

    /// The freshly read record, if it is still the one on the card.
    pub fn check(&self, fetched: Fetched) -> Result<Record, NotSent> {
        let Fetched::Found(record) = fetched else { return Err(NotSent::Gone) };
        if !self.is_of(&record) {
            return Err(NotSent::Replaced);
        }
        if self
            .watched
            .iter()
            .chain(&self.filtered)
            .any(|(field, pinned)| digest(&record, field) != *pinned)
        {
            return Err(NotSent::Changed);
        }
        Ok(record)
    }

    /// Whether `record` is the pinned one, whatever its fields now hold.
    pub fn is_of(&self, record: &Record) -> bool {
        record.identity == self.identity
    }
}

fn digests<'a>(
    record: &Record,
    fields: impl IntoIterator<Item = &'a str>,
) -> BTreeMap<String, Digest> {
    fields.into_iter().map(|field| (field.to_owned(), digest(record, field))).collect()
}

fn digest(record: &Record, field: &str) -> Digest {
    Digest::of_json(record.get(field))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn task(identity: &str, state: &str, title: &str) -> Record {
        let fields = json!({"state": state, "title": title}).as_object().unwrap().clone();
        Record { identity: identity.into(), ..Record::new("web#1", "url", fields) }
    }

    #[test]
    fn only_identity_and_watched_fields_break_a_pin() {
        let pin = Pin::new(&task("7", "open", "a"), ["state"]);
        let check = |record| pin.check(Fetched::Found(record)).err();
        assert_eq!(check(task("7", "open", "retitled")), None);
        assert_eq!(check(task("7", "closed", "a")), Some(NotSent::Changed));
        assert_eq!(check(task("8", "open", "a")), Some(NotSent::Replaced));
        assert_eq!(pin.check(Fetched::OutOfReach).err(), Some(NotSent::Gone));
    }
}
