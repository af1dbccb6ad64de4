//! The escapes of `$'…'`.

/// Decodes `source`. `None` for an unsupported escape, or a byte escape outside ASCII.
pub(super) fn decode(mut source: &str) -> Option<String> {
    let mut text = String::new();
    while let Some((plain, escaped)) = source.split_once('\\') {
        let mut rest = escaped.chars();
        let character;
        (character, source) = match rest.next()? {
            'n' => ('\n', rest.as_str()),
            'r' => ('\r', rest.as_str()),
            't' => ('\t', rest.as_str()),
            'e' | 'E' => ('\u{1b}', rest.as_str()),
            itself @ ('\\' | '\'' | '"' | '?') => (itself, rest.as_str()),
            'x' => number(rest.as_str(), 16, 2).filter(|(it, _)| it.is_ascii())?,
            'u' => number(rest.as_str(), 16, 4)?,
            'U' => number(rest.as_str(), 16, 8)?,
            _ => number(escaped, 8, 3).filter(|(it, _)| it.is_ascii())?,
        };
        text.push_str(plain);
        text.push(character);
    }
    Some(text + source)
}

/// Parses a leading character code, and returns the rest. Rejects NUL, which would end the word.
fn number(source: &str, radix: u32, max_digits: usize) -> Option<(char, &str)> {
    let digits = source.chars().take(max_digits).take_while(|it| it.is_digit(radix)).count();
    let (code, rest) = source.split_at_checked(digits)?;
    let code = u32::from_str_radix(code, radix).ok().filter(|code| *code != 0)?;
    Some((char::from_u32(code)?, rest))
}
