//! Parses the JSON and YAML that people write, and names the cause of a mistake on its line.

use std::path::Path;

use countersign_core::text;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::ConfigError;
use crate::pasted::Lookalike;

/// The most characters kept of a parser's message, which can quote the document.
const MAX_MESSAGE: usize = 200;

/// YAML keys whose values are prose or samples, in which any space is the author's choice.
const PROSE: [&str; 6] = ["description", "summary", "title", "example", "examples", "default"];

/// A mistake, at a line and a column that count from one.
#[derive(Debug)]
pub struct SyntaxError {
    pub line: usize,
    pub column: usize,
    pub message: String,
}

/// `text` as JSON.
pub fn json<T: DeserializeOwned>(text: &str) -> Result<T, SyntaxError> {
    serde_json::from_str(text).map_err(|error| {
        let broken = SyntaxError::from_parser(error.line(), error.column(), &error.to_string());
        let line = text.lines().nth(broken.line.saturating_sub(1)).unwrap_or_default();
        let rest = &line[line.floor_char_boundary(broken.column.saturating_sub(1))..];
        let message = match Lookalike::any_in(&rest[..rest.ceil_char_boundary(1)]) {
            _ if !error.is_syntax() => return broken,
            Some(lookalike) => format!("this is {lookalike}; {}", lookalike.remedy()),
            None if ["//", "/*", "#"].iter().any(|mark| rest.starts_with(mark)) => {
                "this is a comment, which JSON does not allow; delete it".into()
            }
            None => return broken,
        };
        SyntaxError { message, ..broken }
    })
}

/// Parses `text` as YAML.
///
/// YAML treats a no-break space as a letter. One in the indentation causes an error some lines
/// later, or silently gives a different tree. In both cases the space itself is reported.
pub fn yaml(text: &str) -> Result<Value, SyntaxError> {
    let mut false_spaces = text.lines().zip(1..).filter_map(|(line, number)| {
        let (column, lookalike) = lookalike_in_layout(line)?;
        let message = format!("this is {lookalike}; {}", lookalike.remedy());
        Some((line, SyntaxError { line: number, column, message }))
    });
    match parse_yaml(text) {
        Ok(root) => {
            let blamed = swallowed_layout(&root).and_then(|scalar| {
                let word = scalar.split(' ').next().unwrap_or(scalar);
                false_spaces.find(|(line, _)| line.contains(word))
            });
            blamed.map_or(Ok(root), |(_, error)| Err(error))
        }
        Err(error) => {
            // The spaces are to blame only if the parser gets further with plain ones.
            let is_to_blame = || match parse_yaml(&text.replace(Lookalike::is_blank, " ")) {
                Ok(_) => true,
                Err(still) => still.line > error.line,
            };
            let nearest =
                false_spaces.map(|(_, it)| it).min_by_key(|it| it.line.abs_diff(error.line));
            Err(nearest.filter(|_| is_to_blame()).unwrap_or(error))
        }
    }
}

fn parse_yaml(text: &str) -> Result<Value, SyntaxError> {
    // Bound alias expansion in proportion to the input size.
    let repeated = 100_000 + text.len() / 4;
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_events: 2 * (text.len() + repeated),
            max_nodes: text.len() + repeated,
            max_total_scalar_bytes: text.len() + 32 * repeated,
            max_depth: 128,
            enforce_alias_anchor_ratio: false,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: repeated },
        // Keep `on` and `no` as strings: they occur as property names and choices.
        strict_booleans: true,
        non_finite_float_policy: serde_saphyr::NonFiniteFloatPolicy::AsString,
        with_snippet: false,
    };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let (line, column) = error.location().map_or((1, 1), |it| (it.line(), it.column()));
        let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
        SyntaxError::from_parser(line as usize, column as usize, &message)
    })
}

/// Finds a lookalike space, and its column, at the edge of a token such as `key:`, `-` or a
/// one-word value. One inside a sentence or in quotes is taken as intended.
fn lookalike_in_layout(line: &str) -> Option<(usize, Lookalike)> {
    let (before, after) = line.split_at(line.find(Lookalike::is_blank)?);
    let is_layout = before.is_empty()
        || before.ends_with([' ', '\t', ':', '-', ',', '[', '{'])
        || after.chars().all(|it| it == ' ' || Lookalike::is_blank(it));
    Some((before.len() + 1, Lookalike::blank_in(after).filter(|_| is_layout)?))
}

/// The first key or value under `node` that absorbed a lookalike space meant as layout.
fn swallowed_layout(node: &Value) -> Option<&str> {
    let has_one = |scalar: &str| {
        let first_word = scalar.split(' ').next().unwrap_or(scalar);
        lookalike_in_layout(first_word).is_some()
    };
    match node {
        Value::String(scalar) => Some(scalar.as_str()).filter(|it| has_one(it)),
        Value::Array(items) => items.iter().find_map(swallowed_layout),
        Value::Object(members) => members.iter().find_map(|(key, value)| match key.as_str() {
            key if has_one(key) => Some(key),
            key if PROSE.contains(&key) || key.starts_with("x-") => None,
            _ => swallowed_layout(value),
        }),
        _ => None,
    }
}

impl SyntaxError {
    fn from_parser(line: usize, column: usize, message: &str) -> Self {
        let cause = message.split(" at line ").next().and_then(|it| it.trim().lines().next());
        Self { line, column, message: text::cut(cause.unwrap_or(message), MAX_MESSAGE).into() }
    }

    /// Converts to an error in the file at `path`, whose content is `text`.
    ///
    /// A document can be one line of megabytes, so the excerpt covers only the text near the error.
    pub fn in_file(self, path: &Path, text: &str) -> ConfigError {
        let index = self.line.clamp(1, text.lines().count().max(1)) - 1;
        let line = text.lines().nth(index).unwrap_or_default();
        let at = line.floor_char_boundary(self.column.saturating_sub(1));
        let before = &line[line.floor_char_boundary(at.saturating_sub(60))..at];
        let after = &line[at..line.floor_char_boundary(at + 40)];
        let lead = "\n".repeat(index) + &text::one_line(before);
        let excerpt = format!("{lead}{}", text::one_line(after));
        ConfigError::new(path, self.message).at(&excerpt, lead.len()..lead.len())
    }
}
