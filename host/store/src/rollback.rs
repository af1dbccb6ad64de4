//! Noticing that the store has gone back in time, and closing whatever could then run twice.
//!
//! Every synced transaction compares the database with the [mark](super::mark) before it changes
//! anything, and moves the mark after its commit. Entries that change no state are synced
//! within a second, and only then marked, so that a power cut leaves the database no further back
//! than the mark.

use std::sync::Weak;
use std::time::Duration;

use countersign_core::card::Receipt;
use countersign_core::sync::lock;
use sqlx::any::AnyArguments;
use sqlx::query::QueryAs;
use sqlx::{Any, AssertSqlSafe};

use super::cards::proposal_of;
use super::mark::{Mark, Provenance, covers};
use super::write::Write;
use super::{Entry, Event, Head, Proposal, Store, StoreError};

const MARK_INTERVAL: Duration = Duration::from_secs(1);

const CARD_MAY_HAVE_RUN: &str = "The gateway's store was restored or copied from a time when this \
    card was open, so it may have been sent since. Check in the application.";
const RUN_MAY_HAVE_MOVED: &str = "The gateway's store was restored or copied from a time when this \
    run was waiting, so it may have gone on since. Check in the application.";

/// How the database differs from the one that was last written to.
#[derive(Clone, Copy, Debug)]
enum Rollback {
    /// Its log does not reach this head, which it once had.
    Behind(Head),
    /// It came from a backup, and nothing says how far the original went.
    Restored,
    /// The state folder was copied to another place. Nothing is lost, but there may be two.
    Copied,
}

/// The database, compared with the mark.
struct Comparison {
    /// How far the database has come.
    current: Mark,
    /// The most rollbacks that either of them knows of.
    rollbacks: i64,
    /// The id that the table `store` has now, and whether its row records one.
    table_id: i64,
    has_table_id: bool,
    rollback: Option<Rollback>,
}

/// `audit_seq`, `audit_hash`, `rollbacks`, `table_id`, the table's present id, and the hash of the
/// entry at the mark.
type Row = (i64, String, i64, Option<i64>, i64, Option<String>);

