//! The ways in over a socket: MCP, REST and the person's pages.
//!
//! Nothing here decides a call. Each route turns one kind of credential into an
//! [`Assistant`](crate::Assistant) or a [`Person`](crate::Person), and asks that.

mod bearer;
mod body;
mod error;
mod mcp;
mod notices;
mod origin;
mod pages;
mod relay;
mod rest;

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Instant;

use axum::extract::{MatchedPath, Request};
use axum::http::{HeaderValue, header};
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::routing::get;
use axum::serve::ListenerExt;
use axum::{Extension, Router};
use tokio::net::{TcpListener, ToSocketAddrs};
use tokio_util::sync::CancellationToken;
use url::Url;

use self::notices::Notices;
pub use self::relay::{Relay, RelayError};
use crate::Gateway;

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
        let listener = self.listener.tap_io(|connection| {
            // Fails only on a connection that is already closed.
            let _ = connection.set_nodelay(true);
        });
        let stopping = CancellationToken::new();
        let notices = Notices { changes: gateway.changes(), stopping: stopping.clone() };
        let serving = axum::serve(listener, router(gateway.clone(), notices))
            .with_graceful_shutdown(stopping.clone().cancelled_owned());
        // A client that never finishes its request must not keep the process alive.
        let out_of_patience = async {
            stop.await;
            stopping.cancel();
            tokio::time::sleep(gateway.limits().reply_time()).await;
        };
        let served = tokio::select! {
            served = serving.into_future() => served,
            () = out_of_patience => Ok(()),
            never = gateway.watch_switches() => match never {},
        };
        gateway.shutdown().await;
        served
    }
}

fn router(gateway: Gateway, notices: Notices) -> Router {
    Router::new()
        .route("/mcp", get(notices::listen).fallback(mcp::over_http).layer(Extension(notices)))
        .nest("/v1", rest::routes())
        .merge(pages::routes())
        .layer(middleware::from_fn_with_state(gateway.clone(), origin::admit))
        // Outside that check, since a probe comes under any name and learns nothing.
        .route("/healthz", get("ok\n"))
        .layer(middleware::from_fn(protect_and_log))
        .with_state(gateway)
}

/// Every reply is one person's, runs no script and shows in no frame.
const PROTECTIONS: [(&str, &str); 7] = [
    ("cache-control", "no-store"),
    (
        "content-security-policy",
        "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; \
         base-uri 'none'; frame-ancestors 'none'",
    ),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    // Under `no-referrer`, a browser would post our own forms with `Origin: null`.
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
];

async fn protect_and_log(request: Request, next: Next) -> Response {
    // The route and not the path, which holds whatever the caller put there.
    let route = request.extensions().get::<MatchedPath>().cloned();
    let (method, started) = (request.method().clone(), Instant::now());
    let mut response = next.run(request).await;
    for (name, value) in PROTECTIONS {
        let name = header::HeaderName::from_static(name);
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    let route = route.as_ref().map_or("none", MatchedPath::as_str);
    let status = response.status().as_u16();
    tracing::debug!(%method, %route, status, took = ?started.elapsed(), "answered");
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
