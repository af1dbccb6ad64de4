//! The operator's one-time codes.

use std::time::Duration;

use jiff::Timestamp;
use secrecy::SecretString;
use serde_json::json;

use crate::columns::{after, time};
use crate::db::Db;
use crate::db::write::Write;
use crate::entry::Event;
use crate::error::StoreError;
use crate::key::random_id;
use crate::passkeys::Passkeys;
use crate::people::holder::about;

/// Lets one person enrol or remove one passkey.
#[derive(Debug)]
pub struct PasskeyCode {
    /// 80 random bits: few enough to type, and too many to guess.
    pub code: SecretString,
    pub expires_at: Timestamp,
}

impl Passkeys<'_> {
    /// Issues a code for `person`, in place of any that they had.
    pub async fn issue_code(
        self,
        person: &str,
        lifetime: Duration,
    ) -> Result<PasskeyCode, StoreError> {
        let random = random_id()?;
        let code = [0, 4, 8, 12, 16].map(|start| &random[start..start + 4]).join("-");
        let (mut write, expires_at) = (self.db.write().await?, after(self.db.now(), lifetime));
        write.forget("passkey_codes", self.db.now()).await?;
        sqlx::query(
            "INSERT INTO passkey_codes VALUES ($1, $2, $3) ON CONFLICT (person)
             DO UPDATE SET hash = excluded.hash, forget_at = excluded.forget_at",
        )
        .bind(person)
        .bind(hash(self.db, person, &code))
        .bind(expires_at)
        .execute(write.sql())
        .await?;
        write.audit(about(Event::IssuePasskeyCode, person)).await?;
        write.commit().await?;
        Ok(PasskeyCode { code: code.into(), expires_at: time(expires_at) })
    }

    /// Whether `code` would be accepted from `person` now. It is not used up.
    pub async fn is_code(self, person: &str, code: &str) -> Result<bool, StoreError> {
        let select = sqlx::query(
            "SELECT 1 FROM passkey_codes WHERE person = $1 AND hash = $2 AND forget_at > $3",
        );
        let select = select.bind(person).bind(hash(self.db, person, code));
        let select = select.bind(self.db.now().as_millisecond());
        Ok(select.fetch_optional(&self.db.readers).await?.is_some())
    }
}

impl Write<'_> {
    /// Uses up `person`'s `code`. False if it is wrong, used or expired.
    pub(crate) async fn spend_code(
        &mut self,
        person: &str,
        code: &str,
    ) -> Result<bool, StoreError> {
        let delete = sqlx::query(
            "DELETE FROM passkey_codes WHERE person = $1 AND hash = $2 AND forget_at > $3",
        );
        let delete = delete.bind(person).bind(hash(self.db, person, code));
        let delete = delete.bind(self.db.now().as_millisecond());
        Ok(delete.execute(self.sql()).await?.rows_affected() == 1)
    }
}

/// Case, dashes and spaces do not count, since people type codes.
fn hash(db: &Db, person: &str, code: &str) -> String {
    let digits = code.replace(|it: char| it == '-' || it.is_whitespace(), "").to_lowercase();
    db.tag(&json!(["passkey code", person, digits]))
}
