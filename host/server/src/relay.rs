//! MCP over stdio, for clients that start their servers themselves.

use std::error::Error as _;
use std::time::Duration;

use countersign_core::limits::Limits;
use countersign_core::refusal::Code;
use countersign_core::text;
use countersign_engine::ToolCall;
use countersign_files::TokenFlaw;
use countersign_http as http;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderValue};
use reqwest::{Client, RequestBuilder, Response, StatusCode};
use rmcp::ServiceExt;
use rmcp::model::{CallToolResult, ErrorData, Tool};
use rmcp::service::ServerInitializeError;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use super::list_changes::ListChanges;
use super::mcp::{self, Mcp, Tools};
use super::rest::{CALL_ID, KEY, ROUND, TASK};

const CONNECT_TIME: Duration = Duration::from_secs(10);
const LISTEN_AGAIN_AFTER: Duration = Duration::from_secs(2);
/// The notification stream is one reply that never ends. Ending it would announce a change.
const STREAM_TIME: Duration = Duration::from_secs(10 * 366 * 24 * 60 * 60);
/// The longest silence. Only a backstop: the gateway limits each request to the application.
const REPLY_TIME: Duration = Duration::from_secs(600);

/// An MCP server that passes every call to a gateway's REST routes.
///
/// It holds only the assistant's token, so it is safe for the assistant to control its process.
#[derive(Clone, Debug)]
pub struct Relay {
    client: Client,
    gateway: Url,
}

/// Why a [`Relay`] cannot start, or cannot pass a call on.
#[derive(Debug, thiserror::Error, miette::Diagnostic)]
#[non_exhaustive]
pub enum RelayError {
    /// The gateway's address is unusable.
    #[error("the gateway's address must be an http or https URL, with no user, query or fragment")]
    #[diagnostic(help("use the address that `countersign serve` printed"))]
    Address,
    /// A proxy environment variable is invalid.
    #[error("{0}")]
    Proxy(String),
    /// The gateway knows no assistant by this token.
    #[error("the gateway does not accept this token as an assistant's")]
    #[diagnostic(help("use the assistant's token from the latest `countersign person add`"))]
    Token,
    /// Something was pasted along with the token.
    #[error("the assistant's token {0}")]
    MalformedToken(String),
    /// No reply came.
    #[error("the gateway at {address} cannot be reached: {cause}")]
    #[diagnostic(help("start it with `countersign serve`"))]
    Unreachable {
        /// The address that was tried.
        address: String,
        /// The underlying error.
        cause: String,
    },
    /// Something else answered. A redirect counts, since the token must not follow it.
    #[error("{address} answered with status {status}, and not as a gateway does")]
    #[diagnostic(help("use the address that `countersign serve` printed"))]
    NoGateway {
        /// The address that was tried.
        address: String,
        /// The reply's HTTP status.
        status: u16,
    },
    /// The gateway turned the request down.
    #[error("{message}")]
    Refused {
        /// The gateway's code.
        code: String,
        /// The gateway's message.
        message: String,
    },
    /// The client on stdin did not open as MCP requires.
    #[error("the client did not open with an MCP request")]
    #[diagnostic(help("`serve --stdio` is for an MCP client to start"))]
    Client,
}

impl Relay {
    /// Finds the gateway at `address`, and checks the assistant's `token` with it.
    pub async fn connect(address: &str, token: SecretString) -> Result<Self, RelayError> {
        let gateway = parse_address(address).ok_or(RelayError::Address)?;
        if let Some(flaw) = TokenFlaw::likely(token.expose_secret().trim()) {
            return Err(RelayError::MalformedToken(flaw.to_string()));
        }
        let mut bearer = HeaderValue::try_from(format!("Bearer {}", token.expose_secret().trim()))
            .map_err(|_| RelayError::Token)?;
        bearer.set_sensitive(true);

        http::check_proxy().map_err(RelayError::Proxy)?;
        let client = http::builder(&gateway.clone().into(), &Limits::default())
            .default_headers(HeaderMap::from_iter([(AUTHORIZATION, bearer)]))
            .connect_timeout(CONNECT_TIME)
            .timeout(STREAM_TIME)
            .read_timeout(REPLY_TIME);
        let client = client.build().map_err(|error| unreachable(&gateway, &error))?;

        let relay = Self { client, gateway };
        match relay.tools().await {
            // The gateway is there and knows the token. Its application may be back in a moment.
            Err(RelayError::Refused { code, .. }) if code != "wrong_host" => Ok(relay),
            listed => listed.map(|_| relay),
        }
    }

    /// Serves MCP on stdin and stdout, until stdin closes.
    pub async fn serve_stdio(self) -> Result<(), RelayError> {
        let (changed, changes) = watch::channel(());
        let _listening =
            AbortOnDropHandle::new(tokio::spawn(self.clone().pass_on_list_changes(changed)));
        let list_changes = ListChanges {
            changes,
            reconnections: Default::default(),
            stopping: CancellationToken::new(),
        };
        let (transport, printing) = mcp::over_stdio();
        let serving = async {
            match (Mcp { tools: self, list_changes, trace: None }).serve(transport).await {
                Ok(running) => running.waiting().await.map(drop).map_err(|_| RelayError::Client),
                Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
                Err(_) => Err(RelayError::Client),
            }
        };
        tokio::join!(serving, printing).0
    }

