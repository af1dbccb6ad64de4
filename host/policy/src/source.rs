//! Reads a policy's files, as a `[[policy]]` table or a command line names them.

use std::ffi::OsString;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_std::ambient_authority;
use cap_std::fs::Dir;
use countersign_core::digest::Digest;
use countersign_core::scope;
use countersign_files::{ConfigError, TomlFile, did_you_mean};
use countersign_sandbox::{BUILTINS, Limits, LoadError, Policy, PolicySource, Sandbox, builtin};
use miette::Diagnostic;
use serde::Deserialize;
use serde_json::{Value, json};
use toml::Spanned;

use crate::signing::{SignatureFile, SignedDigests};

/// What a policy's folder holds, as `policy build` leaves it.
const COMPONENT: &str = "policy.wasm";
const SETTINGS: &str = "settings.toml";

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PolicyTable {
    pub name: Option<String>,
    /// The one application that it is for. Without this, it covers all.
    pub application: Option<Spanned<String>>,
    pub builtin: Option<Spanned<String>>,
    pub file: Option<Spanned<PathBuf>>,
    pub folder: Option<Spanned<PathBuf>>,
    pub settings: Option<Spanned<PathBuf>>,
    pub signature: Option<Spanned<PathBuf>>,
    pub digest: Option<Spanned<Digest>>,
    pub settings_digest: Option<Spanned<Digest>>,
    #[serde(default)]
    pub limits: Limits,
    #[serde(default)]
    pub monitor: bool,
}

impl PolicyTable {
    /// The table for what one key of `config` names: a built-in policy, a component or a folder.
    pub fn of_source(config: &TomlFile, source: &Spanned<String>) -> Self {
        let path = Some(Spanned::new(source.span(), PathBuf::from(source.get_ref())));
        let (builtin, file, folder) = match source.get_ref() {
            // Whether a name means a built-in policy never depends on what is on disk.
            it if BUILTINS.contains(&it.as_str()) => (Some(source.clone()), None, None),
            it if config.beside(it.as_ref()).is_dir() => (None, None, path),
            _ => (None, path, None),
        };
        Self { builtin, file, folder, ..Self::default() }
    }

    /// Its signature, component and settings, whether or not they exist yet.
    pub fn files(&self, config: &TomlFile) -> Vec<PathBuf> {
        let [file, folder, settings, signature] =
            [&self.file, &self.folder, &self.settings, &self.signature]
                .map(|path| path.as_ref().map(|path| config.beside(path.get_ref())));
        let component = file.or_else(|| Some(folder.as_ref()?.join(COMPONENT)));
        let settings = settings.or_else(|| Some(folder?.join(SETTINGS)));
        let usual = || Some(SignatureFile::beside(component.as_ref().or(settings.as_ref())?).path);
        signature.or_else(usual).into_iter().chain(component).chain(settings).collect()
    }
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
    pub fn load(&self, sandbox: &Sandbox) -> Result<Policy, ConfigError> {
        let limits = Limits::default();
        self.find(&limits)?.load(limits, sandbox, |it| ConfigError::new(&self.source, it))
    }

    pub fn find(&self, limits: &Limits) -> Result<PolicyFiles, ConfigError> {
        let path = &self.source;
        let mut found = match path.to_str().and_then(built_in) {
            _ if path.is_dir() => from_folder(path, limits)?,
            Some(found) if !path.exists() => found,
            _ => from_file(path, limits)?,
        };
        if let Some(settings) = &self.settings {
            found.configure(TomlFile::read(settings)?);
        }
        found.name = self.name.clone().unwrap_or(found.name);
        Ok(found)
    }
}

/// A policy's files, read but not yet verified.
pub struct PolicyFiles {
    pub name: String,
    pub component: Arc<[u8]>,
    /// An error in a folder's own settings is deferred, since other settings may replace them.
    pub(super) settings: Result<Option<TomlFile>, ConfigError>,
    /// `None` only for a built-in policy without settings.
    pub signature: Option<SignatureFile>,
}

impl PolicyFiles {
    pub fn settings(&self) -> Result<Value, ConfigError> {
        let file = self.settings.as_ref().map_err(Clone::clone)?;
        file.as_ref().map_or(Ok(json!({})), TomlFile::json)
    }

    /// What a pin or a signature must match.
    pub fn digests(&self) -> Result<SignedDigests, ConfigError> {
        let settings = Digest::of_json(&self.settings()?);
        Ok(SignedDigests { component: Digest::of(&self.component), settings })
    }

