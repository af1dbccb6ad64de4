use std::path::PathBuf;

use countersign_core::redact::TooManySecrets;
use countersign_core::refusal::{Code, Refusal};

use crate::damage::DamagedRow;

/// An error from opening a store, or from an operator's command.
#[derive(Debug, thiserror::Error, miette::Diagnostic)]
pub enum Error {
    #[error(transparent)]
    #[diagnostic(transparent)]
    State(#[from] StateError),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("{0}")]
    Invalid(String),
}

impl Error {
    pub fn pruned_meanwhile() -> Self {
        Self::Invalid("the log was pruned meanwhile; run this again".into())
    }
}

/// The database or its mark could not be read or written. No partial write was committed.
#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub struct StoreError(#[from] Cause);

impl StoreError {
    /// Whether only a restart with the store's new key helps.
    pub fn is_key_rotated(&self) -> bool {
        matches!(self.0, Cause::KeyRotated)
    }
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Cause {
    #[error("the database failed: {0}")]
    Database(sqlx::Error),
    #[error("cannot connect to {0}: {1}")]
    Unreachable(String, sqlx::Error),
    #[error(
        "the pooler at {0} shares server connections between clients, but must be in session \
         mode; in PgBouncer, set `pool_mode = session` for this database"
    )]
    NotSessionMode(String),
    #[error("the database cannot be reached, or is too busy")]
    NoConnection,
    #[error("a temporary database cannot be made: {0}")]
    NoScratch(String),
    #[error(
        "the rows are deleted, but linger in the write-ahead log, which another process is using; \
         run the command again"
    )]
    LogInUse,
    #[error("the rows are deleted, but linger in the write-ahead log: {0}")]
    Checkpoint(rusqlite::Error),
    #[error("the rows are deleted, but their room was not given back to the disk: {0}")]
    Shrink(rusqlite::Error),
    #[error("the rows are deleted, but copies linger in the file, which was not rewritten: {0}")]
    Vacuum(rusqlite::Error),
    #[error(
        "the mark {} cannot be read: {}; if it is damaged, delete it and run \
         `countersign audit verify`",
        .0.display(), .1
    )]
    MarkUnreadable(PathBuf, std::io::Error),
    #[error("the mark {} cannot be written: {}", .0.display(), .1)]
    MarkUnwritable(PathBuf, std::io::Error),
    #[error("the store's key has been rotated; restart this gateway with the new one")]
    KeyRotated,
    #[error("the value of {0} is damaged, so the key was not changed; erase or remove it first")]
    DoesNotOpen(String),
    #[error("the column {0}.{1} is of a kind that this release cannot handle; nothing was changed")]
    UnknownColumn(String, String),
    #[error("the table {0} has a damaged row, so nothing was copied")]
    DamagedTable(String),
    #[error("the copy of the table {0} did not read back the same, so nothing was kept")]
    CopyDiffers(String),
    #[error("the database could not be migrated: {0}")]
    Migration(sqlx::migrate::MigrateError),
    #[error("a stored value is damaged, or was encrypted with another key")]
    Damaged,
    #[error("{0}")]
    DamagedRow(DamagedRow),
    #[error(
        "the tables `switches` and `switch_copies` are both damaged, so a switch may be lost; \
         set again those that should be off"
    )]
    SwitchLost,
    #[error("audit entry {0} cannot be read; `countersign audit verify` checks the log")]
    Entry(i64),
    #[error("the state folder {} cannot be written: {}", .0.display(), .1)]
    FolderUnwritable(PathBuf, std::io::Error),
    #[error("the store cannot be written: {0}")]
    Unwritable(String),
    #[error(transparent)]
    Redactor(TooManySecrets),
    #[error("the system gave no random bytes: {0}")]
    Random(getrandom::Error),
    #[error("the audit log could not be written: {0}")]
    Journal(String),
}

