//! Conversions between values and database columns.

use jiff::Timestamp;
use serde::de::DeserializeOwned;

use crate::error::StoreError;

/// Whether `text` could be an id issued by the store. Lookups reject other text before querying.
pub(crate) fn is_id(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub(crate) fn time(milliseconds: i64) -> Timestamp {
    Timestamp::from_millisecond(milliseconds).unwrap_or_default()
}

/// Parses an enum variant from its stored name.
pub(crate) fn variant<T: DeserializeOwned>(name: String) -> Result<T, StoreError> {
    Ok(serde_json::from_value(name.into())?)
}

/// The stored form of the time `duration` after `start`.
pub(crate) fn after(start: Timestamp, duration: std::time::Duration) -> i64 {
    start.as_millisecond().saturating_add(duration.as_millis().try_into().unwrap_or(i64::MAX))
}
