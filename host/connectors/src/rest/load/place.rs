//! A key of the file, to complain about.

use std::fmt::Display;

use countersign_files::{ConfigError, TomlFile, did_you_mean};
use indexmap::IndexMap;

use super::Checked;

/// Longer names do not fit every model's limit on a tool's name.
const MAX_NAME: usize = 64;

#[derive(Clone)]
pub(super) struct Place<'a> {
    file: &'a TomlFile,
    pointer: String,
}

impl<'a> Place<'a> {
    pub(super) fn top(file: &'a TomlFile) -> Self {
        Self { file, pointer: String::new() }
    }

    /// The place of `key`, beneath this one.
    pub(super) fn at(&self, key: impl Display) -> Self {
        let key = key.to_string().replace('~', "~0").replace('/', "~1");
        Self { file: self.file, pointer: format!("{}/{key}", self.pointer) }
    }

    pub(super) fn error(&self, message: impl Display) -> ConfigError {
        self.file.error_at(&self.pointer, message)
    }

    /// Complains unless all is `well`.
    pub(super) fn ensure(&self, well: bool, message: impl Display) -> Checked {
        if well { Ok(()) } else { Err(self.error(message)) }
    }

    /// The entry that `name` refers to. `what` completes "is not …".
    pub(super) fn find<'m, T>(
        &self,
        known: &'m IndexMap<String, T>,
        name: &str,
        what: impl Display,
    ) -> Checked<&'m T> {
        known.get(name).ok_or_else(|| {
            self.error(format_args!("`{name}` is not {what}"))
                .with_help(did_you_mean(name, known.keys().map(String::as_str)))
        })
    }

    /// Checks a name that the file gives to something.
    pub(super) fn name(&self, name: &str) -> Checked {
        let is_plain = |it: u8| it.is_ascii_alphanumeric() || b"_-".contains(&it);
        self.ensure(
            (1..=MAX_NAME).contains(&name.len()) && name.bytes().all(is_plain),
            format_args!(
                "`{name}` cannot be a name: use up to {MAX_NAME} of A-Z, a-z, 0-9, _ and -"
            ),
        )
    }
}
