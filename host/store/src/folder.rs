//! The state folder: the database, its mark, the key and the cache of compiled policies.

use std::fs::{DirBuilder, File, OpenOptions};
use std::path::{Path, PathBuf};
use std::{fs, io};

use countersign_core::digest::Digest;
use etcetera::BaseStrategy;

use crate::error::StateError;

const DATABASE: &str = "countersign.db";
/// There are two marks, since a SQLite store stays in the folder after it is copied to PostgreSQL.
const SQLITE_MARK: &str = "sqlite.mark";
const POSTGRES_MARK: &str = "postgres.mark";

/// A folder that only its owner can write to.
#[derive(Clone, Debug)]
pub struct StateFolder(PathBuf);

impl StateFolder {
    /// The default state folder for the application at `address`.
    pub fn default_for(address: &str) -> Result<PathBuf, StateError> {
        let user = etcetera::choose_base_strategy().map_err(|_| StateError::NoHome)?;
        let place = address.split_once("://").map_or(address, |(_, place)| place);
        let words: Vec<_> = place.split(|it: char| !it.is_ascii_alphanumeric()).take(5).collect();
        let name =
            format!("{}-{:.12}", words.join("-").trim_matches('-'), Digest::of(address).hex());
        Ok(user.state_dir().unwrap_or_else(|| user.data_dir()).join("countersign").join(name))
    }

    /// Whether a SQLite store was ever opened at `path`.
    pub fn has_store(path: &Path) -> bool {
        path.join(DATABASE).exists()
    }

    /// Whether the SQLite file in the folder `path` exists and is empty.
    pub fn has_emptied_store(path: &Path) -> bool {
        fs::metadata(path.join(DATABASE)).is_ok_and(|file| file.len() == 0)
    }

    /// Whether the folder at `path` has a mark for that kind of database.
    pub(crate) fn has_mark(path: &Path, is_postgres: bool) -> bool {
        Self(path.into()).mark(is_postgres).exists()
    }

    /// Removes the folder at `path`, unless it holds a store or a key. False if it stays.
    pub fn clear_if_unused(path: &Path) -> Result<bool, StateError> {
        let folder = Self(path.into());
        if Self::has_store(path) || folder.key().exists() {
            return Ok(false);
        }
        if path.exists() {
            fs::remove_dir_all(path).map_err(at(path))?;
        }
        Ok(true)
    }

    /// Opens the folder at `path`, making it if need be.
    pub fn open(path: &Path) -> Result<Self, StateError> {
        let mut builder = DirBuilder::new();
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(path).map_err(at(path))?;
        #[cfg(unix)]
        if std::os::unix::fs::MetadataExt::mode(&fs::metadata(path).map_err(at(path))?) & 0o022 != 0
        {
            return Err(StateError::Shared { path: path.into() });
        }
        Ok(Self(fs::canonicalize(path).map_err(at(path))?))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }

    pub fn cache(&self) -> PathBuf {
        self.0.join("cache")
    }

    /// The path of the [mark](crate::db::mark) file.
    pub(crate) fn mark(&self, is_postgres: bool) -> PathBuf {
        self.0.join(if is_postgres { POSTGRES_MARK } else { SQLITE_MARK })
    }

    /// The default key file.
    pub(crate) fn key(&self) -> PathBuf {
        self.0.join("key")
    }

    /// The new key file during a rotation.
    pub(crate) fn next_key(&self) -> PathBuf {
        self.0.join("key.next")
    }

    /// The database file, created with mode 0600. SQLite gives its log files the same mode.
    pub(crate) fn database(&self) -> Result<PathBuf, StateError> {
        let path = self.0.join(DATABASE);
        // Closing a second descriptor would drop this process's SQLite locks on the file.
        if !path.exists() {
            private_file(&path).map_err(at(&path))?;
        }
        Ok(path)
    }

    /// Keeps other processes from setting the folder up until the result is dropped.
    pub(crate) async fn lock(&self) -> Result<File, StateError> {
        let path = self.0.join("setup.lock");
        let file = private_file(&path).map_err(at(&path))?;
        let locked = tokio::task::spawn_blocking(move || file.lock().map(|()| file)).await;
        locked.map_err(io::Error::from).flatten().map_err(at(&path))
    }
}

/// Opens `path` for writing. If it is new, only its owner can read it.
pub(crate) fn private_file(path: &Path) -> io::Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true).truncate(false).open(path)
}

pub(crate) fn at(path: &Path) -> impl Fn(io::Error) -> StateError {
    move |source| StateError::Io { path: path.into(), source }
}
