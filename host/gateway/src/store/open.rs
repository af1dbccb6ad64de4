//! Opening a store: connections, migrations, and the checks that it is this gateway's own.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use countersign_core::digest::Digest;
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use sqlx::any::AnyPoolOptions;
use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};
use sqlx::{AnyPool, SqlStr};

use super::error::Cause;
use super::{Entry, Event, Journal, Key, StateError, StateFolder, Store, StoreError, Writers};
use crate::Error;
use crate::clock::Clock;

/// A released migration is never edited: a change is a further one.
const MIGRATIONS: &[(&str, &str)] = &[
    ("people, cards and audit", include_str!("migrations/0001_people_cards_audit.sql")),
    ("switches and loads", include_str!("migrations/0002_switches_and_loads.sql")),
    ("runs", include_str!("migrations/0003_runs.sql")),
    ("holds", include_str!("migrations/0004_holds.sql")),
];

const SYNCED: &str =
    "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON";
/// Survives the process being killed, but not the machine losing power.
const UNSYNCED: &str = "PRAGMA synchronous = NORMAL";
const READ_ONLY: &str = "PRAGMA query_only = ON";

pub(crate) struct StoreOptions<'a> {
    pub(crate) folder: &'a StateFolder,
    /// The configured key file. Without one, the folder has its own.
    pub(crate) key_file: Option<&'a Path>,
    /// The application's address.
    pub(crate) address: &'a str,
    /// Its former address, when the operator says that it has moved.
    pub(crate) moved_from: Option<&'a str>,
    pub(crate) clock: Arc<dyn Clock>,
}

impl Store {
    pub(crate) async fn open(options: StoreOptions<'_>) -> Result<Self, Error> {
        let StoreOptions { folder, key_file, address, moved_from, clock } = options;
        let _alone = folder.lock().await?;
        let database = folder.database()?;
        let synced = connect(&database, 1, SYNCED).await?;
        migrate(&synced).await?;

        let known: Option<(String, String)> =
            sqlx::query_as("SELECT application, key_check FROM store")
                .fetch_optional(&synced)
                .await
                .map_err(StoreError::from)?;
        let key_path = key_file.map_or_else(|| folder.key(), Path::to_owned);
        if known.is_none() && key_file.is_none() && !key_path.exists() {
            Key::create(&key_path)?;
        }
        let key = Key::read(&key_path)?;
        let key_check = key.fingerprint(b"key check").to_string();
        let (bound_to, checked) = match known {
            Some(known) => known,
            None => found(&synced, address, &key_check).await?,
        };
        if checked != key_check {
            return Err(StateError::KeyWrong { path: key_path }.into());
        }

        let writers = Arc::new(Writers::new(synced, connect(&database, 1, UNSYNCED).await?));
        let store = Self {
            readers: connect(&database, 4, READ_ONLY).await?,
            journal: Journal::start(Arc::clone(&writers)),
            writers,
            key,
            clock,
            kept: Default::default(),
        };
        match moved_from {
            _ if bound_to == address => {}
            Some(former) if former == bound_to.trim_end_matches('/') => {
                store.move_to(address).await?
            }
            _ => {
                let configured = address.to_owned();
                return Err(StateError::OtherApplication { stored: bound_to, configured }.into());
            }
        }
        store.lapse_cards().await?;
        Ok(store)
    }

    async fn move_to(&self, address: &str) -> Result<(), StoreError> {
        let mut write = self.write().await?;
        sqlx::query("UPDATE store SET application = $1").bind(address).execute(write.sql()).await?;
        write.audit(Entry { address: Some(address.into()), ..Entry::new(Event::Move) }).await?;
        write.commit().await
    }
}

/// Binds a new store to its application and its key.
async fn found(
    pool: &AnyPool,
    address: &str,
    key_check: &str,
) -> Result<(String, String), StoreError> {
    let insert = sqlx::query_as(
        "INSERT INTO store (id, application, key_check, credentials_version, audit_seq, audit_hash)
         VALUES (1, $1, $2, 0, 0, $3) RETURNING application, key_check",
    );
    let start_of_chain = Digest::default().to_string();
    // Read to the end, since SQLite commits only then.
    let mut rows =
        insert.bind(address).bind(key_check).bind(start_of_chain).fetch_all(pool).await?;
    Ok(rows.pop().ok_or(Cause::Damaged)?)
}

async fn connect(
    database: &Path,
    most: u32,
    settings: &'static str,
) -> Result<AnyPool, StoreError> {
    sqlx::any::install_default_drivers();
    let path = percent_encode(database.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
    let pool = AnyPoolOptions::new()
        .max_connections(most)
        .acquire_timeout(Duration::from_secs(10))
        .test_before_acquire(false)
        .after_connect(move |connection, _| {
            Box::pin(async move { sqlx::Executor::execute(connection, settings).await.map(drop) })
        });
    Ok(pool.connect(&format!("sqlite:{path}")).await?)
}

async fn migrate(pool: &AnyPool) -> Result<(), Error> {
    let numbered = (1..).zip(MIGRATIONS).map(|(version, &(name, sql))| {
        Migration::new(version, name.into(), MigrationType::Simple, SqlStr::from_static(sql), false)
    });
    match Migrator::with_migrations(numbered.collect()).run(pool).await {
        Ok(()) => Ok(()),
        Err(MigrateError::VersionMissing(version)) => Err(StateError::Newer { version }.into()),
        Err(error) => Err(StoreError::from(Cause::Migration(error)).into()),
    }
}
