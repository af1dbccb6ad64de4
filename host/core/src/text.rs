//! Untrusted text, and the functions that escape it for display.

use std::borrow::Cow;
use std::fmt::Write;
use std::sync::LazyLock;

use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// Text that the gateway did not write: a label, an application's error, a policy's message.
///
/// It reaches a model only inside a tool result's envelope, and a person only through
/// [`Untrusted::plain`].
// No `Display`: one stray `format!` would put it outside the envelope.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Untrusted(String);

impl Untrusted {
    /// Marks `text` as coming from outside.
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    /// The text for a person, with its line breaks, and invisible characters spelt out.
    pub fn plain(&self) -> Cow<'_, str> {
        plain(&self.0)
    }

    /// Like [`Untrusted::plain`], with line breaks spelt out too.
    pub fn one_line(&self) -> Cow<'_, str> {
        one_line(&self.0)
    }

    /// Whether there is no text.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn raw(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Untrusted {
    fn from(text: &str) -> Self {
        Self::new(text)
    }
}

impl From<String> for Untrusted {
    fn from(text: String) -> Self {
        Self(text)
    }
}

/// Escapes invisible characters, as in `⟨U+202E⟩`. Line breaks and tabs are kept.
pub fn plain(text: &str) -> Cow<'_, str> {
    spell_out(text, |this, next| matches!((this, next), ('\n' | '\t', _) | ('\r', Some('\n'))))
}

/// Like [`plain`], for a log or a table, where a line break could forge the next line.
pub fn one_line(text: &str) -> Cow<'_, str> {
    spell_out(text, |_, _| false)
}

/// One line of JSON with no `<`, `>` or invisible character. Outside strings JSON has none of
/// them, and inside one an escape means the same, so the value is unchanged.
pub fn inert_json(value: &Value) -> String {
    let json = serde_json::to_string(value).unwrap_or_default();
    let mut inert = String::with_capacity(json.len());
    for character in json.chars() {
        if matches!(character, '<' | '>') || is_invisible(character) {
            for unit in character.encode_utf16(&mut [0; 2]) {
                let _ = write!(inert, "\\u{unit:04x}");
            }
        } else {
            inert.push(character);
        }
    }
    inert
}

/// Cuts `text` to `limit` characters and marks the cut with `…`.
pub fn cut(text: &str, limit: usize) -> Cow<'_, str> {
    shorten(text.into(), limit)
}

/// Like [`cut`], for a text that may be owned.
pub(crate) fn shorten(text: Cow<'_, str>, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text;
    }
    match text.char_indices().nth(limit).and_then(|(end, _)| text.get(..end)) {
        Some(kept) => Cow::Owned(format!("{kept}…")),
        None => text,
    }
}

/// A scalar as text. Null, a list and an object have none.
pub fn spelt(value: &Value) -> Option<Cow<'_, str>> {
    match value {
        Value::String(text) => Some(text.into()),
        Value::Number(number) => Some(number.as_str().into()),
        Value::Bool(flag) => Some(flag.to_string().into()),
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    }
}

/// The instant that `text` names. A day, or a time with no offset, is taken as UTC.
pub(crate) fn instant(text: &str) -> Option<jiff::Timestamp> {
    let in_utc = || jiff::tz::Offset::UTC.to_timestamp(text.parse().ok()?).ok();
    text.parse().ok().or_else(in_utc)
}

/// Whether `name` looks like an identifier, and so cannot carry a sentence.
///
/// Only such names are quoted in the gateway's own messages.
pub fn is_name(name: &str) -> bool {
    (1..=64).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-./".contains(&byte))
}

/// Whether `character` is a control, or shows as nothing.
pub fn is_invisible(character: char) -> bool {
    #[expect(clippy::expect_used, reason = "a constant pattern, compiled by the tests")]
    static INVISIBLE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]")
            .expect("the pattern is valid")
    });
    if character.is_ascii() {
        character.is_ascii_control()
    } else {
        INVISIBLE.is_match(character.encode_utf8(&mut [0; 4]))
    }
}

fn spell_out(text: &str, is_layout: impl Fn(char, Option<char>) -> bool) -> Cow<'_, str> {
    if !text.chars().any(is_invisible) {
        return Cow::Borrowed(text);
    }
    let mut shown = String::with_capacity(text.len());
    let mut previous = ' ';
    let mut characters = text.chars().peekable();
    while let Some(this) = characters.next() {
        if !is_invisible(this)
            || is_layout(this, characters.peek().copied())
            || is_needed_joiner(previous, this)
        {
            shown.push(this);
        } else {
            let _ = write!(shown, "⟨U+{:04X}⟩", u32::from(this));
        }
        previous = this;
    }
    Cow::Owned(shown)
}

/// Whether `this` is a joiner or selector that emoji or a script needs. Runs could hide data.
fn is_needed_joiner(previous: char, this: char) -> bool {
    let after_glyph = !previous.is_ascii() && !is_invisible(previous);
    match this {
        '\u{200D}' => after_glyph || previous == '\u{FE0F}',
        '\u{200C}' | '\u{FE0E}' | '\u{FE0F}' => after_glyph,
        _ => false,
    }
}

/// Whether `name` is a valid tool name in every model API.
pub fn is_tool_name(name: &str) -> bool {
    (1..=64).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case("pay \u{202E}001", "pay ⟨U+202E⟩001")]
    #[case("\u{1b}[2J", "⟨U+001B⟩[2J")]
    #[case("a\u{E0041}", "a⟨U+E0041⟩")]
    #[case("over\rwritten", "over⟨U+000D⟩written")]
    #[case("a\u{200D}b", "a⟨U+200D⟩b")]
    #[case("é\u{200D}\u{200D}", "é\u{200D}⟨U+200D⟩")]
    fn characters_that_act_unseen_are_spelt_out(#[case] text: &str, #[case] shown: &str) {
        assert_eq!(plain(text), shown);
    }

    #[rstest]
    #[case("two\r\nlines\tand <b>markup</b>")]
    #[case("Überlänge 日本語 👩\u{200D}🔧 ❤\u{FE0F}")]
    fn ordinary_wording_is_unchanged(#[case] text: &str) {
        assert_eq!(plain(text), text);
    }

    #[test]
    fn a_log_line_cannot_start_another() {
        assert_eq!(one_line("a\nb"), "a⟨U+000A⟩b");
    }

    #[rstest]
    #[case("日本語です", 3, "日本語…")]
    #[case("日本語", 3, "日本語")]
    #[case("a", 0, "…")]
    fn a_cut_falls_between_characters(#[case] text: &str, #[case] at: usize, #[case] left: &str) {
        assert_eq!(cut(text, at), left);
    }
}
