//! A step's `expect` table, and its comparison with the step's result.

use countersign_core::number::same_value;
use countersign_core::refusal::Code;
use countersign_files::{ConfigError, Place};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::request::{Line, Request};

const KEYS: [&str; 12] = [
    "status", "outcome", "code", "message", "rule", "reply", "card", "approval", "tools", "fault",
    "requests", "writes",
];

/// The marker for a key that must be absent.
const ABSENT: &str = "{absent}";

/// The refusals that a typo in the step would cause, such as a misspelt process, id or input.
const TYPO_CODES: [Code; 7] = [
    Code::UnknownTool,
    Code::UnknownProcess,
    Code::NotFound,
    Code::NoRecords,
    Code::UnknownKey,
    Code::MissingInput,
    Code::InvalidValue,
];

/// A difference between a step's expected and actual result.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Mismatch {
    /// The path of the value, as in `reply.rows[0].title`.
    pub at: String,
    /// The expected value. `None` if it was expected to be absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected: Option<Value>,
    /// The actual value, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub actual: Option<Value>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Expect {
    values: Map<String, Value>,
    requests: Option<Vec<Wanted>>,
    writes: Option<Vec<Wanted>>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Wanted {
    request: String,
    r#as: Option<String>,
    body: Option<Value>,
}

impl Expect {
    pub(super) fn new(mut values: Map<String, Value>, place: &Place) -> Result<Self, ConfigError> {
        for (key, value) in &values {
            place.at(key).one_of("expectation", key, KEYS)?;
            if is_vacuous(value) {
                return Err(place
                    .at(key)
                    .error("an empty table matches any, so it expects nothing"));
            }
        }
        let mut list =
            |key| values.shift_remove(key).map(|it| wanted(it, place.at(key))).transpose();
        Ok(Self { requests: list("requests")?, writes: list("writes")?, values })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.values.is_empty() && self.requests.is_none() && self.writes.is_none()
    }

    /// Compares the step's result, and the requests the application `received`, with this.
    pub(super) fn compare(&self, gave: &Map<String, Value>, received: &[Request]) -> Vec<Mismatch> {
        let mut found = Vec::new();
        for (key, expected) in &self.values {
            if key != "rule" || !is_rule_alone(expected, gave.get(key)) {
                compare(key.clone(), expected, gave.get(key), &mut found);
            }
        }
        let all: Vec<_> = received.iter().collect();
        let writes: Vec<_> = received.iter().filter(|request| request.writes).collect();
        for (key, wanted, actual) in
            [("requests", &self.requests, all), ("writes", &self.writes, writes)]
        {
            found.extend(wanted.as_ref().and_then(|wanted| compare_requests(key, wanted, &actual)));
        }

        // A policy fault or an unanswered request could make an expected refusal pass by accident.
        let expects_fault = self.values.contains_key("fault")
            || self.values.get("code") == Some(&json!("policy_fault"));
        if !expects_fault {
            compare("fault".into(), &ABSENT.into(), gave.get("fault"), &mut found);
        }
        let unanswered = received.iter().filter(|it| !it.answered).map(|it| it.request.as_str());
        compare(
            "requests with no reply".into(),
            &json!([]),
            Some(&unanswered.collect()),
            &mut found,
        );
        found
    }

    /// Returns an error message if the step was refused and `expect` does not assert the refusal.
    pub(super) fn overlooks_refusal(&self, gave: &Map<String, Value>) -> Option<String> {
        let text = |key| gave.get(key).and_then(Value::as_str);
        let status = text("status").filter(|it| matches!(*it, "refused" | "deny"))?;
        let expects = |key: &str| self.values.get(key).is_some_and(|it| *it != ABSENT);
        let is_slip = |code: &&str| TYPO_CODES.iter().any(|it| it.to_string() == *code);
        // An item hidden by a rule is also reported as missing, but that is not a typo.
        if let Some(code) = text("code").filter(is_slip).filter(|_| !gave.contains_key("rule")) {
            return (!expects("code")).then(|| {
                format!(
                    "it was refused as `{code}`, as a slip in the step would be; if that is meant, \
                     expect `code = \"{code}\"`"
                )
            });
        }
        let of_card = |key| self.values.get("card").is_some_and(|card| card.get(key).is_some());
        let reason = |key| {
            self.values
                .get("reply")
                .is_some_and(|reply| reply.get(key).is_some_and(|it| *it != ABSENT))
        };
        let is_expected = ["status", "code", "rule", "message", "fault"].into_iter().any(expects)
            || ["status", "refusal"].into_iter().any(of_card)
            || ["rule", "reason"].into_iter().any(reason);
        (!is_expected).then(|| {
            format!("it gave `{status}`; if that is meant, expect its `status`, `code` or `rule`")
        })
    }

