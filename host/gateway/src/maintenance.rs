//! Looks after the store, and delivers notices, while a gateway serves.

use std::convert::Infallible;
use std::time::Duration;

use countersign_store::Pruned;
use tokio_util::task::AbortOnDropHandle;

use crate::gateway::Gateway;

const POLL_INTERVAL: Duration = Duration::from_secs(10 * 60);
const DAY: Duration = Duration::from_secs(24 * 60 * 60);

impl Gateway {
    /// Until dropped, delivers notices, prunes the store daily if `retention_days` is set, and keeps
    /// disk space aside so that a full disk can be pruned. Any number of replicas may do this at once.
    ///
    /// [`Server::serve`](crate::Server::serve) calls it. A host that serves in another way should
    /// spawn it.
    pub async fn maintain(&self) -> Infallible {
        let delivery = self.notifier.clone().map(|notifier| tokio::spawn(notifier.deliver()));
        let _delivery = delivery.map(AbortOnDropHandle::new);
        let store = self.engine.store();
        store.people().refresh_redactor().await;
        loop {
            if let Some(days) = self.reloader.config.retention_days {
                self.prune_if_due(DAY * days.get().into()).await;
            }
            store.fill_reserve().await;
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    async fn prune_if_due(&self, age: Duration) {
        match self.engine.store().audit().prune_if_due(age, |run| self.engine.run_state(run)).await
        {
            Ok(None) => {}
            Ok(Some(Pruned { entries, cards, open_card, waiting_run, recent_card, .. })) => {
                tracing::info!(entries, cards, recent_card, "the store was pruned");
                if let Some(card) = open_card {
                    tracing::warn!(card, "an open card keeps later entries from being pruned");
                }
                if let Some(run) = waiting_run {
                    let advice = "`countersign audit prune --abandon` gives it up";
                    tracing::warn!(
                        run,
                        "a waiting run keeps later entries from being pruned; {advice}"
                    );
                }
            }
            Err(error) => {
                tracing::error!(%error, "scheduled pruning failed, and will be tried again")
            }
        }
    }

    /// How many bytes of the store this gateway has decrypted.
    #[doc(hidden)]
    pub fn decrypted_bytes(&self) -> u64 {
        self.engine.store().decrypted_bytes()
    }
}
