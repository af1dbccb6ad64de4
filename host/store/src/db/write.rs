//! Write transactions. Each holds the head of the audit chain from its first statement.

use std::fmt::Write as _;
use std::sync::Arc;

use countersign_core::digest::Digest;
use countersign_core::refusal::Refusal;
use jiff::Timestamp;
use sqlx::{Any, AnyPool, AssertSqlSafe, Transaction};
use tokio::sync::{Mutex, MutexGuard};

use crate::db::checkpoints::Checkpoints;
use crate::db::database::{Database, Purpose};
use crate::db::deadline::{Sql, in_time};
use crate::db::mark::Mark;
use crate::db::revocations::Revocation;
use crate::db::shortcut::Shortcut;
use crate::db::spending::{Charge, correct, spend};
use crate::db::{Db, checkpoints};
use crate::entry::{Entry, Prepared};
use crate::error::{Cause, StoreError};
use crate::head::{Head, link};
use crate::key::Key;

/// The connections that write.
pub(crate) struct Writers {
    synced: AnyPool,
    unsynced: AnyPool,
    take_head: &'static str,
    /// Only SQLite has one.
    shortcut: Option<Arc<Shortcut>>,
    /// Once the store has another, nothing that was sealed under this one may go in.
    key_check: String,
    /// One gateway's writers take turns. The database would make them, but by sleeping, and unfairly.
    queue: Mutex<Checkpoints>,
}

impl Writers {
    pub(crate) async fn open(database: &Database, key: &Key) -> Result<Self, StoreError> {
        Ok(Self {
            synced: database.pool(Purpose::Synced).await?,
            unsynced: database.pool(Purpose::Unsynced).await?,
            take_head: database.take_head(),
            shortcut: match database {
                Database::Sqlite(path) => Some(Shortcut::to(path.clone()).into()),
                Database::Postgres(_) => None,
            },
            key_check: key.check().into(),
            queue: Mutex::default(),
        })
    }

    pub(crate) fn shortcut(&self) -> Option<&Shortcut> {
        self.shortcut.as_deref()
    }

    /// Begins a transaction whose commit does not wait for the disk.
    pub(crate) async fn begin_unsynced(&self) -> Result<Chain<'_>, StoreError> {
        self.begin(&self.unsynced).await
    }

    /// Commits the entries and the charges of `group` by the [`Shortcut`]. False if it cannot.
    pub(crate) async fn append_at_once(
        &self,
        group: &[(Prepared, Vec<Charge>)],
    ) -> Result<bool, StoreError> {
        let bytes = group.iter().map(|(entry, _)| entry.size()).sum();
        self.by_shortcut(bytes, |shortcut| shortcut.append(&self.key_check, group)).await
    }

    /// Takes `charges` in statements that each commit alone, without waiting for the disk.
    pub(crate) async fn spend_alone(
        &self,
        charges: &[Charge],
    ) -> Result<Result<(), Refusal>, StoreError> {
        if self.by_shortcut(0, |shortcut| shortcut.spend(charges)).await? {
            return Ok(Ok(()));
        }
        let _turn = self.turn().await?;
        spend(Sql(&mut *self.unsynced.acquire().await?), charges).await
    }

    /// Empties SQLite's write-ahead log. PostgreSQL's is its administrator's.
    pub(crate) async fn checkpoint(&self) -> Result<(), StoreError> {
        match &self.shortcut {
            Some(shortcut) => checkpoints::empty_log(shortcut).await,
            None => Ok(()),
        }
    }

    /// Rewrites SQLite's file, if it needs that. PostgreSQL's vacuum is its administrator's.
    pub(crate) async fn vacuum_once(&self) -> Result<(), StoreError> {
        match &self.shortcut {
            Some(shortcut) => checkpoints::vacuum_once(shortcut).await,
            None => Ok(()),
        }
    }

    pub(crate) async fn close(&self) {
        if let Some(shortcut) = &self.shortcut {
            shortcut.close();
            if let Ok(mut checkpoints) = self.turn().await {
                checkpoints.finish().await;
            }
        }
        self.unsynced.close().await;
        self.synced.close().await;
    }

    /// Has `commit` write so many `bytes`. False if it did not, and the driver must.
    async fn by_shortcut(
        &self,
        bytes: usize,
        commit: impl FnOnce(&Shortcut) -> bool,
    ) -> Result<bool, StoreError> {
        let Some(shortcut) = &self.shortcut else { return Ok(false) };
        let mut checkpoints = self.turn().await?;
        Ok(checkpoints.make_room(shortcut, bytes).await && commit(shortcut))
    }

    /// It has a deadline, so that while the database is stuck, a caller need not wait out the
    /// failures of all before it.
    async fn turn(&self) -> Result<MutexGuard<'_, Checkpoints>, sqlx::Error> {
        in_time(async { Ok(self.queue.lock().await) }).await
    }

    async fn begin(&self, pool: &AnyPool) -> Result<Chain<'_>, StoreError> {
        let turn = self.turn().await?;
        let mut transaction = in_time(pool.begin()).await?;
        let (seq, hash, key_check): (i64, String, String) =
            sqlx::query_as(self.take_head).fetch_one(Sql(&mut transaction)).await?;
        if key_check != self.key_check {
            return Err(Cause::KeyRotated.into());
        }
        let hash = hash.parse().map_err(|_| Cause::Damaged)?;
        Ok(Chain { transaction, seq, hash, _turn: turn })
    }
}

