//! MCP, in the era of the `initialize` handshake and in the stateless one after it.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::HeaderValue;
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use countersign_core::result::INSTRUCTIONS;
use rmcp::model::{
    CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ErrorData,
    Implementation, JsonObject, JsonRpcError, ListToolsResult, PaginatedRequestParams, RequestId,
    ServerCapabilities, ServerConfig, SubscriptionFilter, Tool,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{RoleServer, ServerHandler};
use serde::Deserialize;
use serde_json::json;

use super::bearer::Bearer;
use super::body;
use super::error::status_of;
use super::notices::Notices;
use crate::{Assistant, Code, Gateway, Refusal};

/// Answers one request at `/mcp`. There are no sessions, so any replica can answer the next.
pub(super) async fn over_http(
    State(gateway): State<Gateway>,
    Bearer(assistant): Bearer<Assistant>,
    Extension(notices): Extension<Notices>,
    request: Request,
) -> Response {
    let (head, body) = request.into_parts();
    let message = match body::read(body, gateway.limits()).await {
        Ok(message) => message,
        Err(refusal) => return unreadable(None, refusal),
    };
    if let Err(refusal) = body::refuse_ambiguity(&message, gateway.limits()) {
        return unreadable(request_id(&message), refusal);
    }
    // `origin::admit` has checked Host and Origin, and `body::read` the size.
    let config = StreamableHttpServerConfig::default()
        .disable_allowed_hosts()
        .with_max_request_body_bytes(usize::MAX)
        .with_legacy_session_mode(false)
        .with_json_response(true);
    // Made for this request's assistant alone, so no handler can act as anyone else.
    let handler = move || Ok(Mcp { tools: assistant.clone(), notices: notices.starting_now() });
    let service =
        StreamableHttpService::new(handler, Arc::new(NeverSessionManager::default()), config);
    let opens = is_initialize(&message);
    let mut response =
        service.handle(Request::from_parts(head, Body::from(message))).await.into_response();
    if opens {
        // Some clients listen for notices only once they have a session's id. Nothing is kept under it.
        response.headers_mut().insert("mcp-session-id", HeaderValue::from_static("stateless"));
    }
    response
}

/// Where an MCP server's tools are: in this process, or behind a [`Relay`](super::Relay).
pub(super) trait Tools: Send + Sync + 'static {
    /// Whether one handler serves a client's whole connection.
    const OUTLIVES_A_REQUEST: bool;

    fn list(&self) -> impl Future<Output = Result<Vec<Tool>, ErrorData>> + Send;

    /// `None` when no such tool is offered.
    fn run(
        &self,
        name: &str,
        arguments: JsonObject,
    ) -> impl Future<Output = Result<Option<CallToolResult>, ErrorData>> + Send;
}

/// The one MCP server, whatever the transport.
pub(super) struct Mcp<T> {
    pub(super) tools: T,
    pub(super) notices: Notices,
}

impl<T: Tools> ServerHandler for Mcp<T> {
    fn get_info(&self) -> ServerConfig {
        let name = Implementation::new("countersign", env!("CARGO_PKG_VERSION"));
        ServerConfig::new(
            ServerCapabilities::builder().enable_tools().enable_tool_list_changed().build(),
        )
        .with_server_info(name.with_title("Countersign"))
        .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult {
            ttl_ms: Some(0),
            cache_scope: Some(CacheScope::Private),
            ..ListToolsResult::with_all_items(self.tools.list().await?)
        })
    }

    /// rmcp narrows it to the one notice that the capabilities offer.
    fn accepted_subscription_filter(
        &self,
        asked: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        Some(asked.clone())
    }

    async fn listen(&self, subscription: SubscriptionContext) -> Result<(), ErrorData> {
        let mut notices = self.notices.clone();
        let tell = async {
            while notices.next().await
                && subscription.sink().notify_tool_list_changed().await.is_ok()
            {}
        };
        tokio::select! {
            () = tell => Ok(()),
            () = subscription.cancelled() => Ok(()),
        }
    }

    /// Over stdio, a client of the `initialize` era is told without asking. Over HTTP this handler
    /// ends with its request, and such a client has `GET /mcp`.
    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        if T::OUTLIVES_A_REQUEST {
            let mut notices = self.notices.starting_now();
            tokio::spawn(async move {
                while notices.next().await && context.peer.notify_tool_list_changed().await.is_ok()
                {
                }
            });
        }
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let result = self.tools.run(&call.name, call.arguments.unwrap_or_default()).await?;
        // Without the name, a hidden tool and a missing one differ in no byte.
        let code = json!({"code": Code::UnknownTool});
        let unknown = || ErrorData::invalid_params("No such tool is offered.", Some(code));
        result.map(CallToolResponse::Complete).ok_or_else(unknown)
    }
}

impl Tools for Assistant {
    const OUTLIVES_A_REQUEST: bool = false;

    async fn list(&self) -> Result<Vec<Tool>, ErrorData> {
        let tools = self.tools().await.map_err(|refusal| {
            ErrorData::internal_error(refusal.message, Some(json!({"code": refusal.code})))
        })?;
        serde_json::to_value(tools)
            .and_then(serde_json::from_value)
            .map_err(|error| ErrorData::internal_error(error.to_string(), None))
    }

    async fn run(
        &self,
        name: &str,
        arguments: JsonObject,
    ) -> Result<Option<CallToolResult>, ErrorData> {
        let result = self.call(name, arguments.into()).await;
        let content = vec![ContentBlock::text(result.text())];
        let mut answer = match result.code() {
            None => CallToolResult::success(content),
            Some(Code::UnknownTool) => return Ok(None),
            Some(_) => CallToolResult::error(content),
        };
        answer.structured_content = result.structured();
        Ok(Some(answer))
    }
}

fn unreadable(id: Option<RequestId>, Refusal { code, message, .. }: Refusal) -> Response {
    let error = ErrorData::invalid_request(message, Some(json!({"code": code})));
    (status_of(code), Json(JsonRpcError::new(id, error))).into_response()
}

fn request_id(message: &[u8]) -> Option<RequestId> {
    #[derive(Deserialize)]
    struct Message {
        id: RequestId,
    }
    serde_json::from_slice(message).ok().map(|Message { id }| id)
}

fn is_initialize(message: &[u8]) -> bool {
    #[derive(Deserialize)]
    struct Message<'a> {
        method: &'a str,
    }
    serde_json::from_slice(message).is_ok_and(|Message { method }| method == "initialize")
}
