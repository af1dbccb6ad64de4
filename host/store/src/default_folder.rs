//! Which default state folder a configuration file has been using.
//!
//! A default folder is named after the application's address. Without this note, a changed address
//! would start an empty store, with nobody removed and no switch set.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::digest::Digest;

use crate::error::StateError;
use crate::folder::{StateFolder, at};

const NOTE_PREFIX: &str = "used-by-";
/// Marks a folder that a file of several applications has used.
const SEVERAL: &str = "several";

impl StateFolder {
    /// Records that a file of several applications uses this folder.
    pub fn note_several(&self) -> Result<(), StateError> {
        let path = self.path().join(SEVERAL);
        if path.exists() { Ok(()) } else { fs::write(&path, "").map_err(at(&path)) }
    }

    /// Records that the file `config` uses this folder, for the application at `address`.
    pub fn note_user(&self, config: &Path, address: &str) -> Result<(), StateError> {
        let path = self.path().join(note_name(config));
        if fs::read(&path).is_ok_and(|noted| noted == address.as_bytes()) {
            return Ok(());
        }
        fs::write(&path, address).map_err(at(&path))
    }

    /// Refuses to create a store in the default folder `path` if `config` uses a sibling folder.
    pub fn refuse_if_address_changed(
        path: &Path,
        config: &Path,
        address: &str,
    ) -> Result<(), StateError> {
        if is_used(path) {
            return Ok(());
        }
        match noted_beside(path, config).into_iter().next() {
            Some((_, former)) => Err(StateError::AddressChanged {
                former,
                configured: address.into(),
                path: path.into(),
            }),
            None => Ok(()),
        }
    }

    /// The default folder of the file `config`, which has several applications. `own` has the
    /// folder that each would have alone, and one of these may hold the store from that time.
    pub fn default_among(own: &[PathBuf], config: &Path) -> Result<PathBuf, StateError> {
        let first = own.first().ok_or(StateError::NoHome)?;
        let noted = Vec::from_iter(noted_beside(first, config).into_iter().map(|it| it.0));
        let used = BTreeSet::from_iter(own.iter().filter(|it| is_used(it)));
        let both = BTreeSet::from_iter(used.iter().copied().filter(|it| noted.contains(it)));
        let found = [both, noted.iter().collect(), used].into_iter().find(|it| !it.is_empty());
        let mut found = found.into_iter().flatten().cloned();
        match (found.next(), found.next()) {
            (Some(one), Some(other)) => Err(StateError::SeveralStores { one, other }),
            // That other file would no longer open the store.
            (Some(path), None) if !noted.contains(&path) && serves_a_single_application(&path) => {
                Err(StateError::AnothersStore { path })
            }
            (one, _) => Ok(one.unwrap_or_else(|| first.clone())),
        }
    }
}

fn is_used(folder: &Path) -> bool {
    StateFolder::has_store(folder) || StateFolder::has_mark(folder, true)
}

fn serves_a_single_application(folder: &Path) -> bool {
    let mut names = folder.read_dir().into_iter().flatten().flatten().map(|it| it.file_name());
    !folder.join(SEVERAL).exists() && names.any(|it| it.to_string_lossy().starts_with(NOTE_PREFIX))
}

/// Each folder beside `path` that the file `config` has used, with the address noted there.
fn noted_beside(path: &Path, config: &Path) -> Vec<(PathBuf, String)> {
    let (name, beside) = (note_name(config), path.parent().and_then(|it| it.read_dir().ok()));
    let folders = beside.into_iter().flatten().flatten().map(|entry| entry.path());
    let noted = |folder: PathBuf| fs::read_to_string(folder.join(&name)).map(|it| (folder, it));
    folders.filter(|it| is_used(it)).flat_map(noted).collect()
}

fn note_name(config: &Path) -> String {
    let config = fs::canonicalize(config).unwrap_or_else(|_| config.into());
    format!("{NOTE_PREFIX}{:.12}", Digest::of(config.as_os_str().as_encoded_bytes()).hex())
}
