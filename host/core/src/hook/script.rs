//! A parsed shell line. The contract's `shell` interface describes each part in full.

use std::fmt;

/// All that a line could run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Script {
    /// Its simple commands.
    pub commands: Vec<Command>,
    /// Whether all of the line was read.
    pub complete: bool,
}

/// A simple command. It prints as its words, without their quoting.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Command {
    /// The variables that it sets.
    pub assignments: Vec<Assignment>,
    /// The program and its arguments.
    pub words: Vec<Word>,
    /// Where it reads and writes.
    pub redirects: Vec<Redirect>,
    /// Whether it reads from a pipe.
    pub piped: bool,
    /// The subshells around it, outermost first.
    pub subshells: Vec<u32>,
}

/// A variable that is set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assignment {
    /// Its name.
    pub name: String,
    /// Each value that it takes.
    pub values: Vec<Word>,
}

/// Where a command reads or writes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Redirect {
    /// Which it does.
    pub kind: RedirectKind,
    /// The file's path, or the text.
    pub target: Word,
}

/// What a redirection does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RedirectKind {
    /// Reads a file.
    Read,
    /// Writes or appends to one.
    Write,
    /// Reads a here-document or a here-string.
    Text,
}

/// A word, with its quoting removed.
pub type Word = Vec<Part>;

/// A stretch of a word.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    /// Where its value comes from.
    pub kind: PartKind,
    /// The text, or what names its source.
    pub text: String,
    /// Whether it is safe from splitting, and from matching file names.
    pub quoted: bool,
}

/// Where a part's value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PartKind {
    /// The line itself.
    Text,
    /// A variable.
    Variable,
    /// A user's home folder.
    Home,
    /// A command's output.
    Output,
    /// Arithmetic, a count or a status.
    Number,
    /// Anything else.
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
