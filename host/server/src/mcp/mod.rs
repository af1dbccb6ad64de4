//! The MCP server, for protocol versions with the `initialize` handshake and for stateless ones.

mod batch;
mod direct;
mod elicit;
mod form;
mod http;
mod stdio;
mod unconnected;
mod wire;

use countersign_core::refusal::Code;
use countersign_core::result::INSTRUCTIONS;
use countersign_engine::{Assistant, ToolCall};
use countersign_http::trace::{self, Trace};
use rmcp::model::{
    CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, ErrorData,
    Implementation, JsonObject, ListToolsResult, PaginatedRequestParams, ProtocolVersion,
    ServerCapabilities, ServerConfig, SubscriptionFilter, Tool,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{RoleServer, ServerHandler};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use self::elicit::{Elicitation, Modes};
pub(super) use self::http::over_http;
pub(super) use self::stdio::over_stdio;
use super::list_changes::ListChanges;

/// The key of the elicitation in a result's input requests, and in a retry's responses.
const ELICITED: &str = "person";

/// Where an MCP server's tools are: in this process, or behind a [`Relay`](super::Relay).
pub(super) trait Tools: Send + Sync + 'static {
    /// Whether one handler serves a client's whole connection.
    const OUTLIVES_A_REQUEST: bool;

    fn list(&self) -> impl Future<Output = Result<Vec<Tool>, ErrorData>> + Send;

    /// `None` when no such tool is offered.
    fn run(
        &self,
        call: ToolCall,
    ) -> impl Future<Output = Result<Option<CallToolResult>, ErrorData>> + Send;

    /// Forwards the person's answer to `question`, as the client reports it. False if not stored.
    fn pass_on(&self, question: &str, answer: Option<&str>) -> impl Future<Output = bool> + Send;
}

/// The MCP handler, for both HTTP and stdio.
#[derive(Clone)]
pub(super) struct Mcp<T> {
    pub(super) tools: T,
    pub(super) list_changes: ListChanges,
    /// The HTTP request's trace, passed explicitly because rmcp runs handlers on another task.
    pub(super) trace: Option<Trace>,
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
        let tools = trace::within(self.trace.clone(), self.tools.list()).await;
        Ok(ListToolsResult {
            ttl_ms: Some(0),
            cache_scope: Some(CacheScope::Private),
            ..ListToolsResult::with_all_items(tools.or_else(unconnected::tools)?)
        })
    }

    /// rmcp narrows the filter to the one notification that the capabilities declare.
    fn accepted_subscription_filter(
        &self,
        asked: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        Some(asked.clone())
    }

    async fn listen(&self, subscription: SubscriptionContext) -> Result<(), ErrorData> {
        let mut list_changes = self.list_changes.clone();
        let tell = async {
            while list_changes.next().await
                && subscription.sink().notify_tool_list_changed().await.is_ok()
            {}
        };
        tokio::select! {
            () = tell => Ok(()),
            () = subscription.cancelled() => Ok(()),
        }
    }

    /// Over stdio, a client that sent `initialize` gets notifications without subscribing. Over
    /// HTTP this handler ends with its request, so such a client uses `GET /mcp`.
    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        if T::OUTLIVES_A_REQUEST {
            let mut list_changes = self.list_changes.starting_now();
            tokio::spawn(async move {
                while list_changes.next().await
                    && context.peer.notify_tool_list_changed().await.is_ok()
                {}
            });
        }
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let call = ToolCall::new(request.name, request.arguments.unwrap_or_default().into());
        let call = described(call, &context.meta)?;
        let trace = trace_of(&context.meta).or_else(|| self.trace.clone());
        let run = || trace::within(trace.clone(), self.tools.run(call.clone()));
        let run = async || run().await?.ok_or_else(unknown_tool);
        if let Some(question) = request.request_state {
            // The question's id needs no signature: the store checks who owns it.
            let response = request.input_responses.unwrap_or_default().remove(ELICITED);
            elicit::keep(&self.tools, &question, &response.unwrap_or_default()).await;
            return run().await.map(Into::into);
        }
        let result = run().await?;
        let modes = Modes::of(context.client_capabilities().and_then(|it| it.elicitation).as_ref());
        let text = result.content.first().and_then(|block| block.as_text());
        let Some(elicitation) = text.and_then(|it| Elicitation::of(&it.text, modes)) else {
            return Ok(result.into());
        };
        if context.protocol_version().is_some_and(|it| it >= ProtocolVersion::V_2026_07_28) {
            return elicitation.input_required().map(Into::into);
        }
        if T::OUTLIVES_A_REQUEST
            && let Ok(response) = context.peer.create_elicitation(typed(elicitation.params)?).await
            && let Some(question) = elicitation.question
            && elicit::keep(&self.tools, &question, &json!(response)).await
        {
            return run().await.map(Into::into);
        }
        Ok(result.into())
    }
}

/// Omits the tool's name, so the errors for a hidden tool and a missing one are identical.
fn unknown_tool() -> ErrorData {
    ErrorData::invalid_params("No such tool is offered.", Some(json!({"code": Code::UnknownTool})))
}

fn trace_of(meta: &JsonObject) -> Option<Trace> {
    let [parent, state] = [trace::PARENT, trace::STATE].map(|key| meta.get(key)?.as_str());
    Trace::parse(parent, state)
}

/// Fills in `call`'s metadata from `_meta`.
fn described(mut call: ToolCall, meta: &JsonObject) -> Result<ToolCall, ErrorData> {
    fn member<T: DeserializeOwned>(meta: &JsonObject, key: &str) -> Result<Option<T>, ErrorData> {
        let misfit = |_| {
            let code = json!({"code": Code::InvalidValue});
            ErrorData::invalid_params(format!("`{key}` in `_meta` has the wrong type."), Some(code))
        };
        meta.get(key).map(|value| T::deserialize(value).map_err(misfit)).transpose()
    }
    call.key = member(meta, "countersign/idempotency-key")?;
    call.id = member(meta, "countersign/call-id")?;
    call.task = member(meta, "countersign/task")?;
    call.round = member(meta, "countersign/round")?;
    Ok(call)
}

/// Converts `json` to an rmcp type.
fn typed<T: DeserializeOwned>(json: Value) -> Result<T, ErrorData> {
    // Via a string, since arbitrary-precision numbers do not survive serde's enum buffering.
    serde_json::from_str(&json.to_string())
        .map_err(|error| ErrorData::internal_error(error.to_string(), None))
}

impl Tools for Assistant {
    const OUTLIVES_A_REQUEST: bool = false;

    async fn list(&self) -> Result<Vec<Tool>, ErrorData> {
        let tools = self.tools().await.map_err(|refusal| {
            ErrorData::internal_error(refusal.message, Some(json!({"code": refusal.code})))
        })?;
        typed(json!(tools))
    }

    async fn pass_on(&self, question: &str, answer: Option<&str>) -> bool {
        self.pass_on_answer(question, answer).await.is_ok()
    }

    async fn run(&self, call: ToolCall) -> Result<Option<CallToolResult>, ErrorData> {
        let result = self.invoke(call).await;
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
