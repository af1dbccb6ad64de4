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

impl StateFolder {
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
            (one, _) => Ok(one.unwrap_or_else(|| first.clone())),
        }
    }
}

fn is_used(folder: &Path) -> bool {
    StateFolder::has_store(folder) || StateFolder::has_mark(folder, true)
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
    format!("used-by-{:.12}", Digest::of(config.as_os_str().as_encoded_bytes()).hex())
}