impl StoreError {
    /// Whether the same statement may succeed later, as when the database is away or its disk full.
    pub fn is_transient(&self) -> bool {
        use sqlx::Error::{Database, Io, Protocol, Tls};
        match &self.0 {
            Cause::Database(Database(error)) => error.kind() == sqlx::error::ErrorKind::Other,
            Cause::Database(error) => matches!(error, Io(_) | Protocol(_) | Tls(_)),
            Cause::Unreachable(..) | Cause::NoConnection => true,
            Cause::MarkUnwritable(..) | Cause::Journal(_) => true,
            Cause::MarkUnreadable(_, error) => error.raw_os_error().is_some(),
            _ => false,
        }
    }

    /// Whether a stored value is damaged. Unlike an outage, that does not pass with time.
    pub fn is_damage(&self) -> bool {
        matches!(
            self.0,
            Cause::Damaged | Cause::DamagedRow(_) | Cause::SwitchLost | Cause::Entry(_)
        )
    }

    /// Blames `row`, if this is damage that names no row yet.
    pub(crate) fn blaming(self, row: impl FnOnce() -> DamagedRow) -> Self {
        match self.0 {
            Cause::Damaged => Cause::DamagedRow(row()).into(),
            _ => self,
        }
    }
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        match error {
            sqlx::Error::PoolTimedOut => Cause::NoConnection.into(),
            sqlx::Error::Decode(_) | sqlx::Error::ColumnDecode { .. } => Cause::Damaged.into(),
            error => Cause::Database(error).into(),
        }
    }
}

/// The parser's message may quote decrypted text, so it is dropped.
impl From<serde_json::Error> for StoreError {
    fn from(_: serde_json::Error) -> Self {
        Cause::Damaged.into()
    }
}

/// The cause is logged for the operator. The assistant gets only a generic refusal.
impl From<StoreError> for Refusal {
    fn from(error: StoreError) -> Self {
        tracing::error!(%error, "the store failed");
        let message = match error.is_damage() {
            true => "This needs a damaged row of the gateway's store. The operator's log names it.",
            false => "The gateway cannot reach its store. Try again later.",
        };
        Refusal::new(Code::StoreUnavailable, message)
    }
}