    /// Keeps the gateway's notification stream open, and reconnects whenever it ends.
    async fn pass_on_list_changes(self, changed: watch::Sender<()>) {
        let route = self.route(["mcp"]);
        for attempt in 0_u64.. {
            let opened =
                self.client.get(route.clone()).send().await.and_then(Response::error_for_status);
            if let Ok(mut stream) = opened {
                // The tools may have changed while the stream was disconnected.
                if attempt > 0 {
                    changed.send_replace(());
                }
                // The stream's only other content is keep-alive comments, which have no brace.
                while let Ok(Some(chunk)) = stream.chunk().await {
                    if chunk.contains(&b'}') {
                        changed.send_replace(());
                    }
                }
            }
            tokio::time::sleep(LISTEN_AGAIN_AFTER).await;
        }
    }

    async fn tools(&self) -> Result<Vec<Tool>, RelayError> {
        #[derive(Deserialize)]
        struct Listing {
            tools: Vec<Tool>,
        }
        let Listing { tools } = self.send(self.client.get(self.route(["v1", "tools"]))).await?;
        Ok(tools)
    }

    fn route<'a>(&self, segments: impl IntoIterator<Item = &'a str>) -> Url {
        let mut route = self.gateway.clone();
        if let Ok(mut path) = route.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        route
    }

    async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, RelayError> {
        #[derive(Deserialize)]
        struct Failure {
            code: String,
            message: String,
        }
        let lost = |error| unreachable(&self.gateway, &error);
        let reply = countersign_http::trace::attach(request).send().await.map_err(lost)?;
        let status = reply.status();
        let body = reply.bytes().await.map_err(lost)?;
        serde_json::from_slice(&body).map_err(|_| match serde_json::from_slice(&body) {
            Ok(Failure { .. }) if status == StatusCode::UNAUTHORIZED => RelayError::Token,
            Ok(Failure { code, message }) if code != "not_found" => {
                RelayError::Refused { code, message: text::one_line(&message).into() }
            }
            _ => {
                RelayError::NoGateway { address: self.gateway.to_string(), status: status.as_u16() }
            }
        })
    }
}

impl Tools for Relay {
    const OUTLIVES_A_REQUEST: bool = true;

    async fn list(&self) -> Result<Vec<Tool>, ErrorData> {
        self.tools().await.map_err(for_client)
    }

    async fn pass_on(&self, question: &str, answer: Option<&str>) -> bool {
        let request = self.client.post(self.route(["v1", "elicitations", question]));
        let sent = request.json(&json!({"answer": answer})).send();
        fits_a_path(question) && sent.await.is_ok_and(|reply| reply.status().is_success())
    }

    async fn run(&self, call: ToolCall) -> Result<Option<CallToolResult>, ErrorData> {
        let ToolCall { tool, arguments, key, id, task, round, .. } = call;
        if !fits_a_path(&tool) {
            return Ok(None);
        }
        let mut request = self.client.post(self.route(["v1", "tools", &tool])).json(&arguments);
        let round = round.map(|round| round.to_string());
        for (name, value) in [(KEY, key), (CALL_ID, id), (TASK, task), (ROUND, round)] {
            if let Some(value) = value {
                // An invalid value is sent as an empty one, which the gateway also refuses.
                let value = HeaderValue::try_from(value).unwrap_or(HeaderValue::from_static(""));
                request = request.header(name, value);
            }
        }
        let result: CallToolResult = self.send(request).await.map_err(for_client)?;
        let code = result.structured_content.as_ref().and_then(|refusal| refusal.get("code"));
        Ok((code != Some(&json!(Code::UnknownTool))).then_some(result))
    }
}

/// Whether `name` is safe as one path segment. Every real tool name and question id is.
fn fits_a_path(name: &str) -> bool {
    !matches!(name, "" | "." | "..") && name.len() <= 128 && !name.contains(char::is_control)
}

/// Also accepts the MCP endpoint's URL, since that is the one that people usually have.
fn parse_address(address: &str) -> Option<Url> {
    let address = address.trim().trim_end_matches('/');
    let url = Url::parse(address).ok()?;
    let url = if url.path().ends_with("/mcp") { url.join(".").ok()? } else { url };
    let is_bare = url.username().is_empty()
        && [url.password(), url.query(), url.fragment()].iter().all(Option::is_none);
    (is_bare && matches!(url.scheme(), "http" | "https")).then_some(url)
}

fn unreachable(gateway: &Url, error: &reqwest::Error) -> RelayError {
    let root = std::iter::successors(error.source(), |&cause| cause.source()).last();
    let cause = root.map_or_else(|| error.to_string(), ToString::to_string);
    RelayError::Unreachable { address: gateway.to_string(), cause: text::one_line(&cause).into() }
}

fn for_client(error: RelayError) -> ErrorData {
    tracing::warn!(%error, "a request was not relayed");
    let code = match &error {
        RelayError::Refused { code, .. } => code,
        RelayError::Token => "unauthenticated",
        _ => "gateway_unavailable",
    };
    ErrorData::internal_error(error.to_string(), Some(json!({"code": code})))
}
