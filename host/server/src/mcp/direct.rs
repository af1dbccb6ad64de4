//! A fast path for a well-formed `tools/call` over HTTP, which avoids creating an rmcp service.
//!
//! Any unusual request falls back to rmcp, which is the authority on the protocol.

use axum::Json;
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use countersign_core::refusal::Code;
use countersign_core::result::ToolResult;
use countersign_engine::{Assistant, ToolCall};
use countersign_http::trace::{self, Trace};
use rmcp::model::{ClientCapabilities, JsonObject, JsonRpcError, ProtocolVersion, RequestId};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio_util::sync::CancellationToken;

use super::elicit::{Elicitation, Modes};
use super::form::{self, Paused};
use super::wire::{SESSION, WITH_FORMS, turned_away};
use super::{described, trace_of, unknown_tool};
use crate::error::shed;

const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";

pub(super) struct DirectCall {
    id: RequestId,
    call: ToolCall,
    is_stateless: bool,
    modes: Modes,
    trace: Option<Trace>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Params {
    name: String,
    #[serde(default)]
    arguments: JsonObject,
    #[serde(default, rename = "_meta")]
    meta: JsonObject,
}

#[derive(Serialize)]
struct Answer<Outcome> {
    jsonrpc: &'static str,
    id: RequestId,
    result: Outcome,
}

#[derive(Serialize)]
struct Complete<'a> {
    #[serde(rename = "resultType", skip_serializing_if = "Option::is_none")]
    result_type: Option<&'static str>,
    #[serde(flatten)]
    result: &'a ToolResult,
}

impl DirectCall {
    /// Parses the call. `None` unless its headers are exactly what its protocol version requires.
    pub(super) fn of(head: &Parts, id: RequestId, params: &RawValue) -> Option<Self> {
        let header = |name: &str| {
            let mut values = head.headers.get_all(name).iter();
            let first = values.next().map(|value| value.to_str().unwrap_or_default());
            if values.next().is_some() { Some("") } else { first }
        };
        let accepted = header(header::ACCEPT.as_str())?;
        let is_usual = head.method == Method::POST
            && ["application/json", "text/event-stream"].iter().all(|it| accepted.contains(it))
            && header(header::CONTENT_TYPE.as_str())?.starts_with("application/json");
        let Params { name, arguments, meta } =
            serde_json::from_str(params.get()).ok().filter(|_| is_usual)?;

        let (version, mirrored) =
            (header("mcp-protocol-version"), ["mcp-method", "mcp-name"].map(header));
        let is_stateless = version == Some(ProtocolVersion::V_2026_07_28.as_str());
        let modes = if is_stateless {
            let agrees = meta.get(VERSION)?.as_str() == version
                && mirrored == [Some("tools/call"), Some(name.as_str())];
            let declared = meta.get(CAPABILITIES).filter(|it| agrees && it.is_object())?;
            Modes::of(ClientCapabilities::deserialize(declared).ok()?.elicitation.as_ref())
        } else {
            let is_known =
                |version| ProtocolVersion::KNOWN_VERSIONS.iter().any(|it| it.as_str() == version);
            if !version.is_none_or(is_known) || meta.contains_key(VERSION) || mirrored != [None; 2]
            {
                return None;
            }
            if header(SESSION) == Some(WITH_FORMS) { Modes::FORM } else { Modes::default() }
        };
        let call = described(ToolCall::new(name, arguments.into()), &meta).ok()?;
        Some(Self { id, call, is_stateless, modes, trace: trace_of(&meta) })
    }

    pub(super) async fn answer(
        self,
        assistant: Assistant,
        stopping: &CancellationToken,
    ) -> Response {
        let Self { id, call, is_stateless, modes, trace } = self;
        let again = (modes.form && !is_stateless).then(|| call.clone());
        let result = trace::within(trace.or_else(Trace::current), assistant.invoke(call)).await;
        if result.code() == Some(Code::UnknownTool) {
            return Json(JsonRpcError::new(Some(id), unknown_tool())).into_response();
        }
        if let Some(error) = shed(&result) {
            return turned_away(Some(id), error);
        }
        match (result.wait().and_then(|_| Elicitation::of(&result.text(), modes)), again) {
            (Some(elicitation), None) => {
                if let Ok(result) = elicitation.input_required() {
                    return Json(Answer { jsonrpc: "2.0", id, result }).into_response();
                }
            }
            (Some(elicitation), Some(call)) => {
                let paused = Paused { id: id.clone(), call, waiting: result.clone() };
                let sent = Box::pin(form::send(assistant, paused, elicitation, stopping.clone()));
                if let Some(stream) = sent.await {
                    return stream;
                }
            }
            (None, _) => {}
        }
        let result = Complete { result_type: is_stateless.then_some("complete"), result: &result };
        Answer { jsonrpc: "2.0", id, result }.into_response()
    }
}

/// Same output as [`Json`], with a buffer preallocated for the result and typical escaping.
impl IntoResponse for Answer<Complete<'_>> {
    fn into_response(self) -> Response {
        let mut body = Vec::with_capacity(512 + self.result.result.size() * 5 / 4);
        let json = [(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))];
        match serde_json::to_writer(&mut body, &self) {
            Ok(()) => (json, body).into_response(),
            Err(_) => StatusCode::INTERNAL_SERVER_ERROR.into_response(),
        }
    }
}
