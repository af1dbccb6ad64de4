//! Reading the audit log, and erasing evidence.

use std::collections::VecDeque;

use countersign_core::catalog::Catalog;
use countersign_core::digest::Digest;
use countersign_core::evidence::Evidence;

use crate::audit::Audit;
use crate::damage::InRow;
use crate::db::Db;
use crate::db::raw::RawRow;
use crate::entry::{Entry, Event};
use crate::error::{Cause, StoreError};

/// Rows fetched per query, which bounds memory use.
const PAGE: i64 = 256;
const PAGE_WITH_EVIDENCE: i64 = 32;

/// A stored row of the log, not yet verified.
pub struct Row {
    pub seq: i64,
    pub text: String,
    pub hash: String,
    sealed_evidence: Option<Vec<u8>>,
}

/// The state of an entry's evidence.
#[expect(clippy::large_enum_variant, reason = "one is held at a time")]
pub enum StoredEvidence {
    /// The entry made no decision.
    Nothing,
    Evidence(Evidence),
    /// Legitimate only if a later entry records the erasure.
    Missing,
    /// It fails to decrypt or parse, or does not match the entry's digest.
    Damaged,
}

/// A paging cursor over the log, in order.
pub struct Rows<'a> {
    db: &'a Db,
    with_evidence: bool,
    after: i64,
    page: VecDeque<Row>,
}

impl Rows<'_> {
    pub async fn next(&mut self) -> Result<Option<Row>, StoreError> {
        if self.page.is_empty() {
            let select = self.db.select(
                &["audit.seq", "entry", "hash", "evidence"],
                "FROM audit LEFT JOIN audit_evidence ON $1 = 1 AND audit_evidence.seq = audit.seq
                 WHERE audit.seq > $2 ORDER BY audit.seq LIMIT $3",
            );
            let page = if self.with_evidence { PAGE_WITH_EVIDENCE } else { PAGE };
            let select = select.bind(i64::from(self.with_evidence)).bind(self.after).bind(page);
            for row in select.fetch_all(&self.db.readers).await? {
                self.page.push_back(Row {
                    seq: row.number(0).in_row("audit", row.lossy(0), None)?,
                    // Text that is not UTF-8 is no entry, even if the rest of it would parse.
                    text: row.text(1).unwrap_or_default(),
                    hash: row.lossy(2),
                    sealed_evidence: row.optional(3, RawRow::bytes)?,
                });
            }
        }
        Ok(self.page.pop_front().inspect(|row| self.after = row.seq))
    }
}

impl Row {
    pub fn entry(&self) -> Result<Entry, StoreError> {
        serde_json::from_str(&self.text).map_err(|_| Cause::Entry(self.seq).into())
    }
}

impl<'a> Audit<'a> {
    /// The rows after number `after`.
    pub fn rows(self, after: i64, with_evidence: bool) -> Rows<'a> {
        Rows { db: self.db, with_evidence, after, page: VecDeque::new() }
    }

    /// The number and hash of the last entry, as recorded in the `store` table.
    pub async fn head(self) -> Result<(i64, String), StoreError> {
        Ok(sqlx::query_as("SELECT audit_seq, audit_hash FROM store")
            .fetch_one(&self.db.readers)
            .await?)
    }

    /// The number in [`Self::head`], which on SQLite is much quicker to read alone.
    pub async fn last_seq(self) -> Result<i64, StoreError> {
        let found = self.db.look_up("SELECT audit_seq FROM store", &[], |row| row.get("audit_seq"));
        Ok(found.await?.ok_or(Cause::Damaged)?)
    }

    /// Decrypts and checks the evidence of `entry`. `row` must have been read `with_evidence`.
    pub fn beside(self, row: &Row, entry: &Entry) -> StoredEvidence {
        match (entry.evidence, &row.sealed_evidence) {
            (None, _) => StoredEvidence::Nothing,
            (Some(_), None) => StoredEvidence::Missing,
            (Some(digest), Some(sealed)) => {
                let json = self
                    .db
                    .key
                    .open("evidence", sealed)
                    .ok()
                    .filter(|json| Digest::of(json) == digest);
                json.and_then(|json| serde_json::from_slice(&json).ok())
                    .map_or(StoredEvidence::Damaged, StoredEvidence::Evidence)
            }
        }
    }

    /// The stored component, settings or catalog with this `digest`, if its content still matches.
    pub async fn artifact(self, digest: Digest) -> Result<Option<Vec<u8>>, StoreError> {
        let select = self.db.select(&["content"], "FROM artifacts WHERE digest = $1");
        let row = select.bind(digest.to_string()).fetch_optional(&self.db.readers).await?;
        let content = row.map(|row| row.bytes(0)).transpose()?;
        Ok(content.filter(|content| Digest::of(content) == digest))
    }

    /// Every stored catalog that matches its digest.
    pub async fn catalogs(self) -> Result<Vec<Catalog>, StoreError> {
        let select =
            self.db.select(&["digest"], "FROM artifacts WHERE substr(content, 1, 12) = $1");
        let digests = select.bind(br#"{"entities":"#.to_vec()).fetch_all(&self.db.readers).await?;
        let mut catalogs = Vec::new();
        for digest in digests {
            let Ok(digest) = digest.lossy(0).parse() else { continue };
            let content = self.artifact(digest).await?;
            catalogs.extend(content.and_then(|it| serde_json::from_slice::<Catalog>(&it).ok()));
        }
        Ok(catalogs)
    }

    /// Deletes the evidence of the entries numbered `seqs`, and logs that it did.
    pub async fn erase_evidence(self, seqs: Vec<i64>) -> Result<(), StoreError> {
        let mut write = self.db.write().await?;
        for seq in &seqs {
            sqlx::query("DELETE FROM audit_evidence WHERE seq = $1")
                .bind(seq)
                .execute(write.sql())
                .await?;
        }
        write.audit(Entry { erased: seqs, ..Entry::new(Event::Erase) }).await?;
        write.commit().await
    }
}
