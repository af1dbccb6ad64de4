//! Decodes JSON, URL and HTML escapes, keeping each character's source position.

use std::ops::Range;

use percent_encoding::percent_decode_str;

/// The most bytes of an HTML character reference, between its `&` and its `;`.
const MAX_REFERENCE: usize = 10;

/// HTML names an accented letter by the letter and then its accent, as in `&uuml;`.
const ACCENTS: [&str; 16] = [
    "acute", "breve", "caron", "cedil", "circ", "dblac", "dot", "grave", "macr", "midot", "ogon",
    "ring", "slash", "strok", "tilde", "uml",
];

/// A character and its byte range in the source text.
pub(super) type Placed = (Range<usize>, char);

/// The characters of `text`, without decoding escapes.
pub(super) fn literal(text: &str) -> impl Iterator<Item = Placed> {
    text.char_indices().map(|(at, character)| (at..at + character.len_utf8(), character))
}

/// The characters of `text`, with escapes decoded. `None` if it has no escape.
pub(super) fn decoded(text: &str) -> Option<Vec<Placed>> {
    if !text.contains(['\\', '%', '&']) {
        return None;
    }
    let (mut characters, mut at, mut has_escape) = (Vec::new(), 0, false);
    while let Some(rest) = text.get(at..)
        && let Some(first) = rest.chars().next()
    {
        let escape = match first {
            '\\' => json(rest),
            '%' => url(rest),
            '&' => html(rest),
            _ => None,
        };
        has_escape |= escape.is_some();
        let (length, character) = escape.unwrap_or((first.len_utf8(), first));
        characters.push((at..at + length, character));
        at += length;
    }
    has_escape.then_some(characters)
}

/// `\n`, `\u00fc`, or a pair of surrogates.
fn json(text: &str) -> Option<(usize, char)> {
    [2, 6, 12].into_iter().find_map(|length| {
        let quoted = format!("\"{}\"", text.get(..length)?);
        Some((length, serde_json::from_str(&quoted).ok()?))
    })
}

/// `%C3%BC`, or `%FC` as Latin-1 has it.
fn url(text: &str) -> Option<(usize, char)> {
    let bytes = |count: usize| {
        let bytes: Vec<u8> = percent_decode_str(text.get(..3 * count)?).collect();
        (bytes.len() == count).then_some(bytes)
    };
    (1..=4)
        .find_map(|count| Some((3 * count, String::from_utf8(bytes(count)?).ok()?.parse().ok()?)))
        .or_else(|| Some((3, char::from(*bytes(1)?.first()?))))
}

/// `&#252;`, `&#xFC;` or `&uuml;`.
fn html(text: &str) -> Option<(usize, char)> {
    let end = text.bytes().take(MAX_REFERENCE + 2).position(|byte| byte == b';')?;
    let name = text.get(1..end)?;
    let character = match name.strip_prefix('#') {
        Some(number) => char::from_u32(match number.strip_prefix(['x', 'X']) {
            Some(hex) => u32::from_str_radix(hex, 16).ok()?,
            None => number.parse().ok()?,
        })?,
        None => named(name)?,
    };
    Some((end + 1, character))
}

/// The Latin letter with this `name`, without its accent, which the search ignores. Any other name
/// is taken for punctuation.
fn named(name: &str) -> Option<char> {
    let letter =
        name.chars().next().filter(|_| name.bytes().all(|it| it.is_ascii_alphanumeric()))?;
    Some(match name.to_ascii_lowercase().as_str() {
        "szlig" => 'ß',
        "aelig" => 'æ',
        "oelig" => 'œ',
        "eth" => 'ð',
        "thorn" => 'þ',
        "imath" | "inodot" => 'ı',
        lower if lower.get(1..).is_some_and(|rest| ACCENTS.contains(&rest)) => letter,
        _ => ' ',
    })
}