    /// The keys expected to be absent, each paired with the path of its table.
    pub(super) fn absent_keys(&self) -> Vec<(String, &str)> {
        self.values.iter().flat_map(|(key, it)| absent_keys(key, it)).collect()
    }
}

/// List indices are omitted from paths.
fn absent_keys<'a>(path: &str, expected: &'a Value) -> Vec<(String, &'a str)> {
    match expected {
        Value::Array(items) => items.iter().flat_map(|it| absent_keys(path, it)).collect(),
        Value::Object(members) => members
            .iter()
            .flat_map(|(key, it)| match it == ABSENT {
                true => vec![(path.to_owned(), key.as_str())],
                false => absent_keys(&format!("{path}.{key}"), it),
            })
            .collect(),
        _ => Vec::new(),
    }
}

fn wanted(list: Value, place: Place) -> Result<Vec<Wanted>, ConfigError> {
    let Value::Array(items) = list else { return Err(place.error("this is a list of requests")) };
    let each = items.into_iter().enumerate().map(|(index, item)| match item {
        Value::String(request) => Ok(Wanted { request, r#as: None, body: None }),
        table => Wanted::deserialize(table).map_err(|error| place.at(index).error(error)),
    });
    each.collect()
}

fn is_vacuous(expected: &Value) -> bool {
    expected.as_object().is_some_and(|members| members.values().all(is_vacuous))
}

/// Whether `expected` is the rule that decided, without its policy's name.
fn is_rule_alone(expected: &Value, actual: Option<&Value>) -> bool {
    let actual = actual.and_then(Value::as_str).and_then(|it| it.rsplit_once('/'));
    actual.is_some_and(|(_, rule)| expected == rule)
}

fn compare(at: String, expected: &Value, actual: Option<&Value>, found: &mut Vec<Mismatch>) {
    match (expected, actual) {
        (Value::Object(members), Some(Value::Object(actual))) => {
            for (key, expected) in members {
                compare(format!("{at}.{key}"), expected, actual.get(key), found);
            }
        }
        (Value::Array(items), Some(Value::Array(actual))) if items.len() == actual.len() => {
            for (index, (expected, actual)) in items.iter().zip(actual).enumerate() {
                compare(format!("{at}[{index}]"), expected, Some(actual), found);
            }
        }
        _ => {
            let expected = Some(expected).filter(|it| *it != ABSENT);
            let agree = match expected.zip(actual) {
                Some((expected, actual)) => same_value(expected, actual),
                None => expected == actual,
            };
            if !agree {
                found.push(Mismatch { at, expected: expected.cloned(), actual: actual.cloned() });
            }
        }
    }
}

fn compare_requests(key: &str, wanted: &[Wanted], actual: &[&Request]) -> Option<Mismatch> {
    let mut rest = wanted.iter();
    // The gateway reads records concurrently, so consecutive reads may come in any order.
    let agree = wanted.len() == actual.len()
        && actual.chunk_by(|a, b| !a.writes && !b.writes).all(|together| {
            let mut open: Vec<_> = rest.by_ref().take(together.len()).collect();
            together.iter().all(|request| {
                let index = open.iter().position(|wanted| wanted.fits(request));
                index.map(|index| open.remove(index)).is_some()
            })
        });

    // Show only the parts of a request that the scenario specifies.
    let with_person = wanted.iter().any(|it| it.r#as.is_some());
    let with_body = wanted.iter().any(|it| it.body.is_some());
    let show = |line: &str, person: Option<&String>, body: Option<&Value>| {
        let mut table = Map::from_iter([("request".into(), line.into())]);
        table.extend(person.filter(|_| with_person).map(|it| ("as".into(), json!(it))));
        table.extend(body.filter(|_| with_body).map(|it| ("body".into(), it.clone())));
        if table.len() == 1 { Value::from(line) } else { table.into() }
    };
    (!agree).then(|| Mismatch {
        at: key.into(),
        expected: Some(
            wanted.iter().map(|it| show(&it.request, it.r#as.as_ref(), it.body.as_ref())).collect(),
        ),
        actual: Some(
            actual.iter().map(|it| show(&it.request, it.r#as.as_ref(), it.body.as_ref())).collect(),
        ),
    })
}

impl Wanted {
    fn fits(&self, actual: &Request) -> bool {
        let body_fits = |body: &Value| match &actual.body {
            Some(actual) => same_value(body, actual),
            None => body == ABSENT,
        };
        Line::new(&self.request) == Line::new(&actual.request)
            && (self.r#as.is_none() || self.r#as == actual.r#as)
            && self.body.as_ref().is_none_or(body_fits)
    }
}
