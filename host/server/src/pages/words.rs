//! Renders untrusted text, values and times.

use askama::Template;
use askama::filters::HtmlSafe;
use countersign_core::text::{self, Untrusted};
use jiff::Timestamp;
use serde_json::Value;
use url::Url;

/// Untrusted text: HTML-escaped, with invisible characters made visible, and bidi-isolated.
///
/// Pages hold untrusted text in no other type, so a template cannot forget any of the three.
#[derive(Template)]
#[template(source = "<bdi>{{ self.0 }}</bdi>", ext = "html")]
pub(super) struct Text(String);

impl HtmlSafe for Text {}

impl Text {
    /// For a value inside a sentence, where a line break could pass for the sentence's end.
    pub(super) fn on_one_line(text: &Untrusted) -> Self {
        Self(text.one_line().into())
    }

    /// For `<title>`, which takes no markup. The template still escapes it.
    pub(super) fn bare(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        Self(text::plain(text).into())
    }
}

impl From<&Untrusted> for Text {
    fn from(text: &Untrusted) -> Self {
        Self(text.plain().into())
    }
}

/// A record's id, rendered as a link only if its URL is HTTP or HTTPS.
#[derive(Template)]
#[template(path = "link.html")]
pub(super) struct Link {
    id: Text,
    href: Option<Url>,
}

impl HtmlSafe for Link {}

impl Link {
    pub(super) fn new(id: &str, address: Option<&str>) -> Self {
        let url = address.and_then(|address| Url::parse(address).ok());
        Self { id: id.into(), href: url.filter(|url| matches!(url.scheme(), "http" | "https")) }
    }
}

/// A value, shown so that no other value looks the same.
#[derive(Template)]
#[template(path = "value.html")]
pub(super) enum Datum {
    /// A placeholder, such as "no value" or "empty list".
    Nothing(&'static str),
    /// A number, exactly as it is sent, or a boolean.
    Literal(Text),
    Words(Text),
    /// Text that could pass for something else without its quotation marks.
    Quoted(Text),
    List(Vec<Datum>),
}

impl HtmlSafe for Datum {}

const NULL: &str = "no value";
const EMPTY_TEXT: &str = "empty text";
const EMPTY_LIST: &str = "empty list";
const EMPTY_GROUP: &str = "empty group";
pub(super) const VARIOUS: &str = "various";

impl From<&Value> for Datum {
    fn from(value: &Value) -> Self {
        match value {
            Value::Null => Self::Nothing(NULL),
            Value::String(text) if text.is_empty() => Self::Nothing(EMPTY_TEXT),
            Value::String(text) if could_mislead(text) => Self::Quoted(text.as_str().into()),
            Value::String(text) => Self::Words(text.as_str().into()),
            Value::Array(items) if items.is_empty() => Self::Nothing(EMPTY_LIST),
            Value::Array(items) => Self::List(items.iter().map(Self::from).collect()),
            Value::Object(members) if members.is_empty() => Self::Nothing(EMPTY_GROUP),
            literal => Self::Literal(literal.to_string().as_str().into()),
        }
    }
}

fn could_mislead(text: &str) -> bool {
    text.trim() != text
        || text.starts_with('“')
        || [NULL, EMPTY_TEXT, EMPTY_LIST, EMPTY_GROUP, VARIOUS].contains(&text)
        || serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
}

/// A relative time, since a page without JavaScript cannot know the reader's time zone.
#[derive(Template)]
#[template(
    source = r#"<time datetime="{{ at }}" title="{{ at.strftime("%F %T UTC") }}">{{ words }}</time>"#,
    ext = "html"
)]
pub(super) struct Moment {
    at: Timestamp,
    words: String,
}

impl HtmlSafe for Moment {}

impl Moment {
    pub(super) fn new(at: Timestamp, now: Timestamp) -> Self {
        let seconds = at.duration_since(now).as_secs();
        let span = match seconds.unsigned_abs() {
            0..60 => "less than a minute".to_owned(),
            seconds @ 60..7200 => counted(seconds / 60, "minute"),
            seconds @ 7200..172_800 => counted(seconds / 3600, "hour"),
            seconds => counted(seconds / 86_400, "day"),
        };
        Self { at, words: if at > now { format!("in {span}") } else { format!("{span} ago") } }
    }
}

/// An absolute time, for a record that is read long afterwards.
#[derive(Template)]
#[template(
    source = r#"<time datetime="{{ self.0 }}">{{ self.0.strftime("%F %T UTC") }}</time>"#,
    ext = "html"
)]
pub struct Stamp(pub(super) Timestamp);

impl HtmlSafe for Stamp {}

fn counted(count: u64, unit: &str) -> String {
    format!("{count} {unit}{}", if count == 1 { "" } else { "s" })
}
