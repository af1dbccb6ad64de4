//! Write transactions. Each holds the head of the audit chain from its first statement.

use std::fmt::Write as _;

use countersign_core::digest::Digest;
use sqlx::{Any, AnyConnection, AnyPool, AssertSqlSafe, Transaction};
use tokio::sync::{Mutex, MutexGuard};

use super::audit::{Prepared, link};
use super::error::Cause;
use super::{Entry, Store, StoreError};

/// The connections that write.
pub(super) struct Writers {
    synced: AnyPool,
    unsynced: AnyPool,
    /// The database would make them take turns anyway, but by sleeping, and unfairly.
    queue: Mutex<()>,
}

impl Writers {
    pub(super) fn new(synced: AnyPool, unsynced: AnyPool) -> Self {
        Self { synced, unsynced, queue: Mutex::new(()) }
    }

    /// Begins a transaction whose commit does not wait for the disk.
    pub(super) async fn begin_unsynced(&self) -> Result<Chain<'_>, StoreError> {
        self.begin(&self.unsynced).await
    }

    pub(super) async fn checkpoint(&self) -> Result<(), StoreError> {
        let _turn = self.queue.lock().await;
        sqlx::raw_sql("PRAGMA wal_checkpoint(TRUNCATE)").execute(&self.synced).await?;
        Ok(())
    }

    pub(super) async fn close(&self) {
        self.unsynced.close().await;
        self.synced.close().await;
    }

    async fn begin(&self, pool: &AnyPool) -> Result<Chain<'_>, StoreError> {
        let turn = self.queue.lock().await;
        let mut transaction = pool.begin().await?;
        let (seq, hash): (i64, String) =
            sqlx::query_as("UPDATE store SET id = id RETURNING audit_seq, audit_hash")
                .fetch_one(&mut *transaction)
                .await?;
        let hash = hash.parse().map_err(|_| Cause::Damaged)?;
        Ok(Chain { transaction, seq, hash, _turn: turn })
    }
}

/// A transaction, and the end of the audit chain within it. Dropped, it rolls back.
pub(super) struct Chain<'a> {
    transaction: Transaction<'static, Any>,
    seq: i64,
    hash: Digest,
    _turn: MutexGuard<'a, ()>,
}

impl Chain<'_> {
    /// Appends `entries`, with one statement for each table.
    pub(super) async fn append(&mut self, entries: Vec<Prepared>) -> Result<(), StoreError> {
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
        audit.execute(&mut *self.transaction).await?;
        if with_evidence > 0 {
            beside.execute(&mut *self.transaction).await?;
        }
        Ok(())
    }

    pub(super) async fn commit(mut self) -> Result<(), StoreError> {
        sqlx::query("UPDATE store SET audit_seq = $1, audit_hash = $2")
            .bind(self.seq)
            .bind(self.hash.to_string())
            .execute(&mut *self.transaction)
            .await?;
        Ok(self.transaction.commit().await?)
    }
}

/// A change of state and its audit entries, on disk together or not at all.
pub(super) struct Write<'a> {
    store: &'a Store,
    chain: Chain<'a>,
}

impl Store {
    pub(super) async fn write(&self) -> Result<Write<'_>, StoreError> {
        Ok(Write { store: self, chain: self.writers.begin(&self.writers.synced).await? })
    }
}

impl Write<'_> {
    pub(super) fn sql(&mut self) -> &mut AnyConnection {
        &mut self.chain.transaction
    }

    /// Appends `entry`, and gives its number.
    pub(super) async fn audit(&mut self, entry: Entry) -> Result<i64, StoreError> {
        self.chain.append(vec![self.store.prepare(entry)?]).await?;
        Ok(self.chain.seq)
    }

    /// Appends entries that were prepared earlier.
    pub(super) async fn append(&mut self, entries: Vec<Prepared>) -> Result<(), StoreError> {
        self.chain.append(entries).await
    }

    pub(super) async fn commit(self) -> Result<(), StoreError> {
        self.chain.commit().await
    }
}

/// `INSERT INTO table VALUES ($1, $2), ($3, $4)`, for so many rows and columns.
fn insert(table: &'static str, rows: usize, columns: usize) -> AssertSqlSafe<String> {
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
