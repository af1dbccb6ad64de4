//! Definitions shared by the direct and rmcp paths over HTTP.

use axum::Json;
use axum::response::Response;
use rmcp::model::{ErrorData, JsonRpcError, RequestId};
use serde_json::json;

use crate::error::HttpError;

/// Some clients that use `initialize` listen for notifications only if they get a session id. No
/// state is stored under the id: its value only tells later requests whether the client has forms.
pub(super) const SESSION: &str = "mcp-session-id";

pub(super) const PLAIN: &str = "stateless";

pub(super) const WITH_FORMS: &str = "stateless-with-forms";

/// A JSON-RPC error response, for a request that was refused before it ran.
pub(super) fn turned_away(id: Option<RequestId>, error: HttpError) -> Response {
    let data = ErrorData::invalid_request(error.message.clone(), Some(json!({"code": error.code})));
    error.with_body(Json(JsonRpcError::new(id, data)))
}
