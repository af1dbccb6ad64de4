//! MCP, in the era of the `initialize` handshake and in the stateless one after it.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use countersign_core::result::INSTRUCTIONS;
use rmcp::model::{
    CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ErrorData,
    Implementation, JsonObject, JsonRpcError, ListToolsResult, PaginatedRequestParams, RequestId,
    ServerCapabilities, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{RoleServer, ServerHandler};
use serde::Deserialize;
use serde_json::json;

use super::bearer::Bearer;
use super::body;
use super::error::status_of;
use crate::{Assistant, Code, Gateway, Refusal};

/// Answers one request at `/mcp`. There are no sessions, so any replica can answer the next.
pub(super) async fn over_http(
    State(gateway): State<Gateway>,
    Bearer(assistant): Bearer<Assistant>,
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
    let handler = move || Ok(Mcp(assistant.clone()));
    let service =
        StreamableHttpService::new(handler, Arc::new(NeverSessionManager::default()), config);
    service.handle(Request::from_parts(head, Body::from(message))).await.into_response()
}

/// Where an MCP server's tools are: in this process, or behind a [`Relay`](super::Relay).
pub(super) trait Tools: Send + Sync + 'static {
    fn list(&self) -> impl Future<Output = Result<Vec<Tool>, ErrorData>> + Send;

    /// `None` when no such tool is offered.
    fn run(
        &self,
        name: &str,
        arguments: JsonObject,
    ) -> impl Future<Output = Result<Option<CallToolResult>, ErrorData>> + Send;
}

/// The one MCP server, whatever the transport.
pub(super) struct Mcp<T>(pub(super) T);

impl<T: Tools> ServerHandler for Mcp<T> {
    fn get_info(&self) -> ServerConfig {
        let name = Implementation::new("countersign", env!("CARGO_PKG_VERSION"));
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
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
            ..ListToolsResult::with_all_items(self.0.list().await?)
        })
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let result = self.0.run(&call.name, call.arguments.unwrap_or_default()).await?;
        // Without the name, a hidden tool and a missing one differ in no byte.
        let code = json!({"code": Code::UnknownTool});
        let unknown = || ErrorData::invalid_params("No such tool is offered.", Some(code));
        result.map(CallToolResponse::Complete).ok_or_else(unknown)
    }
}

impl Tools for Assistant {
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
