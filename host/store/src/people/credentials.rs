//! The row that holds one person's credential for one application.

use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use url::Url;

use crate::columns::after;
use crate::damage::InRow;
use crate::db::Db;
use crate::db::write::Write;
use crate::error::StoreError;
use crate::people::People;

/// A credential is renewed this long before it expires, so that it outlasts a run just starting.
const RENEW_EARLY: Duration = Duration::from_secs(10 * 60);
/// Some providers express "never" as a lifetime too large for a timestamp.
const MAX_LIFETIME: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);

/// A person's credential for the application, and the means to renew it.
pub struct Connection {
    pub credential: SecretString,
    pub lifetime: Option<Duration>,
    pub refresh: Option<Refresh>,
}

impl From<SecretString> for Connection {
    fn from(credential: SecretString) -> Self {
        Self { credential, lifetime: None, refresh: None }
    }
}

/// A refresh token, and the only address to which it may be sent.
#[derive(Serialize, Deserialize)]
pub struct Refresh {
    pub token: String,
    pub from: Url,
}

/// A row of `connections`. Its secrets are sealed under its key, so they open in no other row.
#[derive(Clone, Copy)]
pub(crate) struct Slot<'a> {
    pub(crate) db: &'a Db,
    pub(crate) person: &'a str,
    /// The application's id.
    pub(crate) application: &'a str,
}

impl<'a> People<'a> {
    pub(crate) fn slot(self, person: &'a str) -> Slot<'a> {
        Slot { db: self.db, person, application: &self.scope.id }
    }
}

impl Slot<'_> {
    /// Sets or, with `None`, deletes the credential. Nothing is kept for an unknown person.
    pub(crate) async fn put(
        self,
        write: &mut Write<'_>,
        connection: Option<&Connection>,
    ) -> Result<(), StoreError> {
        let credential = connection.map(|it| it.credential.expose_secret());
        let lifetime = connection.and_then(|it| it.lifetime);
        let refresh = connection.and_then(|it| it.refresh.as_ref());
        let renew_after = refresh.and(lifetime).map(|whole| whole - RENEW_EARLY.min(whole / 2));
        sqlx::query(
            "INSERT INTO connections
                 (person, application, credential, credential_until, renew_at, refresh_token)
             SELECT id, $2, $3, $4, $5, $6 FROM people WHERE id = $1
             ON CONFLICT (person, application) DO UPDATE SET
                 credential = $3, credential_until = $4, renew_at = $5, refresh_token = $6,
                 renewal = NULL, renewal_until = NULL",
        )
        .bind(self.person)
        .bind(self.application)
        .bind(self.db.seal(&self.purpose("credential"), &credential)?)
        .bind(lifetime.map(|it| after(self.db.now(), it.min(MAX_LIFETIME))))
        .bind(renew_after.map(|it| after(self.db.now(), it.min(MAX_LIFETIME))))
        .bind(refresh.map(|it| self.db.seal(&self.purpose("refresh token"), it)).transpose()?)
        .execute(write.sql())
        .await?;
        write.credentials_changed(self.person).await
    }

    /// Links the person to `account`, or to none. False if another person is linked to it.
    pub(crate) async fn link(
        self,
        write: &mut Write<'_>,
        account: Option<&str>,
    ) -> Result<bool, StoreError> {
        let naming = |sql| sqlx::query(sql).bind(self.person).bind(self.application).bind(account);
        let other = naming(
            "SELECT person FROM connections WHERE person <> $1 AND application = $2 AND account = $3",
        );
        if other.fetch_optional(write.sql()).await?.is_some() {
            return Ok(false);
        }
        let update =
            naming("UPDATE connections SET account = $3 WHERE person = $1 AND application = $2");
        update.execute(write.sql()).await?;
        Ok(true)
    }

    pub(crate) fn open_credential(self, sealed: &[u8]) -> Result<Option<SecretString>, StoreError> {
        Ok(self.db.unseal::<Option<String>>(&self.purpose("credential"), sealed)?.map(Into::into))
    }

    /// `None` if the refresh token is damaged.
    pub(crate) fn open_refresh(
        self,
        sealed: Result<Vec<u8>, StoreError>,
    ) -> Result<Option<Refresh>, StoreError> {
        self.unless_damaged(
            sealed.and_then(|it| self.db.unseal(&self.purpose("refresh token"), &it)),
        )
    }

    /// What was `read` from this row, or `None` if it is damaged, which is logged.
    pub(crate) fn unless_damaged<T>(
        self,
        read: Result<T, StoreError>,
    ) -> Result<Option<T>, StoreError> {
        self.db.unless_damaged(read.in_row("connections", self.person, Some(self.person)))
    }

    /// An application's id has no space, so no two rows have one purpose.
    fn purpose(self, secret: &str) -> String {
        format!("{}{secret} of {}", self.application, self.person)
    }
}
