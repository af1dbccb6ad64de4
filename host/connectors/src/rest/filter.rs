//! Tests rows against a filter.

use std::cmp::Ordering;

use countersign_core::number::{exact, same_value};
use jiff::Timestamp;
use jiff::civil::Date;
use serde_json::{Map, Value};

use super::spec::InputSpec;
use super::template::spelt;

impl InputSpec {
    /// The fields that this filter compares, excluding those that it searches.
    pub(super) fn tested(&self) -> impl Iterator<Item = &str> {
        let tests = [&self.equals, &self.contains, &self.at_least, &self.at_most];
        tests.into_iter().filter_map(Option::as_deref)
    }

    /// Whether a row with these `fields` passes the tests for the `given` value.
    pub(super) fn admits(&self, given: &Value, fields: &Map<String, Value>) -> bool {
        let holds = |field: &Option<String>, test: &dyn Fn(&Value) -> bool| {
            field.as_ref().is_none_or(|field| test(fields.get(field).unwrap_or(&Value::Null)))
        };
        let is_among = |value: &Value, list: &Value| items(list).iter().any(|it| alike(it, value));
        self.any.as_ref().is_some_and(|any| given == any)
            || holds(&self.equals, &|found| is_among(found, given))
                && holds(&self.contains, &|found| items(given).iter().all(|it| is_among(it, found)))
                && holds(&self.at_least, &|found| order(found, given).is_some_and(Ordering::is_ge))
                && holds(&self.at_most, &|found| order(found, given).is_some_and(Ordering::is_le))
    }

    /// Whether one of the searched fields contains the `given` text, ignoring case.
    pub(super) fn finds(&self, given: &Value, fields: &Map<String, Value>) -> bool {
        let lowered = |value| spelt(value).map(|text| text.to_lowercase());
        let sought = lowered(given).unwrap_or_default();
        let searched = self.search.iter().filter_map(|field| fields.get(field)).flat_map(items);
        self.search.is_empty() || searched.filter_map(lowered).any(|text| text.contains(&sought))
    }
}

/// Whether two scalars are equal. Ids are text, so `"7"` is also 7.
pub(super) fn alike(left: &Value, right: &Value) -> bool {
    same_value(left, right) || spelt(left).is_some_and(|left| Some(left) == spelt(right))
}

/// A list's items, or the one value.
pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// How `found` compares with a `bound` that is a number, a time or a day.
fn order(found: &Value, bound: &Value) -> Option<Ordering> {
    let found = spelt(found)?;
    match bound {
        Value::Number(bound) => Some(exact(&found.parse().ok()?)?.cmp(&exact(bound)?)),
        Value::String(bound) => match bound.parse::<Timestamp>() {
            Ok(bound) => Some(found.parse::<Timestamp>().ok()?.cmp(&bound)),
            Err(_) => Some(found.get(..10)?.parse::<Date>().ok()?.cmp(&bound.parse().ok()?)),
        },
        _ => None,
    }
}
