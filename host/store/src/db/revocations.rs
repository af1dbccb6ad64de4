//! Revocations, kept in a file next to the mark so that a rollback cannot restore revoked access.
//!
//! The file has one line per revoking audit entry. After a rollback, those missing from the log are
//! applied again.

use std::io;
use std::io::{Seek, SeekFrom, Write as _};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::db::Db;
use crate::db::mark::Mark;
use crate::entry::{Entry, Event};
use crate::error::{Cause, StoreError};
use crate::folder::private_file;

/// An entry that revoked tokens or a credential, removed or restored a person, set a switch or a
/// serial, or changed a person's passkeys. An enrolment counts, since it ends a token's right to
/// confirm.
#[derive(Serialize, Deserialize)]
pub(crate) struct Revocation {
    /// The entry's position in the log.
    pub(crate) at: Mark,
    pub(crate) entry: Entry,
    /// The id of its application, which a restored store may know by another name.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(crate) application: String,
}

impl Revocation {
    pub(crate) fn is_made_by(event: Event) -> bool {
        matches!(
            event,
            Event::AddPerson
                | Event::RotateTokens
                | Event::RevokeToken
                | Event::Disconnect
                | Event::RemovePerson
                | Event::RestorePerson
                | Event::Switch
                | Event::EnrolPasskey
                | Event::RemovePasskey
                | Event::ResetPasskeys
                | Event::AcceptSignature
                | Event::RollBackSignature
        )
    }
}

impl Db {
    /// Appends `revocations` to the file and syncs it. Their entries must already be committed.
    pub(crate) async fn remember(&self, revocations: Vec<Revocation>) -> Result<(), StoreError> {
        if revocations.is_empty() {
            return Ok(());
        }
        let path = self.revocations_path();
        let written = tokio::task::spawn_blocking(move || append(&path, &revocations)).await;
        let written = written.map_err(io::Error::from).flatten();
        written.map_err(|error| Cause::MarkUnwritable(self.revocations_path(), error).into())
    }

    fn revocations_path(&self) -> PathBuf {
        self.folder.mark(!self.is_sqlite()).with_extension("revocations")
    }

    pub(crate) fn revocations(&self) -> Result<Vec<Revocation>, StoreError> {
        let path = self.revocations_path();
        Ok(read(&path).map_err(|error| Cause::MarkUnreadable(path, error))?)
    }
}

fn append(path: &Path, revocations: &[Revocation]) -> io::Result<()> {
    let mut lines = Vec::new();
    for revocation in revocations {
        // The newline comes first, in case the previous writer left a partial line.
        lines.push(b'\n');
        serde_json::to_writer(&mut lines, revocation)?;
    }
    let mut file = private_file(path)?;
    file.lock()?;
    file.seek(SeekFrom::End(0))?;
    file.write_all(&lines)?;
    file.sync_data()
}

/// Skips truncated lines, whose writers never reported success.
fn read(path: &Path) -> io::Result<Vec<Revocation>> {
    let bytes = match std::fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        read => read?,
    };
    let lines = bytes.split(|byte| *byte == b'\n');
    Ok(lines.filter_map(|line| serde_json::from_slice(line).ok()).collect())
}
