//! Enrolling, removing and resetting passkeys, and signing in with one.

use std::sync::Arc;

use countersign_webauthn::{Answered, Binding, PublicKey, Signed};
use secrecy::SecretString;

use crate::db::write::Write;
use crate::entry::{Entry, Event};
use crate::error::StoreError;
use crate::passkeys::keys::{Sealed, passkey_of};
use crate::passkeys::{Declined, MAX_PASSKEYS, Passkeys};
use crate::people::People;
use crate::people::holder::{Holder, about};

/// The outcome of a reset after which a token confirms again.
const TOKEN_ALLOWED: &str = "token_allowed";
/// Names stay out of the log, from which a lost enrolment is repeated.
const RESTORED_NAME: &str = "Restored passkey";

/// What allows an enrolment or a removal.
pub enum Allowed<'a> {
    /// It is checked and used up together with the change.
    ByCode(&'a str),
    /// It has been verified, and its challenge used up.
    ByPasskey(Arc<Signed>),
}

impl Passkeys<'_> {
    /// Enrols `key`, whose making `answered` a challenge. `holder` then confirms only with a passkey.
    pub async fn enrol(
        self,
        holder: &Holder,
        (key, answered): (PublicKey, Answered),
        name: &str,
        allowed: Allowed<'_>,
    ) -> Result<Result<(), Declined>, StoreError> {
        let (mut write, person) = (self.db.write().await?, holder.person.as_str());
        if let Err(declined) = write.spend_nonce(&answered.nonce, &Binding::create(person)).await? {
            return Ok(Err(declined));
        }
        let entry = match write.authorise(holder, Event::EnrolPasskey, allowed).await? {
            Ok(entry) => entry,
            Err(declined) => return Ok(Err(declined)),
        };
        let count = sqlx::query_scalar::<_, i64>("SELECT COUNT(*) FROM passkeys WHERE person = $1");
        if count.bind(person).fetch_one(write.sql()).await? >= MAX_PASSKEYS as i64 {
            return Ok(Err(Declined::TooMany));
        }
        if !write.put_passkey(person, &key, name, answered.counter).await? {
            return Ok(Err(Declined::KnownKey));
        }
        write.audit(Entry { about: Some(key.id()), public_key: Some(key.into()), ..entry }).await?;
        write.commit().await.map(Ok)
    }

    /// Removes `holder`'s passkey `id`. Once their last is gone, their token confirms again.
    pub async fn remove(
        self,
        holder: &Holder,
        id: &str,
        allowed: Allowed<'_>,
    ) -> Result<Result<(), Declined>, StoreError> {
        let mut write = self.db.write().await?;
        let entry = match write.authorise(holder, Event::RemovePasskey, allowed).await? {
            Ok(entry) => entry,
            Err(declined) => return Ok(Err(declined)),
        };
        if !write.remove_passkey(&holder.person, id).await? {
            return Ok(Err(Declined::UnknownKey));
        }
        write.audit(Entry { about: Some(id.into()), ..entry }).await?;
        write.commit().await.map(Ok)
    }

    /// Deletes `person`'s passkeys, or `only` one, with their code and their browsers' sessions.
    /// They still need a passkey to confirm, unless `allow_token`. Returns how many it deleted.
    pub async fn reset(
        self,
        person: &str,
        only: Option<&str>,
        allow_token: bool,
    ) -> Result<u64, StoreError> {
        let mut write = self.db.write().await?;
        let deleted = write.reset_passkeys(person, only, allow_token).await?;
        let (only, outcome) = (only.map(Into::into), allow_token.then(|| TOKEN_ALLOWED.into()));
        write.audit(Entry { about: only, outcome, ..about(Event::ResetPasskeys, person) }).await?;
        write.commit().await.map(|()| deleted)
    }

    /// Opens a browser session for `person`, who has `signed`. `None` if that key is gone.
    pub async fn sign_in(
        self,
        person: &str,
        signed: Arc<Signed>,
    ) -> Result<Option<SecretString>, StoreError> {
        let mut write = self.db.write().await?;
        let known = sqlx::query("SELECT 1 FROM people WHERE id = $1").bind(person);
        let is_known = known.fetch_optional(write.sql()).await?.is_some();
        if !is_known || !write.accepts(person, Some(&*signed)).await? {
            return Ok(None);
        }
        let (id, session) = People { db: self.db, scope: &Default::default() }
            .open_session(&mut write, person)
            .await?;
        let (credential, assertion) = (Some(id), Some(signed));
        write.audit(Entry { credential, assertion, ..about(Event::SignIn, person) }).await?;
        write.commit().await.map(|()| Some(session))
    }
}

