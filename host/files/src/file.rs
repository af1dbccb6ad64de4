//! Reads user-written TOML files.

use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use countersign_core::digest::Digest;
use countersign_core::pointer;
use miette::Diagnostic;
use secrecy::SecretString;
use serde::de::DeserializeOwned;
use serde_json::{Number, Value};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::pasted::{Lookalike, TokenFlaw};
use crate::{ConfigError, decode_text};

/// A TOML file's text, kept so that later errors can name their line.
#[derive(Clone)]
pub struct TomlFile {
    path: PathBuf,
    text: String,
    digest: Digest,
    view: Option<Arc<View>>,
}

/// Rearranges a parsed file. Keys and values keep their spans, so errors still name their line.
type View = dyn Fn(&mut DeTable<'_>) + Send + Sync;

/// Without the text, which may hold a database's password.
impl fmt::Debug for TomlFile {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("TomlFile").field("path", &self.path).finish_non_exhaustive()
    }
}

impl TomlFile {
    pub fn read(path: &Path) -> Result<Self, ConfigError> {
        let bytes = std::fs::read(path).map_err(|error| ConfigError::unreadable(path, &error))?;
        Self::decode(path, &bytes)
    }

    /// The file at `path`, whose `bytes` are already read.
    pub fn decode(path: &Path, bytes: &[u8]) -> Result<Self, ConfigError> {
        let text = decode_text(bytes).map_err(|error| ConfigError::new(path, error))?;
        Ok(Self {
            path: path.into(),
            text: text.replace("\r\n", "\n"),
            digest: Digest::of(bytes),
            view: None,
        })
    }

    /// The same file, read as if it were what `view` makes of it.
    #[must_use]
    pub fn viewed(&self, view: impl Fn(&mut DeTable<'_>) + Send + Sync + 'static) -> Self {
        Self { view: Some(Arc::new(view)), ..self.clone() }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Resolves `path` relative to this file's folder.
    pub fn beside(&self, path: &Path) -> PathBuf {
        self.path.parent().unwrap_or(Path::new("")).join(path)
    }

    /// Reads a file that this one names. An error without a line is reported at the naming line.
    pub fn named<T>(
        &self,
        path: &Spanned<PathBuf>,
        read: impl FnOnce(&Path) -> Result<T, ConfigError>,
    ) -> Result<T, ConfigError> {
        read(&self.beside(path.get_ref())).map_err(|error| match error.line() {
            Some(_) => error,
            None => self.error(path.span(), &error).with_help(error.help()),
        })
    }

    /// The digest of the file's bytes.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    /// The file as a `T`. Numbers that must stay exact are read with [`TomlFile::json`].
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, ConfigError> {
        let table = self.table()?;
        T::deserialize(toml::de::Deserializer::from(table))
            .map_err(|error| self.shape_error(&error))
    }

    /// The whole file as JSON, with each number exactly as it was written.
    pub fn json(&self) -> Result<Value, ConfigError> {
        self.to_json(&self.document()?)
    }

    /// Builds an error for the text at `span`.
    pub fn error(&self, span: Range<usize>, message: impl fmt::Display) -> ConfigError {
        let error = ConfigError::new(&self.path, message).at(&self.text, span.clone());
        // Point out a Unicode lookalike space, which the reader cannot see.
        let spanned = self.text.get(span).filter(|it| !it.contains('\n'));
        error.blaming(spanned.and_then(Lookalike::blank_in))
    }

    /// The secret in the environment variable that this file names.
    pub fn secret(&self, variable: &Spanned<String>) -> Result<SecretString, ConfigError> {
        let value = std::env::var(variable.get_ref()).unwrap_or_default();
        let problem = match TokenFlaw::certain(value.trim()) {
            Some(flaw) => flaw.to_string(),
            None if value.trim().is_empty() => "is not set".into(),
            None => return Ok(value.trim().into()),
        };
        let message = format_args!("the environment variable {variable} {problem}");
        Err(self.error(variable.span(), message))
    }

    /// Builds an error for the key at a JSON `pointer`, or for its nearest existing ancestor.
    pub fn error_at(&self, pointer: &str, message: impl fmt::Display) -> ConfigError {
        let mut span = 0..0;
        let document = self.document().ok();
        let mut here = document.as_ref();
        for key in pointer.split('/').skip(1).map(pointer::unescape) {
            let Some((found, value)) = here.and_then(|value| child(value.get_ref(), &key)) else {
                break;
            };
            (span, here) = (found, Some(value));
        }
        self.error(span, message)
    }

    fn table(&self) -> Result<Spanned<DeTable<'_>>, ConfigError> {
        let mut table = DeTable::parse(&self.text).map_err(|error| self.syntax_error(&error))?;
        self.view.iter().for_each(|view| view(table.get_mut()));
        Ok(table)
    }

    fn document(&self) -> Result<Spanned<DeValue<'_>>, ConfigError> {
        let table = self.table()?;
        Ok(Spanned::new(table.span(), DeValue::Table(table.into_inner())))
    }

