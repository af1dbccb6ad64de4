//! People, and the gateway's own tokens.

use std::time::Duration;

use countersign_core::digest::Digest;
use secrecy::SecretString;

use crate::damage::InRow;
use crate::db::write::Write;
use crate::entry::{Entry, Event};
use crate::error::{Error, StoreError};
use crate::key::{random_id, random_secret};
use crate::people::People;
use crate::people::holder::Holder;
use crate::token::{Token, TokenKind};

const BROWSER_LIFETIME: Duration = Duration::from_secs(12 * 60 * 60);

impl People<'_> {
    /// Adds a person, or replaces their credential, and returns their assistant's token and their
    /// own. All their earlier tokens are revoked. `None` if someone else has that `name`.
    ///
    /// An `id` stored under another name is an error: when two people's tokens yield one id, whoami
    /// is usually returning a shared account.
    pub async fn add_person(
        self,
        id: &str,
        name: &str,
        credential: Option<&SecretString>,
    ) -> Result<Option<(SecretString, SecretString)>, Error> {
        let mut write = self.db.write().await?;
        let select = sqlx::query_scalar::<_, String>("SELECT name FROM people WHERE id = $1");
        let known_as = select.bind(id).fetch_optional(write.sql()).await;
        if let Some(other) = known_as.in_row("people", id, Some(id))?.filter(|other| other != name)
        {
            return Err(Error::Invalid(format!(
                "this would be `{other}`'s account, whose id is {}; if `{name}` \
                 is the same person, run `countersign person rename` first",
                countersign_core::text::one_line(id)
            )));
        }
        Ok(self.put_person(write, id, name, credential).await?)
    }

    async fn put_person(
        self,
        mut write: Write<'_>,
        id: &str,
        name: &str,
        credential: Option<&SecretString>,
    ) -> Result<Option<(SecretString, SecretString)>, StoreError> {
        let namesake = sqlx::query("SELECT id FROM people WHERE name = $1 AND id <> $2");
        if namesake.bind(name).bind(id).fetch_optional(write.sql()).await?.is_some() {
            return Ok(None);
        }
        sqlx::query(
            "INSERT INTO people (id, name, added_at) VALUES ($1, $2, $3)
             ON CONFLICT (id) DO NOTHING",
        )
        .bind(id)
        .bind(name)
        .bind(self.db.now().as_millisecond())
        .execute(write.sql())
        .await?;
        if !self.scope.is_among_several() {
            let slot = self.slot(id);
            slot.put(&mut write, credential.cloned().map(Into::into).as_ref()).await?;
            if !slot.link(&mut write, Some(id)).await? {
                return Ok(None);
            }
        }
        self.let_back_in(&mut write, id).await?;
        sqlx::query("DELETE FROM tokens WHERE person = $1").bind(id).execute(write.sql()).await?;
        let usual = Token::usual()?;
        let assistant = self.issue(&mut write, id, TokenKind::Assistant, usual).await?;
        let person = self.issue(&mut write, id, TokenKind::Person, Token::usual()?).await?;
        let entry = Entry { person: Some(id.into()), ..Entry::new(Event::AddPerson) };
        let seq = write.audit(entry).await?;
        write.note_name(id, seq).await?;
        write.commit().await?;
        Ok(Some((assistant, person)))
    }

    /// Issues a token for the assistant `label` of `person`, in place of any that it had.
    pub async fn issue_for_assistant(
        self,
        person: &str,
        label: &str,
        profile: &str,
    ) -> Result<SecretString, StoreError> {
        let token = Token { id: random_id()?, label: label.into(), profile: profile.into() };
        let mut write = self.db.write().await?;
        end_assistant(&mut write, person, label).await?;
        write.audit(about_token(Event::IssueToken, person, token.id.clone())).await?;
        let secret = self.issue(&mut write, person, TokenKind::Assistant, token).await?;
        write.commit().await?;
        Ok(secret)
    }

    /// Revokes the token of `person`'s assistant `label`. False if there is none.
    pub async fn revoke_assistant(self, person: &str, label: &str) -> Result<bool, StoreError> {
        let mut write = self.db.write().await?;
        let ended = end_assistant(&mut write, person, label).await?;
        write.commit().await?;
        Ok(ended)
    }

    /// Signs a browser in for `holder`.
    pub async fn sign_in(self, holder: &Holder) -> Result<SecretString, StoreError> {
        let mut write = self.db.write().await?;
        let (_, token) = self.open_session(&mut write, &holder.person).await?;
        write.audit(holder.entry(Event::SignIn)).await?;
        write.commit().await?;
        Ok(token)
    }

    /// Revokes the token of this `kind` whose digest is `hash`. It is logged, so that a restore
    /// does not bring it back.
    pub async fn revoke(self, kind: TokenKind, hash: Digest) -> Result<(), StoreError> {
        let mut write = self.db.write().await?;
        let delete =
            sqlx::query_as("DELETE FROM tokens WHERE hash = $1 AND kind = $2 RETURNING person, id");
        let ended: Option<(String, String)> =
            delete.bind(hash.to_string()).bind(kind.as_str()).fetch_optional(write.sql()).await?;
        if let Some((person, id)) = ended {
            write.audit(about_token(Event::RevokeToken, &person, id)).await?;
        }
        write.commit().await
    }

    /// The ids of the people who have this name, or this id.
    pub async fn people_called(self, name: &str) -> Result<Vec<String>, StoreError> {
        let select = sqlx::query_scalar("SELECT id FROM people WHERE id = $1 OR name = $1");
        Ok(select.bind(name).fetch_all(&self.db.readers).await?)
    }

    /// Issues a session cookie token, and returns its id and secret.
    pub(crate) async fn open_session(
        self,
        write: &mut Write<'_>,
        person: &str,
    ) -> Result<(String, SecretString), StoreError> {
        sqlx::query("DELETE FROM tokens WHERE person = $1 AND expires_at <= $2")
            .bind(person)
            .bind(self.db.now().as_millisecond())
            .execute(write.sql())
            .await?;
        let token = Token::usual()?;
        Ok((token.id.clone(), self.issue(write, person, TokenKind::Browser, token).await?))
    }

    /// A token has 256 random bits, so a fast hash protects it as well as a slow one would.
    pub(crate) async fn issue(
        self,
        write: &mut Write<'_>,
        person: &str,
        kind: TokenKind,
        Token { id, label, profile }: Token,
    ) -> Result<SecretString, StoreError> {
        let token = format!("{}{}", kind.prefix(), random_secret()?);
        let now = self.db.now();
        let expires =
            (kind == TokenKind::Browser).then(|| crate::columns::after(now, BROWSER_LIFETIME));
        sqlx::query("INSERT INTO tokens VALUES ($1, $2, $3, $4, $5, $6, $7, $8)")
            .bind(Digest::of(&token).to_string())
            .bind(id)
            .bind(person)
            .bind(kind.as_str())
            .bind(label)
            .bind(profile)
            .bind(now.as_millisecond())
            .bind(expires)
            .execute(write.sql())
            .await?;
        Ok(token.into())
    }
}

async fn end_assistant(
    write: &mut Write<'_>,
    person: &str,
    label: &str,
) -> Result<bool, StoreError> {
    let delete = sqlx::query_scalar(
        "DELETE FROM tokens WHERE person = $1 AND kind = 'assistant' AND label = $2 RETURNING id",
    );
    let ended: Vec<String> = delete.bind(person).bind(label).fetch_all(write.sql()).await?;
    for id in &ended {
        write.audit(about_token(Event::RevokeToken, person, id.clone())).await?;
    }
    Ok(!ended.is_empty())
}

fn about_token(event: Event, person: &str, token: String) -> Entry {
    Entry { person: Some(person.into()), about: Some(token), ..Entry::new(event) }
}
