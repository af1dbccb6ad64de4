//! A policy as a scenario or a test names it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use countersign_core::digest::Digest;
use countersign_core::sync::lock;
use countersign_files::{ConfigError, Place, TomlFile};
use countersign_policy::{BUILTINS, Limits, LoadError, PolicySource, Sandbox, Shipped, builtin};
use countersign_toolchain as toolchain;
use miette::Diagnostic;
use serde::Deserialize;
use serde_json::Value;
use toml::Spanned;

/// A policy for a [`Scenario`](super::Scenario). Nothing is read before the scenario runs.
#[derive(Clone, Debug)]
#[must_use]
pub struct Policy {
    name: String,
    source: Source,
    settings: Option<Settings>,
    limits: Value,
    /// The location of its table, if it was defined in a scenario file.
    place: Option<Place>,
}

#[derive(Clone, Debug)]
enum Source {
    Builtin(String),
    Path(PathBuf),
    Bytes(Arc<[u8]>),
}

#[derive(Clone, Debug)]
enum Settings {
    File(PathBuf),
    Given(Value),
}

/// The components that were found to match the sources at their paths.
pub(super) type Current = Arc<Mutex<HashSet<(PathBuf, Digest)>>>;

impl Policy {
    /// The built-in policy called `name`.
    pub fn builtin(name: &str) -> Self {
        Self::new(name.into(), Source::Builtin(name.into()))
    }

    /// The component at `path`, or the folder with `policy.wasm` and `settings.toml`. It is named
    /// after the file or the folder.
    pub fn at(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        Self::new(name_of(&path), Source::Path(path))
    }

    /// The component that `bytes` hold.
    pub fn component(name: impl Into<String>, bytes: impl Into<Arc<[u8]>>) -> Self {
        Self::new(name.into(), Source::Bytes(bytes.into()))
    }

    /// The same policy under another name.
    pub fn named(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// The same policy with these settings, in place of its folder's.
    pub fn settings(self, settings: Value) -> Self {
        Self { settings: Some(Settings::Given(settings)), ..self }
    }

    /// The same policy with some limits of its own, as in `json!({"fuel": 50_000_000})`.
    pub fn limits(self, limits: Value) -> Self {
        Self { limits, ..self }
    }

    /// The policy's name in verdicts.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn is_builtin(&self) -> bool {
        matches!(self.source, Source::Builtin(_))
    }

    /// Whether it is read from the file `component`, by whatever path.
    pub(super) fn is_read_from(&self, component: &Path) -> bool {
        let Source::Path(path) = &self.source else { return false };
        let own = if path.is_dir() { path.join("policy.wasm") } else { path.clone() };
        is_same_file(&own, component)
    }

    /// Whether its settings are read from the file `settings`, by whatever path.
    pub(super) fn is_set_by(&self, settings: &Path) -> bool {
        match (&self.settings, &self.source) {
            (Some(Settings::File(path)), _) => is_same_file(path, settings),
            (None, Source::Path(folder)) => is_same_file(&folder.join("settings.toml"), settings),
            _ => false,
        }
    }

    /// Fails if it is a `policy.wasm` that was not built from the sources beside it.
    pub(super) fn require_current(&self, current: &Current) -> Result<(), ConfigError> {
        let Source::Path(path) = &self.source else { return Ok(()) };
        let component = self.read()?.component;
        let (found, mut current) = ((path.clone(), Digest::of(&component)), lock(current));
        if !current.contains(&found) {
            toolchain::require_current(path, &component).map_err(|it| self.blame(it))?;
            current.insert(found);
        }
        Ok(())
    }

    pub(super) fn error(&self, message: impl std::fmt::Display) -> ConfigError {
        match (&self.place, &self.source) {
            (Some(place), _) => place.error(message),
            (None, Source::Path(path)) => ConfigError::new(path, message),
            (None, _) => ConfigError::new(Path::new(&self.name), message),
        }
    }

