//! People, their encrypted credentials for the application, and the gateway's own tokens.

use std::collections::BTreeMap;
use std::time::Duration;

use countersign_core::digest::Digest;
use countersign_core::policy::Subject;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};

use super::key::{random_id, random_secret};
use super::write::Write;
use super::{Entry, Event, Store, StoreError};

const BROWSER_LIFETIME: Duration = Duration::from_secs(12 * 60 * 60);

/// What a token is for. No kind is ever accepted in place of another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TokenKind {
    /// Calls tools.
    Assistant,
    /// Sees and confirms cards.
    Person,
    /// A signed-in browser, which does the same for a while.
    Browser,
}

impl TokenKind {
    /// Whether `token` has the shape of one that a gateway issued.
    pub(crate) fn is_issued_here(token: &str) -> bool {
        [Self::Assistant, Self::Person, Self::Browser]
            .iter()
            .any(|it| token.starts_with(it.prefix()))
    }

    fn as_str(self) -> &'static str {
        match self {
            Self::Assistant => "assistant",
            Self::Person => "person",
            Self::Browser => "browser",
        }
    }

    /// Lets the redactor, and secret scanners, know a token on sight.
    fn prefix(self) -> &'static str {
        match self {
            Self::Assistant => "csa_",
            Self::Person => "csp_",
            Self::Browser => "css_",
        }
    }
}

/// A token that the gateway issued, without its secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Token {
    pub(crate) id: String,
    pub(crate) label: String,
    pub(crate) profile: String,
}

/// Whoever presented a valid token.
#[derive(Clone, Debug)]
pub(crate) struct Holder {
    pub(crate) token: Token,
    /// The person's id in the application.
    pub(crate) person: String,
    /// The name that the operator gave them.
    pub(crate) name: String,
    /// Their credential for the application.
    pub(crate) credential: SecretString,
    /// Changes whenever anyone's credential does.
    pub(crate) credentials_version: i64,
    /// Changes whenever a switch does.
    pub(crate) switches_version: i64,
}

impl Holder {
    /// An entry about something that this holder did.
    pub(crate) fn entry(&self, event: Event) -> Entry {
        let (person, credential) = (Some(self.person.clone()), Some(self.token.id.clone()));
        Entry { person, credential, ..Entry::new(event) }
    }
}

impl Store {
    /// Adds a person, or replaces their credential, and gives their assistant's token and their
    /// own. All their earlier tokens stop working. `None` if someone else has that `name`.
    pub(crate) async fn add_person(
        &self,
        id: &str,
        name: &str,
        credential: &SecretString,
    ) -> Result<Option<(SecretString, SecretString)>, StoreError> {
        let mut write = self.write().await?;
        let namesake = sqlx::query("SELECT id FROM people WHERE name = $1 AND id <> $2");
        if namesake.bind(name).bind(id).fetch_optional(write.sql()).await?.is_some() {
            return Ok(None);
        }
        sqlx::query(
            "INSERT INTO people VALUES ($1, $2, $3, $4)
             ON CONFLICT (id) DO UPDATE SET name = excluded.name, credential = excluded.credential",
        )
        .bind(id)
        .bind(name)
        .bind(self.seal(&credential_of(id), &credential.expose_secret())?)
        .bind(self.now().as_millisecond())
        .execute(write.sql())
        .await?;
        sqlx::query("DELETE FROM tokens WHERE person = $1").bind(id).execute(write.sql()).await?;
        sqlx::query("UPDATE store SET credentials_version = credentials_version + 1")
            .execute(write.sql())
            .await?;
        let assistant = self.issue(&mut write, id, TokenKind::Assistant).await?;
        let person = self.issue(&mut write, id, TokenKind::Person).await?;
        write.audit(Entry { person: Some(id.into()), ..Entry::new(Event::AddPerson) }).await?;
        write.commit().await?;
        Ok(Some((assistant, person)))
    }

    /// Signs a browser in for `holder`.
    pub(crate) async fn sign_in(&self, holder: &Holder) -> Result<SecretString, StoreError> {
        let mut write = self.write().await?;
        sqlx::query("DELETE FROM tokens WHERE person = $1 AND expires_at <= $2")
            .bind(&holder.person)
            .bind(self.now().as_millisecond())
            .execute(write.sql())
            .await?;
        let token = self.issue(&mut write, &holder.person, TokenKind::Browser).await?;
        write.audit(holder.entry(Event::SignIn)).await?;
        write.commit().await?;
        Ok(token)
    }

    /// Ends the token of this `kind` whose digest is `hash`.
    pub(crate) async fn revoke(&self, kind: TokenKind, hash: Digest) -> Result<(), StoreError> {
        let mut write = self.write().await?;
        let delete = sqlx::query("DELETE FROM tokens WHERE hash = $1 AND kind = $2");
        delete.bind(hash.to_string()).bind(kind.as_str()).execute(write.sql()).await?;
        write.commit().await
    }

