//! The network interfaces: MCP, REST and the person's pages.
//!
//! This crate makes no access decisions about a call. Each route turns one kind of credential into
//! an [`Assistant`](countersign_engine::Assistant) or a [`Person`](countersign_engine::Person).

mod bearer;
mod body;
mod connections;
mod cors;
mod error;
mod history_query;
mod host_name;
mod mcp;
mod notices;
mod origin;
mod pages;
mod probes;
mod reconnections;
mod relay;
mod rest;
mod routes;
mod streams;

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use countersign_admission::descriptors;
use countersign_engine::Engine;
use tokio::net::{TcpListener, ToSocketAddrs};
use tokio_util::sync::CancellationToken;
use url::Url;

use self::connections::Connections;
pub use self::host_name::api_url;
use self::notices::Notices;
use self::reconnections::Reconnections;
pub use self::relay::{Relay, RelayError};
use self::routes::Routes;

/// Every response's policy. Pages add the one script.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; style-src 'self'; img-src 'self'; \
    form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// A bound socket, on which an [`Engine`] serves MCP, REST and the card pages.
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
        descriptors::require_minimum()?;
        let listener = connections::listen(address).await?;
        let reached_at = reached_at(listener.local_addr()?);
        let url = Url::parse(&format!("http://{reached_at}")).map_err(io::Error::other)?;
        Ok(Self { listener, url })
    }

    /// Where this machine reaches the server. Links begin with [`Engine::public_url`].
    pub fn url(&self) -> Url {
        self.url.clone()
    }

    /// Serves `gateway` until `stop` completes, then finishes open requests and running cards.
    pub async fn serve(self, gateway: Engine, stop: impl Future<Output = ()>) -> io::Result<()> {
        self.link(&gateway);
        let stopping = CancellationToken::new();
        let (reconnections, _polling) = Reconnections::poll(gateway.clone());
        let notices =
            Notices { changes: gateway.changes(), reconnections, stopping: stopping.clone() };
        let open = Arc::new(Connections::new(gateway.clone()));
        let routes = Arc::new(Routes::new(gateway.clone(), Arc::clone(&open), notices));
        let answer = move |request| Arc::clone(&routes).answer(request);
        let serving = connections::serve(self.listener, open, answer, stopping.clone());
        // A client that never finishes its request must not keep the process alive.
        let shutdown_deadline = async {
            stop.await;
            stopping.cancel();
            gateway.stop_waiting();
            tokio::time::sleep(gateway.limits().reply_time()).await;
        };
        tokio::select! {
            () = serving => {}
            () = shutdown_deadline => {}
            never = gateway.watch_switches() => match never {},
        }
        gateway.shutdown().await;
        Ok(())
    }

    /// Points `gateway`'s links at this server, unless `public_url` is configured.
    pub fn link(&self, gateway: &Engine) {
        host_name::link(gateway, self.url());
    }
}

/// Replaces an unspecified address such as 0.0.0.0 with loopback, for use in links.
fn reached_at(bound: SocketAddr) -> SocketAddr {
    let ip = match bound {
        _ if !bound.ip().is_unspecified() => bound.ip(),
        SocketAddr::V4(_) => Ipv4Addr::LOCALHOST.into(),
        SocketAddr::V6(_) => Ipv6Addr::LOCALHOST.into(),
    };
    SocketAddr::new(ip, bound.port())
}
