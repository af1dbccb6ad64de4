//! One child or HTTP session: its handshake and its requests.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use countersign_core::limits::Limits;
use countersign_core::sync::lock;
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, ClientCapabilities, ClientConfig, ClientRequest,
    ClientResult, ErrorCode, Implementation, ListToolsRequest, PaginatedRequestParams,
    ProtocolVersion, ServerNotification, ServerRequest, ServerResult,
};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, NotificationContext, PeerRequestOptions,
    RequestContext, RunningService, serve_client_with_lifecycle,
};
use rmcp::transport::Transport;
use rmcp::{ErrorData, RoleClient, Service, ServiceError};
use secrecy::SecretString;
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::timeout;

use crate::child::{Launcher, Process};
use crate::health::{Health, Watched};
use crate::http::{self, Sessions};
use crate::{Call, CallError, Failure, Options, Reply, SetupError, Target, Tool};

/// For how long a read relies on definitions, unless the server says that they changed.
const MAX_LIST_AGE: Duration = Duration::from_secs(10);
const MAX_PAGES: usize = 100;

/// A handshake gets at least this long, since rmcp waits 10 seconds for a silent old server.
const MIN_START_TIME: Duration = Duration::from_secs(30);

/// Opens connections to one target.
pub(crate) struct Dialer {
    route: Route,
    pub(crate) limits: Limits,
}

enum Route {
    Child(Box<Launcher>),
    Http(Box<Sessions>),
}

impl Dialer {
    pub(crate) fn new(
        target: Target,
        options: &Options,
        limits: &Limits,
    ) -> Result<Self, SetupError> {
        let route = match target {
            Target::Child(program) => {
                Route::Child(Box::new(Launcher::new(program, options, limits)?))
            }
            Target::Http(endpoint) => Route::Http(Box::new(Sessions::new(endpoint, limits)?)),
        };
        Ok(Self { route, limits: limits.clone() })
    }

    /// Tries discovery, and then the old handshake alone, since discovery crashes some old servers.
    pub(crate) async fn open(
        &self,
        credential: Option<&SecretString>,
        permit: OwnedSemaphorePermit,
    ) -> Result<Connection, Failure> {
        let permit = Arc::new(permit);
        let either = ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::V_2026_07_28],
            legacy_version: None,
        };
        let opened = async {
            match self.attempt(credential, &permit, either).await {
                Err(failure) if failure.may_be_a_mismatch() => {
                    self.attempt(credential, &permit, ClientLifecycleMode::Initialize).await
                }
                opened => opened,
            }
        };
        let opened = timeout(self.limits.reply_time().max(MIN_START_TIME), opened).await;
        match (opened.map_err(|_| Failure::TimedOut)?, &self.route) {
            (Err(Failure::Closed), Route::Child(_)) => Err(Failure::NotStarted),
            (opened, _) => opened,
        }
    }

    async fn attempt(
        &self,
        credential: Option<&SecretString>,
        permit: &Arc<OwnedSemaphorePermit>,
        mode: ClientLifecycleMode,
    ) -> Result<Connection, Failure> {
        let health = Health::new(matches!(mode, ClientLifecycleMode::Auto { .. }));
        let (service, process) = match &self.route {
            Route::Http(sessions) => {
                (handshake(sessions.open(credential)?, &health, mode).await?, None)
            }
            Route::Child(launcher) => {
                let (pipes, process) = launcher.start(credential, &health, permit.clone()).await?;
                match handshake(pipes, &health, mode).await {
                    Ok(service) => (service, Some(process)),
                    Err(failure) => {
                        process.stop().await;
                        return Err(failure);
                    }
                }
            }
        };
        health.start();
        Ok(Connection {
            service,
            health,
            listing: Mutex::default(),
            reply_time: self.limits.reply_time(),
            max_bytes: self.limits.reply_bytes.get(),
            _process: process,
            _permit: permit.clone(),
        })
    }
}

async fn handshake(
    inner: impl Transport<RoleClient> + 'static,
    health: &Arc<Health>,
    mode: ClientLifecycleMode,
) -> Result<RunningService<RoleClient, Client>, Failure> {
    let transport = Watched { inner, health: health.clone() };
    let served = Box::pin(serve_client_with_lifecycle(Client, transport, mode)).await;
    served.map_err(|error| handshake_failure(error, health))
}

fn handshake_failure(error: ClientInitializeError, health: &Health) -> Failure {
    use ClientInitializeError as Error;
    match error {
        Error::LegacyFallbackFailed { fallback, .. } => handshake_failure(*fallback, health),
        Error::TransportError { error, .. } => {
            http::failure(error).unwrap_or_else(|| health.failure())
        }
        Error::ConnectionClosed(_) => health.failure(),
        Error::JsonRpcError(error) => error.into(),
        _ => Failure::Garbled,
    }
}

