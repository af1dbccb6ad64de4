//! The `[[policy]]` tables, loaded into the sandbox.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_std::ambient_authority;
use cap_std::fs::Dir;
use countersign_sandbox::{BUILTINS, Limits, LoadError, Policy, PolicySource, Sandbox, builtin};
use miette::Diagnostic;
use serde::Deserialize;
use serde_json::json;
use toml::Spanned;

use super::{Config, ConfigError, TomlFile, did_you_mean};

/// What a policy's folder holds, as `policy build` leaves it.
const COMPONENT: &str = "policy.wasm";
const SETTINGS: &str = "settings.toml";

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PolicyTable {
    name: Option<String>,
    builtin: Option<Spanned<String>>,
    file: Option<Spanned<PathBuf>>,
    folder: Option<Spanned<PathBuf>>,
    settings: Option<Spanned<PathBuf>>,
    #[serde(default)]
    limits: Limits,
    #[serde(default)]
    monitor: bool,
}

/// The policies of a configuration, loaded.
#[derive(Default)]
pub(crate) struct Configured {
    pub(crate) in_force: Vec<Policy>,
    /// Asked beside the others, and never obeyed.
    pub(crate) monitored: Vec<Policy>,
}

/// A policy that is named on a command line.
#[derive(Clone, Debug)]
pub struct PolicyChoice {
    /// A component, a policy's folder, or the name of a built-in policy.
    pub source: PathBuf,
    /// Its settings, in place of the folder's own.
    pub settings: Option<PathBuf>,
    /// What to call it, in place of the name of its file or folder.
    pub name: Option<String>,
}

impl PolicyChoice {
    /// Loads it, with the default limits.
    pub(crate) fn load(&self, sandbox: &Sandbox) -> Result<Policy, ConfigError> {
        let (path, limits) = (&self.source, Limits::default());
        let mut found = match path.to_str().and_then(built_in) {
            _ if path.is_dir() => from_folder(path, &limits)?,
            Some(found) if !path.exists() => found,
            _ => from_file(path, &limits)?,
        };
        found.settings =
            self.settings.as_deref().map(TomlFile::read).transpose()?.or(found.settings);
        found.load(self.name.clone(), limits, sandbox, |error| ConfigError::new(path, error))
    }
}

/// A policy's files, read but not yet judged.
pub(super) struct Found {
    name: String,
    pub(super) component: Arc<[u8]>,
    pub(super) settings: Option<TomlFile>,
}

impl Found {
    /// A fault in the settings is blamed on their line, and any other as `blame` says.
    fn load(
        self,
        name: Option<String>,
        limits: Limits,
        sandbox: &Sandbox,
        blame: impl FnOnce(&LoadError) -> ConfigError,
    ) -> Result<Policy, ConfigError> {
        let settings = self.settings.as_ref().map_or(Ok(json!({})), TomlFile::json)?;
        let source = PolicySource {
            name: name.unwrap_or(self.name),
            component: self.component,
            settings,
            limits,
        };
        sandbox.load(source).map_err(|error| {
            let located = match (&error, &self.settings) {
                (LoadError::Settings { pointer, .. }, Some(file)) => file.error_at(pointer, &error),
                _ => blame(&error),
            };
            located.with_help(error.help())
        })
    }
}

impl Config {
    /// Loads every policy, or none.
    pub(crate) fn load_policies(&self, sandbox: &Sandbox) -> Result<Configured, ConfigError> {
        let mut all = Configured::default();
        for table in &self.policies {
            let policy = load(&self.file, table, sandbox)?;
            let peers =
                if table.get_ref().monitor { &mut all.monitored } else { &mut all.in_force };
            if peers.iter().any(|earlier| earlier.name() == policy.name()) {
                let message = format_args!("two policies are called `{}`", policy.name());
                return Err(self
                    .file
                    .error(table.span(), message)
                    .with_help(Some("give one a `name`")));
            }
            peers.push(policy);
        }
        Ok(all)
    }

    /// Every file whose change could change the policies, whether or not it exists yet.
    pub(crate) fn policy_files(&self) -> Vec<PathBuf> {
        let mut files = vec![self.file.path().to_owned()];
        for PolicyTable { file, folder, settings, .. } in self.policies.iter().map(Spanned::get_ref)
        {
            let beside = |path: &Spanned<PathBuf>| self.file.beside(path.get_ref());
            files.extend(file.iter().chain(settings).map(beside));
            files.extend(
                folder
                    .iter()
                    .map(beside)
                    .flat_map(|it| [COMPONENT, SETTINGS].map(|name| it.join(name))),
            );
        }
        files
    }
}

