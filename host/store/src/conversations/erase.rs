//! Erasing conversation data: questions, plans, batches and cached results.

use countersign_core::result::ToolResult;
use sqlx::AssertSqlSafe;

use crate::conversations::Conversations;
use crate::conversations::batches::{StoredCall, calls_of};
use crate::damage::InRow;
use crate::entry::{Entry, Event};
use crate::error::StoreError;

impl Conversations<'_> {
    /// Deletes all conversation data of `person`, and returns the count. `trial` is a dry run.
    pub async fn erase_conversations(self, person: &str, trial: bool) -> Result<u64, StoreError> {
        let mut write = self.db.write().await?;
        let mut count = 0;
        for table in ["questions", "plans", "batches"] {
            let delete =
                sqlx::query(AssertSqlSafe(format!("DELETE FROM {table} WHERE person = $1")));
            count += delete.bind(person).execute(write.sql()).await?.rows_affected();
        }
        let forget = "DELETE FROM outbox WHERE person = $1 AND kind = 'question'";
        sqlx::query(forget).bind(person).execute(write.sql()).await?;
        // The rows stay, so that a repeat is still not applied again.
        let clear = "UPDATE repeats SET outcome = NULL WHERE person = $1 AND outcome IS NOT NULL";
        count += sqlx::query(clear).bind(person).execute(write.sql()).await?.rows_affected();
        if count > 0 && !trial {
            write.audit(Entry { person: Some(person.into()), ..Entry::new(Event::Erase) }).await?;
            write.commit().await?;
        }
        Ok(count)
    }

    /// Deletes the batches with a result for which `concerns` is true, and returns the count.
    /// A damaged batch is deleted too, since it may have one.
    pub async fn erase_batches(
        self,
        concerns: impl Fn(&ToolResult) -> bool,
        trial: bool,
    ) -> Result<u64, StoreError> {
        let (mut last, mut count) = (String::new(), 0);
        let next = || {
            self.db.select(
                &["id", "person", "calls"],
                "FROM batches WHERE id > $1 ORDER BY id LIMIT 1",
            )
        };
        while let Some(row) = next().bind(&last).fetch_optional(&self.db.readers).await? {
            let (id, person) = (row.text(0).in_row("batches", row.lossy(0), None)?, row.lossy(1));
            let calls = self.db.unseal::<Vec<StoredCall>>(&calls_of(&id, &person), &row.bytes(2)?);
            let calls = self.db.unless_damaged(calls.in_row("batches", &id, Some(&person)))?;
            if calls.is_none_or(|it| it.into_iter().any(|call| concerns(&call.result.into()))) {
                count += 1;
                if !trial {
                    let mut write = self.db.write().await?;
                    let delete = sqlx::query("DELETE FROM batches WHERE id = $1");
                    delete.bind(&id).execute(write.sql()).await?;
                    write
                        .audit(Entry { about: Some(id.clone()), ..Entry::new(Event::Erase) })
                        .await?;
                    write.commit().await?;
                }
            }
            last = id;
        }
        Ok(count)
    }
}
