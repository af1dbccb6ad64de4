//! Identifies callers in the application, and caches the results between calls.

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use countersign_core::switch::Switches;
use jiff::{SignedDuration, Timestamp};
use secrecy::SecretString;

use crate::connector::Identity;

/// How long facts are cached, and so how long a revoked role still works, except at confirmation.
pub(crate) const FACTS_LIFETIME: SignedDuration = SignedDuration::from_secs(60);

/// Data cached between calls. The switches carry the store version that they were read at, so
/// another process's change applies from the next call.
#[derive(Default)]
pub(crate) struct CallerCache {
    pub(crate) identities: Mutex<HashMap<String, CachedIdentity>>,
    pub(crate) switches: Mutex<Option<(i64, Arc<Switches>)>>,
    /// Whether a list of tools has had to leave the application out, since it last answered.
    pub(crate) was_missed: AtomicBool,
}

pub(crate) struct CachedIdentity {
    pub(crate) identity: Identity,
    pub(crate) asked_at: Timestamp,
    pub(crate) credential: SecretString,
}

/// Whether cached facts are acceptable (`Recent`) or must be read again (`Fresh`).
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Freshness {
    Recent,
    Fresh,
}
