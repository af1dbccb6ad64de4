//! Which default state folder a configuration file has been using.
//!
//! A default folder is named after the application's address. Without this note, a changed address
//! would start an empty store, with nobody removed and no switch set.

use std::fs;
use std::path::Path;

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
        let is_used = |folder: &Path| Self::has_store(folder) || Self::has_mark(folder, true);
        if is_used(path) {
            return Ok(());
        }
        let name = note_name(config);
        let beside = path.parent().and_then(|parent| parent.read_dir().ok());
        let folders = beside.into_iter().flatten().flatten().map(|entry| entry.path());
        let mut noted =
            folders.filter(|it| is_used(it)).flat_map(|it| fs::read_to_string(it.join(&name)));
        match noted.next() {
            Some(former) => Err(StateError::AddressChanged {
                former,
                configured: address.into(),
                path: path.into(),
            }),
            None => Ok(()),
        }
    }
}

fn note_name(config: &Path) -> String {
    let config = fs::canonicalize(config).unwrap_or_else(|_| config.into());
    format!("used-by-{:.12}", Digest::of(config.as_os_str().as_encoded_bytes()).hex())
}
