//! Reading the audit log back, and erasing what lies beside it.

use std::collections::VecDeque;

use countersign_core::catalog::Catalog;
use countersign_core::digest::Digest;
use countersign_core::evidence::Evidence;

use super::error::Cause;
use super::write::Write;
use super::{Entry, Event, Store, StoreError};

/// How many rows are held at once, however long the log is.
const PAGE: i64 = 256;

/// One row of the log, as it is stored. Nothing about it has been checked.
pub struct Row {
    pub seq: i64,
    pub text: String,
    pub hash: String,
    sealed_evidence: Option<Vec<u8>>,
}

/// What lies beside an entry.
pub enum Beside {
    /// The entry made no decision.
    Nothing,
    Evidence(Evidence),
    /// Erased, if a later entry says so.
    Missing,
    /// It does not open, or is not what the entry names.
    Damaged,
}

/// Goes through the log in order, a page at a time.
pub struct Rows<'a> {
    store: &'a Store,
    with_evidence: bool,
    after: i64,
    page: VecDeque<Row>,
}

impl Rows<'_> {
    pub async fn next(&mut self) -> Result<Option<Row>, StoreError> {
        if self.page.is_empty() {
            let select = sqlx::query_as(
                "SELECT audit.seq, entry, hash, evidence
                 FROM audit LEFT JOIN audit_evidence ON $1 = 1 AND audit_evidence.seq = audit.seq
                 WHERE audit.seq > $2 ORDER BY audit.seq LIMIT $3",
            );
            let select = select.bind(i64::from(self.with_evidence)).bind(self.after).bind(PAGE);
            let rows = select.fetch_all(&self.store.readers).await?.into_iter();
            self.page.extend(rows.map(|(seq, text, hash, sealed_evidence)| Row {
                seq,
                text,
                hash,
                sealed_evidence,
            }));
        }
        Ok(self.page.pop_front().inspect(|row| self.after = row.seq))
    }
}

impl Row {
    pub fn entry(&self) -> Result<Entry, StoreError> {
        serde_json::from_str(&self.text).map_err(|_| Cause::Entry(self.seq).into())
    }
}

impl Store {
    /// The rows after number `after`.
    pub fn rows(&self, after: i64, with_evidence: bool) -> Rows<'_> {
        Rows { store: self, with_evidence, after, page: VecDeque::new() }
    }

    /// The number and hash of the last entry, according to the store's own note of it.
    pub async fn head(&self) -> Result<(i64, String), StoreError> {
        Ok(sqlx::query_as("SELECT audit_seq, audit_hash FROM store")
            .fetch_one(&self.readers)
            .await?)
    }

    /// The evidence of `entry`, whose `row` was read with it.
    pub fn beside(&self, row: &Row, entry: &Entry) -> Beside {
        match (entry.evidence, &row.sealed_evidence) {
            (None, _) => Beside::Nothing,
            (Some(_), None) => Beside::Missing,
            (Some(digest), Some(sealed)) => {
                let json = self
                    .key
                    .open("evidence", sealed)
                    .ok()
                    .filter(|json| Digest::of(json) == digest);
                json.and_then(|json| serde_json::from_slice(&json).ok())
                    .map_or(Beside::Damaged, Beside::Evidence)
            }
        }
    }

    /// The component, settings or catalog with this `digest`, if it is stored and whole.
    pub async fn artifact(&self, digest: Digest) -> Result<Option<Vec<u8>>, StoreError> {
        let select = sqlx::query_scalar("SELECT content FROM artifacts WHERE digest = $1")
            .bind(digest.to_string());
        let content: Option<Vec<u8>> = select.fetch_optional(&self.readers).await?;
        Ok(content.filter(|content| Digest::of(content) == digest))
    }

    /// Every stored catalog that is whole.
    pub async fn catalogs(&self) -> Result<Vec<Catalog>, StoreError> {
        let select = sqlx::query_scalar::<_, String>(
            "SELECT digest FROM artifacts WHERE substr(content, 1, 12) = $1",
        );
        let digests = select.bind(br#"{"entities":"#.to_vec()).fetch_all(&self.readers).await?;
        let mut catalogs = Vec::new();
        for digest in digests {
            let Ok(digest) = digest.parse() else { continue };
            let content = self.artifact(digest).await?;
            catalogs.extend(content.and_then(|it| serde_json::from_slice::<Catalog>(&it).ok()));
        }
        Ok(catalogs)
    }

    /// Deletes the evidence of the entries numbered `seqs`, and logs that it did.
    pub async fn erase_evidence(&self, seqs: Vec<i64>) -> Result<(), StoreError> {
        let mut write = self.write().await?;
        for seq in &seqs {
            sqlx::query("DELETE FROM audit_evidence WHERE seq = $1")
                .bind(seq)
                .execute(write.sql())
                .await?;
        }
        write.audit(Entry { erased: seqs, ..Entry::new(Event::Erase) }).await?;
        write.commit().await
    }

    /// Deletes the card `id` and logs that it did, unless this is a `trial`. `Some(false)` if it
    /// stays because it is pending or running, and `None` if it is gone already.
    pub async fn erase_card(&self, id: &str, trial: bool) -> Result<Option<bool>, StoreError> {
        let mut write = self.write().await?;
        let select =
            sqlx::query_scalar::<_, Option<i64>>("SELECT due_at FROM cards WHERE id = $1").bind(id);
        match select.fetch_optional(write.sql()).await? {
            Some(None) if !trial => {}
            found => return Ok(found.map(|due_at| due_at.is_none())),
        }
        write.delete_card(id).await?;
        write.audit(Entry { card: Some(id.into()), ..Entry::new(Event::Erase) }).await?;
        write.commit().await?;
        Ok(Some(true))
    }

    /// Clears SQLite's files of deleted rows. They linger in the write-ahead log, and in a store
    /// from an earlier release also in unused parts of its pages, until it is rewritten once.
    pub(crate) async fn forget_deleted(&self) -> Result<(), StoreError> {
        self.writers.vacuum_once().await?;
        self.writers.checkpoint().await
    }
}

impl Write<'_> {
    /// Deletes the closed card `id`, and its run if that has no other card.
    pub(super) async fn delete_card(&mut self, id: &str) -> Result<(), StoreError> {
        for delete in [
            "DELETE FROM verifications WHERE card = $1",
            "DELETE FROM card_records WHERE card = $1",
            "DELETE FROM runs WHERE id IN (SELECT run FROM cards WHERE id = $1)
             AND NOT EXISTS (SELECT 1 FROM cards WHERE run = runs.id AND cards.id <> $1)",
            "DELETE FROM cards WHERE id = $1",
        ] {
            sqlx::query(delete).bind(id).execute(self.sql()).await?;
        }
        Ok(())
    }
}
