//! Signs cursors, so that the gateway can trust one that comes back, on any replica.

use countersign_core::refusal::{Code, Refusal};
use serde_json::{Value, json};
use subtle::ConstantTimeEq;

use crate::pipeline::context::CallContext;

/// A cursor that holds `content`. It is good only for this person and application, and the same `purpose`.
pub(crate) fn sign(cx: &CallContext<'_>, purpose: &Value, content: &str) -> String {
    let content = cx.services.scope().qualified(content);
    format!("{content}.{}", cx.services.store.tag(&json!([cx.holder.person, purpose, content])))
}

/// The content of `cursor`, if [`sign`] made it.
pub(crate) fn verify<'c>(
    cx: &CallContext<'_>,
    purpose: &Value,
    cursor: &'c str,
) -> Result<&'c str, Refusal> {
    let (content, _) = cursor.rsplit_once('.').unwrap_or_default();
    let content = cx.services.scope().local(content).ok_or_else(invalid)?;
    let is_ours = sign(cx, purpose, content).as_bytes().ct_eq(cursor.as_bytes());
    bool::from(is_ours).then_some(content).ok_or_else(invalid)
}

pub(crate) fn invalid() -> Refusal {
    let problem = "was not issued for this call. Begin again without it.";
    Refusal::about(Code::InvalidCursor, "cursor", problem)
}

pub(crate) fn stale() -> Refusal {
    let problem = "is for content that has changed since. Begin again without it.";
    Refusal::about(Code::StaleCursor, "cursor", problem)
}
