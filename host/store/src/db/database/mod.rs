//! The differences between SQLite and PostgreSQL.

mod postgres;
#[cfg(unix)]
mod tunnel;

use std::path::{Path, PathBuf};
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use sqlx::any::AnyPoolOptions;
use sqlx::{AnyConnection, AnyPool, Connection, Executor};

pub use self::postgres::PostgresUrl;
use crate::db::deadline::{in_time, within};
use crate::error::StoreError;

/// A connection idle for longer than this is pinged before use, in case the server restarted.
const PING_AFTER_IDLE: Duration = Duration::from_secs(1);

pub(crate) enum Database {
    Sqlite(PathBuf),
    Postgres(PostgresUrl),
}

/// The URL for the driver, and the tunnel that must stay alive while the URL is used.
struct Endpoint {
    url: String,
    #[cfg(unix)]
    _tunnel: Option<tunnel::Tunnel>,
}

impl Endpoint {
    fn at(url: impl Into<String>) -> Self {
        Self {
            url: url.into(),
            #[cfg(unix)]
            _tunnel: None,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Reading,
    /// Reading, for the one caller of a scratch store. Each further connection parses the schema.
    ReadingAlone,
    /// A commit waits for the disk.
    Synced,
    /// A commit survives the gateway being killed, but not the database's machine losing power.
    Unsynced,
    /// Nothing need outlast the process.
    Scratch,
}

impl Database {
    /// An exclusive connection for setup, without statement deadlines.
    ///
    /// An advisory lock makes it exclusive on PostgreSQL, and the state folder's lock on SQLite.
    pub(crate) async fn connect_exclusive(&self) -> Result<AnyConnection, StoreError> {
        let (mut connection, settings) = match self {
            // Only an empty file can be made able to shrink without being rewritten.
            Self::Sqlite(path) if path.metadata().is_ok_and(|file| file.len() == 0) => (
                connect(&sqlite_url(path)).await?,
                "PRAGMA fullfsync = ON; PRAGMA auto_vacuum = INCREMENTAL; PRAGMA journal_mode = WAL",
            ),
            Self::Sqlite(path) => (
                connect(&sqlite_url(path)).await?,
                "PRAGMA fullfsync = ON; PRAGMA journal_mode = WAL",
            ),
            Self::Postgres(url) => (
                url.connect_session().await?,
                "SET lock_timeout = '5min';
                 SELECT pg_advisory_lock(hashtext('countersign'), hashtext(current_schema()))",
            ),
        };
        connection.execute(settings).await?;
        Ok(connection)
    }

    pub(crate) async fn pool(&self, purpose: Purpose) -> Result<AnyPool, StoreError> {
        let settings = self.settings(purpose);
        let endpoint = match self {
            Self::Sqlite(path) => Endpoint::at(sqlite_url(path)),
            Self::Postgres(url) => url.endpoint()?,
        };
        let url = endpoint.url.clone();
        let options =
            AnyPoolOptions::new().test_before_acquire(false).after_connect(move |connection, _| {
                // The pool keeps this closure, and with it the endpoint.
                let _kept = &endpoint;
                Box::pin(async move { connection.execute(settings).await.map(drop) })
            });
        let is_for_reading = matches!(purpose, Purpose::Reading);
        let connected = match self {
            Self::Sqlite(_) => {
                let options = options.acquire_timeout(Duration::from_secs(10));
                let most = if is_for_reading { 4 } else { 1 };
                options.max_connections(most).connect(&url).await
            }
            Self::Postgres(_) => {
                // A second writer lets a transaction begin while the first returns to the pool.
                let most = if is_for_reading { 8 } else { 2 };
                with_health_checks(options).max_connections(most).connect(&url).await
            }
        };
        Ok(connected?)
    }

    /// The first statement of every write. It takes the write lock and reads the chain's head.
    pub(crate) fn take_head(&self) -> &'static str {
        match self {
            Self::Sqlite(_) => {
                "UPDATE store SET id = id RETURNING audit_seq, audit_hash, key_check"
            }
            Self::Postgres(_) => "SELECT audit_seq, audit_hash, key_check FROM store FOR UPDATE",
        }
    }

    pub(crate) fn settings(&self, purpose: Purpose) -> &'static str {
        /// A replica that freezes in a transaction must not keep the others from writing.
        macro_rules! postgres {
            ($more:literal) => {
                concat!(
                    "SET lock_timeout = '5s'; SET idle_in_transaction_session_timeout = '10s';
                     SET default_transaction_isolation = 'read committed';",
                    $more
                )
            };
        }
        // Without `fullfsync`, a sync on macOS reaches only the drive's cache. Every connection
        // sets it, since the last one to close runs a checkpoint.
        match (self, purpose) {
            (Self::Sqlite(_), Purpose::Reading | Purpose::ReadingAlone) => {
                "PRAGMA fullfsync = ON; PRAGMA query_only = ON"
            }
            (Self::Sqlite(_), Purpose::Synced) => {
                "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON"
            }
            (Self::Sqlite(_), Purpose::Unsynced) => {
                "PRAGMA synchronous = NORMAL; PRAGMA fullfsync = ON; PRAGMA secure_delete = ON"
            }
            (Self::Sqlite(_), Purpose::Scratch) => "PRAGMA synchronous = OFF",
            (Self::Postgres(_), Purpose::Reading | Purpose::ReadingAlone) => {
                postgres!("SET default_transaction_read_only = on")
            }
            // Only `off` is overridden, so a setting that also waits for standbys is kept.
            (Self::Postgres(_), Purpose::Synced) => postgres!(
                "SELECT set_config('synchronous_commit', 'on', false)
                 WHERE current_setting('synchronous_commit') = 'off'"
            ),
            (Self::Postgres(_), Purpose::Unsynced | Purpose::Scratch) => {
                postgres!("SET synchronous_commit = off")
            }
        }
    }
}

/// Makes a pool drop connections to an unresponsive server. sqlx's own checks have no timeout.
fn with_health_checks(options: AnyPoolOptions) -> AnyPoolOptions {
    options
        .acquire_timeout(Duration::from_secs(5))
        .before_acquire(|connection, about| {
            Box::pin(async move {
                if about.idle_for > PING_AFTER_IDLE {
                    ping_or_fail(connection).await?;
                }
                Ok(true)
            })
        })
        .after_release(|connection, _| {
            Box::pin(async move { ping_or_fail(connection).await.map(|()| true) })
        })
}

/// On an error the pool drops `connection` without a graceful close, which could also hang.
async fn ping_or_fail(connection: &mut AnyConnection) -> Result<(), sqlx::Error> {
    within(Duration::from_secs(2), connection.ping()).await
}

/// Whether the PostgreSQL database at the other end holds a store.
pub(crate) async fn has_store(connection: &mut AnyConnection) -> Result<bool, StoreError> {
    let has_table = "SELECT 1 WHERE to_regclass('store') IS NOT NULL";
    Ok(connection.fetch_optional(has_table).await?.is_some()
        && connection.fetch_optional("SELECT 1 FROM store").await?.is_some())
}

pub(crate) async fn connect(url: &str) -> Result<AnyConnection, sqlx::Error> {
    sqlx::any::install_default_drivers();
    in_time(AnyConnection::connect(url)).await
}

pub(crate) fn sqlite_url(path: &Path) -> String {
    format!("sqlite:{}", percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC))
}
