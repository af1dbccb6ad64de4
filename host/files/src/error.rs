use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use countersign_core::text;
use miette::{Diagnostic, LabeledSpan, NamedSource, SourceCode, SourceSpan};
use regex::{Captures, Regex};

use crate::pasted::Lookalike;

/// A file that cannot be used: which one, where in it, and why.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(Box<Problem>);

#[derive(Clone, Debug)]
struct Problem {
    file: PathBuf,
    message: String,
    help: Option<String>,
    place: Option<Place>,
}

#[derive(Clone, Debug)]
struct Place {
    line: usize,
    span: SourceSpan,
    source: NamedSource<String>,
}

impl ConfigError {
    /// The file at fault.
    pub fn file(&self) -> &Path {
        &self.0.file
    }

    /// The line at fault, counted from one.
    pub fn line(&self) -> Option<usize> {
        self.0.place.as_ref().map(|place| place.line)
    }

    /// What is wrong, without the place.
    #[doc(hidden)]
    pub fn cause(&self) -> &str {
        &self.0.message
    }

    #[doc(hidden)]
    pub fn new(file: &Path, message: impl fmt::Display) -> Self {
        let message = without_passwords(&text::plain(&message.to_string()));
        Self(Box::new(Problem { file: file.into(), message, help: None, place: None }))
    }

    #[doc(hidden)]
    pub fn unreadable(file: &Path, error: &std::io::Error) -> Self {
        Self::new(file, format_args!("cannot be read: {error}"))
    }

    /// Points at `span` of the file's `text`.
    #[doc(hidden)]
    pub fn at(mut self, text: &str, span: std::ops::Range<usize>) -> Self {
        let line = 1 + text.bytes().take(span.start).filter(|&byte| byte == b'\n').count();
        // The excerpt goes to a terminal. Each replaced character is one byte, so spans stay valid.
        let inert =
            text.replace(|it: char| it.is_ascii_control() && !it.is_ascii_whitespace(), "?");
        let source = NamedSource::new(
            self.0.file.display().to_string(),
            without_passwords(&without_notify_paths(&inert)),
        );
        self.0.place = Some(Place { line, span: span.into(), source });
        self
    }

    /// Adds a likely cause that the reader cannot see in the excerpt.
    pub(crate) fn blaming(mut self, lookalike: Option<Lookalike>) -> Self {
        if let Some(lookalike) = lookalike {
            let (message, remedy) = (&self.0.message, lookalike.remedy());
            self.0.message = format!("{message}. This line has {lookalike}: {remedy}");
        }
        self
    }

    /// Says what to do about it.
    #[doc(hidden)]
    pub fn with_help(mut self, help: Option<impl fmt::Display>) -> Self {
        self.0.help = help.map(|help| help.to_string());
        self
    }
}

/// `text` with a star for each byte that may belong to a password, however badly it was quoted.
fn without_passwords(text: &str) -> String {
    static SECRET: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
        Regex::new(concat!(
            r#"(?i)(postgres\w*:/+|password=)(.*[^"'\s])|(://)([^\s/]*:\S*@)"#,
            r"|(hooks\.slack\.com/|\bwhsec_|\btk_)([\w/+=-]{16,})"
        ))
    });
    let mask = |found: &Captures<'_>| {
        let (whole, [kept, _]) = found.extract();
        format!("{kept}{}", "*".repeat(whole.len() - kept.len()))
    };
    SECRET.as_ref().map(|secret| secret.replace_all(text, mask).into_owned()).unwrap_or_default()
}

/// `text` with stars for the path of an address in `[notify]`, which lets anyone post there.
fn without_notify_paths(text: &str) -> String {
    let (mut masked, mut is_in_table) = (String::new(), false);
    for line in text.split_inclusive('\n') {
        let key = line.trim_start_matches(['[', ' ', '\t', '"', '\'']);
        let names_it = key.strip_prefix("notify").is_some_and(|it| !it.starts_with('_'));
        if line.trim_start().starts_with('[') {
            is_in_table = names_it;
        }
        let mut is_in_path = false;
        for character in line.chars() {
            is_in_path &= !character.is_whitespace() && !matches!(character, '"' | '\'');
            match is_in_path {
                true => masked.push_str(&"*".repeat(character.len_utf8())),
                false => masked.push(character),
            }
            is_in_path |= character == '/' && (is_in_table || names_it);
        }
    }
    masked
}

impl fmt::Display for Problem {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.file.display())?;
        if let Some(place) = &self.place {
            write!(formatter, ":{}", place.line)?;
        }
        write!(formatter, ": {}", self.message)
    }
}

impl Diagnostic for ConfigError {
    fn help(&self) -> Option<Box<dyn fmt::Display + '_>> {
        Some(Box::new(self.0.help.as_ref()?))
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        Some(&self.0.place.as_ref()?.source)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        Some(Box::new([LabeledSpan::underline(self.0.place.as_ref()?.span)].into_iter()))
    }
}
