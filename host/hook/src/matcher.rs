//! A handler's regular expressions.

use regex::Regex;
use serde::Deserialize;

use super::agent::known_names;

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(super) enum Matcher {
    /// The common form `^(a|b)$` with literal names. Compiling it would take a tenth of a hook run.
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

    /// Finds a literal name that matches no known tool or kind but is within one edit of one, and
    /// returns both names. Other unknown names are accepted, since agents keep adding tools.
    pub(super) fn misspelt_tool(&self) -> Option<(&str, &'static str)> {
        let names: Vec<&str> = match self {
            Self::OneOf(names) => names.iter().map(String::as_str).collect(),
            Self::Regex(regex) => whole_choices(regex.as_str()),
        };
        let selects = |name: &str| {
            known_names().any(|(_, known)| known.contains(name) && self.is_match(known))
        };
        let is_plain =
            |name: &str| name.chars().all(|it| it.is_alphanumeric() || it == ' ' || it == '_');
        let mut unknown = names.into_iter().filter(|name| is_plain(name) && !selects(name));
        unknown.find_map(|name| {
            let is_near = |known: &&str| {
                strsim::damerau_levenshtein(&name.to_lowercase(), &known.to_lowercase()) <= 1
            };
            let near = known_names().map(|(_, known)| known).filter(is_near);
            let nearest = near.min_by_key(|known| strsim::damerau_levenshtein(name, known))?;
            // A misspelling is harmless if the correct name matches too, as in `Bash|bash`.
            Some((name, nearest)).filter(|_| !name.starts_with("mcp_") && !self.is_match(nearest))
        })
    }
}

/// The top-level alternatives of `expression`, without anchors. A group inside a longer
/// alternative, as in `mcp__db__(drop|delete)`, is not split.
fn whole_choices(expression: &str) -> Vec<&str> {
    let mut depth = 0_usize;
    let choices = expression.split(|character: char| {
        match character {
            '(' => depth += 1,
            ')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        character == '|' && depth == 0
    });
    let bare = choices.map(|choice| choice.trim_start_matches('^').trim_end_matches('$'));
    bare.flat_map(|choice| match choice.strip_prefix('(').and_then(|it| it.strip_suffix(')')) {
        Some(group) if !group.contains('(') => whole_choices(group),
        _ => vec![choice],
    })
    .collect()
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
