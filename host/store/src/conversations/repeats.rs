//! Idempotency: a repeated call is applied only once.

use std::time::Duration;

use countersign_core::result::StoredResult;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::columns::after;
use crate::conversations::Conversations;
use crate::damage::InRow;
use crate::error::StoreError;
use crate::people::holder::Holder;

/// Identifies repeats of a call.
#[derive(Clone, Debug)]
pub struct IdempotencyKey {
    pub(crate) person: String,
    pub fingerprint: String,
    /// A keyed hash of the call itself, which detects an idempotency key reused for another call.
    pub(crate) request: String,
    /// How long repeats are recognised.
    pub(crate) lifetime: Duration,
}

/// The outcome of the first call, which is returned to its repeats.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StoredOutcome {
    Result(StoredResult),
    /// A card's id. A repeat gets the card's current state.
    Card(String),
    Batch(String),
}

/// Whether a call has been made before.
pub enum IdempotencyState {
    /// This is the first call, and that has been durably recorded.
    First,
    /// The first call has started, and has no outcome yet.
    Begun,
    Done(StoredOutcome),
    /// The idempotency key was used for a different call.
    KeyReused,
}

impl Conversations<'_> {
    /// Identifies `holder`'s call by the idempotency `key`, or without one by the `request` itself.
    pub fn repeat(
        self,
        holder: &Holder,
        key: Option<&str>,
        request: &Value,
        lifetime: Duration,
    ) -> IdempotencyKey {
        let request = holder.scope.key(&self.db.tag(request)).into_owned();
        let known_by = key.map_or(("request", request.as_str()), |key| ("key", key));
        let fingerprint =
            self.db.tag(&serde_json::json!([holder.person, holder.token.id, known_by]));
        IdempotencyKey { person: holder.person.clone(), fingerprint, request, lifetime }
    }

    /// Marks the call as started, unless it already was.
    pub async fn begin_once(self, repeat: &IdempotencyKey) -> Result<IdempotencyState, StoreError> {
        let earlier = self.idempotency_state(repeat).await;
        if let Some(earlier) =
            earlier.in_row("repeats", &repeat.fingerprint, Some(&repeat.person))?
        {
            return Ok(earlier);
        }
        let now = self.db.now();
        let mut write = self.db.write().await?;
        write.forget("repeats", now).await?;
        let insert =
            sqlx::query("INSERT INTO repeats VALUES ($1, $2, $3, NULL, $4) ON CONFLICT DO NOTHING");
        let insert = insert.bind(&repeat.fingerprint).bind(&repeat.person).bind(&repeat.request);
        let inserted = insert.bind(after(now, repeat.lifetime)).execute(write.sql()).await?;
        write.commit().await?;
        Ok(if inserted.rows_affected() == 1 {
            IdempotencyState::First
        } else {
            IdempotencyState::Begun
        })
    }

    /// Stores the first call's `outcome`. `None` means that it had no effect and may be retried.
    pub async fn end_once(
        self,
        repeat: &IdempotencyKey,
        outcome: Option<&StoredOutcome>,
    ) -> Result<(), StoreError> {
        let change = match outcome {
            Some(outcome) => sqlx::query("UPDATE repeats SET outcome = $1 WHERE fingerprint = $2")
                .bind(self.db.seal(&outcome_of(&repeat.fingerprint), outcome)?),
            None => sqlx::query("DELETE FROM repeats WHERE fingerprint = $1"),
        };
        let mut write = self.db.write().await?;
        change.bind(&repeat.fingerprint).execute(write.sql()).await?;
        write.commit().await
    }

    async fn idempotency_state(
        self,
        repeat: &IdempotencyKey,
    ) -> Result<Option<IdempotencyState>, StoreError> {
        let select = sqlx::query_as::<_, (String, Option<Vec<u8>>)>(
            "SELECT request, outcome FROM repeats WHERE fingerprint = $1 AND forget_at > $2",
        );
        let select = select.bind(&repeat.fingerprint).bind(self.db.now().as_millisecond());
        Ok(match select.fetch_optional(&self.db.readers).await? {
            None => None,
            Some((request, _)) if request != repeat.request => Some(IdempotencyState::KeyReused),
            Some((_, None)) => Some(IdempotencyState::Begun),
            Some((_, Some(sealed))) => Some(IdempotencyState::Done(
                self.db.unseal(&outcome_of(&repeat.fingerprint), &sealed)?,
            )),
        })
    }
}

fn outcome_of(fingerprint: &str) -> String {
    format!("outcome of {fingerprint}")
}
