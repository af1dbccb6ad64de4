//! A SQLite fast path that runs the per-call statements on the caller's thread.
//!
//! They take microseconds, and a round trip to the sqlx driver's thread takes ten times as long.
//! The fast path is atomic and never waits for a lock or a sync. On any failure the caller falls
//! back to the driver, which retries and reports the error.

use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use countersign_core::digest::Digest;
use countersign_core::sync::lock;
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

/// Automatic checkpoints are off because they sync. `secure_delete` keeps a page split from leaving
/// behind a copy of evidence that an erasure would miss.
const SETTINGS: &str = "PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 0;
    PRAGMA cache_size = 64; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON";

pub(crate) struct Shortcut {
    path: PathBuf,
    /// A stack, since the last used connection is the most likely to have a current cache. `None`
    /// once the store is closed.
    idle: Mutex<Option<Vec<Connection>>>,
}

/// A row from either the fast path or the driver.
pub(crate) enum Row<'a> {
    Direct(&'a rusqlite::Row<'a>),
    Fetched(AnyRow),
}

impl Db {
    /// Applies `read` to the first row of `select`. Placeholders must appear in numeric order.
    pub(crate) async fn look_up<T>(
        &self,
        select: &'static str,
        parameters: &[Parameter<'_>],
        read: impl FnOnce(&Row<'_>) -> Result<T, StoreError>,
    ) -> Result<Option<T>, StoreError> {
        // `read` is called at most once, since the fast path cannot fail after it has a row.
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
        lock(&self.idle).take();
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
        let idle = lock(&self.idle).as_mut()?.pop();
        let connection = idle.or_else(|| self.connect().ok())?;
        let done = work(&connection);
        if (connection.is_autocommit() || run(&connection, "ROLLBACK", ()).is_some())
            && let Some(idle) = &mut *lock(&self.idle)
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
