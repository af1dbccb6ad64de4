//! The store, as a handle to its parts.

use std::sync::{Arc, Weak};
use std::time::Duration;

use jiff::Timestamp;

use crate::audit::Audit;
use crate::budgets::Budgets;
use crate::cards::Cards;
use crate::cards::claim::Claim;
use crate::cards::proposal::StoredCard;
use crate::conversations::Conversations;
use crate::db::Db;
use crate::entry::Entry;
use crate::error::StoreError;
use crate::people::People;
use crate::switches::Switches;

const MARK_INTERVAL: Duration = Duration::from_secs(1);

pub struct Store {
    pub(crate) db: Arc<Db>,
}

impl Store {
    pub fn people(&self) -> People<'_> {
        People { db: &self.db }
    }

    pub fn cards(&self) -> Cards<'_> {
        Cards { db: &self.db }
    }

    pub fn audit(&self) -> Audit<'_> {
        Audit { db: &self.db }
    }

    pub fn conversations(&self) -> Conversations<'_> {
        Conversations { db: &self.db }
    }

    pub fn budgets(&self) -> Budgets<'_> {
        Budgets { db: &self.db }
    }

    pub fn switches(&self) -> Switches<'_> {
        Switches { db: &self.db }
    }

    /// Claims the exclusive right to run `card`, if it is still pending, and logs `entry`.
    pub async fn claim(&self, card: StoredCard, entry: Entry) -> Result<Option<Claim>, StoreError> {
        Claim::take(&self.db, card, entry).await
    }

    /// The time, as precisely as the store keeps it.
    pub fn now(&self) -> Timestamp {
        self.db.now()
    }

    /// A keyed hash of `value`, as 32 hexadecimal digits.
    pub fn tag(&self, value: &serde_json::Value) -> String {
        self.db.tag(value)
    }

    /// Whether the database answers, and still has this gateway's key.
    pub async fn ping(&self) -> Result<(), StoreError> {
        self.db.ping().await
    }

    /// Advances the mark to the log's head, first recovering from a rollback if there was one.
    pub async fn update_mark(&self) -> Result<(), StoreError> {
        self.db.update_mark().await
    }

    /// Periodically advances the mark past all replicas' entries, until the store is closed or
    /// dropped.
    pub async fn keep_mark_current(store: Weak<Self>) {
        loop {
            tokio::time::sleep(MARK_INTERVAL).await;
            let Some(store) = store.upgrade().filter(|it| !it.db.readers.0.is_closed()) else {
                return;
            };
            // The next write meets the same failure, and reports it.
            if let Err(error) = store.update_mark().await {
                tracing::debug!(%error, "the mark was not updated");
            }
        }
    }

    pub async fn close(&self) {
        self.db.close().await;
    }
}