    /// Loads the policy. Settings errors point at their line, and `blame` locates all others.
    pub fn load(
        &self,
        limits: Limits,
        sandbox: &Sandbox,
        blame: impl FnOnce(&LoadError) -> ConfigError,
    ) -> Result<Policy, ConfigError> {
        let source = PolicySource {
            name: self.name.clone(),
            component: Arc::clone(&self.component),
            settings: self.settings()?,
            limits,
        };
        sandbox.load(source).map_err(|error| match (&error, &self.settings) {
            (LoadError::Settings { pointer, .. }, Ok(Some(file))) => file.error_at(pointer, &error),
            (LoadError::Settings { .. }, _) => blame(&error).with_help(Some(
                "it was given none; name their file, or the folder that holds both",
            )),
            _ => blame(&error).with_help(error.help()),
        })
    }

    /// A built-in policy has no file of its own, so its signature lies beside its settings.
    fn configure(&mut self, settings: TomlFile) {
        self.signature.get_or_insert_with(|| SignatureFile::beside(settings.path()));
        self.settings = Ok(Some(settings));
    }
}

/// Reads the files that `table` names. Also returns the span of the key that names the component.
pub(crate) fn find(
    config: &TomlFile,
    table: &Spanned<PolicyTable>,
) -> Result<(Range<usize>, PolicyFiles), ConfigError> {
    let PolicyTable {
        name, application, builtin, file, folder, settings, signature, limits, ..
    } = table.get_ref();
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
        found.configure(config.named(path, TomlFile::read)?);
    }
    if let Some(path) = signature {
        found.signature = Some(SignatureFile::at(config.beside(path.get_ref())));
    }
    if let Some(application) = application {
        found.name = scope::qualified(application.get_ref(), &found.name);
    }
    found.name = name.clone().unwrap_or(found.name);
    Ok((span, found))
}

fn built_in(name: &str) -> Option<PolicyFiles> {
    Some(PolicyFiles {
        name: name.into(),
        component: builtin(name)?.into(),
        settings: Ok(None),
        signature: None,
    })
}

fn embedded(config: &TomlFile, name: &Spanned<String>) -> Result<PolicyFiles, ConfigError> {
    built_in(name.get_ref()).ok_or_else(|| {
        let message = format_args!("no such policy is built in; there are {}", BUILTINS.join(", "));
        config
            .error(name.span(), message)
            .with_help(did_you_mean(name.get_ref(), BUILTINS.iter().copied()))
    })
}

fn from_file(path: &Path, limits: &Limits) -> Result<PolicyFiles, ConfigError> {
    let component = std::fs::File::open(path).and_then(|file| read_within(file, limits));
    let folder = path.parent().filter(|_| path.ends_with(COMPONENT));
    let name = folder.and_then(Path::file_name).or(path.file_stem()).unwrap_or_default();
    Ok(PolicyFiles {
        name: name.to_string_lossy().into(),
        component: component.map_err(|error| ConfigError::unreadable(path, &error))?.into(),
        settings: Ok(None),
        signature: Some(SignatureFile::beside(path)),
    })
}

/// Reads a policy's folder. Its content is untrusted, so links may not lead outside it.
fn from_folder(path: &Path, limits: &Limits) -> Result<PolicyFiles, ConfigError> {
    let folder = Dir::open_ambient_dir(path, ambient_authority())
        .map_err(|error| ConfigError::unreadable(path, &error))?;
    let read = |name| folder.open(name).and_then(|file| read_within(file, limits));
    let component = read(COMPONENT).map_err(|error| {
        let unbuilt = error.kind() == io::ErrorKind::NotFound;
        ConfigError::unreadable(&path.join(COMPONENT), &error)
            .with_help(unbuilt.then_some("build it with `countersign policy build`"))
    })?;
    let settings = match read(SETTINGS) {
        Ok(bytes) => TomlFile::decode(&path.join(SETTINGS), &bytes).map(Some),
        Err(_) if folder.symlink_metadata(SETTINGS).is_err() => Ok(None),
        Err(error) => Err(ConfigError::unreadable(&path.join(SETTINGS), &error)),
    };
    // `.` and `..` have no name of their own.
    let name = path
        .file_name()
        .map(Into::into)
        .or_else(|| Some(path.canonicalize().ok()?.file_name()?.to_owned()));
    Ok(PolicyFiles {
        name: name.map_or("policy".into(), |name: OsString| name.to_string_lossy().into()),
        component: component.into(),
        settings,
        signature: Some(SignatureFile::beside(&path.join(COMPONENT)).confined()),
    })
}

/// Reads at most one byte over the limit, which is enough for the sandbox to reject the file.
fn read_within(file: impl Read, limits: &Limits) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(limits.component_bytes.saturating_add(1)).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// A policy's file or folder, read as a gateway reads it.
pub struct Shipped {
    pub component: Arc<[u8]>,
    pub settings: Option<TomlFile>,
}

impl Shipped {
    pub fn read(path: &Path, limits: &Limits) -> Result<Self, ConfigError> {
        let read = if path.is_dir() { from_folder } else { from_file };
        let PolicyFiles { component, settings, .. } = read(path, limits)?;
        Ok(Self { component, settings: settings? })
    }
}
