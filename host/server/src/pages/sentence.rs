//! A card's sentence and context. Values are set apart from the connector's words.

use askama::Template;
use askama::filters::HtmlSafe;
use countersign_core::card::{SentencePart, ShownFact};

use super::words::{Datum, Text};

#[derive(Template)]
#[template(
    source = r#"{% for (class, text) in parts %}{% if class.is_empty() %}{{ text }}{% else %}<span class="{{ class }}">{{ text }}</span>{% endif %}{% endfor %}"#,
    ext = "html"
)]
pub(super) struct Sentence {
    /// A value has a class.
    parts: Vec<(&'static str, Text)>,
}

impl HtmlSafe for Sentence {}

impl Sentence {
    /// `None` for a card from before cards had sentences.
    pub(super) fn of(parts: &[SentencePart]) -> Option<Self> {
        let each = parts.iter().map(|part| match part {
            SentencePart::Words(words) => ("", words.into()),
            // Several words are quoted too, for a reader who does not see their box.
            SentencePart::Value(value) if value.plain().contains(char::is_whitespace) => {
                ("said quoted", Text::on_one_line(value))
            }
            SentencePart::Value(value) => ("said", Text::on_one_line(value)),
        });
        (!parts.is_empty()).then(|| Self { parts: each.collect() })
    }
}

/// One field of a card's context.
pub(super) struct Fact {
    pub(super) label: Text,
    pub(super) value: Datum,
}

impl From<&ShownFact> for Fact {
    fn from(fact: &ShownFact) -> Self {
        Self { label: (&fact.label).into(), value: (&fact.value).into() }
    }
}
