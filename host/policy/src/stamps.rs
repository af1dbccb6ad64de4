//! Notices that the files of a set of policies have changed.

use std::path::PathBuf;
use std::time::SystemTime;

/// The files that policies come from, and enough about each to notice a change.
#[derive(Clone, PartialEq)]
pub struct FileStamps(Vec<(PathBuf, Option<Stamp>)>);

#[derive(Clone, PartialEq)]
struct Stamp {
    length: u64,
    modified: Option<SystemTime>,
    /// A copy can preserve length and modification time, but not the inode and change time.
    #[cfg(unix)]
    inode_and_change: (u64, i64, i64),
}

impl FileStamps {
    pub fn again(&self) -> Self {
        Self::of(self.0.iter().map(|(path, _)| path.clone()))
    }

    pub fn of(paths: impl IntoIterator<Item = PathBuf>) -> Self {
        #[cfg(unix)]
        use std::os::unix::fs::MetadataExt;

        let stamp = |file: std::fs::Metadata| Stamp {
            length: file.len(),
            modified: file.modified().ok(),
            #[cfg(unix)]
            inode_and_change: (file.ino(), file.ctime(), file.ctime_nsec()),
        };
        Self(
            paths.into_iter().map(|path| (path.clone(), path.metadata().ok().map(stamp))).collect(),
        )
    }

    /// Whether the first file, which is the configuration, is the same in `other`.
    pub fn has_same_config(&self, other: &Self) -> bool {
        self.0.first() == other.0.first()
    }
}
