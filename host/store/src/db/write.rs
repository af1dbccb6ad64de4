//! Write transactions. Each locks the head of the audit chain with its first statement.

use std::fmt::Write as _;
use std::sync::Arc;

use countersign_core::digest::Digest;
use countersign_core::refusal::Refusal;
use jiff::Timestamp;
use sqlx::{Any, AnyPool, AssertSqlSafe, Transaction};
use tokio::sync::{Mutex, MutexGuard};

use crate::damage::InRow;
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

/// A synced transaction, which commits a state change and its audit entries atomically.
pub(crate) struct Write<'a> {
    pub(crate) db: &'a Db,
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

    /// Makes every pending card due, so that the next card lookup expires it.
    pub(crate) async fn expire_pending_cards(&mut self, now: Timestamp) -> Result<(), StoreError> {
        let expire = sqlx::query(
            "UPDATE cards SET expires_at = $1, due_at = $1 
             WHERE status IN ('awaiting_confirmation', 'awaiting_approval')",
        );
        expire.bind(now.as_millisecond()).execute(self.sql()).await?;
        Ok(())
    }

    /// Appends `entry`, and returns its sequence number.
    pub(crate) async fn audit(&mut self, entry: Entry) -> Result<i64, StoreError> {
        self.audit_in("", entry).await
    }

    /// Likewise, for what a recovery must repeat in the application with this id.
    pub(crate) async fn audit_in(&mut self, id: &str, entry: Entry) -> Result<i64, StoreError> {
        let revocation = Revocation::is_made_by(entry.event).then(|| entry.clone());
        self.chain.append(vec![self.db.prepare(entry)?]).await?;
        let at = self.mark();
        self.revocations.extend(revocation.map(|entry| Revocation {
            at,
            entry,
            application: id.into(),
        }));
        Ok(self.chain.seq)
    }

    pub(crate) async fn append(&mut self, entries: Vec<Prepared>) -> Result<(), StoreError> {
        self.chain.append(entries).await
    }

    /// Saves the chain's head before the commit, for a transaction that then reads the whole store.
    pub(crate) async fn note_head(&mut self) -> Result<(), StoreError> {
        self.chain.note_head().await
    }

    /// Returns once the change is on disk, and the mark has moved past it.
    pub(crate) async fn commit(self) -> Result<(), StoreError> {
        let mark = self.mark();
        self.chain.commit().await?;
        if self.db.is_scratch {
            return Ok(());
        }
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

impl Write<'_> {
    /// Records already taken `charges` as a reservation, to be settled under `id`.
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

    /// Settles the reservation `id` at `amount`. `due` gives each charge from what it had reserved.
    pub(crate) async fn settle(
        &mut self,
        id: &str,
        amount: i64,
        due: impl Fn(i64) -> i64,
    ) -> Result<(), StoreError> {
        let settle = self.db.returning(
            "UPDATE reservations SET settled = $1 WHERE id = $2 AND settled IS NULL",
            &["budget", "person", "profile", "since", "amount"],
        );
        let rows = settle.bind(amount).bind(id).fetch_all(self.sql()).await?;
        for row in rows {
            let read = || {
                let reserved = Some(row.number(4)?).filter(|it| *it >= 0).ok_or(Cause::Damaged)?;
                Ok::<_, StoreError>((
                    (row.text(0)?, row.text(1)?, row.text(2)?),
                    row.number(3)?,
                    reserved,
                ))
            };
            // A damaged reservation stays charged.
            let read = read().in_row("reservations", id, Some(&row.lossy(1)));
            if let Some((share, since, reserved)) = self.db.unless_damaged(read)? {
                correct(self.sql(), share, since, due(reserved) - reserved).await?;
            }
        }
        Ok(())
    }
}

pub(crate) struct Writers {
    synced: AnyPool,
    unsynced: AnyPool,
    take_head: &'static str,
    /// Only SQLite has one.
    shortcut: Option<Arc<Shortcut>>,
    /// Identifies this gateway's key. Writes are refused once the store's key differs.
    key_check: String,
    /// Serialises this gateway's writers. The database's own locking sleeps and is unfair.
    queue: Mutex<Checkpoints>,
}