    /// Who holds the token of this `kind` whose digest is `hash`, if it is still good.
    pub(crate) async fn holder(
        &self,
        kind: TokenKind,
        hash: Digest,
    ) -> Result<Option<Holder>, StoreError> {
        type Row = (String, String, String, String, String, Vec<u8>, i64, i64);
        let row: Option<Row> = sqlx::query_as(
            "SELECT tokens.id, label, profile, person, name, credential, credentials_version,
                    switches_version
             FROM tokens JOIN people ON people.id = person CROSS JOIN store
             WHERE hash = $1 AND kind = $2 AND (expires_at IS NULL OR expires_at > $3)",
        )
        .bind(hash.to_string())
        .bind(kind.as_str())
        .bind(self.now().as_millisecond())
        .fetch_optional(&self.readers)
        .await?;
        let Some((id, label, profile, person, name, sealed, credentials_version, switches_version)) =
            row
        else {
            return Ok(None);
        };
        let credential = self.unseal::<String>(&credential_of(&person), &sealed)?.into();
        let token = Token { id, label, profile };
        Ok(Some(Holder { token, person, name, credential, credentials_version, switches_version }))
    }

    /// The person called `name`, as if their usual assistant held a token whose id is `token_id`.
    pub(crate) async fn holder_named(
        &self,
        name: &str,
        token_id: &str,
    ) -> Result<Option<Holder>, StoreError> {
        let select = sqlx::query_as(
            "SELECT people.id, credential, credentials_version, switches_version
             FROM people CROSS JOIN store WHERE name = $1",
        );
        let row: Option<(String, Vec<u8>, i64, i64)> =
            select.bind(name).fetch_optional(&self.readers).await?;
        let Some((person, sealed, credentials_version, switches_version)) = row else {
            return Ok(None);
        };
        let credential = self.unseal::<String>(&credential_of(&person), &sealed)?.into();
        let Subject { assistant: label, profile, .. } = Subject::usual(&person, Default::default());
        let (token, name) = (Token { id: token_id.into(), label, profile }, name.into());
        Ok(Some(Holder { token, person, name, credential, credentials_version, switches_version }))
    }

    /// Everyone's name, by id.
    pub(crate) async fn names(&self) -> Result<BTreeMap<String, String>, StoreError> {
        let rows = sqlx::query_as("SELECT id, name FROM people").fetch_all(&self.readers).await?;
        Ok(rows.into_iter().collect())
    }

    /// The ids of the people who have this name, or this id.
    pub(crate) async fn people_called(&self, name: &str) -> Result<Vec<String>, StoreError> {
        let select = sqlx::query_scalar("SELECT id FROM people WHERE id = $1 OR name = $1");
        Ok(select.bind(name).fetch_all(&self.readers).await?)
    }

    /// The credential for the application of the person `id`.
    pub(crate) async fn credential(&self, id: &str) -> Result<Option<SecretString>, StoreError> {
        let select = sqlx::query_scalar("SELECT credential FROM people WHERE id = $1").bind(id);
        let sealed: Option<Vec<u8>> = select.fetch_optional(&self.readers).await?;
        sealed.map(|it| self.unseal::<String>(&credential_of(id), &it).map(Into::into)).transpose()
    }

    /// Everyone's credential for the application, for the redactor.
    pub(crate) async fn credentials(&self) -> Result<Vec<SecretString>, StoreError> {
        let rows: Vec<(String, Vec<u8>)> =
            sqlx::query_as("SELECT id, credential FROM people").fetch_all(&self.readers).await?;
        let open =
            |(id, sealed): &(String, Vec<u8>)| self.unseal::<String>(&credential_of(id), sealed);
        rows.iter().map(|row| open(row).map(Into::into)).collect()
    }

    /// A token has 256 random bits, so a fast hash protects it as well as a slow one would.
    async fn issue(
        &self,
        write: &mut Write<'_>,
        person: &str,
        kind: TokenKind,
    ) -> Result<SecretString, StoreError> {
        let token = format!("{}{}", kind.prefix(), random_secret()?);
        let now = self.now();
        let expires = (kind == TokenKind::Browser).then(|| super::after(now, BROWSER_LIFETIME));
        sqlx::query("INSERT INTO tokens VALUES ($1, $2, $3, $4, 'default', 'interactive', $5, $6)")
            .bind(Digest::of(&token).to_string())
            .bind(random_id()?)
            .bind(person)
            .bind(kind.as_str())
            .bind(now.as_millisecond())
            .bind(expires)
            .execute(write.sql())
            .await?;
        Ok(token.into())
    }
}

fn credential_of(person: &str) -> String {
    format!("credential of {person}")
}
