//! A location in a TOML file, so that errors can name their line.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use countersign_core::text::is_tool_name;
use indexmap::IndexMap;
use miette::Diagnostic;

use crate::{ConfigError, TomlFile, did_you_mean};

#[derive(Clone, Debug)]
pub struct Place {
    file: Arc<TomlFile>,
    /// `None` for a step supplied by a program. Its paths are still relative to the file.
    pointer: Option<String>,
}

impl Place {
    pub fn top(file: TomlFile) -> Self {
        Self { file: Arc::new(file), pointer: Some(String::new()) }
    }

    /// The place of a step that is not in the file.
    pub fn outside(&self) -> Self {
        Self { file: Arc::clone(&self.file), pointer: None }
    }

    pub fn at(&self, key: impl Display) -> Self {
        let key = countersign_core::pointer::escape(&key.to_string());
        let pointer = self.pointer.as_ref().map(|parent| format!("{parent}/{key}"));
        Self { file: Arc::clone(&self.file), pointer }
    }

    pub fn file(&self) -> &TomlFile {
        &self.file
    }

    pub fn beside(&self, path: &Path) -> PathBuf {
        self.file.beside(path)
    }

    pub fn error(&self, message: impl Display) -> ConfigError {
        self.error_beneath("", message)
    }

    /// Builds an error for the JSON Pointer `rest`, relative to this place.
    pub fn error_beneath(&self, rest: &str, message: impl Display) -> ConfigError {
        match &self.pointer {
            Some(pointer) => self.file.error_at(&format!("{pointer}{rest}"), message),
            None => ConfigError::new(Path::new("the step"), message),
        }
    }

    /// Reports `error` at this place, unless it has a line of its own.
    pub fn blame(&self, error: ConfigError) -> ConfigError {
        match error.line() {
            Some(_) => error,
            None => self.error(&error).with_help(error.help()),
        }
    }

    /// Refuses `name` unless it is among the `known` ones of its `kind`.
    pub fn one_of<'a>(
        &self,
        kind: &str,
        name: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Result<(), ConfigError> {
        let known: Vec<_> = known.into_iter().collect();
        if known.contains(&name) { Ok(()) } else { Err(self.unknown(kind, name, known)) }
    }

    /// Builds an "unknown name" error, with a suggestion.
    pub fn unknown<'a>(
        &self,
        kind: &str,
        name: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> ConfigError {
        let known: Vec<_> = known.into_iter().collect();
        let all = || (!known.is_empty()).then(|| format!("there are: {}", known.join(", ")));
        let help = did_you_mean(name, known.iter().copied()).or_else(all);
        self.error(format_args!("there is no {kind} `{name}`")).with_help(help)
    }

    /// Fails with `message` unless `well` is true.
    pub fn ensure(&self, well: bool, message: impl Display) -> Result<(), ConfigError> {
        if well { Ok(()) } else { Err(self.error(message)) }
    }

    /// The entry that `name` refers to. `what` completes "is not …".
    pub fn find<'m, T>(
        &self,
        known: &'m IndexMap<String, T>,
        name: &str,
        what: impl Display,
    ) -> Result<&'m T, ConfigError> {
        known.get(name).ok_or_else(|| {
            self.error(format_args!("`{name}` is not {what}"))
                .with_help(did_you_mean(name, known.keys().map(String::as_str)))
        })
    }

    /// Checks a name that the file gives to something.
    pub fn name(&self, name: &str) -> Result<(), ConfigError> {
        let rule = "use up to 64 of A-Z, a-z, 0-9, _ and -";
        self.ensure(is_tool_name(name), format_args!("`{name}` cannot be a name: {rule}"))
    }
}
