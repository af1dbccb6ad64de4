//! What became of each call of a batch.

use std::time::Duration;

use countersign_core::result::StoredResult;
use serde::{Deserialize, Serialize};

use crate::columns::{after, is_id};
use crate::conversations::Conversations;
use crate::entry::Entry;
use crate::error::StoreError;
use crate::key::random_id;
use crate::people::holder::Holder;

/// One call of a batch.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StoredCall {
    pub id: Option<String>,
    pub result: StoredResult,
}

impl Conversations<'_> {
    /// Keeps `calls` for a `lifetime`, with an entry for each that was `deferred`, and gives their id.
    pub async fn keep_batch(
        self,
        holder: &Holder,
        calls: &[StoredCall],
        deferred: Vec<Entry>,
        lifetime: Duration,
    ) -> Result<String, StoreError> {
        let (id, now) = (random_id()?, self.db.now());
        let mut write = self.db.write().await?;
        write.forget("batches", now).await?;
        sqlx::query("INSERT INTO batches VALUES ($1, $2, $3, $4, $5)")
            .bind(&id)
            .bind(&holder.person)
            .bind(&holder.token.id)
            .bind(self.db.seal(&calls_of(&id, &holder.person), &calls)?)
            .bind(after(now, lifetime))
            .execute(write.sql())
            .await?;
        for entry in deferred {
            write.audit(Entry { about: Some(id.clone()), ..entry }).await?;
        }
        write.commit().await?;
        Ok(id)
    }

    /// The calls of the batch `id`, if this very credential made it.
    pub async fn batch(
        self,
        holder: &Holder,
        id: &str,
    ) -> Result<Option<Vec<StoredCall>>, StoreError> {
        if !is_id(id) {
            return Ok(None);
        }
        let select = sqlx::query_scalar::<_, Vec<u8>>(
            "SELECT calls FROM batches
             WHERE id = $1 AND person = $2 AND credential = $3 AND forget_at > $4",
        );
        let select = select.bind(id).bind(&holder.person).bind(&holder.token.id);
        let sealed =
            select.bind(self.db.now().as_millisecond()).fetch_optional(&self.db.readers).await?;
        sealed.map(|it| self.db.unseal(&calls_of(id, &holder.person), &it)).transpose()
    }
}

pub(crate) fn calls_of(batch: &str, person: &str) -> String {
    format!("calls of {batch} for {person}")
}
