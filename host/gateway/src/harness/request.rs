//! A request that a scenario's application received, and the line that names one.

use countersign_core::number::same_value;
use countersign_files::{ConfigError, Place};
use percent_encoding::percent_decode_str;
use serde::Serialize;
use serde_json::Value;

/// Begins the line for a call of an MCP server's tool.
pub(super) const CALL: &str = "CALL";

pub(super) const METHODS: [&str; 5] = ["GET", "POST", "PUT", "PATCH", "DELETE"];

/// A request line, normalised for percent-encoding and parameter order.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Line {
    verb: String,
    segments: Vec<Vec<u8>>,
    query: Vec<(String, String)>,
    body: Option<Value>,
}

impl Line {
    pub(crate) fn new(text: &str) -> Self {
        let (verb, target) = text.split_once(' ').unwrap_or((text, ""));
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let mut query: Vec<_> =
            url::form_urlencoded::parse(query.as_bytes()).into_owned().collect();
        query.sort();
        let segments = path.split('/').map(|it| percent_decode_str(it).collect()).collect();
        Self { verb: verb.into(), segments, query, body: None }
    }

    pub(crate) fn with_body(self, body: Option<Value>) -> Self {
        Self { body, ..self }
    }

    /// Whether `request` matches this line, ignoring any extra parameters and keys of its body.
    pub(crate) fn covers(&self, request: &Self) -> bool {
        (&self.verb, &self.segments) == (&request.verb, &request.segments)
            && self.query.iter().all(|parameter| request.query.contains(parameter))
            && (self.body.iter()).all(|part| request.body.iter().any(|it| is_part_of(part, it)))
    }

    pub(crate) fn http(text: &str, place: &Place) -> Result<Self, ConfigError> {
        match text.split_once(' ') {
            Some((method, path)) if METHODS.contains(&method) && path.starts_with('/') => {
                Ok(Self::new(text))
            }
            Some((CALL, tool)) if !tool.is_empty() => Ok(Self::new(text)),
            _ => Err(place.error("this is not a method and a path, as in `GET /api/orders/1`")),
        }
    }
}

fn is_part_of(part: &Value, whole: &Value) -> bool {
    match part {
        Value::Object(members) => members
            .iter()
            .all(|(key, it)| whole.get(key).is_some_and(|other| is_part_of(it, other))),
        _ => same_value(part, whole),
    }
}

/// One request, as the application received it.
#[derive(Clone, Debug, Serialize)]
pub(super) struct Request {
    pub(super) request: String,
    /// The person whose credential it carried.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) r#as: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) body: Option<Value>,
    #[serde(skip)]
    pub(super) writes: bool,
    #[serde(skip)]
    pub(super) answered: bool,
}
