//! The router, and the middleware that every request passes through.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::header::CONTENT_SECURITY_POLICY;
use axum::http::{HeaderName, HeaderValue, Method};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Router};
use countersign_engine::Engine;
use countersign_http::trace::{self, Trace};
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;

use super::connections::{Connections, Priority};
use super::notices::{self, Notices};
use super::{bearer, mcp, origin, pages, probes, rest};

const MCP: &str = "/mcp";

pub(super) struct Routes {
    gateway: Engine,
    connections: Arc<Connections>,
    notices: Notices,
    router: TowerToHyperService<Router>,
}

impl Routes {
    pub(super) fn new(gateway: Engine, connections: Arc<Connections>, notices: Notices) -> Self {
        let other_mcp = async |State(gateway), Extension(notices), request| {
            mcp::over_http(&gateway, &notices, request).await
        };
        let guard = async |State(gateway), request: Request, next: Next| {
            let route = request.extensions().get::<MatchedPath>().cloned();
            let route = route.as_ref().map_or("none", MatchedPath::as_str);
            protect_and_observe(&gateway, route, request, |it| next.run(it)).await
        };
        let router = Router::new()
            .route(MCP, get(notices::listen).fallback(other_mcp).layer(Extension(notices.clone())))
            .route(bearer::METADATA, get(bearer::metadata))
            .route(&format!("{}{MCP}", bearer::METADATA), get(bearer::metadata))
            .nest("/v1", rest::routes())
            .merge(pages::routes(&gateway))
            .merge(probes::routes())
            .layer(middleware::from_fn_with_state(gateway.clone(), guard))
            .with_state(gateway.clone());
        Self { gateway, connections, notices, router: TowerToHyperService::new(router) }
    }

    /// A POST to `/mcp` bypasses the router, which clones each of its layers for every request.
    pub(super) async fn answer(self: Arc<Self>, request: Request) -> Response {
        let Self { gateway, connections, notices, router } = &*self;
        let path = request.uri().path();
        if let Err(error) = connections.admit(priority_of(path)) {
            let route = probes::ROUTES.into_iter().chain([MCP]).find(|route| *route == path);
            let refuse = async |_| error.into_response();
            return protect_and_observe(gateway, route.unwrap_or("none"), request, refuse).await;
        }
        if request.method() == Method::POST && request.uri().path() == MCP {
            let handle = |request| mcp::over_http(gateway, notices, request);
            return protect_and_observe(gateway, MCP, request, handle).await;
        }
        let Ok(response) = router.call(request).await;
        response
    }
}

fn priority_of(path: &str) -> Priority {
    match path {
        "/healthz" | "/metrics" => Priority::Instant,
        _ if path == MCP || path.strip_prefix("/v1/").is_some_and(rest::is_assistants) => {
            Priority::Assistant
        }
        _ => Priority::Person,
    }
}

/// Security headers on every response: no caching, no scripts and no framing. A page brings a
/// policy of its own, which allows its script.
static PROTECTIONS: [(HeaderName, HeaderValue); 7] = [
    header("cache-control", "no-store"),
    header("content-security-policy", crate::CONTENT_SECURITY_POLICY),
    header("cross-origin-opener-policy", "same-origin"),
    header("cross-origin-resource-policy", "same-origin"),
    // Under `no-referrer`, a browser would post our own forms with `Origin: null`.
    header("referrer-policy", "same-origin"),
    header("x-content-type-options", "nosniff"),
    header("x-frame-options", "DENY"),
];

const fn header(name: &'static str, value: &'static str) -> (HeaderName, HeaderValue) {
    (HeaderName::from_static(name), HeaderValue::from_static(value))
}

/// Checks the origin, runs `handle`, and adds the security headers. Logs and metrics use `route`,
/// since the path is caller-controlled.
async fn protect_and_observe<Handled: Future<Output = Response>>(
    gateway: &Engine,
    route: &str,
    request: Request,
    handle: impl FnOnce(Request) -> Handled,
) -> Response {
    let (method, started) = (request.method().clone(), Instant::now());
    let [parent, state] =
        [trace::PARENT, trace::STATE].map(|name| request.headers().get(name)?.to_str().ok());
    let trace = Trace::parse(parent, state);
    let trace_id = trace.as_ref().map(|trace| trace.id().to_owned());
    // Probes skip the origin check: they may use any host name, and reveal nothing private.
    let is_probe = probes::ROUTES.contains(&route);
    let mut response = match if is_probe { Ok(None) } else { origin::admit(gateway, &request) } {
        Ok(grant) => {
            let mut response = match grant.as_ref().and_then(|it| it.preflight(&request)) {
                Some(preflight) => preflight,
                None => trace::within(trace, handle(request)).await,
            };
            if let Some(grant) = grant {
                grant.add_to(&mut response);
            }
            response
        }
        Err(error) => error.into_response(),
    };
    let headers = response.headers_mut();
    let own_policy = headers.remove(CONTENT_SECURITY_POLICY);
    headers.extend(PROTECTIONS.iter().map(|(name, it)| (Some(name.clone()), it.clone())));
    if let Some(policy) = own_policy {
        headers.insert(CONTENT_SECURITY_POLICY, policy);
    }
    let (status, took) = (response.status().as_u16(), started.elapsed());
    gateway.metrics().request(route, status, took);
    tracing::debug!(%method, %route, status, ?took, trace_id, "answered");
    response
}
