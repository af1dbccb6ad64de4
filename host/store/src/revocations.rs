//! The access that was taken away, kept beside the mark so that a rollback does not give it back.
//!
//! The file has one line for each such entry of the log. After a rollback, those that the log
//! lacks are applied again.

use std::io::{self, Seek, SeekFrom, Write as _};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::error::Cause;
use super::folder::private_file;
use super::mark::Mark;
use super::write::Write;
use super::{Entry, Event, Store, StoreError};

/// An entry that ended a person's tokens or credential, removed or restored them, or set a switch.
#[derive(Serialize, Deserialize)]
pub(super) struct Revocation {
    /// Where the entry stands.
    pub(super) at: Mark,
    pub(super) entry: Entry,
}

impl Revocation {
    pub(super) fn is_made_by(event: Event) -> bool {
        matches!(
            event,
            Event::AddPerson
                | Event::RotateTokens
                | Event::RevokeToken
                | Event::Disconnect
                | Event::RemovePerson
                | Event::RestorePerson
                | Event::Switch
        )
    }
}

impl Store {
    /// Puts `revocations`, whose entries are committed, on disk.
    pub(super) async fn remember(&self, revocations: Vec<Revocation>) -> Result<(), StoreError> {
        if revocations.is_empty() {
            return Ok(());
        }
        let path = self.revocations_path();
        let written = tokio::task::spawn_blocking(move || append(&path, &revocations)).await;
        let written = written.map_err(io::Error::from).flatten();
        written.map_err(|error| Cause::MarkUnwritable(self.revocations_path(), error).into())
    }

    /// Applies each revocation again that a database at `found` has lost.
    pub(super) async fn repeat_revocations(
        &self,
        write: &mut Write<'_>,
        found: Mark,
    ) -> Result<(), StoreError> {
        let path = self.revocations_path();
        let remembered = read(&path).map_err(|error| Cause::MarkUnreadable(path, error))?;
        for revocation in remembered {
            let select = sqlx::query_scalar::<_, String>("SELECT hash FROM audit WHERE seq = $1");
            let hash = select.bind(revocation.at.head.seq).fetch_optional(write.sql()).await?;
            if found.is_behind(revocation.at, hash.as_deref()) {
                self.repeat_revocation(write, revocation.entry).await?;
            }
        }
        Ok(())
    }

    async fn repeat_revocation(
        &self,
        write: &mut Write<'_>,
        entry: Entry,
    ) -> Result<(), StoreError> {
        let person = entry.person.clone().unwrap_or_default();
        let select = sqlx::query("SELECT id FROM people WHERE id = $1").bind(&person);
        let is_here = select.fetch_optional(write.sql()).await?.is_some();
        match entry.event {
            Event::Switch => write.repeat_switch(entry).await?,
            Event::RemovePerson => drop(self.remove_in(write, &person).await?),
            Event::RestorePerson => drop(self.let_back_in(write, &person).await?),
            // Nobody learns the replacements, which only keep each assistant's label and profile.
            Event::RotateTokens => drop(self.rotate_in(write, &person).await?),
            Event::AddPerson if is_here => drop(self.rotate_in(write, &person).await?),
            Event::Disconnect if is_here => {
                self.put_connection(write, &person, None).await?;
                write.audit(entry).await?;
            }
            Event::RevokeToken => {
                let delete =
                    sqlx::query("DELETE FROM tokens WHERE id = $1").bind(entry.about.clone());
                if delete.execute(write.sql()).await?.rows_affected() == 1 {
                    write.audit(entry).await?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn revocations_path(&self) -> PathBuf {
        self.folder.mark(!self.is_sqlite()).with_extension("revocations")
    }
}

fn append(path: &Path, revocations: &[Revocation]) -> io::Result<()> {
    let mut lines = Vec::new();
    for revocation in revocations {
        // Each starts a line, in case the last writer was stopped in the middle of its own.
        lines.push(b'\n');
        serde_json::to_writer(&mut lines, revocation)?;
    }
    let mut file = private_file(path)?;
    file.lock()?;
    file.seek(SeekFrom::End(0))?;
    file.write_all(&lines)?;
    file.sync_data()
}

/// Leaves out a line that was cut short: its writer never finished, or reported that it failed.
fn read(path: &Path) -> io::Result<Vec<Revocation>> {
    let bytes = match std::fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
        read => read?,
    };
    let lines = bytes.split(|byte| *byte == b'\n');
    Ok(lines.filter_map(|line| serde_json::from_slice(line).ok()).collect())
}