    /// Loads the policy. A `stand_in` replaces only the component and the limits.
    pub(super) fn load(
        &self,
        stand_in: Option<&Self>,
        sandbox: &Sandbox,
    ) -> Result<countersign_policy::Policy, ConfigError> {
        let runs = stand_in.unwrap_or(self);
        let Shipped { component, settings: shipped } = self.read()?;
        let component = stand_in.map(Self::read).transpose()?.map_or(component, |it| it.component);
        let (settings, written_at) = match &self.settings {
            Some(Settings::Given(settings)) => {
                (settings.clone(), self.place.as_ref().map(|place| place.at("settings")))
            }
            Some(Settings::File(path)) => {
                in_file(TomlFile::read(path).map_err(|error| self.blame(error))?)?
            }
            None => shipped.map(in_file).transpose()?.unwrap_or_default(),
        };
        let limits = runs.read_limits()?;
        let source = PolicySource { name: self.name.clone(), component, settings, limits };
        sandbox.load(source).map_err(|error| {
            let located = match (&error, written_at) {
                (LoadError::Settings { pointer, .. }, Some(at)) => {
                    at.error_beneath(pointer, &error)
                }
                _ => runs.error(&error),
            };
            located.with_help(error.help())
        })
    }

    fn new(name: String, source: Source) -> Self {
        Self { name, source, settings: None, limits: Value::Null, place: None }
    }

    fn read(&self) -> Result<Shipped, ConfigError> {
        let component = match &self.source {
            Source::Path(path) => {
                return Shipped::read(path, &self.read_limits()?).map_err(|it| self.blame(it));
            }
            Source::Bytes(bytes) => Arc::clone(bytes),
            Source::Builtin(name) => builtin(name).map(Arc::from).ok_or_else(|| {
                let all = BUILTINS.join(", ");
                self.error(format_args!("no such policy is built in; there are {all}"))
            })?,
        };
        Ok(Shipped { component, settings: None })
    }

    fn read_limits(&self) -> Result<Limits, ConfigError> {
        let limits = Option::<Limits>::deserialize(&self.limits);
        Ok(limits.map_err(|it| self.error(format_args!("its limits: {it}")))?.unwrap_or_default())
    }

    fn blame(&self, error: ConfigError) -> ConfigError {
        match &self.place {
            Some(place) => place.blame(error),
            None => error,
        }
    }
}

/// A `[[policy]]` table, or the value of `swap`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PolicyTable {
    name: Option<String>,
    builtin: Option<String>,
    file: Option<PathBuf>,
    folder: Option<PathBuf>,
    settings: Option<Value>,
    limits: Option<Limits>,
}

impl From<&countersign_policy::PolicyTable> for PolicyTable {
    fn from(table: &countersign_policy::PolicyTable) -> Self {
        let path = |path: &Option<Spanned<PathBuf>>| path.clone().map(Spanned::into_inner);
        Self {
            name: table.name.clone(),
            builtin: table.builtin.clone().map(Spanned::into_inner),
            file: path(&table.file),
            folder: path(&table.folder),
            settings: path(&table.settings).map(|it| it.to_string_lossy().into()),
            limits: Some(table.limits),
        }
    }
}

impl PolicyTable {
    pub(super) fn check(self, place: Place) -> Result<Policy, ConfigError> {
        let policy = match (self.builtin, self.file, self.folder) {
            (Some(name), None, None) => {
                place.at("builtin").one_of("built-in policy", &name, BUILTINS.iter().copied())?;
                Policy::builtin(&name)
            }
            (None, Some(path), None) | (None, None, Some(path)) => Policy::at(place.beside(&path)),
            _ => return Err(place.error("give exactly one of `builtin`, `file` and `folder`")),
        };
        let settings = match self.settings {
            None => None,
            Some(Value::String(path)) => Some(Settings::File(place.beside(path.as_ref()))),
            Some(table @ Value::Object(_)) => Some(Settings::Given(table)),
            Some(_) => return Err(place.at("settings").error("settings are a path or a table")),
        };
        Ok(Policy {
            name: self.name.unwrap_or(policy.name),
            source: policy.source,
            settings,
            limits: serde_json::json!(self.limits),
            place: Some(place),
        })
    }
}

fn is_same_file(one: &Path, other: &Path) -> bool {
    matches!((one.canonicalize(), other.canonicalize()), (Ok(one), Ok(other)) if one == other)
}

fn in_file(file: TomlFile) -> Result<(Value, Option<Place>), ConfigError> {
    Ok((file.json()?, Some(Place::top(file))))
}

/// Names a policy after its file or folder. Scenarios usually write `..`, which must be resolved.
fn name_of(path: &Path) -> String {
    let folder = match path.parent() {
        Some(parent) if path.ends_with("policy.wasm") => parent,
        _ if path.is_dir() => path,
        _ => return path.file_stem().unwrap_or_default().to_string_lossy().into(),
    };
    let followed = Path::new(".").join(folder).canonicalize().unwrap_or_default();
    let name = folder.file_name().or(followed.file_name());
    name.map_or("policy".into(), |name| name.to_string_lossy().into())
}
