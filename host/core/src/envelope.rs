//! The envelope around outside text: redacted, inert, and between tags that it cannot close.

use std::io;

use serde::Serialize;
use serde_json::ser::{CharEscape, CompactFormatter, Formatter};
use serde_json::{Serializer, json};

use crate::redact::Redactor;
use crate::text;

/// Room for a short list, which would otherwise be moved several times as it is written.
const USUAL_BYTES: usize = 4096;

/// `data` from `tool`, with every key and text redacted.
pub(crate) fn seal(tool: &str, data: &impl Serialize, redactor: &Redactor) -> String {
    let json = json_if_clean(data, redactor).unwrap_or_else(|| {
        let mut data = json!(data);
        redactor.redact_all(&mut data);
        data.to_string()
    });
    let source = if text::is_name(tool) { tool } else { "unknown" };
    ["<application_data source=\"", source, "\">\n", &text::inert(json), "\n</application_data>"]
        .concat()
}

/// `data` as JSON, unless it may hold a secret. One search of all its texts is far quicker than
/// one of each.
fn json_if_clean(data: &impl Serialize, redactor: &Redactor) -> Option<String> {
    let (mut json, mut texts) =
        (Vec::with_capacity(USUAL_BYTES), String::with_capacity(USUAL_BYTES));
    data.serialize(&mut Serializer::with_formatter(&mut json, Gather(&mut texts))).ok()?;
    String::from_utf8(json).ok().filter(|_| !redactor.suspects(&texts))
}

/// Writes compact JSON, and keeps each key and text as it was before escaping, with a line break after it.
struct Gather<'a>(&'a mut String);

impl Formatter for Gather<'_> {
    fn write_string_fragment<W>(&mut self, json: &mut W, fragment: &str) -> io::Result<()>
    where
        W: ?Sized + io::Write,
    {
        self.0.push_str(fragment);
        CompactFormatter.write_string_fragment(json, fragment)
    }

    fn write_char_escape<W>(&mut self, json: &mut W, escape: CharEscape) -> io::Result<()>
    where
        W: ?Sized + io::Write,
    {
        self.0.push(match escape {
            CharEscape::Quote => '"',
            CharEscape::ReverseSolidus => '\\',
            CharEscape::Solidus => '/',
            CharEscape::Backspace => '\u{8}',
            CharEscape::FormFeed => '\u{C}',
            CharEscape::LineFeed => '\n',
            CharEscape::CarriageReturn => '\r',
            CharEscape::Tab => '\t',
            CharEscape::AsciiControl(byte) => byte.into(),
        });
        CompactFormatter.write_char_escape(json, escape)
    }

    fn end_string<W: ?Sized + io::Write>(&mut self, json: &mut W) -> io::Result<()> {
        self.0.push('\n');
        CompactFormatter.end_string(json)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::string::string_regex;
    use serde_json::Value;

    use super::*;
    use crate::redact::SHAPES;

    /// Each has characters that JSON escapes.
    const HELD: [&str; 2] = ["k\"e\\y", "\u{8}\u{C}\n\r\t\u{1}"];

    /// A text of any of the shapes, or a held credential.
    fn secret() -> impl Strategy<Value = String> {
        let shaped = select(SHAPES).prop_flat_map(|shape| {
            string_regex(&shape.replace(r"(?-u:\b)", "").replace(r"\z", "")).unwrap()
        });
        prop_oneof![4 => shaped, 1 => select(&HELD[..]).prop_map(String::from)]
    }

    proptest! {
        #[test]
        fn one_search_of_all_texts_finds_what_a_search_of_each_would(
            secret in secret(),
            lead in "[a\n\"]?",
            neighbour in "[a-z\n\"]{0,3}",
            is_key in any::<bool>(),
        ) {
            let redactor = Redactor::holding(HELD).unwrap();
            let text = lead + &secret;
            let place = if is_key { json!({text: 1}) } else { json!(text) };
            let data = json!([neighbour, place, neighbour]);
            let mut expected = data.clone();
            redactor.redact_all(&mut expected);

            let sealed = seal("t", &data, &redactor);
            let shown: Value = serde_json::from_str(sealed.lines().nth(1).unwrap()).unwrap();
            prop_assert_eq!(shown, expected);
        }
    }

    #[test]
    fn a_number_keeps_its_digits_whether_or_not_a_text_is_redacted() {
        for text in ["plain", HELD[0]] {
            let data: Value = serde_json::from_str(&format!("[19.90,{}]", json!(text))).unwrap();
            assert!(seal("t", &data, &Redactor::holding(HELD).unwrap()).contains("\n[19.90,\""));
        }
    }
}
