//! The store: the only SQL, and all the coordination there is.
//!
//! Every change of state is one conditional update, committed together with its audit entry. Two
//! gateways on one database therefore need to know nothing of each other.

mod audit;
mod batches;
mod budgets;
mod cards;
mod checkpoints;
mod claim;
mod connections;
mod conversations;
mod copy;
mod database;
mod deadline;
mod default_folder;
mod error;
mod folder;
mod head;
mod holders;
mod holds;
mod journal;
mod key;
mod loads;
mod log;
mod mark;
mod names;
mod open;
mod outcomes;
mod people;
mod plans;
mod proposal;
mod questions;
mod repeats;
mod retention;
mod revocations;
mod rollback;
mod roster;
mod rotation;
mod runs;
mod schema;
mod served_store;
mod shortcut;
mod sign_in;
mod spool;
mod switches;
mod waiting;
mod write;

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use countersign_core::clock::Clock;
use countersign_core::digest::Digest;
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;

pub use self::audit::{Entry, Event, Monitored, Touched};
pub use self::batches::KeptCall;
pub use self::budgets::{Charge, Settled};
pub use self::cards::{Proposed, Terms};
pub use self::claim::{Claim, LEASE};
pub use self::connections::{Connection, Refresh, Renewed};
pub use self::database::PostgresUrl;
use self::deadline::Readers;
use self::error::Cause;
pub use self::error::{Error, StateError, StoreError};
pub use self::folder::StateFolder;
pub use self::head::Head;
pub use self::holders::{Claimed, Holder};
use self::journal::Journal;
use self::key::Key;
pub use self::key::{KeySource, random_id};
pub use self::log::{Beside, Row};
use self::mark::MarkFile;
pub use self::names::{Names, is_persons_name};
pub use self::open::{StoreOptions, SystemClock};
pub use self::people::{Token, TokenKind};
pub use self::proposal::{HostCall, Proposal, StoredCard};
pub use self::questions::{OUTCOME_KEPT, Put, Reply, StoredQuestion};
pub use self::repeats::{Precedence, Remembered, Repeat};
pub use self::roster::{Labelled, Member, Rotated, Standing};
pub use self::runs::{Continuation, Course, StoredRun};
pub use self::sign_in::SignInBinding;
pub use self::spool::Spool;
pub use self::waiting::WaitingRun;
use self::write::Writers;

pub struct Store {
    readers: Readers,
    writers: Arc<Writers>,
    journal: Journal,
    folder: StateFolder,
    mark: MarkFile,
    key: Key,
    clock: Arc<dyn Clock>,
    /// Artifacts known to be stored, so that a call need not ask.
    kept: Mutex<HashSet<Digest>>,
}

impl Store {
    /// Waits for the connections to close, which lets SQLite fold its log into the database.
    pub async fn close(&self) {
        if !self.readers.0.is_closed()
            && let Err(error) = self.update_mark().await
        {
            tracing::warn!(%error, "the mark may lack the log's last entries");
        }
        self.readers.0.close().await;
        self.writers.close().await;
    }

    /// Whether the database answers, and still has this gateway's key.
    pub async fn ping(&self) -> Result<(), StoreError> {
        let select = sqlx::query_scalar::<_, String>("SELECT key_check FROM store");
        let is_ours = select.fetch_one(&self.readers).await? == self.key.check();
        if is_ours { Ok(()) } else { Err(Cause::KeyRotated.into()) }
    }

    /// The time, as precisely as the store keeps it.
    pub fn now(&self) -> Timestamp {
        time(self.clock.now().as_millisecond())
    }

    /// Stands for `value`, in 32 hexadecimal digits that only a holder of the key can compute.
    pub fn tag(&self, value: &serde_json::Value) -> String {
        format!("{:.32}", self.key.fingerprint(Digest::of_json(value).as_bytes()).hex())
    }

    fn is_sqlite(&self) -> bool {
        self.writers.shortcut().is_some()
    }

    /// `value` as encrypted JSON that opens only for the same `purpose`.
    fn seal(&self, purpose: &str, value: &impl Serialize) -> Result<Vec<u8>, StoreError> {
        self.key.seal(purpose, &serde_json::to_vec(value)?)
    }

    fn unseal<T: DeserializeOwned>(&self, purpose: &str, sealed: &[u8]) -> Result<T, StoreError> {
        Ok(serde_json::from_slice(&self.key.open(purpose, sealed)?)?)
    }
}

/// Whether `text` could be an id that the store gave out. No other text reaches a query.
fn is_id(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn time(milliseconds: i64) -> Timestamp {
    Timestamp::from_millisecond(milliseconds).unwrap_or_default()
}

/// The variant of an enum that a column names.
fn variant<T: DeserializeOwned>(name: String) -> Result<T, StoreError> {
    Ok(serde_json::from_value(name.into())?)
}

/// The stored form of the time `duration` after `start`.
fn after(start: Timestamp, duration: std::time::Duration) -> i64 {
    start.as_millisecond().saturating_add(duration.as_millis().try_into().unwrap_or(i64::MAX))
}
