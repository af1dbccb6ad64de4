//! Names in settings or configuration that do not resolve, and what is withheld as a result.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use countersign_core::policy::Closed;
use countersign_core::text;
use countersign_files::document::Node;
use countersign_files::{ConfigError, TomlFile};

/// A name that does not resolve.
#[derive(Clone, Debug)]
pub struct Unbound {
    /// Its location, as in `standard: limits[0]`.
    pub subject: String,
    pub severity: Severity,
    /// What it may have meant, which is withheld if the error is only found at call time.
    pub closes: BTreeSet<Closed>,
    /// Whether it is in a policy's settings, and not in the configuration or a connector file.
    pub is_in_settings: bool,
    problem: String,
    help: Option<String>,
    file: Option<Arc<TomlFile>>,
    pointer: String,
}

/// The severity of an unresolved name, lowest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// It could not be checked here, and nothing suggests a mistake.
    Unchecked,
    /// It is in a grant, so the mistake can only reduce access.
    Grant,
    /// It is in a restriction, and is not in this person's catalog. Someone else may have it.
    Absent,
    /// It is in a restriction, which therefore has no effect.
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

    /// Adds items to withhold. If there are any, the name is presumed to be a mistake, and the
    /// severity becomes [`Severity::Restriction`].
    pub fn closing(mut self, closed: impl IntoIterator<Item = Closed>) -> Self {
        self.closes.extend(closed);
        if !self.closes.is_empty() {
            self.severity = Severity::Restriction;
        }
        self
    }

    pub fn problem(&self) -> String {
        text::one_line(&self.problem).into_owned()
    }

    /// The problem, with a suggested name.
    pub fn message(&self) -> String {
        let help = self.help.iter().map(|help| format!("; {help}"));
        text::one_line(&format!("{}{}", self.problem, String::from_iter(help))).into_owned()
    }

    /// [`Self::message`], followed by what is withheld.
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
