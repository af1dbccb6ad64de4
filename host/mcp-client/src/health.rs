//! Watches what a server sends, and ends a connection that misbehaves.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};

use rmcp::RoleClient;
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::Transport;

use crate::Failure;

/// How many messages or stray lines a server may send for one request.
const MAX_MESSAGES: usize = 10_000;

/// The state of one connection.
#[derive(Default)]
pub(crate) struct Health {
    /// Whether another handshake is tried if the server stops during this one.
    has_fallback: bool,
    is_started: AtomicBool,
    is_retired: AtomicBool,
    failure: OnceLock<Failure>,
    messages: AtomicUsize,
    list_changes: AtomicUsize,
}

impl Health {
    pub(crate) fn new(has_fallback: bool) -> Arc<Self> {
        Arc::new(Self { has_fallback, ..Self::default() })
    }

    /// Whether a server that has stopped will be started again, for the other handshake.
    pub(crate) fn will_fall_back(&self) -> bool {
        self.has_fallback && !self.is_started() && self.failure().may_be_a_mismatch()
    }

    /// Notes that the handshake is over.
    pub(crate) fn start(&self) {
        self.is_started.store(true, SeqCst);
    }

    pub(crate) fn is_started(&self) -> bool {
        self.is_started.load(SeqCst)
    }

    /// Keeps new calls away. Those under way may finish.
    pub(crate) fn retire(&self) {
        self.is_retired.store(true, SeqCst);
    }

    pub(crate) fn is_retired(&self) -> bool {
        self.is_retired.load(SeqCst)
    }

    /// Records why the connection ends, and gives the end of its messages.
    pub(crate) fn end(&self, failure: Failure) -> Option<ServerJsonRpcMessage> {
        self.failure.get_or_init(|| failure);
        self.retire();
        None
    }

    /// Why the connection ended.
    pub(crate) fn failure(&self) -> Failure {
        self.failure.get().cloned().unwrap_or(Failure::Closed)
    }

    /// Counts messages, and tells whether they are now a flood.
    pub(crate) fn is_flooded_by(&self, messages: usize) -> bool {
        self.messages.fetch_add(messages, SeqCst) >= MAX_MESSAGES
    }

    /// How often the server has said that its tools changed.
    pub(crate) fn list_changes(&self) -> usize {
        self.list_changes.load(SeqCst)
    }
}

/// A transport that keeps its [`Health`], and passes on no notification.
pub(crate) struct Watched<Inner> {
    pub(crate) inner: Inner,
    pub(crate) health: Arc<Health>,
}

impl<Inner: Transport<RoleClient>> Transport<RoleClient> for Watched<Inner> {
    type Error = Inner::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = Result<(), Self::Error>> + Send + 'static {
        if matches!(message, JsonRpcMessage::Request(_)) {
            self.health.messages.store(0, SeqCst);
        }
        self.inner.send(message)
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            let Some(message) = self.inner.receive().await else {
                return self.health.end(Failure::Closed);
            };
            if self.health.is_flooded_by(1) {
                return self.health.end(Failure::TooLarge);
            }
            match message {
                // Counted here, so that it takes effect before any reply that follows it.
                JsonRpcMessage::Notification(notice) => {
                    if notice.notification.method() == "notifications/tools/list_changed" {
                        self.health.list_changes.fetch_add(1, SeqCst);
                    }
                }
                // It names no request, so its caller would wait for the timeout. Other calls may
                // be under way, and it is no answer to those.
                JsonRpcMessage::Error(error) if error.id.is_none() && self.health.is_started() => {
                    return self.health.end(Failure::Garbled);
                }
                message => return Some(message),
            }
        }
    }

    async fn close(&mut self) -> Result<(), Self::Error> {
        self.inner.close().await
    }
}
