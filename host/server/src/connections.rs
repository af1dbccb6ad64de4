//! Accepts connections, and closes idle ones.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::response::Response;
use axum::serve::Listener;
use futures_util::FutureExt;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

/// How long a connection may take to send a request's headers. It exceeds common proxy idle
/// timeouts, so that the proxy closes first.
const IDLE_TIME: Duration = Duration::from_secs(120);

/// Serves connections until `stopping` is cancelled, and then finishes the open requests.
pub(super) async fn serve<Answer: Future<Output = Response> + Send + 'static>(
    mut listener: TcpListener,
    answer: impl Fn(Request) -> Answer + Clone + Send + 'static,
    stopping: CancellationToken,
) {
    let (open, mut http) = (GracefulShutdown::new(), http1::Builder::new());
    http.timer(TokioTimer::new()).header_read_timeout(IDLE_TIME);
    // This `accept` retries when file descriptors run out.
    while let Some((socket, _)) =
        stopping.run_until_cancelled(Listener::accept(&mut listener)).await
    {
        // Fails only on a connection that is already closed.
        let _ = socket.set_nodelay(true);
        let answer = answer.clone();
        let service =
            service_fn(move |it: Request<_>| answer(it.map(Body::new)).map(Ok::<_, Infallible>));
        tokio::spawn(open.watch(http.serve_connection(TokioIo::new(socket), service)));
    }
    drop(listener);
    open.shutdown().await;
}
