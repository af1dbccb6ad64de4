//! A parsed shell line. The contract's `shell` interface describes each part in full.

use std::fmt;

/// Every command that a line could run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Script {
    pub commands: Vec<Command>,
    /// Whether the whole line was parsed.
    pub complete: bool,
}

/// A simple command. It prints as its words, without their quoting.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Command {
    pub assignments: Vec<Assignment>,
    pub words: Vec<Word>,
    pub redirects: Vec<Redirect>,
    /// Whether it reads from a pipe.
    pub piped: bool,
    /// The subshells around it, outermost first.
    pub subshells: Vec<u32>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assignment {
    pub name: String,
    /// Each value that it takes.
    pub values: Vec<Word>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Redirect {
    pub kind: RedirectKind,
    /// The file's path, or the text.
    pub target: Word,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RedirectKind {
    Read,
    /// Writes or appends to a file.
    Write,
    /// Reads a here-document or a here-string.
    Text,
}

/// A word, with its quoting removed.
pub type Word = Vec<Part>;

/// A segment of a word.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    pub kind: PartKind,
    /// The text, or what names its source.
    pub text: String,
    /// Whether it is exempt from word splitting and globbing.
    pub quoted: bool,
}

/// Where a part's value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PartKind {
    /// Literal text.
    Text,
    Variable,
    /// A user's home folder.
    Home,
    /// A command's output.
    Output,
    /// Arithmetic, a count or a status.
    Number,
    Unknown,
}

impl fmt::Display for Command {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, word) in self.words.iter().enumerate() {
            formatter.write_str(if index == 0 { "" } else { " " })?;
            word.iter().try_for_each(|Part { kind, text, .. }| match kind {
                PartKind::Variable => write!(formatter, "${text}"),
                PartKind::Home => write!(formatter, "~{text}"),
                PartKind::Output => write!(formatter, "$({text})"),
                PartKind::Text | PartKind::Number | PartKind::Unknown => formatter.write_str(text),
            })?;
        }
        Ok(())
    }
}