impl Writers {
    /// `commits` is for the transactions that must outlast a power cut.
    pub(crate) async fn open(
        database: &Database,
        key: &Key,
        commits: Purpose,
    ) -> Result<Self, StoreError> {
        let synced = database.pool(commits).await?;
        Ok(Self {
            unsynced: match commits {
                Purpose::Scratch => synced.clone(),
                _ => database.pool(Purpose::Unsynced).await?,
            },
            synced,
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

    /// Commits the entries and charges of `group` through the [`Shortcut`]. False if it cannot.
    pub(crate) async fn append_at_once(
        &self,
        group: &[(Prepared, Vec<Charge>)],
    ) -> Result<bool, StoreError> {
        let bytes = group.iter().map(|(entry, _)| entry.size()).sum();
        self.by_shortcut(bytes, |shortcut| shortcut.append(&self.key_check, group)).await
    }

    /// Takes `charges` in autocommit statements, without syncing.
    pub(crate) async fn spend_autocommit(
        &self,
        charges: &[Charge],
    ) -> Result<Result<(), Refusal>, StoreError> {
        if self.by_shortcut(0, |shortcut| shortcut.spend(charges)).await? {
            return Ok(Ok(()));
        }
        let _turn = self.turn().await?;
        spend(Sql(&mut *self.unsynced.acquire().await?), charges).await
    }

    /// Empties SQLite's write-ahead log. On PostgreSQL that is left to the administrator.
    pub(crate) async fn checkpoint(&self) -> Result<(), StoreError> {
        match &self.shortcut {
            Some(shortcut) => checkpoints::empty_log(shortcut).await,
            None => Ok(()),
        }
    }

    /// Gives SQLite's free pages back to the disk, a few at a time so that others can write.
    pub(crate) async fn shrink(&self) -> Result<(), StoreError> {
        let Some(shortcut) = &self.shortcut else { return Ok(()) };
        loop {
            let _turn = self.turn().await?;
            if !checkpoints::shrink(shortcut).await? {
                return Ok(());
            }
        }
    }

    /// Vacuums SQLite's file if needed. On PostgreSQL that is left to the administrator.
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

    /// Runs `commit`, which writes about `bytes`. False if the caller must fall back to the driver.
    async fn by_shortcut(
        &self,
        bytes: usize,
        commit: impl FnOnce(&Shortcut) -> bool,
    ) -> Result<bool, StoreError> {
        let Some(shortcut) = &self.shortcut else { return Ok(false) };
        let mut checkpoints = self.turn().await?;
        Ok(checkpoints.make_room(shortcut, bytes).await && commit(shortcut))
    }

    /// Takes the writer lock. The timeout keeps a caller from waiting for every earlier caller to
    /// fail when the database is stuck.
    async fn turn(&self) -> Result<MutexGuard<'_, Checkpoints>, sqlx::Error> {
        in_time(async { Ok(self.queue.lock().await) }).await
    }

    async fn begin(&self, pool: &AnyPool) -> Result<Chain<'_>, StoreError> {
        let turn = self.turn().await?;
        let mut transaction = in_time(pool.begin()).await?;
        let (seq, hash, key_check): (i64, String, String) = sqlx::query_as(self.take_head)
            .fetch_one(Sql(&mut transaction))
            .await
            .in_row("store", 1, None)?;
        if key_check != self.key_check {
            return Err(Cause::KeyRotated.into());
        }
        let hash = hash.parse().map_err(|_| Cause::Damaged).in_row("store", 1, None)?;
        Ok(Chain { transaction, seq, hash, _turn: turn })
    }
}

/// A transaction and its current audit chain head. Rolls back when dropped.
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
        let mut evidence_rows = sqlx::query(insert("audit_evidence", with_evidence, 2));
        for Prepared { json, evidence } in entries {
            self.seq += 1;
            self.hash = link(&self.hash, self.seq, &json);
            audit = audit.bind(self.seq).bind(json).bind(self.hash.to_string());
            if let Some(evidence) = evidence {
                evidence_rows = evidence_rows.bind(self.seq).bind(evidence);
            }
        }
        audit.execute(self.sql()).await?;
        if with_evidence > 0 {
            evidence_rows.execute(self.sql()).await?;
        }
        Ok(())
    }

    /// Commits `entry` and its deletion together, which needs as much room as keeping it would.
    pub(crate) async fn rehearse(mut self, entry: Prepared) -> Result<(), StoreError> {
        let head = (self.seq, self.hash);
        self.append(vec![entry]).await?;
        for delete in
            ["DELETE FROM audit_evidence WHERE seq = $1", "DELETE FROM audit WHERE seq = $1"]
        {
            sqlx::query(delete).bind(self.seq).execute(self.sql()).await?;
        }
        (self.seq, self.hash) = head;
        self.commit().await
    }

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

/// Builds `INSERT INTO table VALUES ($1, $2), ($3, $4)` for the given dimensions.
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
