//! The store, as a handle to its parts.

use std::sync::{Arc, Weak};
use std::time::Duration;

use countersign_core::catalog::Spelling;
use countersign_core::scope::Scope;
use jiff::Timestamp;

use crate::applications::Binding;
use crate::audit::Audit;
use crate::budgets::Budgets;
use crate::cards::Cards;
use crate::cards::claim::Claim;
use crate::cards::proposal::StoredCard;
use crate::conversations::Conversations;
use crate::db::Db;
use crate::entry::Entry;
use crate::error::StoreError;
use crate::notices::Notices;
use crate::passkeys::Passkeys;
use crate::people::People;
use crate::serials::Serials;
use crate::switches::Switches;

const REFRESH_INTERVAL: Duration = Duration::from_secs(1);

/// A handle gives one application's credentials and switches. All else is the same through each.
pub struct Store {
    pub(crate) db: Arc<Db>,
    pub(crate) scope: Arc<Scope>,
    pub(crate) binding: Arc<Binding>,
}

impl Store {
    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    pub fn people(&self) -> People<'_> {
        People { db: &self.db, scope: &self.scope }
    }

    pub fn passkeys(&self) -> Passkeys<'_> {
        Passkeys { db: &self.db }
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

    pub fn notices(&self) -> Notices<'_> {
        Notices { db: &self.db }
    }

    pub fn serials(&self) -> Serials<'_> {
        Serials { db: &self.db }
    }

    pub fn switches(&self) -> Switches<'_> {
        Switches { db: &self.db, scope: &self.scope }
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

    /// A keyed hash by which the log can be searched for a record's `id` without holding it. It is
    /// the same for `007` and `7`, and in any case.
    pub fn hash_of_id(&self, id: &str) -> String {
        let mut id = id.to_owned();
        Spelling::Loose { form: None }.make_plain([&mut id]);
        format!("{:.16}", self.tag(&serde_json::json!(["record", id])))
    }

    /// Whether the database answers, still has this gateway's key, and can be written. The last is
    /// tried at most once a second.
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
        while let Some(store) = Self::after_interval(&store).await {
            // The next write meets the same failure, and reports it.
            if let Err(error) = store.update_mark().await {
                tracing::debug!(%error, "the mark was not updated");
            }
        }
    }

    /// Likewise brings the redactor up to date, so that calls seldom have to.
    pub async fn keep_redactor_current(store: Weak<Self>) {
        while let Some(store) = Self::after_interval(&store).await {
            store.people().refresh_redactor().await;
        }
    }

    async fn after_interval(store: &Weak<Self>) -> Option<Arc<Self>> {
        tokio::time::sleep(REFRESH_INTERVAL).await;
        store.upgrade().filter(|it| !it.db.readers.0.is_closed())
    }

    /// Sets disk space aside, so that a full disk can be pruned. A failure is logged.
    pub async fn fill_reserve(&self) {
        self.db.fill_reserve().await;
    }

    /// Fills the reserve up again after a pruning, if a gateway has made one.
    pub async fn refill_reserve(&self) {
        self.db.refill_reserve().await;
    }

    /// What was `read`, or `None` if it is damaged, which is logged. Other errors are passed on.
    pub fn unless_damaged<T>(&self, read: Result<T, StoreError>) -> Result<Option<T>, StoreError> {
        self.db.unless_damaged(read)
    }

    /// How many bytes have been decrypted since the store was opened.
    pub fn decrypted_bytes(&self) -> u64 {
        self.db.key.decrypted_bytes()
    }

    pub async fn close(&self) {
        self.db.close().await;
    }
}
