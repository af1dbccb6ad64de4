//! Calls that are applied once, however often they are made.

use std::time::Duration;

use countersign_core::result::StoredResult;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::columns::after;
use crate::conversations::Conversations;
use crate::error::StoreError;
use crate::people::holder::Holder;

/// What makes a later call a repeat of this one.
#[derive(Clone, Debug)]
pub struct Repeat {
    pub(crate) person: String,
    pub fingerprint: String,
    /// The call itself, which differs from the fingerprint only under a caller's key.
    pub(crate) request: String,
    /// For how long it is known.
    pub(crate) lifetime: Duration,
}

/// What the first of a series of repeats came to.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StoredOutcome {
    Result(StoredResult),
    /// It is told as it now stands.
    Card(String),
    Batch(String),
}

/// Where a call stands among its repeats.
pub enum IdempotencyState {
    /// It is the first, and that is on disk.
    First,
    /// The first has begun, and left no outcome so far.
    Begun,
    Done(StoredOutcome),
    /// Its key belongs to another call.
    KeyReused,
}

impl Conversations<'_> {
    /// What `holder`'s `request` is known by for a `lifetime`: the caller's `key`, or else itself.
    pub fn repeat(
        self,
        holder: &Holder,
        key: Option<&str>,
        request: &Value,
        lifetime: Duration,
    ) -> Repeat {
        let request = self.db.tag(request);
        let known_by = key.map_or(("request", request.as_str()), |key| ("key", key));
        let fingerprint =
            self.db.tag(&serde_json::json!([holder.person, holder.token.id, known_by]));
        Repeat { person: holder.person.clone(), fingerprint, request, lifetime }
    }

    /// Begins the call that `repeat` stands for, unless it was begun before.
    pub async fn begin_once(self, repeat: &Repeat) -> Result<IdempotencyState, StoreError> {
        if let Some(earlier) = self.precedence(repeat).await? {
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

    /// Keeps the `outcome` of the first call. With none it had no effect, and may be made again.
    pub async fn end_once(
        self,
        repeat: &Repeat,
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

    async fn precedence(self, repeat: &Repeat) -> Result<Option<IdempotencyState>, StoreError> {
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
