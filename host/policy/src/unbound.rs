//! A name that names nothing, and what is closed because of it.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use countersign_core::policy::Closed;
use countersign_core::text;
use countersign_files::document::Node;
use countersign_files::{ConfigError, TomlFile};

/// A name that names nothing.
#[derive(Clone, Debug)]
pub struct Unbound {
    /// Where it stands, as in `standard: limits[0]`.
    pub subject: String,
    pub severity: Severity,
    /// What it may have meant, if the fault is found only when someone calls.
    pub closes: BTreeSet<Closed>,
    /// Whether it is in a policy's settings, and not in the configuration or a connector file.
    pub is_in_settings: bool,
    problem: String,
    help: Option<String>,
    file: Option<Arc<TomlFile>>,
    pointer: String,
}

/// How much it matters, least first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// It could not be checked here, and nothing suggests a mistake.
    Unchecked,
    /// It only grants, so without it the assistant has less.
    Grant,
    /// It restricts, and is like nothing that this person has. Someone else may have it.
    Absent,
    /// It restricts, and does not bind.
    Restriction,
}

impl Unbound {
    pub fn new(place: &Node<'_>, severity: Severity, problem: impl Display) -> Self {
        Self {
            subject: place.subject(),
            severity,
            closes: BTreeSet::new(),
            is_in_settings: false,
            problem: problem.to_string(),
            help: None,
            file: place.document.file.clone(),
            pointer: place.pointer.clone(),
        }
    }

    pub fn with_help(self, help: Option<impl Display>) -> Self {
        Self { help: help.map(|help| help.to_string()), ..self }
    }

    /// The same, closing these. A name that may have meant something is a mistake until it is
    /// shown not to be.
    pub fn closing(mut self, closed: impl IntoIterator<Item = Closed>) -> Self {
        self.closes.extend(closed);
        if !self.closes.is_empty() {
            self.severity = Severity::Restriction;
        }
        self
    }

    /// What is wrong.
    pub fn problem(&self) -> String {
        text::one_line(&self.problem).into_owned()
    }

    /// What is wrong, and the nearest name.
    pub fn message(&self) -> String {
        let help = self.help.iter().map(|help| format!("; {help}"));
        text::one_line(&format!("{}{}", self.problem, String::from_iter(help))).into_owned()
    }

    /// The same, and what is closed because of it.
    pub fn consequence(&self) -> String {
        let closed = Vec::from_iter(self.closes.iter().map(Closed::to_string)).join(", ");
        match closed.as_str() {
            "" => self.message(),
            _ => format!("{} (this closes {})", self.message(), text::one_line(&closed)),
        }
    }

    /// Its file and line, if it is written in a file.
    pub fn line(&self) -> Option<String> {
        let error = self.error();
        Some(format!("{}:{}", error.file().display(), error.line()?))
    }

    pub fn error(&self) -> ConfigError {
        match &self.file {
            Some(file) => file.error_at(&self.pointer, self.message()),
            None => ConfigError::new(Path::new(&self.subject), self.message()),
        }
    }
}
