//! Takes connections, and lets go of those that say nothing.

use std::time::Duration;

use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

/// How long a connection may take to send a request's head. It is longer than proxies commonly keep
/// an idle one, so that they close first.
const IDLE_TIME: Duration = Duration::from_secs(120);

/// Serves `router` until `stopping`, and then until each open request has been answered.
pub(super) async fn serve(mut listener: TcpListener, router: Router, stopping: CancellationToken) {
    let (open, mut http) = (GracefulShutdown::new(), http1::Builder::new());
    http.timer(TokioTimer::new()).header_read_timeout(IDLE_TIME);
    // This `accept` waits out a lack of file descriptors.
    while let Some((socket, _)) =
        stopping.run_until_cancelled(Listener::accept(&mut listener)).await
    {
        // Fails only on a connection that is already closed.
        let _ = socket.set_nodelay(true);
        let service = TowerToHyperService::new(router.clone());
        tokio::spawn(open.watch(http.serve_connection(TokioIo::new(socket), service)));
    }
    drop(listener);
    open.shutdown().await;
}
