//! The mark: a file in the state folder that records the audit log's head, to detect rollbacks.
//!
//! It is written after a commit, so a database that is behind it has lost data. Each mark is a new
//! file that records its own inode and creation time, which reveals a mark that was restored from a
//! backup of the whole folder.

use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use crate::error::{Cause, StoreError};
use crate::folder::private_file;
use crate::head::Head;

/// A position in the store's history.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Mark {
    /// The number of rollbacks recorded. Each starts a new history, which may be shorter.
    pub(crate) rollbacks: i64,
    pub(crate) head: Head,
}

impl Mark {
    /// Whether a store at this position has lost history recorded by the `earlier` mark.
    /// `hash_there` is the store's hash for the entry at `earlier.head.seq`.
    pub(crate) fn is_behind(self, earlier: Self, hash_there: Option<&str>) -> bool {
        if self.rollbacks != earlier.rollbacks {
            // A higher count means that another replica has handled a rollback since that mark.
            return self.rollbacks < earlier.rollbacks;
        }
        if self.head.seq <= earlier.head.seq {
            return self.head != earlier.head;
        }
        // A missing entry was either pruned, or will be reported by `audit verify`.
        hash_there.is_some_and(|hash| hash != earlier.head.hash.to_string())
    }
}

/// Whether the mark file is the original or a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Provenance {
    Original,
    /// A copy at the original path.
    Restored,
    /// A copy at another path.
    Copied,
}

pub(crate) struct MarkFile {
    path: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Contents {
    mark: Mark,
    path: String,
    file: Option<FileId>,
}

/// File metadata that copying does not preserve.
#[derive(Serialize, Deserialize)]
struct FileId {
    inode: u64,
    created: Option<SystemTime>,
}

impl MarkFile {
    pub(crate) fn at(path: PathBuf) -> Self {
        Self { path }
    }

    pub(crate) fn read(&self) -> Result<Option<(Mark, Provenance)>, StoreError> {
        read(&self.path).map_err(|error| Cause::MarkUnreadable(self.path.clone(), error).into())
    }

    /// Writes `mark`, unless the file already covers it.
    pub(crate) async fn advance(&self, mark: Mark) -> Result<(), StoreError> {
        if covers(self.read()?, mark) {
            return Ok(());
        }
        let path = self.path.clone();
        let written = tokio::task::spawn_blocking(move || replace(&path, mark)).await;
        let written = written.map_err(io::Error::from).flatten();
        written.map_err(|error| Cause::MarkUnwritable(self.path.clone(), error).into())
    }
}

fn read(path: &Path) -> io::Result<Option<(Mark, Provenance)>> {
    let mut file = match File::open(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        opened => opened?,
    };
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    let contents: Contents = serde_json::from_slice(&bytes)?;
    let provenance = match contents.file.zip(FileId::of(&file)?) {
        Some((written, found)) if !written.matches(&found) => {
            if contents.path == path.to_string_lossy() {
                Provenance::Restored
            } else {
                Provenance::Copied
            }
        }
        _ => Provenance::Original,
    };
    Ok(Some((contents.mark, provenance)))
}

/// Holds a file lock, so that gateways sharing the folder never move the mark back.
fn replace(path: &Path, mark: Mark) -> io::Result<()> {
    let turn = private_file(&path.with_extension("lock"))?;
    turn.lock()?;
    if covers(read(path)?, mark) {
        return Ok(());
    }
    let draft = path.with_extension("new");
    let mut file = private_file(&draft)?;
    let contents = Contents { mark, path: path.to_string_lossy().into(), file: FileId::of(&file)? };
    file.set_len(0)?;
    file.write_all(&serde_json::to_vec(&contents)?)?;
    file.sync_data()?;
    // The folder is not synced. A power cut may undo the rename, which leaves an earlier mark.
    fs::rename(draft, path)
}

/// Whether `found` is an original mark at or after `mark`.
pub(crate) fn covers(found: Option<(Mark, Provenance)>, mark: Mark) -> bool {
    matches!(found, Some((found, Provenance::Original))
        if (found.rollbacks, found.head.seq) >= (mark.rollbacks, mark.head.seq))
}

impl FileId {
    #[cfg(unix)]
    fn of(file: &File) -> io::Result<Option<Self>> {
        let metadata = file.metadata()?;
        let inode = std::os::unix::fs::MetadataExt::ino(&metadata);
        Ok(Some(Self { inode, created: metadata.created().ok() }))
    }

    /// Windows gives a file the creation time of the one that it replaces.
    #[cfg(not(unix))]
    fn of(_: &File) -> io::Result<Option<Self>> {
        Ok(None)
    }

    /// Not every file system, or build, reports when a file was created.
    fn matches(&self, other: &Self) -> bool {
        self.inode == other.inode && self.created.zip(other.created).is_none_or(|(a, b)| a == b)
    }
}
