//! Renewing an OAuth credential, when it is due or the application has rejected it.

use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};

use crate::columns::after;
use crate::entry::{Entry, Event};
use crate::error::StoreError;
use crate::key::random_id;
use crate::people::People;
use crate::people::credentials::{Connection, Refresh};
use crate::people::holder::{Holder, about};

const RETRY_DELAY: Duration = Duration::from_secs(5);

/// The exclusive right to use a refresh token, constructed only when the lease was acquired.
pub struct Renewal {
    id: String,
    person: String,
    pub refresh: Refresh,
}

/// What came of a [`Renewal`].
pub enum Renewed {
    To(Connection),
    NotNow,
    /// The grant is gone, and the person must connect again.
    Never,
}

impl People<'_> {
    /// Acquires the lease to renew this person's credential, if renewal is due and unclaimed.
    pub async fn begin_renewal(
        self,
        person: &str,
        lease: Duration,
    ) -> Result<Option<Renewal>, StoreError> {
        let mut write = self.db.write().await?;
        let (id, now) = (random_id()?, self.db.now());
        let update = self.db.returning(
            "UPDATE connections SET renewal = $1, renewal_until = $2
             WHERE person = $3 AND application = $5
               AND renew_at <= $4 AND (renewal_until IS NULL OR renewal_until <= $4)",
            &["refresh_token"],
        );
        let update =
            update.bind(&id).bind(after(now, lease)).bind(person).bind(now.as_millisecond());
        let update = update.bind(&self.scope.id);
        let Some(row) = update.fetch_optional(write.sql()).await? else { return Ok(None) };
        let Some(refresh) = self.slot(person).open_refresh(row.bytes(0))? else {
            // The credential is used until it runs out, and the person then connects again.
            let forget = "UPDATE connections
                          SET refresh_token = NULL, renew_at = NULL, renewal = NULL, renewal_until = NULL
                          WHERE person = $1 AND application = $2";
            sqlx::query(forget).bind(person).bind(&self.scope.id).execute(write.sql()).await?;
            return write.commit().await.map(|()| None);
        };
        write.commit().await?;
        Ok(Some(Renewal { id, person: person.into(), refresh }))
    }

    /// Stores the result of a renewal, unless the person has since reconnected or been removed.
    pub async fn end_renewal(
        self,
        Renewal { id, person, .. }: Renewal,
        renewed: Renewed,
    ) -> Result<(), StoreError> {
        let mut write = self.db.write().await?;
        let update = sqlx::query(
            "UPDATE connections SET renewal = NULL, renewal_until = NULL, renew_at = $1
             WHERE person = $2 AND renewal = $3",
        );
        let update = update.bind(after(self.db.now(), RETRY_DELAY)).bind(&person).bind(id);
        if update.execute(write.sql()).await?.rows_affected() == 1 {
            match renewed {
                Renewed::To(connection) => {
                    self.slot(&person).put(&mut write, Some(&connection)).await?;
                }
                Renewed::NotNow => {}
                Renewed::Never => {
                    let application = self.scope.name.clone();
                    let entry = Entry { application, ..about(Event::Disconnect, &person) };
                    self.disconnect_in(&mut write, &person, entry).await?;
                }
            }
        }
        write.commit().await
    }

    /// Makes `holder`'s credential expired and due for renewal, unless it has been replaced. False,
    /// with nothing changed, if no refresh token could renew it.
    pub async fn expire_credential(self, holder: &Holder) -> Result<bool, StoreError> {
        let mut write = self.db.write().await?;
        let select = sqlx::query_scalar::<_, Vec<u8>>(
            "SELECT credential FROM connections
             WHERE person = $1 AND application = $2 AND refresh_token IS NOT NULL",
        );
        let Some(sealed) =
            select.bind(&holder.person).bind(&self.scope.id).fetch_optional(write.sql()).await?
        else {
            return Ok(false);
        };
        let stored = self.slot(&holder.person).open_credential(&sealed)?;
        let [stored, rejected] =
            [&stored, &holder.credential].map(|it| it.as_ref().map(SecretString::expose_secret));
        if stored == rejected {
            // One that is already expired keeps the delay after a renewal that failed.
            let update = sqlx::query(
                "UPDATE connections SET credential_until = $1, renew_at = $1
                 WHERE person = $2 AND application = $3
                   AND (credential_until IS NULL OR credential_until > $1)",
            );
            let update = update.bind(self.db.now().as_millisecond()).bind(&holder.person);
            update.bind(&self.scope.id).execute(write.sql()).await?;
        }
        write.commit().await?;
        Ok(true)
    }
}