/// Loads the policy that one key of `config` names: a built-in one, a component or a folder.
pub(crate) fn load_named_policy(
    config: &TomlFile,
    name: &str,
    source: &Spanned<String>,
    settings: Option<Spanned<PathBuf>>,
    limits: Limits,
    sandbox: &Sandbox,
) -> Result<Policy, ConfigError> {
    let path = Some(Spanned::new(source.span(), PathBuf::from(source.get_ref())));
    let (builtin, file, folder) = match source.get_ref() {
        // Whether a name means a built-in policy never depends on what is on disk.
        it if BUILTINS.contains(&it.as_str()) => (Some(source.clone()), None, None),
        it if config.beside(it.as_ref()).is_dir() => (None, None, path),
        _ => (None, path, None),
    };
    let name = Some(name.into());
    let table = PolicyTable { name, builtin, file, folder, settings, limits, monitor: false };
    load(config, &Spanned::new(source.span(), table), sandbox)
}

fn load(
    config: &TomlFile,
    table: &Spanned<PolicyTable>,
    sandbox: &Sandbox,
) -> Result<Policy, ConfigError> {
    let PolicyTable { name, builtin, file, folder, settings, limits, .. } = table.get_ref();
    let (span, mut found) = match (builtin, file, folder) {
        (Some(name), None, None) => (name.span(), embedded(config, name)?),
        (None, Some(file), None) => {
            (file.span(), config.named(file, |path| from_file(path, limits))?)
        }
        (None, None, Some(folder)) => {
            (folder.span(), config.named(folder, |path| from_folder(path, limits))?)
        }
        _ => {
            return Err(
                config.error(table.span(), "give exactly one of `builtin`, `file` and `folder`")
            );
        }
    };
    if let Some(path) = settings {
        found.settings = Some(config.named(path, TomlFile::read)?);
    }
    found.load(name.clone(), *limits, sandbox, |error| config.error(span, error))
}

fn built_in(name: &str) -> Option<Found> {
    Some(Found { name: name.into(), component: builtin(name)?.into(), settings: None })
}

fn embedded(config: &TomlFile, name: &Spanned<String>) -> Result<Found, ConfigError> {
    built_in(name.get_ref()).ok_or_else(|| {
        let message = format_args!("no such policy is built in; there are {}", BUILTINS.join(", "));
        config
            .error(name.span(), message)
            .with_help(did_you_mean(name.get_ref(), BUILTINS.iter().copied()))
    })
}

pub(super) fn from_file(path: &Path, limits: &Limits) -> Result<Found, ConfigError> {
    let component = std::fs::File::open(path).and_then(|file| read_within(file, limits));
    let folder = path.parent().filter(|_| path.ends_with(COMPONENT));
    let name = folder.and_then(Path::file_name).or(path.file_stem()).unwrap_or_default();
    Ok(Found {
        name: name.to_string_lossy().into(),
        component: component.map_err(|error| ConfigError::unreadable(path, &error))?.into(),
        settings: None,
    })
}

/// Whoever ships a folder chooses what is in it, so no link in it may lead outside it.
pub(super) fn from_folder(path: &Path, limits: &Limits) -> Result<Found, ConfigError> {
    let folder = Dir::open_ambient_dir(path, ambient_authority())
        .map_err(|error| ConfigError::unreadable(path, &error))?;
    let read = |name| folder.open(name).and_then(|file| read_within(file, limits));
    let component =
        read(COMPONENT).map_err(|it| ConfigError::unreadable(&path.join(COMPONENT), &it))?;
    let settings = match read(SETTINGS) {
        Ok(bytes) => Some(TomlFile::decode(&path.join(SETTINGS), &bytes)?),
        Err(_) if folder.symlink_metadata(SETTINGS).is_err() => None,
        Err(error) => return Err(ConfigError::unreadable(&path.join(SETTINGS), &error)),
    };
    let name = path.file_name().map_or("policy".into(), |name| name.to_string_lossy().into());
    Ok(Found { name, component: component.into(), settings })
}

/// One byte over the limit is enough for the sandbox to say that it is too large.
fn read_within(file: impl Read, limits: &Limits) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(limits.component_bytes.saturating_add(1)).read_to_end(&mut bytes)?;
    Ok(bytes)
}
