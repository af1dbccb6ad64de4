//! A bounded set of connections, one for each credential.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use countersign_core::digest::Digest;
use countersign_core::sync::lock;
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::{Notify, OnceCell, OwnedSemaphorePermit, Semaphore};

use crate::connection::{Connection, Dialer};
use crate::{Failure, Options};

/// The digest of a credential.
type Key = Option<Digest>;

/// A connection, once it has been opened.
type Slot = OnceCell<Connection>;

pub(crate) struct Pool {
    dialer: Dialer,
    entries: Mutex<HashMap<Key, Entry>>,
    /// A child holds its permit until it has been reaped.
    permits: Arc<Semaphore>,
    released: Notify,
    idle_time: Duration,
}

struct Entry {
    slot: Arc<Slot>,
    leases: usize,
    last_used: Instant,
}

impl Entry {
    fn is_retired(&self) -> bool {
        self.slot.get().is_some_and(|connection| !connection.is_usable())
    }
}

impl Pool {
    pub(crate) fn new(dialer: Dialer, options: &Options) -> Arc<Self> {
        let permits = options.max_connections.get().min(Semaphore::MAX_PERMITS);
        Arc::new(Self {
            dialer,
            entries: Mutex::default(),
            permits: Arc::new(Semaphore::new(permits)),
            released: Notify::new(),
            idle_time: options.idle_time,
        })
    }

    pub(crate) fn lease<'a>(
        self: &'a Arc<Self>,
        credential: Option<&'a SecretString>,
    ) -> Lease<'a> {
        let key = credential.map(|credential| Digest::of(credential.expose_secret()));
        let mut entries = lock(&self.entries);
        entries.retain(|_, entry| !entry.is_retired());
        let new = || Entry { slot: Arc::default(), leases: 0, last_used: Instant::now() };
        let entry = entries.entry(key).or_insert_with(new);
        entry.leases += 1;
        Lease { pool: self, credential, key, slot: entry.slot.clone() }
    }

    /// Waits for room, and makes it by closing the connection that has been unused for longest.
    async fn permit(&self) -> Result<OwnedSemaphorePermit, Failure> {
        loop {
            let released = self.released.notified();
            if self.permits.available_permits() == 0 {
                let mut entries = lock(&self.entries);
                let unused = entries.iter().filter(|(_, entry)| entry.leases == 0);
                let oldest = unused.min_by_key(|(_, entry)| entry.last_used).map(|(key, _)| *key);
                if let Some(key) = oldest {
                    entries.remove(&key);
                }
            }
            tokio::select! {
                biased;
                permit = self.permits.clone().acquire_owned() => return permit.map_err(|_| Failure::Busy),
                () = released => {}
            }
        }
    }
}

/// Closes idle and retired connections, for as long as `slot` exists.
async fn sweep(pool: Weak<Pool>, slot: Weak<Slot>, idle_time: Duration) {
    while slot.strong_count() > 0 {
        tokio::time::sleep(idle_time / 10).await;
        let Some(pool) = pool.upgrade() else { return };
        lock(&pool.entries).retain(|_, entry| {
            !entry.is_retired() && (entry.leases > 0 || entry.last_used.elapsed() < idle_time)
        });
    }
}

/// The use of one credential's connection, which stays open meanwhile.
pub(crate) struct Lease<'a> {
    pool: &'a Arc<Pool>,
    credential: Option<&'a SecretString>,
    key: Key,
    slot: Arc<Slot>,
}

impl Lease<'_> {
    pub(crate) fn is_open(&self) -> bool {
        self.slot.initialized()
    }

    /// Opens the connection if need be. Callers that come meanwhile share it.
    pub(crate) async fn connection(&self) -> Result<&Connection, Failure> {
        let Self { pool, credential, slot, .. } = self;
        let (asked, patience) = (Instant::now(), pool.dialer.limits.reply_time());
        let open = || async move {
            // After a failure, the callers that waited for it try in turn.
            let left = patience.checked_sub(asked.elapsed()).ok_or(Failure::TimedOut)?;
            let permit =
                tokio::time::timeout(left, pool.permit()).await.map_err(|_| Failure::Busy)??;
            let connection = Box::pin(pool.dialer.open(*credential, permit)).await?;
            tokio::spawn(sweep(Arc::downgrade(pool), Arc::downgrade(slot), pool.idle_time));
            Ok(connection)
        };
        slot.get_or_try_init(open).await
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        let mut entries = lock(&self.pool.entries);
        let own = entries.get_mut(&self.key).filter(|entry| Arc::ptr_eq(&entry.slot, &self.slot));
        if let Some(entry) = own {
            entry.leases -= 1;
            entry.last_used = Instant::now();
            if entry.is_retired() || (entry.leases == 0 && !self.is_open()) {
                entries.remove(&self.key);
            }
        }
        self.pool.released.notify_waiters();
    }
}
