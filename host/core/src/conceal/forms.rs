//! The ways in which a sentence may write one value.

use jiff::civil::Date;
use jiff::fmt::strtime;
use serde_json::Value;

use crate::number;

/// Punctuation is ignored in the search, so only the order and the padding matter.
const DATE_FORMATS: [&str; 13] = [
    "%Y %m %d",
    "%d %m %Y",
    "%m %d %Y",
    "%-d %-m %Y",
    "%-m %-d %Y",
    "%B %d %Y",
    "%B %-d %Y",
    "%b %d %Y",
    "%b %-d %Y",
    "%d %B %Y",
    "%-d %B %Y",
    "%d %b %Y",
    "%-d %b %Y",
];

/// Hands `take` each form of each scalar inside `value`.
pub(super) fn each(value: &Value, take: &mut dyn FnMut(&str)) {
    match value {
        Value::Null => {}
        Value::Bool(flag) => take(&flag.to_string()),
        Value::Number(number) => of_text(number.as_str(), take),
        Value::String(text) => of_text(text, take),
        Value::Array(items) => items.iter().for_each(|item| each(item, take)),
        Value::Object(members) => members.values().for_each(|member| each(member, take)),
    }
}

fn of_text(text: &str, take: &mut dyn FnMut(&str)) {
    take(text);
    if text.contains('@') {
        take(&text.replace('@', "%40"));
    }
    if let Some(exact) = text.parse().ok().as_ref().and_then(number::exact) {
        let shortest = exact.normalized();
        take(&shortest.to_plain_string());
        if shortest.fractional_digit_count() == 1 {
            take(&shortest.with_scale(2).to_plain_string());
        }
    }
    if let Some(date) = text.get(..10).and_then(|day| day.parse::<Date>().ok()) {
        let written = DATE_FORMATS.iter().filter_map(|it| strtime::format(it, date).ok());
        written.for_each(|form| take(&form));
    }
}