/// A transaction, and the end of the audit chain within it. Dropped, it rolls back.
pub(crate) struct Chain<'a> {
    transaction: Transaction<'static, Any>,
    seq: i64,
    hash: Digest,
    _turn: MutexGuard<'a, Checkpoints>,
}

impl Chain<'_> {
    pub(crate) fn sql(&mut self) -> Sql<'_> {
        Sql(&mut self.transaction)
    }

    /// Appends `entries`, with one statement for each table.
    pub(crate) async fn append(&mut self, entries: Vec<Prepared>) -> Result<(), StoreError> {
        let with_evidence = entries.iter().filter(|entry| entry.evidence.is_some()).count();
        let mut audit = sqlx::query(insert("audit", entries.len(), 3));
        let mut beside = sqlx::query(insert("audit_evidence", with_evidence, 2));
        for Prepared { json, evidence } in entries {
            self.seq += 1;
            self.hash = link(&self.hash, self.seq, &json);
            audit = audit.bind(self.seq).bind(json).bind(self.hash.to_string());
            if let Some(evidence) = evidence {
                beside = beside.bind(self.seq).bind(evidence);
            }
        }
        audit.execute(self.sql()).await?;
        if with_evidence > 0 {
            beside.execute(self.sql()).await?;
        }
        Ok(())
    }

    /// Writes down where the chain now ends.
    async fn note_head(&mut self) -> Result<(), StoreError> {
        let update = sqlx::query("UPDATE store SET audit_seq = $1, audit_hash = $2");
        update.bind(self.seq).bind(self.hash.to_string()).execute(self.sql()).await?;
        Ok(())
    }

    pub(crate) async fn commit(mut self) -> Result<(), StoreError> {
        self.note_head().await?;
        Ok(in_time(self.transaction.commit()).await?)
    }
}

/// A change of state and its audit entries, on disk together or not at all.
pub(crate) struct Write<'a> {
    db: &'a Db,
    chain: Chain<'a>,
    /// How many rollbacks the store has recorded, for the mark.
    pub(crate) rollbacks: i64,
    revocations: Vec<Revocation>,
}

impl Db {
    /// Only for [`Db::write`], which goes on to compare the database with the mark.
    pub(crate) async fn begin(&self) -> Result<Write<'_>, StoreError> {
        let chain = self.writers.begin(&self.writers.synced).await?;
        Ok(Write { db: self, chain, rollbacks: 0, revocations: Vec::new() })
    }
}

