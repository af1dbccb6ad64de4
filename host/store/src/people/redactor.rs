//! The redactor of every credential that the store holds.
//!
//! Indexing them all takes time in proportion to their number, so it is done in the background. A
//! call that is ahead of the index reads only the credentials that changed since, and searches for
//! those beside it.

use std::sync::{Arc, Mutex};

use countersign_core::redact::{Redactor, TooManySecrets};
use countersign_core::sync::lock;
use jiff::{SignedDuration, Timestamp};
use secrecy::{ExposeSecret, SecretString};

use crate::damage::InRow;
use crate::db::raw::{RawQuery, RawRow};
use crate::db::write::Write;
use crate::error::{Cause, StoreError};
use crate::people::People;
use crate::people::credentials::Slot;
use crate::people::holder::Holder;

/// An index that has fallen behind is rebuilt once this many secrets are beside it, or it is this
/// old. Until then, a credential that was replaced or deleted is still redacted.
const MAX_RECENT: usize = 32;
const MAX_AGE: SignedDuration = SignedDuration::from_secs(60);

const COLUMNS: &[&str] = &["person", "credential", "refresh_token", "application"];

#[derive(Default)]
pub(crate) struct HeldSecrets {
    current: Mutex<Option<Arc<Snapshot>>>,
    /// Held while `current` is advanced, so that simultaneous calls do that once.
    updating: tokio::sync::Mutex<()>,
}

/// At least the secrets that were held at one `credentials_version`.
struct Snapshot {
    version: i64,
    index: Index,
    /// The secrets of the people whose credential changed after `index` was built.
    recent: Vec<SecretString>,
    /// Finds both kinds.
    redactor: Redactor,
}

#[derive(Clone)]
struct Index {
    version: i64,
    built_at: Timestamp,
    redactor: Redactor,
}

impl People<'_> {
    /// A redactor that knows `holder`'s credential, and every credential and refresh token that
    /// was held when their token was checked and is held still.
    pub async fn redactor(self, holder: &Holder) -> Result<Redactor, StoreError> {
        let snapshot = self.snapshot_at(holder.credentials_version).await?;
        if snapshot.version == holder.credentials_version {
            return Ok(snapshot.redactor.clone());
        }
        // Theirs may have been replaced since, and this call still sends it.
        Ok(snapshot.redactor.and(&holding(holder.credential.as_slice())?))
    }

    /// Takes in other gateways' changes, and rebuilds the index if that is due.
    pub async fn refresh_redactor(self) {
        let refresh = async {
            let snapshot = self.snapshot_at(self.credentials_version().await?).await?;
            let is_old = self.db.now().duration_since(snapshot.index.built_at).abs() >= MAX_AGE;
            if snapshot.recent.len() > MAX_RECENT
                || is_old && snapshot.version != snapshot.index.version
            {
                // Calls go on meanwhile, and afterwards catch up with whatever it missed.
                let rebuilt = self.index_all().await?;
                let _turn = self.db.secrets.updating.lock().await;
                *lock(&self.db.secrets.current) = Some(rebuilt.into());
            }
            Ok::<_, StoreError>(())
        };
        // The next call meets the same failure, and reports it.
        if let Err(error) = refresh.await {
            tracing::debug!(%error, "the redactor was not refreshed");
        }
    }

    /// A snapshot of `version`, or of a later one.
    async fn snapshot_at(self, version: i64) -> Result<Arc<Snapshot>, StoreError> {
        let current = || lock(&self.db.secrets.current).clone();
        if let Some(snapshot) = current().filter(|it| it.version >= version) {
            return Ok(snapshot);
        }
        let _turn = self.db.secrets.updating.lock().await;
        let snapshot = Arc::new(match current() {
            Some(snapshot) if snapshot.version >= version => return Ok(snapshot),
            Some(snapshot) => self.catch_up(&snapshot).await?,
            None => self.index_all().await?,
        });
        *lock(&self.db.secrets.current) = Some(Arc::clone(&snapshot));
        Ok(snapshot)
    }

    async fn catch_up(self, earlier: &Snapshot) -> Result<Snapshot, StoreError> {
        let version = self.credentials_version().await?;
        // The high half counts rollbacks, which bring credentials back without noting a change.
        if version >> 32 != earlier.version >> 32 || version < earlier.version {
            return self.index_all().await;
        }
        let changed = "FROM credential_changes JOIN connections USING (person) WHERE version > $1";
        let mut recent =
            self.secrets(self.db.select(COLUMNS, changed).bind(earlier.version)).await?;
        recent.extend_from_slice(&earlier.recent);
        let redactor = earlier.index.redactor.and(&holding(&recent)?);
        Ok(Snapshot { version, index: earlier.index.clone(), recent, redactor })
    }

    async fn index_all(self) -> Result<Snapshot, StoreError> {
        // Read first, so that the rows are at least as new.
        let version = self.credentials_version().await?;
        let secrets = self.secrets(self.db.select(COLUMNS, "FROM connections")).await?;
        let redactor = tokio::task::spawn_blocking(move || holding(&secrets)).await;
        let redactor = redactor.map_err(|_| Cause::Redactor(TooManySecrets))??;
        let index = Index { version, built_at: self.db.now(), redactor: redactor.clone() };
        Ok(Snapshot { version, index, recent: Vec::new(), redactor })
    }

    /// Leaves out those that are damaged, which the gateway can neither read nor send.
    async fn secrets(self, select: RawQuery) -> Result<Vec<SecretString>, StoreError> {
        let (rows, mut secrets) = (select.fetch_all(&self.db.readers).await?, Vec::new());
        self.db.check_key().await?;
        for row in rows {
            let slot = Slot { db: self.db, person: &row.lossy(0), application: &row.lossy(3) };
            let credential = row.bytes(1).and_then(|it| slot.open_credential(&it));
            secrets.extend(slot.unless_damaged(credential)?.flatten());
            if let Some(sealed) = row.optional(2, RawRow::bytes).transpose() {
                secrets.extend(slot.open_refresh(sealed)?.map(|it| it.token.into()));
            }
            tokio::task::coop::consume_budget().await;
        }
        Ok(secrets)
    }

    async fn credentials_version(self) -> Result<i64, StoreError> {
        let select = sqlx::query_scalar("SELECT credentials_version FROM store");
        select.fetch_one(&self.db.readers).await.in_row("store", 1, None)
    }
}

fn holding(secrets: &[SecretString]) -> Result<Redactor, StoreError> {
    Ok(Redactor::holding(secrets.iter().map(|it| it.expose_secret())).map_err(Cause::Redactor)?)
}

impl Write<'_> {
    /// Tells every gateway's redactor to read `person`'s credential again.
    pub(crate) async fn credentials_changed(&mut self, person: &str) -> Result<(), StoreError> {
        let update = sqlx::query("UPDATE store SET credentials_version = credentials_version + 1");
        update.execute(self.sql()).await?;
        let note = sqlx::query(
            "INSERT INTO credential_changes VALUES ($1, (SELECT credentials_version FROM store))
             ON CONFLICT (person) DO UPDATE SET version = excluded.version",
        );
        note.bind(person).execute(self.sql()).await?;
        Ok(())
    }
}
