//! A file that queues the hook's audit entries.
//!
//! Opening the database is too slow for a hook, so the hook appends its entry to a file, with the
//! evidence already encrypted. The next process to open the database moves them into the chain.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::{fs, io};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use countersign_core::digest::Digest;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::entry::{Entry, Prepared};
use crate::error::{Error, StateError, StoreError};
use crate::folder::{StateFolder, at, private_file};
use crate::key::Key;
use crate::store::Store;

const SPOOL: &str = "audit.spool";
/// About two hundred typical entries.
const DUE_AT_BYTES: u64 = 256 * 1024;
/// How many entries go in one statement.
const GROUP: usize = 64;

/// A state folder's spool file, exclusively locked until this is dropped.
pub struct Spool {
    file: File,
    path: PathBuf,
    key: Key,
    bytes: u64,
}

#[derive(Serialize, Deserialize)]
struct Line {
    entry: String,
    evidence: Option<String>,
}

impl Spool {
    pub fn is_in(folder: &Path) -> bool {
        folder.join(SPOOL).exists()
    }

    /// Blocks until the file lock is acquired.
    pub fn lock(folder: &StateFolder) -> Result<Self, Error> {
        let key_path = folder.key();
        let path = key_path.with_file_name(SPOOL);
        let mut file = private_file(&path).map_err(at(&path))?;
        let bytes = file.lock().and_then(|()| file.seek(SeekFrom::End(0))).map_err(at(&path))?;
        // Create a key only for an unused folder, since it could not decrypt existing data.
        if bytes == 0 && !key_path.exists() && !path.parent().is_some_and(StateFolder::has_store) {
            Key::create(&key_path)?;
        }
        Ok(Self { file, key: Key::read(&key_path)?, path, bytes })
    }

    /// Stores an artifact under `digest`, unless it is already stored.
    pub fn keep(
        &self,
        digest: Digest,
        content: impl FnOnce() -> Vec<u8>,
    ) -> Result<(), StateError> {
        let (path, draft) = (self.artifact(digest), self.path.with_extension("draft"));
        if path.exists() {
            return Ok(());
        }
        let write = |mut file: File| file.set_len(0).and_then(|()| file.write_all(&content()));
        let written = private_file(&draft).and_then(write);
        written.and_then(|()| fs::rename(&draft, &path)).map_err(at(&path))
    }

    pub fn append(&mut self, entry: Entry) -> Result<(), Error> {
        let Prepared { json, evidence } = entry.prepare(Timestamp::now(), &self.key)?;
        let line = Line { entry: json, evidence: evidence.map(|it| BASE64_STANDARD.encode(it)) };
        // The newline comes first, in case the previous writer left a partial line.
        let line = format!("\n{}", serde_json::to_string(&line).map_err(StoreError::from)?);
        self.file.write_all(line.as_bytes()).map_err(at(&self.path))?;
        self.bytes += line.len() as u64;
        Ok(())
    }

    /// Whether the spool is large enough to drain.
    pub fn is_due(&self) -> bool {
        self.bytes >= DUE_AT_BYTES
    }

    /// Moves every entry into `store`'s chain, once.
    pub async fn drain_into(self, store: &Store) -> Result<(), Error> {
        let mut waiting = self.waiting().map_err(at(&self.path))?;
        // Skip entries already in the chain: the last drain may have stopped after its commit.
        let (head, _) = store.audit().head().await?;
        if let Some(last) = store.audit().rows(head - 1, false).next().await? {
            let chained = waiting.iter().position(|entry| entry.json == last.text);
            waiting.drain(..chained.map_or(0, |index| index + 1));
        }

        let entries = waiting.iter().filter_map(|it| serde_json::from_str::<Entry>(&it.json).ok());
        let policies = entries.filter_map(|entry| entry.policies).flat_map(|it| it.to_vec());
        for digest in BTreeSet::from_iter(policies.flat_map(|it| [it.component, it.settings])) {
            let path = self.artifact(digest);
            match fs::read(&path).ok().filter(|content| Digest::of(content) == digest) {
                Some(content) => store.audit().keep(digest, || content).await?,
                // The next call that needs it writes it again.
                None => drop(fs::remove_file(path)),
            }
        }
        if !waiting.is_empty() {
            let mut write = store.db.write().await?;
            while !waiting.is_empty() {
                write.append(waiting.drain(..GROUP.min(waiting.len())).collect()).await?;
            }
            write.commit().await?;
        }
        Ok(self.file.set_len(0).map_err(at(&self.path))?)
    }

    /// Skips truncated lines, whose writers never reported success.
    fn waiting(&self) -> io::Result<Vec<Prepared>> {
        let read = |line| {
            let Line { entry, evidence } = serde_json::from_slice(line).ok()?;
            let evidence = evidence.map(|text| BASE64_STANDARD.decode(text).unwrap_or_default());
            Some(Prepared { json: entry, evidence })
        };
        let bytes = fs::read(&self.path)?;
        Ok(bytes.split(|byte| *byte == b'\n').filter_map(read).collect())
    }

    fn artifact(&self, digest: Digest) -> PathBuf {
        self.path.with_file_name(format!("artifact-{}", digest.hex()))
    }
}
