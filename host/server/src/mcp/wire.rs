//! What both ways of answering over HTTP share.

use axum::Json;
use axum::response::Response;
use rmcp::model::{ErrorData, JsonRpcError, RequestId};
use serde_json::json;

use crate::error::HttpError;

/// Some clients of the `initialize` era listen for notices only once they have a session's id.
/// Nothing is kept under it: it is all that a later request tells of whether its client has forms.
pub(super) const SESSION: &str = "mcp-session-id";

pub(super) const PLAIN: &str = "stateless";

pub(super) const WITH_FORMS: &str = "stateless-with-forms";

/// `error`, for a request that never became a call.
pub(super) fn turned_away(id: Option<RequestId>, error: HttpError) -> Response {
    let data = ErrorData::invalid_request(error.message.clone(), Some(json!({"code": error.code})));
    error.with_body(Json(JsonRpcError::new(id, data)))
}
