//! Idempotency: a repeated write is applied once, and each repeat gets the first call's result.

use std::time::Duration;

use countersign_core::refusal::Refusal;
use countersign_store::{IdempotencyKey, IdempotencyState, StoredOutcome};
use serde_json::{Map, Value, json};
use tokio::time::{Instant, sleep};

use crate::pipeline::context::CallContext;
use crate::pipeline::refusals::{key_reused, outcome_unknown};
use crate::pipeline::services::Services;
use crate::tool::ToolCall;

/// How long an idempotency key is remembered.
pub(crate) const KEY_LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);

const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// The outcome of an earlier identical call, waiting if it is in progress. `None` if there is none.
pub(crate) async fn earlier(
    services: &Services,
    repeat: &IdempotencyKey,
) -> Result<Option<StoredOutcome>, Refusal> {
    let deadline = Instant::now() + services.settings.limits.reply_time();
    loop {
        match services.store.conversations().begin_once(repeat).await? {
            IdempotencyState::First => return Ok(None),
            IdempotencyState::Done(outcome) => return Ok(Some(outcome)),
            IdempotencyState::KeyReused => return Err(key_reused()),
            IdempotencyState::Begun if Instant::now() >= deadline => {
                return Err(outcome_unknown());
            }
            IdempotencyState::Begun => sleep(POLL_INTERVAL).await,
        }
    }
}

pub(crate) fn key_of(
    cx: &CallContext<'_>,
    call: &ToolCall,
    given: &Map<String, Value>,
) -> IdempotencyKey {
    let unkeyed = cx.services.settings.limits.card_lifetime();
    let lifetime = if call.key.is_some() { KEY_LIFETIME } else { unkeyed };
    let request = json!([call.tool, given]);
    cx.services.store.conversations().repeat(cx.holder, call.key.as_deref(), &request, lifetime)
}
