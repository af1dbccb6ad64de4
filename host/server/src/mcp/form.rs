//! A form for a client of the `initialize` era, over HTTP and without a session.
//!
//! The call is held open while the form is. The client posts its response to any replica, so the two
//! meet in the store.

use std::convert::Infallible;
use std::time::Duration;

use axum::response::sse::{Event, KeepAlive};
use axum::response::{IntoResponse, Response, Sse};
use countersign_core::result::ToolResult;
use countersign_engine::{Assistant, ToolCall};
use countersign_store::random_id;
use futures_util::{StreamExt, stream};
use rmcp::model::RequestId;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::elicit::{self, Elicitation};

/// How long a call is held open.
const FORM_TIME: Duration = Duration::from_secs(10 * 60);
const ASK_AGAIN_AFTER: Duration = Duration::from_millis(250);

/// A call that waits for an answer.
pub(super) struct Paused {
    pub(super) id: RequestId,
    pub(super) call: ToolCall,
    pub(super) waiting: ToolResult,
}

/// A stream that sends the form, and then the call's result.
pub(super) async fn send(
    assistant: Assistant,
    Paused { id, call, waiting }: Paused,
    Elicitation { question, params }: Elicitation,
    stopping: CancellationToken,
) -> Option<Response> {
    let question = question?;
    let dismissals = assistant.dismissals(&question).await.ok()??;
    let form = format!("{question}:{}", random_id().ok()?);
    let request =
        json!({"jsonrpc": "2.0", "id": form, "method": "elicitation/create", "params": params});

    let rest = async move {
        let is_settled = async {
            loop {
                match assistant.dismissals(&question).await {
                    Ok(Some(now)) if now == dismissals => sleep(ASK_AGAIN_AFTER).await,
                    ended => return matches!(ended, Ok(None)),
                }
            }
        };
        let result = match timeout(FORM_TIME, stopping.run_until_cancelled(is_settled)).await {
            Ok(Some(true)) => assistant.invoke(call).await,
            _ => waiting,
        };
        // A form that is still open, as when the person used the page, has no more use.
        let close = json!({"requestId": form});
        stream::iter([
            json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": close}),
            json!({"jsonrpc": "2.0", "id": id, "result": result}),
        ])
    };
    let messages = stream::iter([request]).chain(stream::once(rest).flatten());
    let events = messages.map(|it| Ok::<_, Infallible>(Event::default().data(it.to_string())));
    Some(Sse::new(events).keep_alive(KeepAlive::default()).into_response())
}

/// Takes a client's `response` to the request `id`. False if that was no form.
pub(super) async fn receive(assistant: &Assistant, id: &RequestId, response: &Value) -> bool {
    let RequestId::String(id) = id else { return false };
    let Some((question, _)) = id.split_once(':') else { return false };
    if !elicit::keep(assistant, question, response).await {
        // It fails only for a question that is not this assistant's, for which nothing waits.
        let _ = assistant.dismiss(question).await;
    }
    true
}
