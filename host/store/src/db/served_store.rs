//! Which PostgreSQL store a state folder serves.
//!
//! Compared with another store's mark, a database would appear rolled back. Its open cards would be
//! closed, and the other store's revocations applied to it.

use std::fs;
use std::path::Path;

use countersign_core::digest::Digest;
use serde::{Deserialize, Serialize};
use sqlx::AnyConnection;

use crate::db::database::PostgresUrl;
use crate::error::{StateError, StoreError};
use crate::folder::{StateFolder, at};

const NOTE: &str = "postgres.store";

/// A store's identity, as saved in the state folder.
#[derive(PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct ServedStore {
    /// The printable URL, for messages.
    database: String,
    /// Unchanged if the store is emptied in place.
    location: Digest,
    /// When the first migration ran, in microseconds. Unchanged if the store is restored elsewhere.
    created: i64,
}

impl ServedStore {
    /// The store at `url`, which `setup` has migrated.
    pub(crate) async fn at(
        url: &PostgresUrl,
        setup: &mut AnyConnection,
    ) -> Result<Self, StoreError> {
        let select = sqlx::query_scalar(
            "SELECT CAST(extract(epoch FROM installed_on) * 1000000 AS BIGINT)
             FROM _sqlx_migrations WHERE version = 1",
        );
        let created = select.fetch_one(setup).await?;
        Ok(Self { database: url.to_string(), location: url.location(), created })
    }

    /// Refuses a `folder` whose mark is another store's.
    pub(crate) fn refuse_if_other(&self, folder: &StateFolder) -> Result<(), StateError> {
        match Self::noted_in(folder.path()).filter(|_| folder.mark(true).exists()) {
            Some(noted) if noted.location != self.location && noted.created != self.created => {
                let note = folder.path().join(NOTE);
                Err(StateError::OtherStore { served: noted.database, note })
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn note_in(&self, folder: &StateFolder) -> Result<(), StateError> {
        if Self::noted_in(folder.path()).as_ref() == Some(self) {
            return Ok(());
        }
        let path = folder.path().join(NOTE);
        let json = serde_json::to_vec(self).map_err(std::io::Error::from);
        json.and_then(|json| fs::write(&path, json)).map_err(at(&path))
    }

    /// `None` if the note is missing or unreadable. The mark is then assumed to be this store's.
    fn noted_in(folder: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(folder.join(NOTE)).ok()?).ok()
    }
}

impl StateFolder {
    /// Whether the folder at `path` has the mark of a store at `postgres`, or else of a SQLite one.
    pub fn remembers_store(path: &Path, postgres: Option<&PostgresUrl>) -> bool {
        let noted = postgres.zip(ServedStore::noted_in(path));
        Self::has_mark(path, postgres.is_some())
            && noted.is_none_or(|(url, noted)| noted.location == url.location())
    }
}
