//! The ways in over a socket: MCP, REST and the person's pages.
//!
//! Nothing here decides a call. Each route turns one kind of credential into an
//! [`Assistant`](crate::Assistant) or a [`Person`](crate::Person), and asks that.

mod bearer;
mod body;
mod connections;
mod error;
mod mcp;
mod notices;
mod origin;
mod pages;
mod probes;
mod relay;
mod rest;

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::{HeaderName, HeaderValue};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Router};
use tokio::net::{TcpListener, ToSocketAddrs};
use tokio_util::sync::CancellationToken;
use url::Url;

use self::notices::Notices;
pub use self::relay::{Relay, RelayError};
use crate::Gateway;
use crate::trace::{self, Trace};

/// A bound socket, on which a [`Gateway`] serves MCP, REST and the card pages.
///
/// Binding comes first, so that the address is known before the gateway opens.
#[derive(Debug)]
pub struct Server {
    listener: TcpListener,
    url: Url,
}

impl Server {
    /// Binds `address`. Port 0 takes any free port.
    pub async fn bind(address: impl ToSocketAddrs) -> io::Result<Self> {
        let listener = TcpListener::bind(address).await?;
        let reached_at = reached_at(listener.local_addr()?);
        let url = Url::parse(&format!("http://{reached_at}")).map_err(io::Error::other)?;
        Ok(Self { listener, url })
    }

    /// Where this machine reaches the server. Links use it unless `public_url` is configured.
    pub fn url(&self) -> Url {
        self.url.clone()
    }

    /// Serves `gateway` until `stop` completes, then finishes open requests and running cards.
    pub async fn serve(self, gateway: Gateway, stop: impl Future<Output = ()>) -> io::Result<()> {
        gateway.set_served_at(self.url);
        let stopping = CancellationToken::new();
        let notices = Notices { changes: gateway.changes(), stopping: stopping.clone() };
        let serving =
            connections::serve(self.listener, router(gateway.clone(), notices), stopping.clone());
        // A client that never finishes its request must not keep the process alive.
        let out_of_patience = async {
            stop.await;
            stopping.cancel();
            tokio::time::sleep(gateway.limits().reply_time()).await;
        };
        tokio::select! {
            () = serving => {}
            () = out_of_patience => {}
            never = gateway.watch_switches() => match never {},
        }
        gateway.shutdown().await;
        Ok(())
    }
}

fn router(gateway: Gateway, notices: Notices) -> Router {
    Router::new()
        .route("/mcp", get(notices::listen).fallback(mcp::over_http).layer(Extension(notices)))
        .route(bearer::METADATA, get(bearer::metadata))
        .route(&format!("{}/mcp", bearer::METADATA), get(bearer::metadata))
        .nest("/v1", rest::routes())
        .merge(pages::routes())
        .merge(probes::routes())
        .layer(middleware::from_fn_with_state(gateway.clone(), protect_and_observe))
        .with_state(gateway)
}

/// Every reply is one person's, runs no script and shows in no frame.
static PROTECTIONS: [(HeaderName, HeaderValue); 7] = [
    header("cache-control", "no-store"),
    header(
        "content-security-policy",
        "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; \
         base-uri 'none'; frame-ancestors 'none'",
    ),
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

async fn protect_and_observe(
    State(gateway): State<Gateway>,
    request: Request,
    next: Next,
) -> Response {
    // The route and not the path, which holds whatever the caller put there.
    let route = request.extensions().get::<MatchedPath>().cloned();
    let (method, started) = (request.method().clone(), Instant::now());
    let [parent, state] =
        [trace::PARENT, trace::STATE].map(|name| request.headers().get(name)?.to_str().ok());
    let trace = Trace::parse(parent, state);
    let trace_id = trace.as_ref().map(|trace| trace.id().to_owned());
    // A probe comes under any name, and learns nothing.
    let is_probe = route.as_ref().is_some_and(|route| probes::ROUTES.contains(&route.as_str()));
    let mut response = match if is_probe { Ok(()) } else { origin::admit(&gateway, &request) } {
        Ok(()) => trace::within(trace, next.run(request)).await,
        Err(error) => error.into_response(),
    };
    response
        .headers_mut()
        .extend(PROTECTIONS.iter().map(|(name, it)| (Some(name.clone()), it.clone())));
    let route = route.as_ref().map_or("none", MatchedPath::as_str);
    let (status, took) = (response.status().as_u16(), started.elapsed());
    gateway.metrics().request(route, status, took);
    tracing::debug!(%method, %route, status, ?took, trace_id, "answered");
    response
}

/// "Every interface" is no address to put in a link.
fn reached_at(bound: SocketAddr) -> SocketAddr {
    let ip = match bound {
        _ if !bound.ip().is_unspecified() => bound.ip(),
        SocketAddr::V4(_) => Ipv4Addr::LOCALHOST.into(),
        SocketAddr::V6(_) => Ipv6Addr::LOCALHOST.into(),
    };
    SocketAddr::new(ip, bound.port())
}
