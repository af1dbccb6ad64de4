//! The mark: a file in the state folder that says how far the audit log has come.
//!
//! It is written after a commit, so a database that is behind it has lost something. Each mark is a
//! new file that records its own inode and creation time, so a mark that came from a backup of the
//! whole folder is known for a copy.

use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use crate::error::{Cause, StoreError};
use crate::folder::private_file;
use crate::head::Head;

/// How far a store had come.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Mark {
    /// How many rollbacks it had recorded. Each starts a new history, which may be shorter.
    pub(crate) rollbacks: i64,
    pub(crate) head: Head,
}

impl Mark {
    /// Whether a store that is here has lost what an `earlier` mark saw. `hash_there` is that of
    /// the store's entry with the earlier mark's number.
    pub(crate) fn is_behind(self, earlier: Self, hash_there: Option<&str>) -> bool {
        if self.rollbacks != earlier.rollbacks {
            // With more, another replica has dealt with a rollback since that mark was written.
            return self.rollbacks < earlier.rollbacks;
        }
        if self.head.seq <= earlier.head.seq {
            return self.head != earlier.head;
        }
        // An entry that is gone was pruned, or else `audit verify` names it.
        hash_there.is_some_and(|hash| hash != earlier.head.hash.to_string())
    }
}

/// Whether the file that was read is the very one that was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Provenance {
    Original,
    /// A copy has taken its place.
    Restored,
    /// It is a copy in another folder.
    Copied,
}

#[derive(Clone)]
pub(crate) struct MarkFile(PathBuf);

#[derive(Serialize, Deserialize)]
struct Contents {
    mark: Mark,
    path: String,
    file: Option<FileId>,
}

/// What a copy of a file does not share with it.
#[derive(Serialize, Deserialize)]
struct FileId {
    inode: u64,
    created: Option<SystemTime>,
}

impl MarkFile {
    pub(crate) fn at(path: PathBuf) -> Self {
        Self(path)
    }

    /// `None` if there is no such file.
    pub(crate) fn read(&self) -> Result<Option<(Mark, Provenance)>, StoreError> {
        read(&self.0).map_err(|error| Cause::MarkUnreadable(self.0.clone(), error).into())
    }

    /// Puts `mark` on disk, unless a later one is there.
    pub(crate) async fn advance(&self, mark: Mark) -> Result<(), StoreError> {
        if covers(self.read()?, mark) {
            return Ok(());
        }
        let path = self.0.clone();
        let written = tokio::task::spawn_blocking(move || replace(&path, mark)).await;
        let written = written.map_err(io::Error::from).flatten();
        written.map_err(|error| Cause::MarkUnwritable(self.0.clone(), error).into())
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

/// Gateways that share the folder take turns, so that the mark never moves back.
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
    // The folder is not synced. A power cut may undo the renaming, which leaves an earlier mark.
    fs::rename(draft, path)
}

/// Whether what was `found` on disk says at least as much as `mark`.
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