impl Store {
    /// Begins a synced transaction. If the store was rolled back, that is dealt with first.
    pub(super) async fn write(&self) -> Result<Write<'_>, StoreError> {
        let (mut write, comparison) = self.begin_and_compare().await?;
        let Some(rollback) = comparison.rollback else { return Ok(write) };
        write.rollbacks = comparison.rollbacks + 1;
        // Gateways cache by these versions, so none that the lost history used may come again.
        let update = sqlx::query(
            "UPDATE store SET rollbacks = $1, table_id = $2,
                              credentials_version = $3, switches_version = $3",
        );
        let update = update.bind(write.rollbacks).bind(comparison.table_id);
        update.bind(write.rollbacks << 32).execute(write.sql()).await?;
        // A log that was cut by hand may leave rows under the numbers that come next.
        for delete in [
            "DELETE FROM audit_evidence WHERE seq > $1",
            "DELETE FROM policy_loads WHERE audit_seq > $1",
            "DELETE FROM names WHERE since_seq > $1",
        ] {
            sqlx::query(delete).bind(comparison.current.head.seq).execute(write.sql()).await?;
        }
        write.audit(rollback.entry()).await?;
        self.close_open_cards(&mut write).await?;
        self.stop_waiting_runs(&mut write, RUN_MAY_HAVE_MOVED).await?;
        self.repeat_revocations(&mut write, comparison.current).await?;
        write.commit().await?;
        lock(&self.kept).clear();
        rollback.report(comparison.current.head);
        Ok(self.begin_and_compare().await?.0)
    }

    /// Brings the mark up to the log's head. If the store was rolled back, that is dealt with.
    pub async fn update_mark(&self) -> Result<(), StoreError> {
        // The mark is read first, since it could otherwise move past the row that was read.
        let marked = self.mark.read()?;
        let row = self.select_for(marked).fetch_one(&self.readers).await?;
        let comparison = self.compare(marked, row);
        if comparison.rollback.is_some() {
            return self.write().await.map(drop);
        }
        if !covers(marked, comparison.current) {
            let mut write = self.write().await?;
            sqlx::query("UPDATE store SET synced_seq = audit_seq").execute(write.sql()).await?;
            write.commit().await?;
        }
        // Only once there is a mark, since a store with this id and no mark is from a backup.
        if !comparison.has_table_id {
            let mut write = self.write().await?;
            let update = sqlx::query("UPDATE store SET table_id = $1").bind(comparison.table_id);
            update.execute(write.sql()).await?;
            write.commit().await?;
        }
        Ok(())
    }

    /// Keeps the mark up with every replica's entries, until the store is closed or dropped.
    pub async fn keep_mark_current(store: Weak<Self>) {
        loop {
            tokio::time::sleep(MARK_INTERVAL).await;
            let Some(store) = store.upgrade().filter(|it| !it.readers.0.is_closed()) else {
                return;
            };
            // The next write meets the same failure, and reports it.
            if let Err(error) = store.update_mark().await {
                tracing::debug!(%error, "the mark was not updated");
            }
        }
    }

    /// Logs that the operator accepts the rollbacks so far.
    pub async fn accept_rollback(&self) -> Result<(), StoreError> {
        let mut write = self.write().await?;
        write.audit(Entry::new(Event::AcceptRollback)).await?;
        write.commit().await
    }

    async fn begin_and_compare(&self) -> Result<(Write<'_>, Comparison), StoreError> {
        let mut write = self.begin().await?;
        let marked = self.mark.read()?;
        let row = self.select_for(marked).fetch_one(write.sql()).await?;
        let comparison = self.compare(marked, row);
        write.rollbacks = comparison.current.rollbacks;
        Ok((write, comparison))
    }

    fn select_for(
        &self,
        marked: Option<(Mark, Provenance)>,
    ) -> QueryAs<'static, Any, Row, AnyArguments> {
        let table_id = if self.is_sqlite() { "store.id" } else { "CAST(store.tableoid AS BIGINT)" };
        let select = sqlx::query_as(AssertSqlSafe(format!(
            "SELECT audit_seq, audit_hash, rollbacks, table_id, {table_id}, audit.hash
             FROM store LEFT JOIN audit ON audit.seq = $1"
        )));
        select.bind(marked.map_or(0, |(mark, _)| mark.head.seq))
    }

    fn compare(&self, marked: Option<(Mark, Provenance)>, row: Row) -> Comparison {
        let (seq, hash, rollbacks, recorded_id, table_id, hash_at_mark) = row;
        let current =
            Mark { rollbacks, head: Head { seq, hash: hash.parse().unwrap_or_default() } };
        let rollback = match marked {
            Some((mark, _)) if current.is_behind(mark, hash_at_mark.as_deref()) => {
                Some(Rollback::Behind(mark.head))
            }
            _ if recorded_id.is_some_and(|id| id != table_id) => Some(Rollback::Restored),
            // A replica's state folder may be new, or a copy. Its database is somewhere else.
            _ if !self.is_sqlite() => None,
            Some((_, Provenance::Original)) => None,
            Some((_, Provenance::Restored)) => Some(Rollback::Restored),
            Some((_, Provenance::Copied)) => Some(Rollback::Copied),
            None => recorded_id.map(|_| Rollback::Restored),
        };
        let rollbacks = marked.map_or(rollbacks, |(mark, _)| mark.rollbacks.max(rollbacks));
        Comparison { current, rollbacks, table_id, has_table_id: recorded_id.is_some(), rollback }
    }

    /// Expires the pending cards and interrupts the running ones. Each record that has no receipt
    /// is `unknown`, and stays counted in its budgets.
    async fn close_open_cards(&self, write: &mut Write<'_>) -> Result<(), StoreError> {
        let close = sqlx::query_as(
            "UPDATE cards SET due_at = NULL,
                 status = CASE status WHEN 'running' THEN 'interrupted' ELSE 'expired' END,
                 expires_at = CASE WHEN status <> 'running' AND expires_at > $1
                              THEN $1 ELSE expires_at END
             WHERE status IN ('awaiting_confirmation', 'running')
             RETURNING id, person, status, proposal",
        );
        let closed: Vec<(String, String, String, Vec<u8>)> =
            close.bind(self.now().as_millisecond()).fetch_all(write.sql()).await?;
        let unknown = Receipt::Unknown { message: CARD_MAY_HAVE_RUN.into() };
        for (card, person, status, sealed) in closed {
            // A card that cannot be decrypted cannot run either, and must not stop this.
            let proposal = self.unseal::<Proposal>(&proposal_of(&card, &person), &sealed).ok();
            for place in 0..proposal.as_ref().map_or(0, |it| it.pins.len().max(1)) {
                self.put_receipt(write, &card, place, &unknown).await?;
            }
            self.release_unsent(write, &card).await?;
            let event = if status == "expired" { Event::Expire } else { Event::Interrupt };
            let entry = Entry {
                person: Some(person),
                tenant: proposal.as_ref().and_then(|it| it.tenant.clone()),
                process: proposal.map(|it| it.shown.process),
                card: Some(card),
                outcome: Some("rollback".into()),
                ..Entry::new(event)
            };
            write.audit(entry).await?;
        }
        Ok(())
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
