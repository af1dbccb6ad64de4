//! Converts QQQ's fields to the catalog's fields and inputs.

use countersign_core::catalog::{Input, Kind};
use countersign_core::text::Untrusted;
use jiff::Timestamp;
use serde_json::Value;

use super::wire::Field;

impl Field {
    /// Whether the application shows it to this person at all.
    pub(super) fn is_shown(&self) -> bool {
        !self.is_hidden && self.access_tier.as_deref() != Some("HIDDEN")
    }

    /// Whether the application's own UI masks the value.
    pub(super) fn is_secret(&self) -> bool {
        self.kind == "PASSWORD"
            || self.is_adorned("REVEAL")
            || self.access_tier.as_deref().is_some_and(|tier| tier != "FULL")
    }

    pub(super) fn is_adorned(&self, adornment: &str) -> bool {
        self.adornments.iter().any(|it| it.kind == adornment)
    }

    pub(super) fn label(&self) -> Untrusted {
        self.label.as_ref().unwrap_or(&self.name).as_str().into()
    }

    pub(super) fn kind(&self) -> Kind {
        match self.kind.as_str() {
            _ if self.is_secret() => Kind::Password,
            _ if self.kind == "BLOB" || self.is_adorned("FILE_UPLOAD") => {
                Kind::Other("file".into())
            }
            "STRING" | "TEXT" | "HTML" | "TIME" => Kind::Text { max_length: self.max_length },
            "INTEGER" => Kind::Integer { min: Some(i32::MIN.into()), max: Some(i32::MAX.into()) },
            "LONG" => Kind::Integer { min: Some(i64::MIN.into()), max: Some(i64::MAX.into()) },
            "DECIMAL" => Kind::DECIMAL,
            "BOOLEAN" => Kind::Boolean,
            "DATE" => Kind::Date,
            "DATE_TIME" => Kind::DateTime,
            other => Kind::Other(other.to_lowercase()),
        }
    }

    /// An optional input for it, with no default.
    pub(super) fn input(&self) -> Input {
        let mut input = Input::new(&self.name, self.kind());
        input.label = self.label();
        input
    }
}

/// Normalises `value` for `kind`. QQQ serves some numbers and booleans as strings.
pub(super) fn typed(kind: &Kind, value: &Value) -> Value {
    let converted = match (kind, value) {
        (Kind::Integer { .. } | Kind::Decimal { .. }, Value::String(text)) => {
            text.parse().ok().map(Value::Number)
        }
        (Kind::Boolean, Value::String(text)) => text.parse().ok().map(Value::Bool),
        (Kind::DateTime, Value::String(text)) => {
            text.parse().ok().map(|time: Timestamp| time.to_string().into())
        }
        (Kind::Text { .. }, _) => text(value).map(Value::String),
        _ => None,
    };
    converted.unwrap_or_else(|| value.clone())
}

/// A string or a number as text.
pub(super) fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

/// Whether `name` is safe in a tool's name or schema, which the model reads outside the envelope.
pub(super) fn is_identifier(name: &str) -> bool {
    (1..=56).contains(&name.len())
        && name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_')
}
