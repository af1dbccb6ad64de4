//! A handler's regular expressions.

use regex::Regex;
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) enum Matcher {
    /// `^(a|b)$` of plain names, which is the usual kind. Compiling it would be a tenth of a call.
    OneOf(Vec<String>),
    Regex(Regex),
}

impl Matcher {
    pub(super) fn is_match(&self, text: &str) -> bool {
        match self {
            Self::OneOf(names) => names.iter().any(|name| name == text),
            Self::Regex(regex) => regex.is_match(text),
        }
    }
}

impl TryFrom<String> for Matcher {
    type Error = regex::Error;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let is_plain = |it: char| it.is_ascii_alphanumeric() || matches!(it, '_' | '|');
        match text.strip_prefix("^(").and_then(|rest| rest.strip_suffix(")$")) {
            Some(names) if names.chars().all(is_plain) => {
                Ok(Self::OneOf(names.split('|').map(String::from).collect()))
            }
            _ => Regex::new(&text).map(Self::Regex),
        }
    }
}
