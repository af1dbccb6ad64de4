//! A field's old and new values, for one record or summarised across records.

use std::collections::HashSet;

use askama::Template;
use askama::filters::HtmlSafe;
use countersign_core::card::{ShownChange, ShownRecord};
use countersign_core::policy::{Leaf, leaves};
use indexmap::IndexMap;
use serde_json::Value;

use super::difference::Difference;
use super::words::{Datum, Text, VARIOUS};

/// For values longer than this many characters, the page points out what the change removes.
const MAX_AT_A_GLANCE: usize = 80;

#[derive(Template)]
#[template(path = "change.html")]
pub(super) struct Change {
    pub(super) label: Text,
    /// `None` when `after` is added to whatever each record has.
    before: Option<Datum>,
    after: Datum,
    lost: Option<Lost>,
    /// Shown in the place of both values, if they are long texts.
    difference: Option<Difference>,
}

fn difference(change: &ShownChange) -> Option<Difference> {
    let (before, after) = (change.before.as_str()?, change.after.as_str()?);
    let is_long = [before, after].iter().any(|it| it.chars().count() > MAX_AT_A_GLANCE);
    (is_long && !before.is_empty() && before != after).then(|| Difference::of(before, after))
}

/// The label of the field that gets `value` in each of `records` that changes, if that is a long text.
/// The field's change then shows it in full.
pub(super) fn holder_of(value: &Value, records: &[ShownRecord]) -> Option<Text> {
    value.as_str().filter(|it| it.chars().count() > MAX_AT_A_GLANCE)?;
    let mut changing = records.iter().filter(|it| !it.already_so).map(|it| &it.changes);
    let first = changing.next()?.iter().find(|it| it.after == *value)?;
    let is_alike = |it: &ShownChange| it.field == first.field && it.after == *value;
    changing.all(|changes| changes.iter().any(is_alike)).then(|| (&first.label).into())
}

/// The part of a long or free-form value that the new one lacks.
struct Lost {
    count: usize,
    /// "character", "item" or "value".
    unit: &'static str,
    /// `None` when it is all of the value.
    part: Option<Datum>,
}

impl Lost {
    fn of(change: &ShownChange) -> Option<Self> {
        let ShownChange { before, after, .. } = change;
        if !before.is_object() && before.to_string().chars().count() <= MAX_AT_A_GLANCE {
            return None;
        }
        let (count, unit, part) = match before {
            // A text that becomes another text is shown as a difference instead.
            Value::String(text) if !after.is_string() => {
                (text.chars().count(), "character", before.clone())
            }
            Value::Array(items) => {
                let kept: HashSet<_> = after.as_array().into_iter().flatten().collect();
                let part: Vec<_> = items.iter().filter(|it| !kept.contains(it)).cloned().collect();
                (part.len(), "item", part.into())
            }
            Value::Object(members) => {
                let is_lost = |leaf: &Leaf<'_>| after.pointer(&leaf.pointer) != Some(leaf.value);
                let lost = leaves(members).into_iter().filter(is_lost);
                let part: Vec<_> = lost.map(|it| format!("{}: {}", it.pointer, it.value)).collect();
                (part.len(), "value", part.into())
            }
            _ => return None,
        };
        (count > 0).then(|| Self { count, unit, part: (part != *before).then(|| (&part).into()) })
    }
}

impl HtmlSafe for Change {}

impl From<&ShownChange> for Change {
    fn from(change: &ShownChange) -> Self {
        Self {
            label: (&change.label).into(),
            before: Some((&change.before).into()),
            after: (&change.after).into(),
            lost: Lost::of(change),
            difference: difference(change),
        }
    }
}

/// One line for each field that would change in any of `records`.
pub(super) fn in_common(records: &[ShownRecord]) -> Vec<Change> {
    // A record can have two changes to one field, such as two labels added.
    let mut by_place = IndexMap::<_, Vec<&ShownChange>>::new();
    for record in records.iter().filter(|record| !record.already_so) {
        for (place, change) in record.changes.iter().enumerate() {
            by_place.entry((place, &change.field)).or_default().push(change);
        }
    }
    by_place.values().filter_map(|changes| summarise(changes)).collect()
}

fn summarise(changes: &[&ShownChange]) -> Option<Change> {
    let label = (&changes.first()?.label).into();
    if let Some(Some(items @ [_, ..])) = the_same(changes, added) {
        let after = match items {
            [item] => item.into(),
            _ => Datum::List(items.iter().map(Datum::from).collect()),
        };
        return Some(Change { label, before: None, after, lost: None, difference: None });
    }
    let one_or_various = |value: Option<&Value>| value.map_or(Datum::Nothing(VARIOUS), Datum::from);
    Some(Change {
        label,
        before: Some(one_or_various(the_same(changes, |change| &change.before))),
        after: one_or_various(the_same(changes, |change| &change.after)),
        lost: the_same(changes, |change| change).and_then(Lost::of),
        difference: the_same(changes, |change| change).and_then(difference),
    })
}

/// The items that a list gains, if it loses none.
fn added(change: &ShownChange) -> Option<&[Value]> {
    change.after.as_array()?.strip_prefix(change.before.as_array()?.as_slice())
}

fn the_same<'a, T: PartialEq>(
    changes: &[&'a ShownChange],
    part: impl Fn(&'a ShownChange) -> T,
) -> Option<T> {
    let mut parts = changes.iter().copied().map(part);
    let first = parts.next()?;
    parts.all(|other| other == first).then_some(first)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_value_that_free_form_json_loses_is_named() {
        let (before, after) =
            (json!({"a": {"b": 1, "c": 2}, "d": 3}), json!({"a": {"b": 1}, "d": 4}));
        let change = json!({"field": "conf", "label": "Conf", "before": before, "after": after});
        let change: ShownChange = serde_json::from_value(change).unwrap();

        let page = Change::from(&change).render().unwrap();

        assert!(
            ["rewrites 2 values", "/a/c: 2", "/d: 3"].iter().all(|it| page.contains(it)),
            "{page}"
        );
    }
}
