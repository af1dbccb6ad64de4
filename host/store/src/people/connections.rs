//! People who use single sign-on, and the application credentials that they connect.

use countersign_core::policy::Facts;
use secrecy::SecretString;

use crate::db::write::Write;
use crate::entry::{Entry, Event};
use crate::error::StoreError;
use crate::key::random_id;
use crate::people::People;
use crate::people::credentials::Connection;
use crate::people::holder::{Holder, about};

/// The outcome of a disconnection that also ends the link to the account.
const UNLINKED: &str = "unlinked";

impl People<'_> {
    /// Opens a browser session for a `person` whom the provider authenticated, adding them if they
    /// are new. `None` if they have been removed.
    pub async fn admit(
        self,
        person: &str,
        name: &str,
        facts: &Facts,
    ) -> Result<Option<SecretString>, StoreError> {
        let mut write = self.db.write().await?;
        let removed =
            sqlx::query("SELECT person FROM cutoffs WHERE person = $1 AND is_removed <> 0");
        if removed.bind(person).fetch_optional(write.sql()).await?.is_some() {
            return Ok(None);
        }
        // Operators look people up by name, so a name must not match another person's name or id.
        let taken = sqlx::query("SELECT id FROM people WHERE (name = $1 OR id = $1) AND id <> $2");
        let name = match taken.bind(name).bind(person).fetch_optional(write.sql()).await? {
            Some(_) => format!("{name}-{:.6}", random_id()?),
            None => name.into(),
        };
        sqlx::query(
            "INSERT INTO people (id, name, added_at, claims, signed_in_at)
             VALUES ($1, $2, $3, $4, $3)
             ON CONFLICT (id) DO UPDATE SET claims = excluded.claims, signed_in_at = $3",
        )
        .bind(person)
        .bind(name)
        .bind(self.db.now().as_millisecond())
        .bind(self.db.seal(&claims_of(person), facts)?)
        .execute(write.sql())
        .await?;
        let (id, session) = self.open_session(&mut write, person).await?;
        let seq = write.audit(Entry { about: Some(id), ..about(Event::SignIn, person) }).await?;
        write.note_name(person, seq).await?;
        write.commit().await?;
        Ok(Some(session))
    }

    /// Sets the connection of `holder`'s person, and links them to its `account`. False, with
    /// nothing changed, if another person is linked to that.
    pub async fn connect(
        self,
        holder: &Holder,
        account: Option<&str>,
        connection: &Connection,
    ) -> Result<bool, StoreError> {
        let (mut write, slot) = (self.db.write().await?, self.slot(&holder.person));
        slot.put(&mut write, Some(connection)).await?;
        if !slot.link(&mut write, account).await? {
            return Ok(false);
        }
        let about = account.filter(|it| *it != holder.person).map(Into::into);
        write.audit(Entry { about, ..holder.entry(Event::Connect) }).await?;
        write.commit().await.map(|()| true)
    }

    /// Deletes the credential of `holder`'s person. They stay linked to their account, unless this
    /// `unlinks` them.
    pub async fn disconnect(self, holder: &Holder, unlinks: bool) -> Result<(), StoreError> {
        let (mut write, outcome) = (self.db.write().await?, unlinks.then(|| UNLINKED.into()));
        let entry = Entry { outcome, ..holder.entry(Event::Disconnect) };
        self.disconnect_in(&mut write, &holder.person, entry).await?;
        write.commit().await
    }

    /// Makes the disconnection that `entry` records.
    pub(crate) async fn disconnect_in(
        self,
        write: &mut Write<'_>,
        person: &str,
        entry: Entry,
    ) -> Result<(), StoreError> {
        self.slot(person).put(write, None).await?;
        if entry.outcome.as_deref() == Some(UNLINKED) {
            self.slot(person).link(write, None).await?;
        }
        write.audit_in(&self.scope.id, entry).await.map(drop)
    }
}

pub(crate) fn claims_of(person: &str) -> String {
    format!("claims of {person}")
}
