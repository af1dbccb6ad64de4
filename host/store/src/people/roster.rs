//! Operator actions on people: listing, rotating tokens, removing and restoring.

use std::collections::HashMap;

use jiff::Timestamp;
use secrecy::SecretString;
use serde::Serialize;

use crate::cards::Cards;
use crate::columns::time;
use crate::db::write::Write;
use crate::entry::{Entry, Event};
use crate::error::StoreError;
use crate::key::random_id;
use crate::people::People;
use crate::people::credentials::Slot;
use crate::people::holder::about;
use crate::token::{Token, TokenKind};

/// One line of `person list`.
#[derive(Debug, Serialize)]
pub struct Member {
    /// Their id. With a single application, it is their id there too.
    pub id: String,
    /// `None` once they are removed.
    pub name: Option<String>,
    pub standing: Standing,
    /// When they were added, or removed.
    pub since: Timestamp,
    /// When they last signed in at the provider.
    pub signed_in_at: Option<Timestamp>,
    /// The label and profile of each assistant that holds a token of the gateway's.
    pub assistants: Vec<Labelled>,
    /// Their accounts, in a gateway of several applications.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub applications: Vec<Link>,
}

/// A person's account in one of several applications.
#[derive(Debug, Serialize)]
pub struct Link {
    pub application: String,
    /// Their id there, if the application says who a person is.
    pub id: Option<String>,
    pub standing: Standing,
}

/// An assistant that holds a gateway token.
#[derive(Debug, Serialize)]
pub struct Labelled {
    pub label: String,
    pub profile: String,
}

/// Whether the gateway can act for a person.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Standing {
    /// The gateway holds a credential of theirs.
    Connected,
    /// They have not connected a credential.
    NotConnected,
    /// The operator removed them.
    Removed,
    /// Their stored name or credential is damaged.
    Damaged,
}

/// The tokens that replace a person's earlier ones.
#[derive(Debug, Default)]
pub struct Rotated {
    /// Each assistant's label and token.
    pub assistants: Vec<(String, SecretString)>,
    /// The person's own token, if they had one.
    pub person: Option<SecretString>,
}

