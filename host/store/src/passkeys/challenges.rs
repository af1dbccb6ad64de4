//! Challenges' nonces. Each carries its expiry and a keyed hash, so any replica can check it, and
//! nothing is stored until it has been answered.

use std::time::Duration;

use countersign_webauthn::{Answered, Binding, Signed};
use serde_json::json;
use subtle::ConstantTimeEq;

use crate::columns::after;
use crate::damage::InRow;
use crate::db::Db;
use crate::db::write::Write;
use crate::error::StoreError;
use crate::key::random_id;
use crate::passkeys::keys::counter_in;
use crate::passkeys::{Declined, Passkeys};

pub const CHALLENGE_LIFETIME: Duration = Duration::from_secs(5 * 60);
/// A used nonce is kept this long after its expiry, for a replica whose clock is behind.
const CLOCK_MARGIN_MILLISECONDS: i64 = 60 * 60 * 1000;

impl Passkeys<'_> {
    /// A new challenge for `binding`, in base64url.
    pub async fn challenge(self, binding: &Binding) -> Result<String, StoreError> {
        let select = sqlx::query_scalar::<_, i64>("SELECT rollbacks FROM store");
        let rollbacks = select.fetch_one(&self.db.readers).await.in_row("store", 1, None)?;
        let expires_at = after(self.db.now(), CHALLENGE_LIFETIME);
        Ok(binding.challenge(&nonce(self.db, expires_at, &random_id()?, rollbacks, binding)))
    }

    /// Uses up the challenge that `signed` has `answered`, and advances its key's counter.
    pub async fn spend(
        self,
        signed: &Signed,
        answered: &Answered,
    ) -> Result<Result<(), Declined>, StoreError> {
        let (mut write, id) = (self.db.write().await?, signed.key.id());
        if let Err(declined) = write.spend_nonce(&answered.nonce, &signed.binding).await? {
            return Ok(Err(declined));
        }
        let select = self.db.select(&["counter"], "FROM passkeys WHERE id = $1").bind(&id);
        let Some(row) = select.fetch_optional(write.sql()).await? else {
            return Ok(Err(Declined::UnknownKey));
        };
        if !answered.follows(counter_in(&row, 0).in_row("passkeys", &id, None)?) {
            return Ok(Err(Declined::Counter));
        }
        let update = sqlx::query("UPDATE passkeys SET counter = $1, used_at = $2 WHERE id = $3");
        let update = update.bind(i64::from(answered.counter)).bind(self.db.now().as_millisecond());
        update.bind(&id).execute(write.sql()).await?;
        write.commit().await.map(Ok)
    }
}

impl Write<'_> {
    /// Marks `given` as used, if it was issued for `binding` and has not expired.
    pub(crate) async fn spend_nonce(
        &mut self,
        given: &str,
        binding: &Binding,
    ) -> Result<Result<(), Declined>, StoreError> {
        let (now, mut parts) = (self.db.now(), given.split('.'));
        let expires_at = parts.next().and_then(|it| it.parse::<i64>().ok()).unwrap_or_default();
        let random = parts.next().unwrap_or_default();
        let issued = nonce(self.db, expires_at, random, self.rollbacks, binding);
        let is_ours = bool::from(issued.as_bytes().ct_eq(given.as_bytes()));
        if !is_ours || expires_at <= now.as_millisecond() {
            return Ok(Err(Declined::StaleChallenge));
        }
        self.forget("used_challenges", now).await?;
        let insert =
            sqlx::query("INSERT INTO used_challenges VALUES ($1, $2) ON CONFLICT DO NOTHING");
        let insert = insert.bind(random).bind(expires_at.saturating_add(CLOCK_MARGIN_MILLISECONDS));
        let is_new = insert.execute(self.sql()).await?.rows_affected() == 1;
        Ok(if is_new { Ok(()) } else { Err(Declined::UsedChallenge) })
    }
}

/// A rollback forgets which nonces were used, so it voids them all.
fn nonce(db: &Db, expires_at: i64, random: &str, rollbacks: i64, binding: &Binding) -> String {
    let tag = db.tag(&json!(["passkey challenge", expires_at, random, rollbacks, binding.hash()]));
    format!("{expires_at}.{random}.{tag}")
}
