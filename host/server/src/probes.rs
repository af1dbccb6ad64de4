//! Health checks and metrics. They need no token, and reveal nothing about any person.

use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use countersign_engine::Engine;

/// Shorter than a typical probe timeout, so that the probe gets an answer.
const PING_TIME: Duration = Duration::from_secs(2);

pub(super) const ROUTES: [&str; 3] = ["/healthz", "/readyz", "/metrics"];

pub(super) fn routes() -> Router<Engine> {
    let each = ROUTES.into_iter().zip([get("ok\n"), get(ready), get(metrics)]);
    each.fold(Router::new(), |router, (path, handler)| router.route(path, handler))
}

/// Checks only the store, since an application outage affects every replica equally.
async fn ready(State(gateway): State<Engine>) -> impl IntoResponse {
    let cause = match tokio::time::timeout(PING_TIME, gateway.store().ping()).await {
        Ok(Ok(())) => return (StatusCode::OK, "ok\n"),
        Ok(Err(error)) => error.to_string(),
        Err(_) => "the store did not answer in time".into(),
    };
    tracing::warn!(cause, "the gateway is not ready");
    (StatusCode::SERVICE_UNAVAILABLE, "the store cannot be reached\n")
}

async fn metrics(State(gateway): State<Engine>) -> impl IntoResponse {
    let media_type = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    ([(header::CONTENT_TYPE, media_type)], gateway.metrics().text(gateway.tasks_in_flight()))
}
