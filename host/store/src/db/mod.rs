//! The database layer: connections, transactions, encryption and rollback detection.

pub(crate) mod checkpoints;
pub(crate) mod database;
pub(crate) mod deadline;
pub(crate) mod journal;
pub(crate) mod mark;
pub(crate) mod parameter;
pub(crate) mod probe;
pub(crate) mod raw;
pub(crate) mod reserve;
pub(crate) mod revocations;
pub(crate) mod rollback;
pub(crate) mod schema;
pub(crate) mod scratch;
pub(crate) mod served_store;
pub(crate) mod shortcut;
pub(crate) mod spending;
pub(crate) mod write;

use std::collections::HashSet;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use countersign_core::clock::Clock;
use countersign_core::digest::Digest;
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;

use self::database::Database;
use self::deadline::Readers;
use self::journal::Journal;
use self::mark::MarkFile;
use self::probe::LastProbe;
use self::rollback::Recovery;
use self::write::Writers;
use crate::columns::time;
use crate::damage::Reported;
use crate::entry::{Entry, Prepared};
use crate::error::StoreError;
use crate::folder::StateFolder;
use crate::key::Key;
use crate::people::redactor::HeldSecrets;

/// The connections, key and files that all parts of the store share.
pub(crate) struct Db {
    pub(crate) database: Database,
    pub(crate) readers: Readers,
    pub(crate) writers: Arc<Writers>,
    pub(crate) journal: Journal,
    pub(crate) folder: StateFolder,
    pub(crate) mark: MarkFile,
    /// It is never opened again, so it cannot be rolled back, and keeps no mark.
    pub(crate) is_scratch: bool,
    pub(crate) key: Key,
    pub(crate) clock: Arc<dyn Clock>,
    /// Digests of artifacts known to be stored, which saves a query per call.
    pub(crate) kept: Mutex<HashSet<Digest>>,
    pub(crate) recovery: Box<dyn Recovery>,
    pub(crate) secrets: HeldSecrets,
    pub(crate) reported: Reported,
    pub(crate) last_probe: LastProbe,
    pub(crate) sends_notices: AtomicBool,
}

impl Db {
    /// Waits for the connections to close, which lets SQLite checkpoint its write-ahead log.
    pub(crate) async fn close(&self) {
        if !self.readers.0.is_closed()
            && let Err(error) = self.update_mark().await
        {
            tracing::warn!(%error, "the mark may lack the log's last entries");
        }
        self.readers.0.close().await;
        if let (true, Database::Sqlite(path)) = (self.is_scratch, &self.database) {
            // SQLite skips the checkpoint of a file that is gone. A failure only costs that time.
            let _ = std::fs::remove_file(path);
        }
        self.writers.close().await;
    }

    /// The time, as precisely as the store keeps it.
    pub(crate) fn now(&self) -> Timestamp {
        time(self.clock.now().as_millisecond())
    }

    /// A keyed hash of `value`, as 32 hexadecimal digits.
    pub(crate) fn tag(&self, value: &serde_json::Value) -> String {
        format!("{:.32}", self.key.fingerprint(Digest::of_json(value).as_bytes()).hex())
    }

    pub(crate) fn is_sqlite(&self) -> bool {
        self.writers.shortcut().is_some()
    }

    /// Encrypts `value` as JSON. Decryption requires the same `purpose`.
    pub(crate) fn seal(
        &self,
        purpose: &str,
        value: &impl Serialize,
    ) -> Result<Vec<u8>, StoreError> {
        self.key.seal(purpose, &serde_json::to_vec(value)?)
    }

    pub(crate) fn unseal<T: DeserializeOwned>(
        &self,
        purpose: &str,
        sealed: &[u8],
    ) -> Result<T, StoreError> {
        Ok(serde_json::from_slice(&self.key.open(purpose, sealed)?)?)
    }

    pub(crate) fn prepare(&self, entry: Entry) -> Result<Prepared, StoreError> {
        entry.prepare(self.now(), &self.key)
    }

    /// Purges deleted rows from SQLite's files. They remain in the write-ahead log and, in a store
    /// created by an earlier release, in free page space until it is vacuumed once.
    pub(crate) async fn purge_deleted(&self) -> Result<(), StoreError> {
        let vacuumed = self.writers.vacuum_once().await;
        // A vacuum that found no room has left the log as large as the disk allows.
        vacuumed.and(self.writers.checkpoint().await)
    }
}