/// Dropping it ends the session, or stops the child.
pub(crate) struct Connection {
    service: RunningService<RoleClient, Client>,
    health: Arc<Health>,
    listing: Mutex<Option<Listing>>,
    reply_time: Duration,
    max_bytes: usize,
    _process: Option<Process>,
    _permit: Arc<OwnedSemaphorePermit>,
}

/// The tools, and when they were asked for.
struct Listing {
    tools: Arc<[Tool]>,
    asked: Instant,
    list_changes: usize,
}

impl Connection {
    pub(crate) fn is_usable(&self) -> bool {
        !self.health.is_retired()
    }

    /// The tools. Unless they are wanted `anew`, a recent listing will do.
    pub(crate) async fn tools(&self, anew: bool) -> Result<Arc<[Tool]>, Failure> {
        let (asked, list_changes) = (Instant::now(), self.health.list_changes());
        if let Some(kept) = &*lock(&self.listing)
            && !anew
            && kept.list_changes == list_changes
            && kept.asked.elapsed() < MAX_LIST_AGE
        {
            return Ok(kept.tools.clone());
        }
        let listed = timeout(self.reply_time, self.list()).await.unwrap_or(Err(Failure::TimedOut));
        let tools = listed.inspect_err(|_| self.health.retire())?;
        let mut kept = lock(&self.listing);
        if kept.as_ref().is_none_or(|kept| kept.asked <= asked) {
            *kept = Some(Listing { tools: tools.clone(), asked, list_changes });
        }
        Ok(tools)
    }

    /// Asks for every page. rmcp's own method may answer from its cache.
    async fn list(&self) -> Result<Arc<[Tool]>, Failure> {
        let (mut tools, mut bytes, mut cursor) = (Vec::new(), 0, None);
        for _ in 0..MAX_PAGES {
            let page = PaginatedRequestParams::default().with_cursor(cursor);
            let request = ClientRequest::ListToolsRequest(ListToolsRequest::with_param(page));
            let ServerResult::ListToolsResult(page) = self.request(request).await? else {
                return Err(Failure::Garbled);
            };
            for tool in &page.tools {
                let tool = Tool::parse(tool)?;
                bytes += tool.definition.to_string().len();
                tools.push(tool);
            }
            if bytes > self.max_bytes {
                break;
            }
            cursor = page.next_cursor.filter(|cursor| !cursor.is_empty());
            if cursor.is_none() {
                return Ok(tools.into());
            }
        }
        Err(Failure::TooLarge)
    }

    /// Sends `call` once. rmcp's own method repeats a call whose server asks for input.
    pub(crate) async fn call(&self, call: Call<'_>) -> Result<Reply, CallError> {
        let params =
            CallToolRequestParams::new(call.tool.to_owned()).with_arguments(call.arguments);
        match self.request(ClientRequest::CallToolRequest(CallToolRequest::new(params))).await {
            Ok(result) => Reply::parse(&result).map_err(CallError::Sent),
            Err(Failure::Unreachable) => Err(CallError::NotSent(Failure::Unreachable)),
            Err(failure) => Err(CallError::Sent(failure)),
        }
    }

    async fn request(&self, request: ClientRequest) -> Result<ServerResult, Failure> {
        let (peer, health) = (self.service.peer().clone(), self.health.clone());
        let options = PeerRequestOptions::with_timeout(self.reply_time);
        // A task of its own, so that a hang retires the connection even if the caller has left.
        let answer = tokio::spawn(async move {
            let answer = async {
                peer.send_request_with_option(request, options).await?.await_response().await
            };
            let failure = match answer.await {
                Ok(result) => return Ok(result),
                Err(ServiceError::McpError(error)) => return Err(error.into()),
                Err(ServiceError::Timeout { .. }) => Failure::TimedOut,
                Err(ServiceError::TransportSend(error)) => {
                    http::failure(error).unwrap_or_else(|| health.failure())
                }
                Err(_) => health.failure(),
            };
            health.retire();
            Err(failure)
        });
        answer.await.unwrap_or(Err(Failure::Closed))
    }
}

/// What a server sees of the gateway: no capabilities, and an answer to nothing but a ping.
///
/// rmcp's default gives an empty list of roots, which a server may take for its allowed folders.
struct Client;

impl Service<RoleClient> for Client {
    async fn handle_request(
        &self,
        request: ServerRequest,
        _: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        match request {
            ServerRequest::PingRequest(_) => Ok(ClientResult::empty(())),
            _ => Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, "Method not found", None)),
        }
    }

    async fn handle_notification(
        &self,
        _: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        Ok(())
    }

    fn get_info(&self) -> ClientConfig {
        let name = Implementation::new("countersign", env!("CARGO_PKG_VERSION"));
        let mut config = ClientConfig::new(ClientCapabilities::default(), name);
        config.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        config
    }
}
