//! Opening a store, and checking that it belongs to this gateway.

use std::sync::Arc;

use countersign_core::clock::Clock;
use countersign_core::digest::Digest;
use countersign_core::scope::Scope;
use sqlx::{AnyConnection, Connection, Executor};

use crate::applications::{Binding, Configured};
use crate::damage::InRow;
use crate::db::database::{Database, PostgresUrl, Purpose};
use crate::db::deadline::Readers;
use crate::db::journal::Journal;
use crate::db::mark::MarkFile;
use crate::db::served_store::ServedStore;
use crate::db::write::Writers;
use crate::db::{Db, schema, scratch};
use crate::error::{Error, StateError, StoreError};
use crate::folder::StateFolder;
use crate::key::{Key, KeySource};
use crate::recovery::CloseAndRevoke;
use crate::store::Store;

pub struct StoreOptions<'a> {
    pub folder: &'a StateFolder,
    /// `None` selects SQLite, in the state folder.
    pub postgres: Option<PostgresUrl>,
    pub key: &'a KeySource,
    /// One without a name, or any number with names.
    pub applications: &'a [Configured<'a>],
    pub clock: Arc<dyn Clock>,
    /// Whether it is a new SQLite store that is deleted when it closes. Commits then do not wait
    /// for the disk, and the key stays in memory.
    pub is_scratch: bool,
}

pub struct SystemClock;

impl Clock for SystemClock {
    fn now(&self) -> jiff::Timestamp {
        jiff::Timestamp::now()
    }
}

impl Store {
    pub async fn open(options: StoreOptions<'_>) -> Result<Self, Error> {
        let StoreOptions { folder, applications, is_scratch, .. } = options;
        let _alone = folder.lock().await?;
        let database = match &options.postgres {
            Some(url) => Database::Postgres(url.clone()),
            None if is_scratch => scratch::create_in(folder).await?,
            None if !StateFolder::has_store(folder.path()) && folder.mark(true).exists() => {
                return Err(StateError::InPostgres { mark: folder.mark(true) }.into());
            }
            None => Database::Sqlite(folder.database()?),
        };
        if !is_scratch {
            schema::refuse_if_unusable(&database).await?;
        }
        let mut setup = database.connect_exclusive().await?;
        let (commits, reads) = match is_scratch {
            true => (Purpose::Scratch, Purpose::ReadingAlone),
            false => (Purpose::Synced, Purpose::Reading),
        };
        if is_scratch {
            setup.execute(database.settings(commits)).await.map_err(StoreError::from)?;
        } else {
            schema::migrate(&mut setup).await?;
        }
        let served = match &options.postgres {
            Some(url) => Some(ServedStore::at(url, &mut setup).await?),
            None => None,
        };
        served.iter().try_for_each(|served| served.refuse_if_other(folder))?;
        let key = options.unlock(&mut setup).await?;

        let writers = Arc::new(Writers::open(&database, &key, commits).await?);
        let db = Db {
            readers: Readers(database.pool(reads).await?),
            journal: Journal::start(Arc::clone(&writers)),
            writers,
            folder: folder.clone(),
            mark: MarkFile::at(folder.mark(options.postgres.is_some())),
            is_scratch,
            key,
            clock: options.clock,
            kept: Default::default(),
            recovery: Box::new(CloseAndRevoke),
            secrets: Default::default(),
            reported: Default::default(),
            last_probe: Default::default(),
            sends_notices: Default::default(),
            database,
        };
        setup.close().await.map_err(StoreError::from)?;
        let binding = Arc::new(Binding::of(&db, applications).await?);
        let scope = binding.scopes().find(|it| it.name.is_none()).unwrap_or_else(Scope::of_gateway);
        let store = Self { db: Arc::new(db), scope: scope.into(), binding };
        if applications.iter().any(|it| it.moved_from.is_some()) {
            store.bind_applications().await?;
        }
        served.iter().try_for_each(|served| served.note_in(folder))?;
        store.db.check_mark().await?;
        // Every look at a card tries again, and a full database must still open to be pruned.
        if let Err(error) = store.cards().expire_cards().await {
            tracing::warn!(%error, "overdue cards were not closed");
        }
        Ok(store)
    }
}

impl StoreOptions<'_> {
    /// Returns the store's key. A new store is initialised.
    async fn unlock(&self, setup: &mut AnyConnection) -> Result<Key, Error> {
        let select = sqlx::query_as::<_, (String, Option<Vec<u8>>)>(
            "SELECT key_check, fingerprint_key FROM store",
        );
        let known = select.fetch_optional(&mut *setup).await.in_row("store", 1, None)?;
        let Some((check, fingerprint_key)) = known else {
            return self.initialise(setup).await;
        };
        let key = self.key.read_matching(self.folder, &check).map_err(|error| {
            match (&self.postgres, error) {
                (Some(url), error) if error.is_missing_or_wrong_key() => {
                    StateError::KeyNotShared { database: url.to_string(), cause: error.to_string() }
                }
                (_, error) => error,
            }
        })?;
        Ok(key.with_fingerprint_key(fingerprint_key).in_row("store", 1, None)?)
    }

    /// Binds a new store to its applications and its key.
    async fn initialise(&self, setup: &mut AnyConnection) -> Result<Key, Error> {
        if self.postgres.is_some() && StateFolder::has_store(self.folder.path()) {
            return Err(StateError::NotCopied { path: self.folder.path().into() }.into());
        }
        if !self.is_scratch && *self.key == KeySource::Folder && !self.folder.key().exists() {
            Key::create(&self.folder.key())?;
        }
        let key = if self.is_scratch { Key::unsaved()? } else { self.key.read(self.folder)? };
        for application in self.applications {
            application.new_row().put(&mut *setup).await?;
        }
        let insert = sqlx::query(
            "INSERT INTO store (id, key_check, credentials_version, audit_seq, audit_hash)
             VALUES (1, $1, 0, 0, $2)",
        );
        let insert = insert.bind(key.check());
        insert
            .bind(Digest::default().to_string())
            .execute(setup)
            .await
            .map_err(StoreError::from)?;
        Ok(key)
    }
}
