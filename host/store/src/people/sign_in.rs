//! Binds the store to one sign-in provider, and to the claim that identifies a person.
//!
//! Whoever the claim names gets that person's credential, so editing the configuration must not be
//! enough to change either.

use crate::db::write::Write;
use crate::entry::{Entry, Event};
use crate::error::{Error, StateError, StoreError};
use crate::people::People;

/// The issuer and claim that map a JWT to a person.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SignInBinding {
    issuer: String,
    person_claim: String,
}

impl People<'_> {
    /// Fails if `configured` differs from the store's binding. An unbound store is bound to it.
    pub async fn require_sign_in(self, configured: SignInBinding) -> Result<(), Error> {
        let mut write = self.db.write().await?;
        match write.binding().await? {
            Some(stored) if stored == configured => Ok(()),
            Some(stored) => {
                let (stored, configured) = (stored.to_string(), configured.to_string());
                Err(StateError::OtherSignIn { stored, configured }.into())
            }
            None => {
                write.bind_to(&configured, None).await?;
                Ok(write.commit().await?)
            }
        }
    }

    /// Rebinds the store to `configured`, and invalidates what depended on the former binding.
    /// False if the store is unbound or already has this binding.
    pub async fn rebind_sign_in(
        self,
        configured: SignInBinding,
        keep_credentials: bool,
    ) -> Result<bool, StoreError> {
        let mut write = self.db.write().await?;
        if write.binding().await?.is_none_or(|stored| stored == configured) {
            return Ok(false);
        }
        for statement in [
            "DELETE FROM tokens WHERE kind = 'browser'",
            "UPDATE people SET claims = NULL, signed_in_at = NULL",
        ] {
            sqlx::query(statement).execute(write.sql()).await?;
        }
        write.expire_pending_cards(self.db.now()).await?;
        if !keep_credentials {
            sqlx::query("DELETE FROM connections").execute(write.sql()).await?;
            let select = sqlx::query_scalar::<_, String>("SELECT id FROM people");
            let people = select.fetch_all(write.sql()).await?;
            for person in people {
                write.credentials_changed(&person).await?;
                // The id may be someone else's now.
                write.reset_passkeys(&person, None, false).await?;
            }
        }
        let outcome = if keep_credentials { "credentials_kept" } else { "credentials_forgotten" };
        write.bind_to(&configured, Some(outcome)).await?;
        write.commit().await?;
        Ok(true)
    }
}

impl Write<'_> {
    async fn binding(&mut self) -> Result<Option<SignInBinding>, StoreError> {
        let select = sqlx::query_as("SELECT issuer, person_claim FROM store");
        let (issuer, claim): (Option<String>, Option<String>) =
            select.fetch_one(self.sql()).await?;
        Ok(issuer.zip(claim).map(|(issuer, person_claim)| SignInBinding { issuer, person_claim }))
    }

    async fn bind_to(
        &mut self,
        to: &SignInBinding,
        outcome: Option<&str>,
    ) -> Result<(), StoreError> {
        let update = sqlx::query("UPDATE store SET issuer = $1, person_claim = $2");
        update.bind(&to.issuer).bind(&to.person_claim).execute(self.sql()).await?;
        let entry = Entry {
            address: Some(to.issuer.clone()),
            about: Some(to.person_claim.clone()),
            outcome: outcome.map(Into::into),
            ..Entry::new(Event::BindSignIn)
        };
        self.audit(entry).await.map(drop)
    }
}

impl SignInBinding {
    /// Ignores a trailing slash in `issuer`, as provider discovery does.
    pub fn new(issuer: &str, person_claim: &str) -> Self {
        Self { issuer: issuer.trim_end_matches('/').into(), person_claim: person_claim.into() }
    }
}

impl std::fmt::Display for SignInBinding {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "the claim `{}` of {}", self.person_claim, self.issuer)
    }
}