impl Write<'_> {
    pub(crate) fn sql(&mut self) -> Sql<'_> {
        self.chain.sql()
    }

    /// Deletes the rows of `table` whose `forget_at` has come.
    pub(crate) async fn forget(
        &mut self,
        table: &'static str,
        now: Timestamp,
    ) -> Result<(), StoreError> {
        let delete =
            sqlx::query(AssertSqlSafe(format!("DELETE FROM {table} WHERE forget_at <= $1")));
        delete.bind(now.as_millisecond()).execute(self.sql()).await?;
        Ok(())
    }

    /// Has every pending card expire at the next look at any card.
    pub(crate) async fn expire_pending_cards(&mut self, now: Timestamp) -> Result<(), StoreError> {
        let expire = sqlx::query(
            "UPDATE cards SET expires_at = $1, due_at = $1 WHERE status = 'awaiting_confirmation'",
        );
        expire.bind(now.as_millisecond()).execute(self.sql()).await?;
        Ok(())
    }

    /// Appends `entry`, and gives its number.
    pub(crate) async fn audit(&mut self, entry: Entry) -> Result<i64, StoreError> {
        let revocation = Revocation::is_made_by(entry.event).then(|| entry.clone());
        self.chain.append(vec![self.db.prepare(entry)?]).await?;
        let at = self.mark();
        self.revocations.extend(revocation.map(|entry| Revocation { at, entry }));
        Ok(self.chain.seq)
    }

    /// Appends entries that were prepared earlier.
    pub(crate) async fn append(&mut self, entries: Vec<Prepared>) -> Result<(), StoreError> {
        self.chain.append(entries).await
    }

    /// Does what a commit would do first, for a transaction that goes on to read the store whole.
    pub(crate) async fn note_head(&mut self) -> Result<(), StoreError> {
        self.chain.note_head().await
    }

    /// Returns once the change is on disk, and the mark has moved past it.
    pub(crate) async fn commit(self) -> Result<(), StoreError> {
        let mark = self.mark();
        self.chain.commit().await?;
        self.db.remember(self.revocations).await?;
        self.db.mark.advance(mark).await
    }

    fn mark(&self) -> Mark {
        Mark {
            rollbacks: self.rollbacks,
            head: Head { seq: self.chain.seq, hash: self.chain.hash },
        }
    }
}

/// `INSERT INTO table VALUES ($1, $2), ($3, $4)`, for so many rows and columns.
pub(crate) fn insert(table: &str, rows: usize, columns: usize) -> AssertSqlSafe<String> {
    let mut sql = format!("INSERT INTO {table} VALUES (");
    for index in 0..rows * columns {
        let separator = match index {
            0 => "",
            _ if index % columns == 0 => "), (",
            _ => ", ",
        };
        let _ = write!(sql, "{separator}${}", index + 1);
    }
    AssertSqlSafe(sql + ")")
}

impl Write<'_> {
    /// Notes that `charges`, which were taken, may be corrected under `id`.
    pub(crate) async fn note_reserved(
        &mut self,
        id: &str,
        charges: &[Charge],
        forget_at: i64,
    ) -> Result<(), StoreError> {
        for charge in charges {
            sqlx::query("INSERT INTO reservations VALUES ($1, $2, $3, $4, $5, $6, NULL, $7)")
                .bind(id)
                .bind(charge.key())
                .bind(&charge.person)
                .bind(&charge.profile)
                .bind(charge.since())
                .bind(charge.amount as i64)
                .bind(forget_at)
                .execute(self.sql())
                .await?;
        }
        Ok(())
    }

    pub(crate) async fn settle(&mut self, id: &str, amount: i64) -> Result<(), StoreError> {
        let settle = sqlx::query_as(
            "UPDATE reservations SET settled = $1 WHERE id = $2 AND settled IS NULL
             RETURNING budget, person, profile, since, amount",
        );
        let rows: Vec<(String, String, String, i64, i64)> =
            settle.bind(amount).bind(id).fetch_all(self.sql()).await?;
        for (budget, person, profile, since, reserved) in rows {
            correct(self.sql(), (budget, person, profile), since, amount - reserved).await?;
        }
        Ok(())
    }
}
