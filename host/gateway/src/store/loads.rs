//! Which policies a serving gateway last said that it has.

use std::sync::Arc;

use super::{Entry, Event, Store, StoreError};
use crate::PolicyDigests;

impl Store {
    /// Records that `policies` are in force, and the `problem` of a new set that was not loaded.
    pub(crate) async fn note_policies(
        &self,
        policies: Arc<[PolicyDigests]>,
        problem: Option<String>,
    ) -> Result<(), StoreError> {
        let outcome = Some(if problem.is_some() { "refused" } else { "ok" }.into());
        let mut write = self.write().await?;
        let seq = write
            .audit(Entry { policies: Some(policies), outcome, ..Entry::new(Event::Load) })
            .await?;
        sqlx::query("INSERT INTO policy_loads (audit_seq, problem) VALUES ($1, $2)")
            .bind(seq)
            // It quotes files, and PostgreSQL's text cannot hold a NUL.
            .bind(problem.map(|it| it.replace('\0', "\u{FFFD}")))
            .execute(write.sql())
            .await?;
        write.commit().await
    }

    /// The latest such entry, and its problem.
    pub(crate) async fn last_load(&self) -> Result<Option<(Entry, Option<String>)>, StoreError> {
        let select = sqlx::query_as(
            "SELECT COALESCE(pruned_entry, entry), problem
             FROM policy_loads LEFT JOIN audit ON seq = audit_seq
             WHERE COALESCE(pruned_entry, entry) IS NOT NULL ORDER BY audit_seq DESC LIMIT 1",
        );
        let row: Option<(String, Option<String>)> = select.fetch_optional(&self.readers).await?;
        row.map(|(entry, problem)| Ok((serde_json::from_str(&entry)?, problem))).transpose()
    }
}
