//! Tells connected MCP clients that their tool list may have changed.

use std::convert::Infallible;

use axum::Extension;
use axum::response::sse::{Event, KeepAlive};
use axum::response::{IntoResponse, Sse};
use countersign_engine::Assistant;
use futures_util::stream;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::bearer::Bearer;
use super::reconnections::Reconnections;
use super::streams::Stream;

const LIST_CHANGED: &str = r#"{"jsonrpc":"2.0","method":"notifications/tools/list_changed"}"#;

/// Every client hears of a reload or a switch, but only a person's own hear of their connection.
#[derive(Clone, Debug)]
pub(super) struct ListChanges {
    pub(super) changes: watch::Receiver<()>,
    pub(super) reconnections: Reconnections,
    /// An open stream must not keep a stopping server waiting.
    pub(super) stopping: CancellationToken,
}

impl ListChanges {
    /// A clone that skips past notifications.
    pub(super) fn starting_now(&self) -> Self {
        let mut list_changes = self.clone();
        list_changes.changes.mark_unchanged();
        list_changes
    }

    /// Like [`ListChanges::starting_now`], and with those that are for `assistant`'s person alone.
    pub(super) async fn starting_now_for(&self, assistant: &Assistant) -> Self {
        let mut list_changes = self.starting_now();
        list_changes.reconnections.follow(assistant).await;
        list_changes
    }

    /// Waits for a change. False when there will be no more.
    pub(super) async fn next(&mut self) -> bool {
        tokio::select! {
            changed = self.changes.changed() => changed.is_ok(),
            () = self.reconnections.next() => true,
            () = self.stopping.cancelled() => false,
        }
    }
}

/// `GET /mcp`: the notification stream for a relay, or a client that uses `initialize`.
pub(super) async fn listen(
    Bearer(assistant): Bearer<Assistant>,
    Extension(list_changes): Extension<ListChanges>,
) -> impl IntoResponse {
    let events = stream::unfold(
        list_changes.starting_now_for(&assistant).await,
        async |mut list_changes| {
            let changed = list_changes.next().await;
            changed
                .then(|| (Ok::<_, Infallible>(Event::default().data(LIST_CHANGED)), list_changes))
        },
    );
    let events = Sse::new(events).keep_alive(KeepAlive::default());
    Stream::open(&assistant).await.map(|stream| stream.carry(events))
}
