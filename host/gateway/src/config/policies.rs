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
}

/// A policy's files, read but not yet judged.
struct Found {
    name: String,
    component: Arc<[u8]>,
    settings: Option<TomlFile>,
}

impl Config {
    /// Loads every policy, or none.
    pub(crate) fn load_policies(&self, sandbox: &Sandbox) -> Result<Vec<Policy>, ConfigError> {
        let mut policies: Vec<Policy> = Vec::new();
        for table in &self.policies {
            let policy = load(&self.file, table, sandbox)?;
            if policies.iter().any(|earlier| earlier.name() == policy.name()) {
                let message = format_args!("two policies are called `{}`", policy.name());
                return Err(self
                    .file
                    .error(table.span(), message)
                    .with_help(Some("give one a `name`")));
            }
            policies.push(policy);
        }
        Ok(policies)
    }
}

fn load(
    config: &TomlFile,
    table: &Spanned<PolicyTable>,
    sandbox: &Sandbox,
) -> Result<Policy, ConfigError> {
    let PolicyTable { name, builtin, file, folder, settings, limits } = table.get_ref();
    // One byte more lets the sandbox say that it is too large.
    let most = limits.component_bytes.saturating_add(1);
    let (span, found) = match (builtin, file, folder) {
        (Some(name), None, None) => (name.span(), embedded(config, name)?),
        (None, Some(file), None) => {
            (file.span(), config.named(file, |path| from_file(path, most))?)
        }
        (None, None, Some(folder)) => {
            (folder.span(), config.named(folder, |path| from_folder(path, most))?)
        }
        _ => {
            return Err(
                config.error(table.span(), "give exactly one of `builtin`, `file` and `folder`")
            );
        }
    };
    let settings = match settings {
        Some(path) => Some(config.named(path, TomlFile::read)?),
        None => found.settings,
    };
    let source = PolicySource {
        name: name.clone().unwrap_or(found.name),
        component: found.component,
        settings: settings.as_ref().map_or(Ok(json!({})), TomlFile::json)?,
        limits: *limits,
    };
    sandbox.load(source).map_err(|error| {
        let located = match (&error, &settings) {
            (LoadError::Settings { pointer, .. }, Some(settings)) => {
                settings.error_at(pointer, &error)
            }
            _ => config.error(span, &error),
        };
        located.with_help(error.help())
    })
}

fn embedded(config: &TomlFile, name: &Spanned<String>) -> Result<Found, ConfigError> {
    let component = builtin(name.get_ref()).ok_or_else(|| {
        let message = format_args!("no such policy is built in; there are {}", BUILTINS.join(", "));
        config
            .error(name.span(), message)
            .with_help(did_you_mean(name.get_ref(), BUILTINS.iter().copied()))
    })?;
    Ok(Found { name: name.get_ref().clone(), component: component.into(), settings: None })
}

fn from_file(path: &Path, most: u64) -> Result<Found, ConfigError> {
    let component = std::fs::File::open(path).and_then(|file| read_at_most(file, most));
    let folder = path.parent().filter(|_| path.ends_with(COMPONENT));
    let name = folder.and_then(Path::file_name).or(path.file_stem()).unwrap_or_default();
    Ok(Found {
        name: name.to_string_lossy().into(),
        component: component.map_err(|error| ConfigError::unreadable(path, &error))?.into(),
        settings: None,
    })
}

/// Whoever ships a folder chooses what is in it, so no link in it may lead outside it.
fn from_folder(path: &Path, most: u64) -> Result<Found, ConfigError> {
    let folder = Dir::open_ambient_dir(path, ambient_authority())
        .map_err(|error| ConfigError::unreadable(path, &error))?;
    let read = |name| folder.open(name).and_then(|file| read_at_most(file, most));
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

fn read_at_most(file: impl Read, most: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(most).read_to_end(&mut bytes)?;
    Ok(bytes)
}
