//! Writes commented TOML. Text from the document cannot escape its comment or string.

use std::fmt::Display;

use countersign_core::text;
use serde_json::{Map, Value};

const MAX_BRIEF: usize = 160;
const MAX_QUOTATION: usize = 1000;
/// The width at which a listing or a table goes on over several lines.
const WIDTH: usize = 100;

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

    /// Sets `key` to a table, unless that is empty. A long one gets a line for each member.
    pub(super) fn set_table(&mut self, key: &str, members: &Map<String, Value>) -> &mut Self {
        let whole = inline(&members.clone().into());
        // Another line may add a header.
        if members.is_empty() || whole.len() > WIDTH || key == "headers" {
            for (name, value) in members {
                let name = format!("{key}.{}", self::key(name));
                match value.as_object().filter(|it| !it.is_empty()) {
                    Some(inner) => self.set_table(&name, inner),
                    None => self.set(name, value.clone()),
                };
            }
            return self;
        }
        self.raw(format_args!("{key} = {whole}"))
    }

    /// Sets `key` to a list, with a line for each item.
    pub(super) fn set_list(&mut self, key: &str, items: &[Value]) -> &mut Self {
        self.raw(format_args!("{key} = ["));
        for item in items {
            self.raw(format_args!("  {},", inline(item)));
        }
        self.raw("]")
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
        let mut line = format!("{heading}:");
        for name in names.iter().map(|it| brief(it.as_ref())) {
            if line.len() + name.len() > WIDTH {
                self.comment(std::mem::replace(&mut line, " ".into()));
            }
            line += &format!(" {name},");
        }
        self.comment(line.trim_end_matches(','))
    }

    /// Untrusted `words` as a comment under `heading`, wrapped and cut.
    pub(super) fn quotation(&mut self, heading: &str, words: &str) -> &mut Self {
        let (cut, mut line) = (text::cut(words, MAX_QUOTATION), format!("{heading}:"));
        if cut.trim().is_empty() {
            return self;
        }
        for word in cut.split_whitespace() {
            if line.len() + word.len() > WIDTH {
                self.comment(std::mem::replace(&mut line, "  >".into()));
            }
            line += &format!(" {word}");
        }
        self.comment(line)
    }

    /// Appends `other` with `marker` before each line that is not empty.
    pub(super) fn extend_marked(&mut self, other: &Self, marker: &str) -> &mut Self {
        for line in other.0.lines() {
            self.raw(format_args!("{}{line}", if line.is_empty() { "" } else { marker }));
        }
        self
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

pub(super) fn key(name: &str) -> String {
    if super::names::is_plain(name) { name.into() } else { Value::from(name).to_string() }
}
