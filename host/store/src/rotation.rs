//! Encrypting the whole store under a new key.

use sqlx::{AssertSqlSafe, Row};

use crate::db::schema;
use crate::db::schema::{Cell, Column, Kind, Table, names};
use crate::db::write::Write;
use crate::entry::{Entry, Event};
use crate::error::{Cause, Error, StoreError};
use crate::key::{Key, KeySource};
use crate::store::Store;

/// Each encrypted column, and a SQL expression for the purpose that its values are sealed under.
///
/// A byte column listed neither here nor in [`LEFT_ALONE`] aborts a rotation, with nothing changed.
const SEALED: &[(&str, &str)] = &[
    ("audit_evidence.evidence", "'evidence'"),
    ("batches.calls", "'calls of ' || id || ' for ' || person"),
    ("card_records.receipt", "'receipt ' || place || ' of ' || card"),
    ("cards.approval", "'approval of ' || id || ' for ' || person"),
    ("cards.left_out", "'left out of ' || id"),
    ("cards.proposal", "'proposal of ' || id || ' for ' || person"),
    ("cards.refusal", "'refusal of ' || id"),
    ("connections.credential", "application || 'credential of ' || person"),
    ("connections.refresh_token", "application || 'refresh token of ' || person"),
    ("passkeys.passkey", "'passkey ' || id || ' of ' || person"),
    ("people.claims", "'claims of ' || id"),
    ("plans.plan", "'plan ' || id || ' for ' || person"),
    ("questions.asked", "'question of ' || id || ' for ' || person"),
    ("questions.reply", "'reply of ' || id || ' for ' || person"),
    ("repeats.outcome", "'outcome of ' || fingerprint"),
    ("runs.course", "'course of ' || id || ' for ' || person"),
];
/// The first is not encrypted, and the others are written afresh.
const LEFT_ALONE: &[&str] =
    &["artifacts.content", "card_summaries.summary", "store.fingerprint_key"];

/// Rows fetched per query.
const PAGE: usize = 128;

impl Store {
    /// Re-encrypts every value under the key at `new` in one transaction, and returns the count.
    /// Afterwards nothing with the old key can write, including this `Store`.
    ///
    /// For [`KeySource::Folder`], the new key is generated and synced before the commit. If the
    /// process stops after the commit, the next open moves the key into place.
    pub async fn rotate_key(&self, new: &KeySource) -> Result<u64, Error> {
        let _alone = self.db.folder.lock().await?;
        let key = match new {
            KeySource::Folder => Key::next_in(&self.db.folder)?,
            _ => new.read(&self.db.folder)?,
        };
        if key.check() == self.db.key.check() {
            return Err(Error::Invalid("the store has this key already".into()));
        }
        let count =
            self.seal_all(&key).await?.map_err(|card| crate::StateError::CardRunning { card })?;
        if let KeySource::Folder = new {
            Key::promote_next_in(&self.db.folder)?;
        }
        // The rotation is committed. Returning an error could make the operator discard the key.
        if let Err(error) = self.db.purge_deleted().await {
            tracing::warn!(%error, "values under the old key may linger in the write-ahead log");
        }
        Ok(count)
    }

    /// The inner error is the id of a running card, whose gateway would be unable to save receipts.
    async fn seal_all(&self, new: &Key) -> Result<Result<u64, String>, StoreError> {
        let tables = schema::tables().await?;
        let mut write = self.db.write().await?;
        let running = "SELECT id FROM cards WHERE status = 'running' AND due_at > $1";
        let running = sqlx::query_scalar(running).bind(self.db.now().as_millisecond());
        if let Some(card) = running.fetch_optional(write.sql()).await? {
            return Ok(Err(card));
        }
        // Lists rebuild these, so a damaged one need not stop a rotation.
        sqlx::query("DELETE FROM card_summaries").execute(write.sql()).await?;
        let mut count = 0;
        for table in &tables {
            for column in table.columns.iter().filter(|column| column.kind == Kind::Bytes) {
                let name = format!("{}.{}", table.name, column.name);
                match SEALED.iter().find(|(sealed, _)| *sealed == name) {
                    Some((_, purpose)) => {
                        count += self.seal_column(&mut write, table, column, purpose, new).await?;
                    }
                    None if LEFT_ALONE.contains(&name.as_str()) => {}
                    None => {
                        let unknown = Cause::UnknownColumn(table.name.clone(), column.name.clone());
                        return Err(unknown.into());
                    }
                }
            }
        }
        sqlx::query("UPDATE store SET key_check = $1, fingerprint_key = $2")
            .bind(new.check())
            .bind(self.db.key.seal_fingerprint_key(new)?)
            .execute(write.sql())
            .await?;
        write.audit(Entry::new(Event::RotateKey)).await?;
        write.commit().await.inspect_err(|_| {
            tracing::error!("the commit may still have gone through: keep both keys, and try each");
        })?;
        Ok(Ok(count))
    }

    async fn seal_column(
        &self,
        write: &mut Write<'_>,
        Table { name: table, columns }: &Table,
        Column { name: column, .. }: &Column,
        purpose: &str,
        new: &Key,
    ) -> Result<u64, StoreError> {
        let mut key: Vec<_> = columns.iter().filter(|it| it.place_in_key > 0).collect();
        key.sort_by_key(|it| it.place_in_key);
        let (width, listed) = (key.len(), names(key.iter().copied()));
        let given = (1..=width).map(|it| format!("${it}")).collect::<Vec<_>>().join(", ");
        let update =
            format!("UPDATE {table} SET {column} = ${} WHERE ({listed}) = ({given})", width + 1);

        let (mut count, mut last) = (0, Vec::new());
        loop {
            let further = if last.is_empty() { "" } else { &format!("AND ({listed}) > ({given})") };
            let select = sqlx::query(AssertSqlSafe(format!(
                "SELECT {listed}, {purpose}, {column} FROM {table}
                 WHERE {column} IS NOT NULL {further} ORDER BY {listed} LIMIT {PAGE}"
            )));
            let page = last.drain(..).fold(select, Cell::bind).fetch_all(write.sql()).await?;
            if page.is_empty() {
                return Ok(count);
            }
            for row in page {
                last = Cell::of(&row, key.iter().copied())?;
                let (purpose, sealed): (String, Vec<u8>) =
                    (row.try_get(width)?, row.try_get(width + 1)?);
                let Ok(plain) = self.db.key.open(&purpose, &sealed) else {
                    let cells: Vec<_> = last.iter().map(Cell::to_string).collect();
                    let place =
                        format!("{table}.{column} where ({listed}) is ({})", cells.join(", "));
                    return Err(Cause::DoesNotOpen(place).into());
                };
                let update = sqlx::query(AssertSqlSafe(update.clone()));
                let update = last.iter().cloned().fold(update, Cell::bind);
                update.bind(new.seal(&purpose, &plain)?).execute(write.sql()).await?;
                count += 1;
            }
        }
    }
}
