//! MCP over HTTP. There are no sessions, so any replica can answer the next request.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{FromRequestParts, Request};
use axum::http::request::Parts;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use countersign_core::refusal::{Code, Refusal};
use countersign_engine::{Assistant, Engine};
use countersign_http::trace::Trace;
use rmcp::model::{ProtocolVersion, RequestId};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::batch::{self, Batch, Message};
use super::direct::DirectCall;
use super::elicit::Modes;
use super::wire::{PLAIN, SESSION, WITH_FORMS, turned_away};
use super::{Mcp, form};
use crate::bearer::Bearer;
use crate::body;
use crate::list_changes::ListChanges;
use crate::streams::Stream;

const JSON: &str = "application/json";

/// The fields of a JSON-RPC message that are needed to route it.
#[derive(Default, Deserialize)]
struct RoutingFields<'a> {
    jsonrpc: Option<&'a str>,
    id: Option<RequestId>,
    method: Option<&'a str>,
    params: Option<&'a RawValue>,
    result: Option<Value>,
}

/// Handles one request to `/mcp`.
pub(crate) async fn over_http(
    gateway: &Engine,
    list_changes: &ListChanges,
    request: Request,
) -> Response {
    let (mut head, body) = request.into_parts();
    let assistant = match Bearer::<Assistant>::from_request_parts(&mut head, gateway).await {
        Ok(Bearer(assistant)) => assistant,
        Err(rejection) => return rejection.into_response(),
    };
    let mut room = assistant.body_room();
    let message = match body::read(body, gateway.limits(), &mut room).await {
        Ok(message) => message,
        Err(refusal) => return turned_away(None, refusal.into()),
    };
    if batch::is_batch(&message) {
        let replies =
            Box::pin(answer_batch(gateway, list_changes, &assistant, head, &message)).await;
        return replies.unwrap_or_else(|refusal| turned_away(None, refusal.into()));
    }
    answer(gateway, list_changes, assistant.clone(), head, message).await
}

/// Answers the messages of a batch one after another.
async fn answer_batch(
    gateway: &Engine,
    list_changes: &ListChanges,
    assistant: &Assistant,
    mut head: Parts,
    json: &[u8],
) -> Result<Response, Refusal> {
    // Clients of that revision need not send the header.
    let last = ProtocolVersion::V_2025_03_26;
    let mut versions = head.headers.get_all("mcp-protocol-version").iter();
    if versions.any(|it| it.as_bytes() > last.as_str().as_bytes()) {
        let message = format!("MCP has no batches after revision {last}.");
        return Err(Refusal::new(Code::InvalidValue, message));
    }
    let Batch { messages, mut replies } = Batch::parse(json, gateway.limits())?;
    // A form would need a stream of its own, so a question is answered as for a client without any.
    head.headers.remove(SESSION);
    for Message { json, request } in messages {
        let response =
            answer(gateway, list_changes, assistant.clone(), head.clone(), json.into()).await;
        if request.is_some() {
            let unserved =
                || batch::invalid(request, "This request is malformed, or its headers are.");
            replies.push(json_body(response).await.unwrap_or_else(unserved));
        }
    }
    Ok(match replies.is_empty() {
        true => StatusCode::ACCEPTED.into_response(),
        false => ([(header::CONTENT_TYPE, JSON)], batch::join(&replies)).into_response(),
    })
}

async fn json_body(response: Response) -> Option<String> {
    let is_json = response.headers().get(header::CONTENT_TYPE)?.to_str().ok()?.starts_with(JSON);
    let body = axum::body::to_bytes(is_json.then(|| response.into_body())?, usize::MAX);
    String::from_utf8(body.await.ok()?.into()).ok()
}

async fn answer(
    gateway: &Engine,
    list_changes: &ListChanges,
    assistant: Assistant,
    head: Parts,
    message: Vec<u8>,
) -> Response {
    let RoutingFields { jsonrpc, id, method, params, result } =
        serde_json::from_slice(&message).unwrap_or_default();
    if let Err(refusal) = body::refuse_ambiguity(&message, gateway.limits()) {
        return turned_away(id, refusal.into());
    }
    let (mut session, mut stream) = (None, None);
    match (method, id.filter(|_| jsonrpc == Some("2.0")), params) {
        (Some("tools/call"), Some(id), Some(params)) => {
            if let Some(call) = DirectCall::of(&head, id, params) {
                return call.answer(assistant, &list_changes.stopping).await;
            }
        }
        (Some("initialize"), _, Some(params)) => session = Some(session_for(params)),
        (Some("subscriptions/listen"), id, _) => match Stream::open(&assistant).await {
            Ok(opened) => stream = Some(opened),
            Err(error) => return turned_away(id, error),
        },
        (None, Some(id), None)
            if form::receive(&assistant, &id, &result.unwrap_or_default()).await =>
        {
            return StatusCode::ACCEPTED.into_response();
        }
        _ => {}
    }
    let list_changes = match method {
        Some("subscriptions/listen") => list_changes.starting_now_for(&assistant).await,
        _ => list_changes.starting_now(),
    };
    // Made for this request's assistant alone, so no handler can act as anyone else.
    let handler = Mcp { tools: assistant, list_changes, trace: Trace::current() };
    let mut response = Box::pin(by_rmcp(handler, Request::from_parts(head, message.into()))).await;
    if let Some(session) = session {
        response.headers_mut().insert(SESSION, HeaderValue::from_static(session));
    }
    match stream {
        Some(stream) => stream.carry(response),
        None => response,
    }
}

async fn by_rmcp(handler: Mcp<Assistant>, request: Request<Body>) -> Response {
    // `origin::admit` has checked Host and Origin, and `body::read` the size.
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_max_request_body_bytes(usize::MAX)
        .with_legacy_session_mode(false)
        .with_json_response(true);
    let sessions = Arc::new(NeverSessionManager::default());
    let service = StreamableHttpService::new(move || Ok(handler.clone()), sessions, config);
    service.handle(request).await.into_response()
}

fn session_for(initialize: &RawValue) -> &'static str {
    let params: Value = serde_json::from_str(initialize.get()).unwrap_or_default();
    let declared = params.pointer("/capabilities/elicitation");
    let declared = declared.and_then(|declared| Deserialize::deserialize(declared).ok());
    if Modes::of(declared.as_ref()).form { WITH_FORMS } else { PLAIN }
}
