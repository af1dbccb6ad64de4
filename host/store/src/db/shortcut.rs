//! The statements that every call makes, run on the caller's own thread when the store is SQLite.
//!
//! They take microseconds, and a hand-over to the driver's thread and back takes ten times that. A
//! shortcut never waits, for a lock or for a sync, and does all of its work or none. Whatever stops
//! it is left to the driver, which tries in its turn and reports the cause.

use std::path::PathBuf;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use countersign_core::digest::Digest;
use rusqlite::types::FromSql;
use rusqlite::{Connection, OpenFlags, params_from_iter};
use sqlx::any::AnyRow;
use sqlx::{Any, Decode, Row as _, Type};

use super::parameter::{Parameter, bound};
use crate::db::Db;
use crate::db::spending::{Charge, TAKE};
use crate::entry::Prepared;
use crate::error::{Cause, StoreError};
use crate::head::link;

/// A checkpoint syncs, so no commit may make one. A page that is split must keep no copy of the
/// evidence that leaves it, since an erasure would miss that.
const SETTINGS: &str = "PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 0;
    PRAGMA cache_size = 64; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON";

pub(crate) struct Shortcut {
    path: PathBuf,
    /// The one that was used last is taken first, since its cache is the most likely to be current.
    /// `None` once the store is closed.
    idle: Mutex<Option<Vec<Connection>>>,
}

/// A row that came either way.
pub(crate) enum Row<'a> {
    Direct(&'a rusqlite::Row<'a>),
    Fetched(AnyRow),
}

impl Db {
    /// What `read` makes of the first row of `select`, whose parameters must stand in their order.
    pub(crate) async fn look_up<T>(
        &self,
        select: &'static str,
        parameters: &[Parameter<'_>],
        read: impl FnOnce(&Row<'_>) -> Result<T, StoreError>,
    ) -> Result<Option<T>, StoreError> {
        // It is called at most once, since the shortcut cannot fail after it has a row.
        let mut read = Some(read);
        let mut read = |row: Row<'_>| read.take().map(|read| read(&row));
        let directly = |connection: &Connection| {
            let mut select = connection.prepare_cached(select).ok()?;
            let mut rows = select.query(params_from_iter(parameters)).ok()?;
            Some(rows.next().ok()?.and_then(|row| read(Row::Direct(row))))
        };
        let found = match self.writers.shortcut().and_then(|it| it.with_connection(directly)) {
            Some(found) => found,
            None => {
                let row = bound(select, parameters).fetch_optional(&self.readers).await?;
                row.and_then(|row| read(Row::Fetched(row)))
            }
        };
        found.transpose()
    }
}

impl Shortcut {
    pub(crate) fn to(path: PathBuf) -> Self {
        Self { path, idle: Mutex::new(Some(Vec::new())) }
    }

    /// Appends the entries of `group` and takes their charges. False if it wrote nothing.
    pub(crate) fn append(&self, key_check: &str, group: &[(Prepared, Vec<Charge>)]) -> bool {
        self.commit(|connection| {
            take(connection, group.iter().flat_map(|(_, charges)| charges))?;
            let head = "SELECT audit_seq, audit_hash FROM store WHERE key_check = ?";
            let mut head = connection.prepare_cached(head).ok()?;
            let (mut seq, hash): (i64, String) =
                head.query_row([key_check], |row| row.try_into()).ok()?;
            let mut hash: Digest = hash.parse().ok()?;
            for (Prepared { json, evidence }, _) in group {
                seq += 1;
                hash = link(&hash, seq, json);
                run(
                    connection,
                    "INSERT INTO audit VALUES (?, ?, ?)",
                    (seq, json, hash.to_string()),
                )?;
                if let Some(sealed) = evidence {
                    run(connection, "INSERT INTO audit_evidence VALUES (?, ?)", (seq, sealed))?;
                }
            }
            let note_head = "UPDATE store SET audit_seq = ?, audit_hash = ?";
            run(connection, note_head, (seq, hash.to_string())).map(drop)
        })
    }

    /// Takes all of `charges`. False if it took none.
    pub(crate) fn spend(&self, charges: &[Charge]) -> bool {
        self.commit(|connection| take(connection, charges))
    }

    pub(crate) fn close(&self) {
        self.idle().take();
    }

    fn commit(&self, work: impl FnOnce(&Connection) -> Option<()>) -> bool {
        let transaction = |connection: &Connection| {
            run(connection, "BEGIN IMMEDIATE", ())?;
            work(connection)?;
            run(connection, "COMMIT", ())
        };
        self.with_connection(transaction).is_some()
    }

    fn with_connection<T>(&self, work: impl FnOnce(&Connection) -> Option<T>) -> Option<T> {
        let idle = self.idle().as_mut()?.pop();
        let connection = idle.or_else(|| self.connect().ok())?;
        let done = work(&connection);
        if (connection.is_autocommit() || run(&connection, "ROLLBACK", ()).is_some())
            && let Some(idle) = &mut *self.idle()
        {
            idle.push(connection);
        }
        done
    }

    pub(crate) fn connect(&self) -> rusqlite::Result<Connection> {
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let connection = Connection::open_with_flags(&self.path, flags)?;
        connection.busy_timeout(Duration::ZERO)?;
        connection.execute_batch(SETTINGS)?;
        Ok(connection)
    }

    fn idle(&self) -> MutexGuard<'_, Option<Vec<Connection>>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// `None` if a budget has no room.
fn take<'a>(connection: &Connection, charges: impl IntoIterator<Item = &'a Charge>) -> Option<()> {
    charges.into_iter().try_for_each(|charge| {
        let changed = run(connection, TAKE, params_from_iter(charge.parameters()?))?;
        (changed == 1).then_some(())
    })
}

/// How many rows `statement` changed.
fn run(connection: &Connection, statement: &str, with: impl rusqlite::Params) -> Option<usize> {
    connection.prepare_cached(statement).ok()?.execute(with).ok()
}

impl Row<'_> {
    pub(crate) fn get<T>(&self, column: &str) -> Result<T, StoreError>
    where
        T: FromSql + for<'r> Decode<'r, Any> + Type<Any>,
    {
        match self {
            Self::Direct(row) => Ok(row.get(column).map_err(|_| Cause::Damaged)?),
            Self::Fetched(row) => Ok(row.try_get(column)?),
        }
    }
}
