//! Rollback detection.
//!
//! Every synced transaction compares the database with the [mark](crate::db::mark) before it
//! changes anything, and advances the mark after its commit. Entries that change no state are
//! synced within a second, and only then marked, so a power cut never leaves the database behind
//! the mark.

use async_trait::async_trait;
use countersign_core::digest::Digest;
use countersign_core::sync::lock;

use crate::damage::InRow;
use crate::db::Db;
use crate::db::mark::{Mark, Provenance, covers};
use crate::db::raw::{RawQuery, RawRow};
use crate::db::write::Write;
use crate::entry::{Entry, Event};
use crate::error::StoreError;
use crate::head::Head;

/// After a rollback, closes anything that could run twice and reapplies lost revocations.
#[async_trait]
pub(crate) trait Recovery: Send + Sync {
    /// `found` is the database's position after the rollback.
    async fn recover(&self, db: &Db, write: &mut Write<'_>, found: Mark) -> Result<(), StoreError>;
}

/// How the database differs from the one that was last written to.
#[derive(Clone, Copy, Debug)]
enum Rollback {
    /// The log has lost this head, which the mark recorded.
    Behind(Head),
    /// It was restored from a backup, and the original's head is unknown.
    Restored,
    /// The state folder was copied elsewhere. Nothing is lost, but both copies may be in use.
    Copied,
}

struct Comparison {
    /// The database's position.
    current: Mark,
    /// The greater of the database's and the mark's rollback counts.
    rollbacks: i64,
    /// The current id of the `store` table, and whether its row has one recorded.
    table_id: i64,
    has_table_id: bool,
    rollback: Option<Rollback>,
}

impl Db {
    /// Begins a synced transaction, first recovering from a rollback if there was one.
    pub(crate) async fn write(&self) -> Result<Write<'_>, StoreError> {
        if self.is_scratch {
            return self.begin().await;
        }
        let (mut write, comparison) = self.begin_and_compare().await?;
        let Some(rollback) = comparison.rollback else { return Ok(write) };
        write.rollbacks = comparison.rollbacks + 1;
        // Gateways key their caches by these versions, so none from the lost history may recur.
        let update = sqlx::query(
            "UPDATE store SET rollbacks = $1, table_id = $2,
                              credentials_version = $3, switches_version = $3",
        );
        let update = update.bind(write.rollbacks).bind(comparison.table_id);
        update.bind(write.rollbacks << 32).execute(write.sql()).await?;
        // A manually truncated log may leave rows with sequence numbers that will be reused.
        for delete in [
            "DELETE FROM audit_evidence WHERE seq > $1",
            "DELETE FROM policy_loads WHERE audit_seq > $1",
            "DELETE FROM names WHERE since_seq > $1",
        ] {
            sqlx::query(delete).bind(comparison.current.head.seq).execute(write.sql()).await?;
        }
        write.audit(rollback.entry()).await?;
        self.recovery.recover(self, &mut write, comparison.current).await?;
        write.commit().await?;
        lock(&self.kept).clear();
        rollback.report(comparison.current.head);
        Ok(self.begin_and_compare().await?.0)
    }

    /// Advances the mark to the log's head, first recovering from a rollback if there was one.
    pub(crate) async fn update_mark(&self) -> Result<(), StoreError> {
        if self.is_scratch {
            return Ok(());
        }
        let (marked, comparison) = self.read_and_compare().await?;
        if comparison.rollback.is_some() {
            return self.write().await.map(drop);
        }
        if !covers(marked, comparison.current) {
            let mut write = self.write().await?;
            sqlx::query("UPDATE store SET synced_seq = audit_seq").execute(write.sql()).await?;
            write.commit().await?;
        }
        // Record the id only once a mark exists: an id without a mark signals a restored backup.
        if !comparison.has_table_id {
            let mut write = self.write().await?;
            let update = sqlx::query("UPDATE store SET table_id = $1").bind(comparison.table_id);
            update.execute(write.sql()).await?;
            write.commit().await?;
        }
        Ok(())
    }

