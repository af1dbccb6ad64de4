//! Reads the arguments of a conversation tool.

use countersign_core::arguments::Arguments;
use serde_json::Value;

/// The text under `name`, unless it was left out or is empty.
pub(crate) fn text<'a>(arguments: &'a Arguments, name: &str) -> Option<&'a str> {
    arguments.get(name).and_then(Value::as_str).filter(|text| !text.is_empty())
}