impl People<'_> {
    /// Everyone by name, and then those who were removed.
    pub async fn members(self) -> Result<Vec<Member>, StoreError> {
        let select = self.db.select(
            &["person", "label", "profile"],
            "FROM tokens WHERE kind = 'assistant' ORDER BY label",
        );
        let mut assistants = HashMap::<_, Vec<_>>::new();
        for row in select.fetch_all(&self.db.readers).await? {
            let assistant = Labelled { label: row.lossy(1), profile: row.lossy(2) };
            assistants.entry(row.lossy(0)).or_default().push(assistant);
        }
        let select = self
            .db
            .select(&["id", "name", "added_at", "signed_in_at"], "FROM people ORDER BY name");
        let people = select.fetch_all(&self.db.readers).await?;
        let select = self
            .db
            .select(&["person", "cut_at"], "FROM cutoffs WHERE is_removed <> 0 ORDER BY cut_at");
        let removed = select.fetch_all(&self.db.readers).await?;

        let (mut members, mut links) = (Vec::new(), self.links().await?);
        for row in people {
            let id = row.lossy(0);
            let mut applications = links.remove(&id).unwrap_or_default();
            let any = |wanted| applications.iter().map(|it| it.standing).find(|it| *it == wanted);
            let standing = match self.unless_damaged(&id, row.text(1))? {
                Some(_) => any(Standing::Damaged).or(any(Standing::Connected)),
                None => Some(Standing::Damaged),
            };
            applications.retain(|it| !it.application.is_empty());
            members.push(Member {
                assistants: assistants.remove(&id).unwrap_or_default(),
                standing: standing.unwrap_or(Standing::NotConnected),
                applications,
                name: Some(row.lossy(1)),
                since: time(row.number(2).unwrap_or_default()),
                signed_in_at: row.number(3).ok().map(time),
                id,
            });
        }
        members.extend(removed.into_iter().map(|row| Member {
            id: row.lossy(0),
            name: None,
            standing: Standing::Removed,
            since: time(row.number(1).unwrap_or_default()),
            signed_in_at: None,
            assistants: Vec::new(),
            applications: Vec::new(),
        }));
        Ok(members)
    }

    /// Each person's accounts. That of a single application has an empty name.
    async fn links(self) -> Result<HashMap<String, Vec<Link>>, StoreError> {
        let select = self.db.select(
            &["person", "application", "name", "account", "credential"],
            "FROM connections JOIN applications ON id = application ORDER BY name",
        );
        let mut links = HashMap::<_, Vec<_>>::new();
        for row in select.fetch_all(&self.db.readers).await? {
            let slot = Slot { db: self.db, person: &row.lossy(0), application: &row.lossy(1) };
            let credential = row.bytes(4).and_then(|it| slot.open_credential(&it));
            let standing = match slot.unless_damaged(credential)? {
                Some(Some(_)) => Standing::Connected,
                Some(None) => Standing::NotConnected,
                None => Standing::Damaged,
            };
            let link = Link { application: row.lossy(2), id: row.text(3).ok(), standing };
            links.entry(row.lossy(0)).or_default().push(link);
        }
        Ok(links)
    }

    /// Revokes every token, JWT and sign-in of `person`. Each assistant's or person's token is
    /// replaced by one with the same label and profile.
    pub async fn rotate_tokens(self, person: &str) -> Result<Rotated, StoreError> {
        let mut write = self.db.write().await?;
        let rotated = self.rotate_in(&mut write, person).await?;
        write.commit().await?;
        Ok(rotated)
    }

    pub(crate) async fn rotate_in(
        self,
        write: &mut Write<'_>,
        person: &str,
    ) -> Result<Rotated, StoreError> {
        let mut ended = self.cut_off(write, person).await?;
        ended.sort();
        let mut rotated = Rotated::default();
        for (kind, label, profile) in ended {
            let token = Token { id: random_id()?, label: label.clone(), profile };
            if kind == TokenKind::Assistant.as_str() {
                let secret = self.issue(write, person, TokenKind::Assistant, token).await?;
                rotated.assistants.push((label, secret));
            } else if kind == TokenKind::Person.as_str() {
                rotated.person = Some(self.issue(write, person, TokenKind::Person, token).await?);
            }
        }
        write.audit(about(Event::RotateTokens, person)).await?;
        Ok(rotated)
    }

    /// Deletes `person` and their credential, and blocks them. Their pending cards expire, and
    /// their running cards send nothing further. Returns the number of cards closed.
    pub async fn remove_person(self, person: &str) -> Result<usize, StoreError> {
        let mut write = self.db.write().await?;
        let closed = self.remove_in(&mut write, person).await?;
        write.commit().await?;
        Ok(closed)
    }

    pub(crate) async fn remove_in(
        self,
        write: &mut Write<'_>,
        person: &str,
    ) -> Result<usize, StoreError> {
        self.cut_off(write, person).await?;
        // Whoever is added under this id needs a passkey too, and the old ones do not sign them in.
        write.reset_passkeys(person, None, false).await?;
        for statement in [
            "UPDATE cutoffs SET is_removed = 1 WHERE person = $1",
            "DELETE FROM connections WHERE person = $1",
            "DELETE FROM people WHERE id = $1",
            "DELETE FROM outbox WHERE person = $1",
            "DELETE FROM notices WHERE person = $1",
        ] {
            sqlx::query(statement).bind(person).execute(write.sql()).await?;
        }
        write.credentials_changed(person).await?;
        write.audit(about(Event::RemovePerson, person)).await?;

        let close = sqlx::query_as(
            "UPDATE cards SET due_at = NULL,
                 status = CASE status WHEN 'running' THEN 'interrupted' ELSE 'expired' END
             WHERE person = $1 AND status IN ('awaiting_confirmation', 'awaiting_approval', 'running')
             RETURNING id, status",
        );
        let closed: Vec<(String, String)> = close.bind(person).fetch_all(write.sql()).await?;
        for (card, status) in &closed {
            let cards = Cards { db: self.db };
            let stored = self.db.unless_damaged(cards.fetch(write.sql(), person, card).await)?;
            cards.wind_up(write, card, stored.flatten().map(|it| it.proposal).as_ref()).await?;
            let event = if status == "expired" { Event::Expire } else { Event::Interrupt };
            let (card, outcome) = (Some(card.clone()), Some("person_removed".into()));
            write.audit(Entry { card, outcome, ..about(event, person) }).await?;
        }
        Ok(closed.len())
    }

    /// Lets a removed `person` sign in again. False if nobody with that id is removed.
    pub async fn restore_person(self, person: &str) -> Result<bool, StoreError> {
        let mut write = self.db.write().await?;
        let restored = self.let_back_in(&mut write, person).await?;
        write.commit().await?;
        Ok(restored)
    }

    /// JWTs that were issued while they were removed stay refused.
    pub(crate) async fn let_back_in(
        self,
        write: &mut Write<'_>,
        person: &str,
    ) -> Result<bool, StoreError> {
        let update = sqlx::query(
            "UPDATE cutoffs SET is_removed = 0, cut_at = $1 WHERE person = $2 AND is_removed <> 0",
        );
        let update = update.bind(self.db.now().as_millisecond()).bind(person);
        let restored = update.execute(write.sql()).await?.rows_affected() == 1;
        if restored {
            write.audit(about(Event::RestorePerson, person)).await?;
        }
        Ok(restored)
    }

    /// Revokes all of `person`'s tokens and JWTs. Returns each token's kind, label and profile.
    async fn cut_off(
        self,
        write: &mut Write<'_>,
        person: &str,
    ) -> Result<Vec<(String, String, String)>, StoreError> {
        sqlx::query(
            "INSERT INTO cutoffs VALUES ($1, $2, 0) ON CONFLICT (person) DO UPDATE SET cut_at = $2",
        )
        .bind(person)
        .bind(self.db.now().as_millisecond())
        .execute(write.sql())
        .await?;
        let delete = self
            .db
            .returning("DELETE FROM tokens WHERE person = $1", &["kind", "label", "profile"]);
        let ended = delete.bind(person).fetch_all(write.sql()).await?;
        Ok(ended.iter().map(|row| (row.lossy(0), row.lossy(1), row.lossy(2))).collect())
    }
}
