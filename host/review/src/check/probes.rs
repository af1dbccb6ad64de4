//! Chooses filter values that reveal whether a server ignores the filter.

use countersign_core::catalog::{Kind, Parameter};
use serde_json::{Map, Value};

/// Text that no record should hold.
const NONSENSE: &str = "zqxjkvbwpfgh";
const MAX_CHOICES: usize = 6;

/// How to try one filter.
pub(super) enum Probe {
    /// The gateway checks the returned rows. At least one of these values excludes some row.
    Tested(Vec<Value>),
    /// The gateway cannot check the rows, but this value should match none.
    Nothing(Value),
    /// The filter cannot be tested, for this reason.
    Blind(&'static str),
}

/// The probe for `filter`, given the `rows` that its tool lists without it.
pub(super) fn probe(filter: &Parameter, rows: &[Map<String, Value>]) -> Probe {
    let kind = match &filter.input.kind {
        Kind::List(item) => item,
        kind => kind,
    };
    let given = |value: Value| match filter.input.kind {
        Kind::List(_) => Value::Array(vec![value]),
        _ => value,
    };
    let values = match kind {
        _ if rows.is_empty() => return Probe::Blind("the list is empty"),
        Kind::Text { .. } if !filter.checked => return Probe::Nothing(given(NONSENSE.into())),
        _ if !filter.checked => return Probe::Blind("it has no test of the rows"),
        Kind::Choice(choices) => {
            choices.iter().take(MAX_CHOICES).map(|it| it.as_str().into()).collect()
        }
        Kind::Boolean => vec![true.into(), false.into()],
        _ => match seen(filter, kind, rows) {
            Some(values) => values,
            None => return Probe::Blind("the rows do not differ in its field"),
        },
    };
    Probe::Tested(values.into_iter().map(given).collect())
}

/// Values of the filter's field that some rows have and others lack.
fn seen(filter: &Parameter, kind: &Kind, rows: &[Map<String, Value>]) -> Option<Vec<Value>> {
    let field = filter.covers.first()?;
    let of_row = |row: &Map<String, Value>| match row.get(field) {
        Some(Value::Array(items)) => items.clone(),
        value => value.cloned().into_iter().collect(),
    };
    let all: Vec<_> = rows.iter().map(of_row).collect();
    let mut values = Vec::new();
    for value in all.iter().flatten().filter(|it| !all.iter().all(|row| row.contains(it))) {
        let value = match (kind, value) {
            (_, Value::Null) => continue,
            // Skip empty and truncated text.
            (_, Value::String(text)) if text.is_empty() || text.ends_with('…') => continue,
            (Kind::Date, Value::String(time)) => time.get(..10).unwrap_or(time).into(),
            (Kind::Text { .. }, Value::Number(number)) => number.as_str().into(),
            (_, value) => value.clone(),
        };
        if values.len() < 2 && !values.contains(&value) {
            values.push(value);
        }
    }
    (!values.is_empty()).then_some(values)
}