/// The state folder or the store cannot be used as it is. Nothing in it was changed.
#[derive(Debug, thiserror::Error, miette::Diagnostic)]
#[non_exhaustive]
pub enum StateError {
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: std::io::Error },

    #[error("there is no home folder to keep state in")]
    #[diagnostic(help("name a folder with --state"))]
    NoHome,

    #[error("there is no store in {}", path.display())]
    #[diagnostic(help("give the --config and --state that the gateway is served with"))]
    NoStore { path: PathBuf },

    #[error("the new address has a state folder already, at {}", path.display())]
    #[diagnostic(help("if it is only from starting a gateway before the move, delete it"))]
    Occupied { path: PathBuf },

    #[error("others can write to the state folder {}", path.display())]
    #[diagnostic(help("it holds credentials and native code: `chmod 700` it, or name another"))]
    Shared { path: PathBuf },

    #[error("the key file {} is missing", path.display())]
    #[diagnostic(help("restore it from the backup: what is stored opens with no other key"))]
    KeyMissing { path: PathBuf },

    #[error("the key file {} does not hold 32 bytes in base64", path.display())]
    #[diagnostic(help("`openssl rand -base64 32` makes a key for a new store"))]
    KeyMalformed { path: PathBuf },

    #[error("the key in {} is not this store's", path.display())]
    #[diagnostic(help("after `countersign store rotate-key`, only the new key opens it"))]
    KeyWrong { path: PathBuf },

    #[error("the environment variable {name}, which should hold the key, is not set")]
    KeyVariableUnset { name: String },

    #[error("the environment variable {name} does not hold 32 bytes in base64")]
    #[diagnostic(help("`openssl rand -base64 32` makes a key for a new store"))]
    KeyVariableMalformed { name: String },

    #[error("the key in the environment variable {name} is not this store's")]
    #[diagnostic(help("after `countersign store rotate-key`, only the new key opens it"))]
    KeyVariableWrong { name: String },

    #[error("all replicas on {database} must share one key, but {cause}")]
    #[diagnostic(help(
        "name the store's key with `key_file` or `key_env`; a gateway that had neither \
         made it, as `key` in its state folder"
    ))]
    KeyNotShared { database: String, cause: String },

    #[error("there is no store in {database}")]
    #[diagnostic(help("serving, or `countersign person add`, makes one"))]
    NoStoreInDatabase { database: String },

    #[error("the database is empty, but {} holds a SQLite store", path.display())]
    #[diagnostic(help("run `countersign store copy`, or start afresh with another state folder"))]
    NotCopied { path: PathBuf },

    #[error("this state folder's store is in PostgreSQL, but no database is configured")]
    #[diagnostic(help(
        "set `database` or `database_env`; to start afresh in SQLite, delete {}",
        mark.display()
    ))]
    InPostgres { mark: PathBuf },

    #[error("this state folder serves a store in {served}, but the configuration names another")]
    #[diagnostic(help(
        "give each store a state folder of its own; if the new one replaces the old, \
         delete {}, and it counts as a rollback",
        note.display()
    ))]
    OtherStore { served: String, note: PathBuf },

    #[error("{database} holds a store already")]
    #[diagnostic(help("a store is copied only into an empty database"))]
    NotEmpty { database: String },

    #[error("card {card} is running")]
    #[diagnostic(help("stop every gateway; after a crash, also wait 30 seconds for the lease"))]
    CardRunning { card: String },

    #[error("this store holds credentials for {stored}, but the configuration names {configured}")]
    #[diagnostic(help(
        "if the application has moved there, run `countersign move --from {stored}{option}`; \
         if it is another application, give it a state folder of its own"
    ))]
    OtherApplication { stored: String, configured: String, option: String },

    #[error("this store does not have `{name}` at {address}, so nothing was moved")]
    NotThere { name: String, address: String },

    #[error("several applications could be the one that this store has for {address}")]
    #[diagnostic(help("rename or add one at a time, and start the gateway between"))]
    SameAddress { address: String },

    #[error("both {} and {} hold a store of these applications", one.display(), other.display())]
    #[diagnostic(help("name the one to keep as `state`; stores cannot be merged"))]
    SeveralStores { one: PathBuf, other: PathBuf },

    #[error("another configuration keeps its store for one of these applications in {}", path.display())]
    #[diagnostic(help(
        "set `state` to a new folder, or to that one to take the store over; \
         a single [application] then no longer opens it"
    ))]
    AnothersStore { path: PathBuf },

    #[error("this configuration has a store for {former}, but now names {configured}")]
    #[diagnostic(help(
        "if the application has moved there, run `countersign move --from {former}`; \
         if it is another application, start its store once with `--state {}`",
        path.display()
    ))]
    AddressChanged { former: String, configured: String, path: PathBuf },

    #[error("this store knows people by {stored}, but the configuration names {configured}")]
    #[diagnostic(help(
        "whoever the new claim names would get that person's credential; if the change is meant, \
         stop every gateway and run `countersign store rebind-sign-in`"
    ))]
    OtherSignIn { stored: String, configured: String },

    #[error("the store's file {} is corrupt: {cause}", path.display())]
    #[diagnostic(help(
        "stop the gateways, restore it from a backup, and delete its `-wal` and `-shm` files"
    ))]
    Corrupt { path: PathBuf, cause: String },

    #[error("this store was written by a newer Countersign (it has migration {version})")]
    #[diagnostic(help("upgrade Countersign, or restore a backup from before the upgrade"))]
    Newer { version: i64 },
}

impl StateError {
    pub(crate) fn is_missing_or_wrong_key(&self) -> bool {
        matches!(
            self,
            Self::KeyMissing { .. } | Self::KeyWrong { .. } | Self::KeyVariableWrong { .. }
        )
    }
}
