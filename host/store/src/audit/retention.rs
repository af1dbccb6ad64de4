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

impl Audit<'_> {
    /// The last pruned entry, or the empty head if nothing was pruned.
    pub async fn start(self) -> Result<Head, StoreError> {
        let select = sqlx::query_as("SELECT pruned_seq, pruned_hash FROM store");
        let (seq, hash): (i64, Option<String>) = select.fetch_one(&self.db.readers).await?;
        Ok(Head { seq, hash: hash.and_then(|it| it.parse().ok()).unwrap_or_default() })
    }

    /// Moves the log's start to just after `last`. The start never moves back.
    pub async fn start_after(self, last: Head) -> Result<(), StoreError> {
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
        loop {
            // Read before taking the write lock, so that gateways can write between pages.
            let select = sqlx::query_as::<_, (i64, String)>(
                "SELECT seq, entry FROM audit WHERE seq > 0 AND seq <= $1 ORDER BY seq LIMIT $2",
            );
            let page = select.bind(start.seq).bind(PAGE).fetch_all(&self.db.readers).await?;
            let Some(&(last, _)) = page.last() else { return self.db.purge_deleted().await };
            let card = |text| serde_json::from_str::<Entry>(text).ok()?.card;
            let cards = BTreeSet::from_iter(page.iter().filter_map(|(_, text)| card(text)));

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
    }
}
