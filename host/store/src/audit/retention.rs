//! Pruning the start of the audit log.
//!
//! One commit moves the log's start and logs the move. Earlier rows, which nothing reads any more,
//! are then deleted a page at a time so that gateways can keep writing.

use std::collections::BTreeSet;

use crate::audit::Audit;
use crate::entry::{Entry, Event};
use crate::error::StoreError;
use crate::head::Head;

const PAGE: i64 = 512;
/// A page ends once it has this much, since SQLite logs zeroes in the place of all that it deletes.
const PAGE_BYTES: i64 = 2 << 20;

/// Lets PostgreSQL use the room of the deleted rows at once. It blocks no reader or writer.
const VACUUM: &str = "VACUUM (SKIP_LOCKED) audit, audit_evidence, cards, card_summaries, \
    card_records, sent_changes, verifications, runs";

impl Audit<'_> {
    /// The last pruned entry, or the empty head if nothing was pruned.
    pub async fn start(self) -> Result<Head, StoreError> {
        let select = sqlx::query_as("SELECT pruned_seq, pruned_hash FROM store");
        let (seq, hash): (i64, Option<String>) = select.fetch_one(&self.db.readers).await?;
        Ok(Head { seq, hash: hash.and_then(|it| it.parse().ok()).unwrap_or_default() })
    }

    /// Deletes the log up to `last`, and gives the room back. Works on a full disk, if a gateway
    /// has set a reserve aside.
    pub(crate) async fn delete_through(self, last: Head) -> Result<(), StoreError> {
        if self.next_page(last).await?.is_none() && last.seq <= self.start().await?.seq {
            return Ok(());
        }
        let reserve = self.db.release_reserve().await.unwrap_or_else(|error| {
            tracing::warn!(%error, "the room that was set aside for pruning was not freed");
            None
        });
        let delete = async {
            self.start_after(last).await?;
            self.sweep().await?;
            self.db.writers.shrink().await?;
            self.db.maintain(VACUUM).await?;
            self.db.writers.checkpoint().await
        };
        let deleted = delete.await;
        if let Some(reserve) = reserve {
            drop(reserve);
            self.db.fill_reserve().await;
        }
        deleted
    }

    /// Purges deleted rows from SQLite's files. The first time, that may block writes.
    pub async fn purge_deleted(self) -> Result<(), StoreError> {
        self.db.purge_deleted().await
    }

    /// Moves the log's start to just after `last`. The start never moves back.
    async fn start_after(self, last: Head) -> Result<(), StoreError> {
        let mut write = self.db.write().await?;
        let update =
            sqlx::query("UPDATE store SET pruned_seq = $1, pruned_hash = $2 WHERE pruned_seq < $1");
        let update = update.bind(last.seq).bind(last.hash.to_string());
        if update.execute(write.sql()).await?.rows_affected() == 0 {
            return Ok(());
        }
        write.prune_loads(last.seq).await?;
        write.audit(Entry { pruned: Some(last), ..Entry::new(Event::Prune) }).await?;
        write.commit().await
    }

    /// Deletes the entries before the log's start, their evidence, and the closed cards that they
    /// refer to, since an erasure could not find those cards afterwards.
    pub async fn sweep(self) -> Result<(), StoreError> {
        let start = self.start().await?;
        // Each is read before taking the write lock, so that gateways can write between pages.
        while let Some((last, cards)) = self.next_page(start).await? {
            let mut write = self.db.write().await?;
            for card in cards {
                write.delete_card(&card).await?;
            }
            for delete in
                ["DELETE FROM audit_evidence WHERE seq <= $1", "DELETE FROM audit WHERE seq <= $1"]
            {
                sqlx::query(delete).bind(last).execute(write.sql()).await?;
            }
            write.commit().await?;
        }
        Ok(())
    }

    /// The number of the last of the oldest few entries up to `end`, and the cards that they name.
    async fn next_page(self, end: Head) -> Result<Option<(i64, BTreeSet<String>)>, StoreError> {
        let select = self.db.select(
            &["audit.seq", "entry", "length(evidence)"],
            "FROM audit LEFT JOIN audit_evidence ON audit_evidence.seq = audit.seq
             WHERE audit.seq > 0 AND audit.seq <= $1 ORDER BY audit.seq LIMIT $2",
        );
        let (mut last, mut cards, mut bytes) = (None, BTreeSet::new(), 0);
        for row in select.bind(end.seq).bind(PAGE).fetch_all(&self.db.readers).await? {
            let text = row.lossy(1);
            bytes += text.len() as i64 + row.number(2).unwrap_or_default();
            let card = serde_json::from_str::<Entry>(&text).ok().and_then(|entry| entry.card);
            if let Some(card) = card.filter(|card| cards.insert(card.clone())) {
                let select = self.db.select(&["length(proposal)"], "FROM cards WHERE id = $1");
                let size = select.bind(card).fetch_optional(&self.db.readers).await?;
                bytes += size.and_then(|row| row.number(0).ok()).unwrap_or_default();
            }
            last = Some(row.number(0)?);
            if bytes >= PAGE_BYTES {
                break;
            }
        }
        Ok(last.map(|last| (last, cards)))
    }
}
