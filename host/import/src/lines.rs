//! Writes commented TOML. Text from the document cannot escape its comment or string.

use std::fmt::Display;

use countersign_core::text;
use serde_json::Value;

const MAX_BRIEF: usize = 160;
/// The most names that one comment lists.
const MAX_LISTED: usize = 8;

#[derive(Clone, Default)]
pub(super) struct Lines(pub(super) String);

impl Lines {
    /// Opens `table`, such as `[whoami]`, after an empty line.
    pub(super) fn table(&mut self, table: impl Display) -> &mut Self {
        self.raw("").raw(table)
    }

    /// Appends `line` unescaped, so it must be the importer's own text.
    pub(super) fn raw(&mut self, line: impl Display) -> &mut Self {
        self.0 += &format!("{line}\n");
        self
    }

    pub(super) fn set(&mut self, key: impl Display, value: impl Into<Value>) -> &mut Self {
        self.raw(format_args!("{key} = {}", inline(&value.into())))
    }

    pub(super) fn comment(&mut self, comment: impl Display) -> &mut Self {
        self.raw(format_args!("# {}", text::one_line(&comment.to_string())))
    }

    /// Ends the last line with a comment.
    pub(super) fn remark(&mut self, comment: impl Display) -> &mut Self {
        self.0.pop();
        self.0 += "  ";
        self.comment(comment)
    }

    /// Marks the last line as a guess.
    pub(super) fn guess(&mut self, why: impl Display) -> &mut Self {
        self.remark(format_args!("guess: {why}"))
    }

    /// A comment that lists `names`, if there are any.
    pub(super) fn listing(&mut self, heading: &str, names: &[impl AsRef<str>]) -> &mut Self {
        if names.is_empty() {
            return self;
        }
        let shown: Vec<_> = names.iter().take(MAX_LISTED).map(|it| brief(it.as_ref())).collect();
        let rest = names.len() - shown.len();
        let rest = if rest > 0 { format!(" and {rest} more") } else { String::new() };
        self.comment(format_args!("{heading}: {}{rest}", shown.join(", ")))
    }

    pub(super) fn extend(&mut self, other: &Self) -> &mut Self {
        self.0 += &other.0;
        self
    }
}

/// The first line of untrusted `words`, truncated and with invisible characters spelt out.
pub(super) fn brief(words: &str) -> String {
    let cut = text::cut(words, MAX_BRIEF);
    text::one_line(cut.trim().lines().next().unwrap_or_default()).into_owned()
}

/// Whether `name` is short enough, and needs no sanitising, to be written to the draft.
pub(super) fn is_inert(name: &str, max_bytes: usize) -> bool {
    name.len() <= max_bytes && text::one_line(name) == name
}

/// A table of the `members` that are neither null nor false.
pub(super) fn sparse(mut members: Value) -> Value {
    if let Value::Object(members) = &mut members {
        members.retain(|_, value| !value.is_null() && *value != false);
    }
    members
}

fn inline(value: &Value) -> String {
    match value {
        Value::Array(items) => {
            format!("[{}]", items.iter().map(inline).collect::<Vec<_>>().join(", "))
        }
        Value::Object(members) if members.is_empty() => "{}".into(),
        Value::Object(members) => {
            let members =
                members.iter().map(|(name, it)| format!("{} = {}", key(name), inline(it)));
            format!("{{ {} }}", members.collect::<Vec<_>>().join(", "))
        }
        // JSON's escapes are all TOML's too.
        scalar => scalar.to_string(),
    }
}

fn key(name: &str) -> String {
    if super::names::is_plain(name) { name.into() } else { Value::from(name).to_string() }
}
