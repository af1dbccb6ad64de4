//! Delivers what is in the outbox. Any number of replicas may do so at once.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use countersign_engine::Engine;
use countersign_store::{Notice, NoticeOutcome, StoreError};
use jiff::SignedDuration;
use tokio::task::JoinSet;

use crate::message::{Message, Reviewed};
use crate::receiver::{Failure, Receiver};

/// How often the outbox is read, which other replicas and commands also write to.
const POLL_INTERVAL: Duration = Duration::from_millis(500);
const PAUSE_AFTER_STORE_FAULT: Duration = Duration::from_secs(5);
const MAX_AT_ONCE: usize = 8;

const FIRST_BACKOFF: Duration = Duration::from_secs(5);
/// Short enough that a card is still pending when the receiver is back.
const MAX_BACKOFF: Duration = Duration::from_secs(5 * 60);
const GIVE_UP_AFTER: SignedDuration = SignedDuration::from_hours(24);

pub struct Notifier {
    pub engine: Engine,
    pub receiver: Receiver,
    /// The catalogs that connector files declare.
    pub reviewed: Vec<Reviewed>,
}

impl Notifier {
    /// Delivers until dropped. An attempt that is cut short is made again when its lease ends.
    pub async fn deliver(self: Arc<Self>) -> Infallible {
        let mut attempts = JoinSet::new();
        loop {
            while attempts.try_join_next().is_some() {}
            if let Err(error) = self.begin_attempts(&mut attempts).await {
                if !self.engine.is_stopping() {
                    tracing::warn!(%error, "the outbox of notices could not be read");
                }
                tokio::time::sleep(PAUSE_AFTER_STORE_FAULT).await;
            }
            tokio::select! {
                () = tokio::time::sleep(POLL_INTERVAL) => {}
                Some(_) = attempts.join_next() => {}
            }
        }
    }

    async fn begin_attempts(
        self: &Arc<Self>,
        attempts: &mut JoinSet<()>,
    ) -> Result<(), StoreError> {
        let (notices, per_hour) = (self.engine.store().notices(), self.receiver.per_hour);
        notices.note_expiries().await?;
        for queue in notices.due(per_hour, MAX_AT_ONCE.saturating_sub(attempts.len())).await? {
            let Some(notice) = notices.take(queue, per_hour).await? else { continue };
            let notifier = Arc::clone(self);
            attempts.spawn(async move {
                if let Err(error) = notifier.attempt(&notice).await {
                    tracing::warn!(notice = notice.id, %error, "a notice will be sent again");
                }
            });
        }
        self.engine.metrics().undelivered_notices(notices.backlog().await?.undelivered);
        Ok(())
    }

    async fn attempt(&self, notice: &Notice) -> Result<(), StoreError> {
        let (store, id) = (self.engine.store(), &notice.id);
        let message = Message::of(notice, &self.engine, &self.reviewed).await?;
        let (outcome, attempted) = match self.receiver.send(id, &message, store.now()).await {
            Ok(()) => ("delivered", NoticeOutcome::Delivered),
            Err(Failure { cause, .. })
                if store.now().duration_since(notice.content.at) >= GIVE_UP_AFTER =>
            {
                tracing::error!(notice = id, cause, "a notice was given up");
                ("dropped", NoticeOutcome::Dropped(cause))
            }
            Err(Failure { cause, retry_after }) => {
                tracing::warn!(
                    notice = id,
                    cause,
                    "a notice was not delivered, and will be sent again"
                );
                let backoff =
                    countersign_http::backoff(FIRST_BACKOFF, MAX_BACKOFF, notice.attempts);
                ("failed", NoticeOutcome::Failed(cause, backoff.max(retry_after)))
            }
        };
        store.notices().settle(notice, attempted).await?;
        self.engine.metrics().notice(outcome);
        Ok(())
    }
}
