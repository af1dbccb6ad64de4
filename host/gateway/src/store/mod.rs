//! The store: the only SQL, and all the coordination there is.
//!
//! Every change of state is one conditional update, committed together with its audit entry. Two
//! gateways on one database therefore need to know nothing of each other.

mod audit;
mod cards;
mod claim;
mod error;
mod folder;
mod holds;
mod journal;
mod key;
mod loads;
mod log;
mod open;
mod outcomes;
mod people;
mod runs;
mod spool;
mod switches;
mod write;

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use countersign_core::digest::Digest;
use jiff::Timestamp;
use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::AnyPool;

pub(crate) use self::audit::{Entry, Event, Monitored, Touched, link};
pub(crate) use self::cards::{Proposal, Proposed, StoredCard};
pub use self::claim::Approved;
pub(crate) use self::claim::{Claim, LEASE};
pub use self::error::{StateError, StoreError};
pub(crate) use self::folder::StateFolder;
use self::journal::Journal;
use self::key::Key;
pub(crate) use self::key::random_id;
pub(crate) use self::log::{Beside, Row};
pub(crate) use self::open::StoreOptions;
pub(crate) use self::people::{Holder, Token, TokenKind};
pub(crate) use self::runs::{Continuation, Course, StoredRun};
pub(crate) use self::spool::Spool;
use self::write::Writers;
use crate::clock::Clock;

pub(crate) struct Store {
    readers: AnyPool,
    writers: Arc<Writers>,
    journal: Journal,
    key: Key,
    clock: Arc<dyn Clock>,
    /// Artifacts known to be stored, so that a call need not ask.
    kept: Mutex<HashSet<Digest>>,
}

impl Store {
    /// Waits for the connections to close, which lets SQLite fold its log into the database.
    pub(crate) async fn close(&self) {
        self.readers.close().await;
        self.writers.close().await;
    }

    /// The time, as precisely as the store keeps it.
    pub(crate) fn now(&self) -> Timestamp {
        time(self.clock.now().as_millisecond())
    }

    /// `value` as encrypted JSON that opens only for the same `purpose`.
    fn seal(&self, purpose: &str, value: &impl Serialize) -> Result<Vec<u8>, StoreError> {
        self.key.seal(purpose, &serde_json::to_vec(value)?)
    }

    fn unseal<T: DeserializeOwned>(&self, purpose: &str, sealed: &[u8]) -> Result<T, StoreError> {
        Ok(serde_json::from_slice(&self.key.open(purpose, sealed)?)?)
    }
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
