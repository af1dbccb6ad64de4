//! Detects stray characters in text pasted from a web page, a chat or a word processor.

use std::fmt;

use countersign_core::text;

const QUOTES: [char; 7] = ['"', '\'', '`', '“', '”', '‘', '’'];

/// A Unicode space, invisible character or curly quote that is easily mistaken for ASCII.
#[derive(Clone, Copy, Debug)]
pub struct Lookalike(char);

impl Lookalike {
    /// Whether `character` is a non-ASCII space or invisible character.
    pub(crate) fn is_blank(character: char) -> bool {
        // A variation selector is a part of the emoji before it.
        !matches!(character, '\0'..='\u{7F}' | '\u{FE00}'..='\u{FE0F}')
            && (character.is_whitespace() || text::is_invisible(character))
    }

    /// The first lookalike space or invisible character in `text`.
    pub(crate) fn blank_in(text: &str) -> Option<Self> {
        text.chars().find(|&it| Self::is_blank(it)).map(Self)
    }

    /// Like [`Self::blank_in`], falling back to the first curly quote.
    pub(crate) fn any_in(text: &str) -> Option<Self> {
        let curly = || text.chars().find(|it| !it.is_ascii() && QUOTES.contains(it)).map(Self);
        Self::blank_in(text).or_else(curly)
    }

    /// What to do about it in a file.
    pub(crate) fn remedy(self) -> &'static str {
        match self.0 {
            it if it.is_whitespace() => "type a plain space in its place, or delete it",
            it if QUOTES.contains(&it) => "type a straight quote in its place",
            _ => "delete it",
        }
    }
}

impl fmt::Display for Lookalike {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match self.0 {
            '\u{A0}' | '\u{2007}' | '\u{202F}' => "a no-break space",
            '\u{200B}' | '\u{2060}' | '\u{FEFF}' => "a zero-width space",
            it if it.is_whitespace() => "a typographic space",
            it if QUOTES.contains(&it) => "a curly quote",
            _ => "an invisible character",
        };
        write!(formatter, "{name} (U+{:04X})", u32::from(self.0))
    }
}

/// A copy-and-paste mistake in a token. The message never includes the token.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum TokenFlaw {
    #[error("has {0} in it; copy the token again")]
    Invisible(Lookalike),
    #[error("is in quotes; give the token without them")]
    Quoted,
    #[error("begins with `{0} `; give the token alone")]
    Prefixed(&'static str),
    #[error("has a space in it; give the token alone")]
    Spaced,
}

impl TokenFlaw {
    /// A flaw that no working token has.
    pub fn certain(token: &str) -> Option<Self> {
        let is_quoted = token.starts_with(QUOTES) && token.ends_with(QUOTES);
        Lookalike::blank_in(token).map(Self::Invisible).or(is_quoted.then_some(Self::Quoted))
    }

    /// The likely reason why `token` was not accepted.
    ///
    /// A connector may send its credential with no scheme of its own, and `Bearer …` is then right.
    pub fn likely(token: &str) -> Option<Self> {
        let prefixed = || {
            let (first, _) = token.split_once(' ')?;
            let mut schemes = ["Authorization:", "Bearer", "Basic", "token"].into_iter();
            let scheme = schemes.find(|scheme| scheme.eq_ignore_ascii_case(first));
            Some(scheme.map_or(Self::Spaced, Self::Prefixed))
        };
        Self::certain(token).or_else(prefixed)
    }
}
