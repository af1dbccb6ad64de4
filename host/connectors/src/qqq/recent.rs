//! A short-lived cache of metadata, separate for each credential.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use countersign_core::digest::Digest;
use countersign_core::sync::lock;
use secrecy::{ExposeSecret, SecretString};

/// Keyed by credential digest, then by name. Each entry has the time at which its read began.
type Cached<T> = HashMap<Digest, HashMap<String, (Instant, Arc<T>)>>;

pub(super) struct MetadataCache<T> {
    lifetime: Duration,
    kept: Mutex<Cached<T>>,
}

impl<T> MetadataCache<T> {
    pub(super) fn new(lifetime: Duration) -> Self {
        Self { lifetime, kept: Mutex::default() }
    }

    /// The entry cached for `credential` and `name`, or else the result of `read`.
    pub(super) async fn get<E>(
        &self,
        credential: &SecretString,
        name: &str,
        read: impl Future<Output = Result<T, E>>,
    ) -> Result<Arc<T>, E> {
        let whose = Digest::of(credential.expose_secret());
        let known = lock(&self.kept).get(&whose).and_then(|theirs| theirs.get(name).cloned());
        if let Some((_, found)) = known.filter(|(at, _)| at.elapsed() < self.lifetime) {
            return Ok(found);
        }
        let (at, found) = (Instant::now(), Arc::new(read.await?));
        let mut kept = lock(&self.kept);
        kept.retain(|_, theirs| theirs.values().any(|(at, _)| at.elapsed() < self.lifetime));
        kept.entry(whose).or_default().insert(name.into(), (at, Arc::clone(&found)));
        Ok(found)
    }

    pub(super) fn forget(&self, credential: &SecretString) {
        lock(&self.kept).remove(&Digest::of(credential.expose_secret()));
    }
}
