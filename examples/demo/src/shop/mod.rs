//! The shop's back office: an ordinary HTTP application that knows nothing of Countersign.
//!
//! It checks tokens, permissions and tenants, as any application must. It has no rule about how
//! much may be refunded: those are the policy's.

mod api;
mod books;
mod money;
mod pages;
mod staff;
mod workflows;

use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use self::books::Books;
pub use self::staff::Staff;
pub(crate) use self::workflows::CHANNEL_HEADER;

const MAX_BODY_BYTES: usize = 64 * 1024;

/// The shop, served on loopback until it is dropped.
#[derive(Debug)]
pub struct Shop {
    url: String,
    office: Office,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

/// A request, as the shop received it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Received {
    /// Whose token it carried.
    pub from: Option<Staff>,
    /// Its method and target: `GET /api/orders?status=paid`.
    pub line: String,
    /// Its body.
    pub body: String,
}

impl Shop {
    /// Opens the shop on a free port, with its sample records.
    pub async fn open() -> std::io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let url = format!("http://{}", listener.local_addr()?);
        let office = Office::default();
        let routes = Router::new()
            .nest("/api", api::routes().merge(workflows::routes()))
            .merge(pages::routes())
            .layer(from_fn_with_state(office.clone(), record))
            .with_state(office.clone());
        let server = tokio::spawn(axum::serve(listener, routes).into_future());
        Ok(Self { url, office, _server: AbortOnDropHandle::new(server) })
    }

    /// Its address, without a trailing slash.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Every request so far, oldest first.
    pub fn received(&self) -> Vec<Received> {
        lock(&self.office.received).clone()
    }

    /// The requests so far that could have changed something.
    pub fn writes(&self) -> Vec<Received> {
        self.received().into_iter().filter(|it| !it.line.starts_with("GET ")).collect()
    }

    /// Puts an order in dispute, as a customer's bank would: at any moment, and not by the API.
    pub fn dispute(&self, order: u32) {
        self.office.books().dispute(order);
    }
}

/// What the routes share.
#[derive(Clone, Debug, Default)]
struct Office {
    books: Arc<Mutex<Books>>,
    received: Arc<Mutex<Vec<Received>>>,
}

impl Office {
    fn books(&self) -> MutexGuard<'_, Books> {
        lock(&self.books)
    }
}

async fn record(
    State(office): State<Office>,
    request: Request,
    next: Next,
) -> Result<Response, StatusCode> {
    let (head, body) = request.into_parts();
    let body = to_bytes(body, MAX_BODY_BYTES).await.or(Err(StatusCode::PAYLOAD_TOO_LARGE))?;
    lock(&office.received).push(Received {
        from: Staff::bearing(&head.headers),
        line: format!("{} {}", head.method, head.uri),
        body: String::from_utf8_lossy(&body).into(),
    });
    Ok(next.run(Request::from_parts(head, Body::from(body))).await)
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A value as a person would write it: text without its quotes, and nothing for null.
pub(crate) fn plain(value: &serde_json::Value) -> String {
    match value {
        serde_json::Value::Null => String::new(),
        serde_json::Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
