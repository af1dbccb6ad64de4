//! Reads a package's source paths and dependencies from its `Cargo.toml`.
//!
//! This does not run Cargo: signing and testing must work without a toolchain, and a policy's
//! folder can configure Cargo to run arbitrary programs.

use std::io;
use std::path::{Path, PathBuf};

use countersign_files::TomlFile;
use toml::{Table, Value};

use super::BuildError;

const FILE: &str = "Cargo.toml";

/// The tables whose packages are compiled into a library, or run to build it.
const COMPILED_IN: [&str; 3] = ["dependencies", "build-dependencies", "build_dependencies"];

pub(super) struct Manifest(Value);

impl Manifest {
    pub(super) fn read(folder: &Path) -> Result<Self, BuildError> {
        let path = folder.join(FILE);
        Self::of(TomlFile::read(&path)).map_err(BuildError::file(&path))
    }

    pub(super) fn decode(bytes: &[u8]) -> Result<Self, BuildError> {
        let path = Path::new(FILE);
        Self::of(TomlFile::decode(path, bytes)).map_err(BuildError::file(path))
    }

    /// The paths under `package.metadata.countersign.sources`.
    pub(super) fn listed_sources(&self) -> impl Iterator<Item = &str> {
        let listed = self.get(&["package", "metadata", "countersign", "sources"]);
        listed.and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str)
    }

    pub(super) fn depends_on(&self, name: &str) -> bool {
        self.dependencies()
            .any(|(key, it)| it.get("package").and_then(Value::as_str).unwrap_or(key) == name)
    }

    /// The folders of the path dependencies. `folder` is the package's canonical path.
    pub(super) fn path_dependencies(&self, folder: &Path) -> Result<Vec<PathBuf>, BuildError> {
        let path_of = |dependency: &Value| Some(PathBuf::from(dependency.get("path")?.as_str()?));
        let (inherited, own): (Vec<_>, Vec<_>) =
            self.dependencies().partition(|(_, it)| it.get("workspace").is_some());
        let mut paths =
            Vec::from_iter(own.iter().filter_map(|(_, it)| Some(folder.join(path_of(it)?))));
        if !inherited.is_empty() {
            let (root, workspace) = self.workspace(folder)?;
            let shared = |name| path_of(workspace.get(&["workspace", "dependencies", name])?);
            paths.extend(inherited.iter().filter_map(|(name, _)| Some(root.join(shared(name)?))));
        }
        Ok(paths)
    }

    fn of(file: Result<TomlFile, countersign_files::ConfigError>) -> io::Result<Self> {
        file.and_then(|it| it.parse::<Table>()).map(|it| Self(it.into())).map_err(io::Error::other)
    }

    fn dependencies(&self) -> impl Iterator<Item = (&str, &Value)> {
        let targets = self.get(&["target"]).and_then(Value::as_table);
        let scopes = targets.into_iter().flat_map(Table::values).chain([&self.0]);
        let tables =
            scopes.flat_map(|scope| COMPILED_IN.iter().filter_map(move |it| scope.get(*it)));
        tables.filter_map(Value::as_table).flatten().map(|(name, it)| (name.as_str(), it))
    }

    /// The workspace root that `package.workspace` names, or else the nearest enclosing one.
    fn workspace(&self, folder: &Path) -> Result<(PathBuf, Self), BuildError> {
        let named = self.get(&["package", "workspace"]).and_then(Value::as_str);
        let start = named.map_or(folder.into(), |root| folder.join(root));
        for root in start.ancestors().filter(|it| it.join(FILE).is_file()) {
            let manifest = Self::read(root)?;
            if manifest.get(&["workspace"]).is_some() {
                return Ok((root.into(), manifest));
            }
        }
        let missing = io::Error::other("it inherits from a workspace, and is in none");
        Err(BuildError::file(&folder.join(FILE))(missing))
    }

    fn get(&self, keys: &[&str]) -> Option<&Value> {
        keys.iter().try_fold(&self.0, |table, key| table.get(*key))
    }
}