impl Write<'_> {
    /// Repeats the enrolment, removal or reset in `entry`, which a rollback lost.
    pub(crate) async fn repeat_passkey_change(&mut self, entry: Entry) -> Result<(), StoreError> {
        let (person, id) = (entry.person.as_deref().unwrap_or_default(), entry.about.as_deref());
        match (entry.event, &entry.public_key) {
            (Event::EnrolPasskey, Some(key)) => {
                self.put_passkey(person, key, RESTORED_NAME, 0).await?;
            }
            (Event::RemovePasskey, _) => {
                self.remove_passkey(person, id.unwrap_or_default()).await?;
            }
            _ => {
                let allow_token = entry.outcome.as_deref() == Some(TOKEN_ALLOWED);
                self.reset_passkeys(person, id, allow_token).await?;
            }
        }
        // The enrolment of the key that signed it may be lost too.
        self.audit(Entry { assertion: None, repeated: true, ..entry }).await.map(drop)
    }

    pub(crate) async fn reset_passkeys(
        &mut self,
        person: &str,
        only: Option<&str>,
        allow_token: bool,
    ) -> Result<u64, StoreError> {
        let delete =
            sqlx::query("DELETE FROM passkeys WHERE person = $1 AND id = COALESCE($2, id)");
        let deleted = delete.bind(person).bind(only).execute(self.sql()).await?.rows_affected();
        let lift = allow_token.then_some("DELETE FROM passkey_people WHERE person = $1");
        let always = [
            "DELETE FROM passkey_codes WHERE person = $1",
            "DELETE FROM tokens WHERE person = $1 AND kind = 'browser'",
        ];
        for statement in always.into_iter().chain(lift) {
            sqlx::query(statement).bind(person).execute(self.sql()).await?;
        }
        Ok(deleted)
    }

    /// The audit entry for `holder`'s change, if it is `allowed`.
    async fn authorise(
        &mut self,
        holder: &Holder,
        event: Event,
        allowed: Allowed<'_>,
    ) -> Result<Result<Entry, Declined>, StoreError> {
        let (outcome, assertion) = match allowed {
            Allowed::ByCode(code) => match self.spend_code(&holder.person, code).await? {
                true => ("code", None),
                false => return Ok(Err(Declined::Code)),
            },
            Allowed::ByPasskey(it) => match self.accepts(&holder.person, Some(&*it)).await? {
                true => ("passkey", Some(it)),
                false => return Ok(Err(Declined::UnknownKey)),
            },
        };
        Ok(Ok(Entry { outcome: Some(outcome.into()), assertion, ..holder.entry(event) }))
    }

    /// False if anyone has a passkey with this credential id.
    async fn put_passkey(
        &mut self,
        person: &str,
        key: &PublicKey,
        name: &str,
        counter: u32,
    ) -> Result<bool, StoreError> {
        let require = sqlx::query("INSERT INTO passkey_people VALUES ($1) ON CONFLICT DO NOTHING");
        require.bind(person).execute(self.sql()).await?;
        let (id, sealed) = (key.id(), Sealed { key: key.clone(), name: name.into() });
        let insert = sqlx::query(
            "INSERT INTO passkeys VALUES ($1, $2, $3, $4, $5, NULL) ON CONFLICT DO NOTHING",
        );
        let insert = insert.bind(&id).bind(person);
        let insert = insert.bind(self.db.seal(&passkey_of(&id, person), &sealed)?);
        let insert = insert.bind(i64::from(counter)).bind(self.db.now().as_millisecond());
        Ok(insert.execute(self.sql()).await?.rows_affected() == 1)
    }

    /// False if `person` has no passkey `id`.
    async fn remove_passkey(&mut self, person: &str, id: &str) -> Result<bool, StoreError> {
        let delete = sqlx::query("DELETE FROM passkeys WHERE person = $1 AND id = $2");
        if delete.bind(person).bind(id).execute(self.sql()).await?.rows_affected() == 0 {
            return Ok(false);
        }
        let lift = sqlx::query(
            "DELETE FROM passkey_people
             WHERE person = $1 AND NOT EXISTS (SELECT 1 FROM passkeys WHERE passkeys.person = $1)",
        );
        lift.bind(person).execute(self.sql()).await?;
        Ok(true)
    }
}