    fn to_json(&self, value: &Spanned<DeValue<'_>>) -> Result<Value, ConfigError> {
        let number = |text: Option<String>| {
            let exact = text.and_then(|text| text.trim_start_matches('+').parse::<Number>().ok());
            exact
                .map(Value::Number)
                .ok_or_else(|| self.error(value.span(), "this is not a finite number"))
        };
        match value.get_ref() {
            DeValue::String(text) => Ok(text.as_ref().into()),
            DeValue::Boolean(flag) => Ok((*flag).into()),
            DeValue::Datetime(time) => Ok(time.to_string().into()),
            DeValue::Float(float) => number(Some(float.as_str().into())),
            DeValue::Integer(whole) if whole.radix() == 10 => number(Some(whole.as_str().into())),
            DeValue::Integer(whole) => number(
                u128::from_str_radix(whole.as_str(), whole.radix()).ok().map(|it| it.to_string()),
            ),
            DeValue::Array(items) => items.iter().map(|item| self.to_json(item)).collect(),
            DeValue::Table(table) => table
                .iter()
                .map(|(key, it)| Ok((key.get_ref().to_string(), self.to_json(it)?)))
                .collect(),
        }
    }

    fn syntax_error(&self, error: &toml::de::Error) -> ConfigError {
        let span = error.span().unwrap_or_default();
        let (before, after) = self.text.split_at_checked(span.start).unwrap_or_default();
        let (before, after) = (before.rsplit('\n').next(), after.lines().next());
        let lookalike = [after, before].into_iter().flatten().find_map(Lookalike::any_in);
        let error = ConfigError::new(&self.path, error.message().trim_end());
        error.at(&self.text, span).blaming(lookalike)
    }

    fn shape_error(&self, error: &toml::de::Error) -> ConfigError {
        // Serde quotes the unknown name first, and then each name that it expected.
        let mut quoted = error.message().split('`').skip(1).step_by(2);
        let unknown = quoted.next().filter(|_| error.message().starts_with("unknown "));
        let help = unknown.and_then(|unknown| did_you_mean(unknown, quoted));
        let message = match error.message().trim_end() {
            zero if zero.contains("`0`, expected a nonzero") => "this must be at least 1",
            message => message,
        };
        self.error(error.span().unwrap_or_default(), message).with_help(help)
    }
}

/// The text of any other file that people write, decoded in the same way.
pub fn read_text(path: &Path) -> Result<String, ConfigError> {
    TomlFile::read(path).map(|file| file.text)
}

/// Suggests the `known` name nearest to `unknown`, if one is near.
pub fn did_you_mean<'a>(unknown: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let distances =
        known.into_iter().map(|name| (strsim::damerau_levenshtein(unknown, name), name));
    let (distance, nearest) = distances.min()?;
    (distance <= unknown.len().div_ceil(3)).then(|| format!("did you mean `{nearest}`?"))
}

/// The member or item called `key`, and the span that names it.
fn child<'a, 'text>(
    parent: &'a DeValue<'text>,
    key: &str,
) -> Option<(Range<usize>, &'a Spanned<DeValue<'text>>)> {
    match parent {
        DeValue::Table(table) => {
            table.iter().find(|(name, _)| name.get_ref() == key).map(|(name, it)| (name.span(), it))
        }
        DeValue::Array(items) => items.get(key.parse::<usize>().ok()?).map(|it| (it.span(), it)),
        _ => None,
    }
}
