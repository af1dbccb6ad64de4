use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Effect, NotSent};
use crate::digest::Digest;
use crate::record::{Fetched, Record};
use crate::text::instant;

/// A snapshot of a record when the card was made, used to detect later changes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pin {
    pub id: String,
    identity: String,
    /// Digests, since a watched field need not be one that the person may see.
    watched: BTreeMap<String, Digest>,
    /// Digests of the fields that the filter tested, if a filter selected the record.
    filtered: BTreeMap<String, Digest>,
    /// Digests of fields that the card shows, and that are compared only at its confirmation.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    quoted: BTreeMap<String, Digest>,
}

impl Pin {
    /// Pins `record` by its identity and the `watched` fields.
    pub fn new<'a>(record: &Record, watched: impl IntoIterator<Item = &'a str>) -> Self {
        let (id, identity) = (record.id.clone(), record.identity.clone());
        let (filtered, quoted) = Default::default();
        Self { id, identity, watched: digests(record, watched), filtered, quoted }
    }

    /// Also watches `record`'s `field`.
    pub(super) fn watch(&mut self, record: &Record, field: &str) {
        self.watched.extend(digests(record, [field]));
    }

    /// Also pins `record`'s `field`, for [`Pin::check_as_shown`] alone.
    pub(super) fn quote(&mut self, record: &Record, field: &str) {
        self.quoted.extend(digests(record, [field]));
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

    /// The fields that must be read for [`Pin::check_as_shown`].
    pub fn fields(&self) -> impl Iterator<Item = &str> {
        self.watched().chain(self.quoted.keys().map(String::as_str))
    }

    /// Like [`Pin::check`], before the card has sent anything, and so with all that it shows.
    pub fn check_as_shown(&self, fetched: Fetched) -> Result<Record, NotSent> {
        let record = self.check(fetched)?;
        let has_changed = self.quoted.keys().any(|field| self.differs_in(&record, field));
        if has_changed { Err(NotSent::Changed) } else { Ok(record) }
    }

    /// Whether `field` is pinned, and has another value in `record`.
    pub(super) fn differs_in(&self, record: &Record, field: &str) -> bool {
        let pinned = [&self.watched, &self.filtered, &self.quoted].map(|it| it.get(field));
        pinned.into_iter().flatten().any(|pinned| *pinned != digest(record, field))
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

    /// Accepts what an earlier change of the same card did to the record, as read just `before` and
    /// `after` its request: the declared `effects`, and the times and counters that moved on with
    /// them. Any other difference is someone else's edit, and so is one in a field that the later
    /// change `overwrites`.
    pub fn follow(
        &mut self,
        effects: &[Effect],
        (before, after): (&Record, &Record),
        overwrites: &[&str],
    ) {
        for (field, pinned) in self.watched.iter_mut().chain(&mut self.filtered) {
            let (was, is) = (before.get(field), after.get(field));
            let declared: Vec<_> = effects.iter().filter(|it| it.field() == Some(field)).collect();
            let is_overwritten = overwrites.contains(&field.as_str());
            let is_own = if declared.is_empty() {
                *pinned == digest(before, field) && !is_overwritten && ticks(was, is)
            } else {
                let expected = declared.iter().fold(was.clone(), |value, it| it.applied_to(&value));
                let length = |value: &Value| value.as_array().map_or(0, Vec::len);
                let has_other_items =
                    declared.iter().all(|it| it.edits_items()) && length(&expected) != length(is);
                declared.iter().all(|effect| effect.holds_in(after) != Some(false))
                    && !(is_overwritten && has_other_items)
            };
            if is_own {
                *pinned = digest(after, field);
            }
        }
    }

    /// Keeps only the watched fields that `is_wanted` accepts.
    #[must_use]
    pub fn only(mut self, is_wanted: impl Fn(&str) -> bool) -> Self {
        self.watched.retain(|field, _| is_wanted(field));
        self
    }

    /// Whether `record` is the pinned one, whatever its fields now hold.
    pub fn is_of(&self, record: &Record) -> bool {
        record.identity == self.identity
    }
}

/// Whether a value moved as an application's own bookkeeping does at any change: a time of day went
/// forward or was set or cleared, or a counter went up by one.
fn ticks(was: &Value, is: &Value) -> bool {
    /// Seconds since 1970 have been above this since 2001.
    const EPOCH_TIME: i64 = 1_000_000_000;
    let time = |value: &Value| value.as_str().filter(|it| it.contains(':')).and_then(instant);
    match (was.as_i64(), is.as_i64()) {
        (Some(was), Some(is)) => was < is && (was == is - 1 || was > EPOCH_TIME),
        _ if is.is_null() => time(was).is_some(),
        _ => time(is).is_some_and(|is| was.is_null() || time(was).is_some_and(|was| was < is)),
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

    #[rstest::rstest]
    #[case(json!("2030-01-01T09:00:00Z"), json!("2030-01-01T09:00:05Z"), &[], true)]
    #[case(json!(null), json!("2030-01-01 09:00:05"), &[], true)]
    #[case(json!("2030-01-01T09:00:00Z"), json!(null), &[], true)]
    #[case(json!(3), json!(4), &[], true)]
    #[case(json!(3), json!(4), &["value"], false)]
    #[case(json!(10), json!(9999), &[], false)]
    #[case(json!("2030-01-01"), json!("2030-02-01"), &[], false)]
    #[case(json!("2030-01-02T09:00:00Z"), json!("2030-01-01T09:00:00Z"), &[], false)]
    fn a_pin_follows_only_a_clock_or_a_counter_that_its_change_does_not_write(
        #[case] was: Value,
        #[case] is: Value,
        #[case] overwrites: &[&str],
        #[case] follows: bool,
    ) {
        let [before, after] = [was, is]
            .map(|it| Record::new("1", "url", [("value".into(), it)].into_iter().collect()));
        let mut pin = Pin::new(&before, ["value"]);
        pin.follow(&[], (&before, &after), overwrites);
        assert_eq!(pin.check(Fetched::Found(after)).is_ok(), follows);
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
