//! Gives canned replies, on loopback or in place of an MCP server.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use countersign_core::sync::lock;
use countersign_http::{PROBE, READ};
use countersign_mcp_connector::{self as mcp, Call, CallError, Failure, Tool, ToolServer};
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use super::RequestRecorder;
use crate::harness::format::Reply;
use crate::harness::request::{CALL, Line, Request};

pub(crate) struct Canned {
    pub(super) address: SocketAddr,
    script: Arc<Script>,
    _serving: AbortOnDropHandle<io::Result<()>>,
}

struct Script {
    desk: Arc<RequestRecorder>,
    replies: Mutex<Vec<Reply>>,
    /// Every request so far, for replies with an `after` condition.
    seen: Mutex<Vec<Line>>,
}

impl Canned {
    pub(super) async fn start(replies: Vec<Reply>, desk: Arc<RequestRecorder>) -> io::Result<Self> {
        let script =
            Arc::new(Script { desk, replies: Mutex::new(replies), seen: Mutex::default() });
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = listener.local_addr()?;
        let router = Router::new().fallback(answer).layer(DefaultBodyLimit::disable());
        let serving = axum::serve(listener, router.with_state(Arc::clone(&script))).into_future();
        Ok(Self { address, script, _serving: AbortOnDropHandle::new(tokio::spawn(serving)) })
    }

    /// A server with these `tools`, which answers from the same replies.
    pub(super) fn serving(&self, tools: Arc<[Tool]>) -> Arc<dyn ToolServer> {
        Arc::new(CannedTools { script: Arc::clone(&self.script), tools })
    }

    pub(crate) fn add(&self, replies: &[Reply]) {
        lock(&self.script.replies).extend_from_slice(replies);
    }
}

async fn answer(
    State(script): State<Arc<Script>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let request = format!("{method} {uri}");
    let mut values = headers.values().filter_map(|value| value.to_str().ok());
    let person = values.find_map(|value| script.desk.holder(value)).map(|(name, _)| name);
    let is_probe = headers.contains_key(PROBE);
    let as_text = |_| String::from_utf8_lossy(&body).into();
    let body = (!body.is_empty()).then(|| serde_json::from_slice(&body).unwrap_or_else(as_text));
    let line = Line::new(&request).with_body(body.clone());
    let reply = script.reply_to(line, person.as_ref(), is_probe);
    // A probe checks that a short page was the last. Scenarios need not define a reply to it.
    if is_probe && reply.is_none() {
        return StatusCode::NO_CONTENT.into_response();
    }

    script.desk.receive(Request {
        request,
        r#as: person,
        body,
        writes: method != Method::GET && !headers.contains_key(READ),
        answered: reply.is_some(),
    });
    match reply {
        Some(reply) => (reply.status, reply.headers, reply.body).into_response(),
        None => (StatusCode::NOT_IMPLEMENTED, "The scenario has no reply to this.").into_response(),
    }
}

struct CannedTools {
    script: Arc<Script>,
    tools: Arc<[Tool]>,
}

#[async_trait]
impl ToolServer for CannedTools {
    async fn tools(&self, _: Option<&SecretString>) -> Result<Arc<[Tool]>, Failure> {
        Ok(Arc::clone(&self.tools))
    }

    async fn call(
        &self,
        credential: Option<&SecretString>,
        call: Call<'_>,
    ) -> Result<mcp::Reply, CallError> {
        let (desk, request) = (&self.script.desk, format!("{CALL} {}", call.tool));
        let person =
            credential.and_then(|it| desk.holder(it.expose_secret())).map(|(name, _)| name);
        let body = Some(call.arguments.into());
        let reply = self.script.reply_to(
            Line::new(&request).with_body(body.clone()),
            person.as_ref(),
            false,
        );
        let (writes, answered) = (call.is_write, reply.is_some());
        desk.receive(Request { request, r#as: person, body, writes, answered });
        let reply = reply.ok_or(CallError::Sent(Failure::Garbled))?;
        let content = vec![json!({"type": "text", "text": String::from_utf8_lossy(&reply.body)})];
        Ok(mcp::Reply { is_error: reply.status.as_u16() >= 400, structured: None, content })
    }
}

impl Script {
    /// The last matching reply. A probe skips replies that also match an earlier request.
    fn reply_to(&self, request: Line, person: Option<&String>, is_probe: bool) -> Option<Reply> {
        let mut seen = lock(&self.seen);
        let fits = |reply: &&Reply| {
            reply.to.covers(&request)
                && !(is_probe && seen.iter().any(|it| reply.to.covers(it)))
                && reply.person.as_ref().is_none_or(|only| Some(only) == person)
                && reply.after.as_ref().is_none_or(|after| seen.iter().any(|it| after.covers(it)))
        };
        let reply = lock(&self.replies).iter().rfind(fits).cloned();
        if !is_probe {
            seen.push(request);
        }
        reply
    }
}