    /// Like [`Db::update_mark`], but a mark that only lags is no error. A store on a full disk can
    /// then be read and pruned.
    pub(crate) async fn check_mark(&self) -> Result<(), StoreError> {
        let Err(error) = self.update_mark().await else { return Ok(()) };
        let (_, comparison) = self.read_and_compare().await?;
        if comparison.rollback.is_some() || !comparison.has_table_id {
            return Err(error);
        }
        tracing::warn!(%error, "the mark lacks the log's last entries");
        Ok(())
    }

    async fn read_and_compare(
        &self,
    ) -> Result<(Option<(Mark, Provenance)>, Comparison), StoreError> {
        // The mark is read first, since it could otherwise move past the row that was read.
        let marked = self.mark.read()?;
        let row = self.select_for(marked).fetch_one(&self.readers).await?;
        Ok((marked, self.compare(marked, &row).in_row("store", 1, None)?))
    }

    async fn begin_and_compare(&self) -> Result<(Write<'_>, Comparison), StoreError> {
        let mut write = self.begin().await?;
        let marked = self.mark.read()?;
        let row = self.select_for(marked).fetch_one(write.sql()).await?;
        let comparison = self.compare(marked, &row).in_row("store", 1, None)?;
        write.rollbacks = comparison.current.rollbacks;
        Ok((write, comparison))
    }

    fn select_for(&self, marked: Option<(Mark, Provenance)>) -> RawQuery {
        let table_id = if self.is_sqlite() { "store.id" } else { "CAST(store.tableoid AS BIGINT)" };
        let select = self.select(
            &["audit_seq", "audit_hash", "rollbacks", "table_id", table_id, "audit.hash"],
            "FROM store LEFT JOIN audit ON audit.seq = $1",
        );
        select.bind(marked.map_or(0, |(mark, _)| mark.head.seq))
    }

    fn compare(
        &self,
        marked: Option<(Mark, Provenance)>,
        row: &RawRow,
    ) -> Result<Comparison, StoreError> {
        let (seq, hash, rollbacks) = (row.number(0)?, row.text(1)?, row.number(2)?);
        let (recorded_id, table_id) = (row.optional(3, RawRow::number)?, row.number(4)?);
        // What is no hash at all is damage, which `audit verify` reports, and not another history.
        let hash_at_mark = row.text(5).ok().filter(|hash| hash.parse::<Digest>().is_ok());
        let current =
            Mark { rollbacks, head: Head { seq, hash: hash.parse().unwrap_or_default() } };
        let rollback = match marked {
            Some((mark, _)) if current.is_behind(mark, hash_at_mark.as_deref()) => {
                Some(Rollback::Behind(mark.head))
            }
            _ if recorded_id.is_some_and(|id| id != table_id) => Some(Rollback::Restored),
            // With PostgreSQL, a new or copied state folder says nothing about the database.
            _ if !self.is_sqlite() => None,
            Some((_, Provenance::Original)) => None,
            Some((_, Provenance::Restored)) => Some(Rollback::Restored),
            Some((_, Provenance::Copied)) => Some(Rollback::Copied),
            None => recorded_id.map(|_| Rollback::Restored),
        };
        let rollbacks = marked.map_or(rollbacks, |(mark, _)| mark.rollbacks.max(rollbacks));
        Ok(Comparison {
            current,
            rollbacks,
            table_id,
            has_table_id: recorded_id.is_some(),
            rollback,
        })
    }
}

impl Rollback {
    fn entry(self) -> Entry {
        match self {
            Self::Behind(head) => Entry { reached: Some(head), ..Entry::new(Event::Rollback) },
            Self::Restored => Entry::new(Event::Rollback),
            Self::Copied => Entry::new(Event::Copy),
        }
    }

    fn report(self, found: Head) {
        let closed = "its open cards and waiting runs were closed";
        let next = "see `countersign audit verify`";
        match self {
            Self::Behind(head) => tracing::error!(
                reached = head.seq,
                found = found.seq,
                "the store was rolled back, so {closed}; {next}"
            ),
            Self::Restored => tracing::error!("the store is from a backup, so {closed}; {next}"),
            Self::Copied => tracing::warn!("the state folder is a copy, so {closed}"),
        }
    }
}
