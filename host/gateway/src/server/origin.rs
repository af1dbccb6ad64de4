//! Keeps other sites out: the checks on `Host` and `Origin`, for every route alike.

use axum::extract::{Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use url::{Host, Url};

use super::error::HttpError;
use crate::Gateway;

/// Passes on a request only if it names this gateway, and no other site's page sent it.
pub(super) async fn admit(
    State(gateway): State<Gateway>,
    request: Request,
    next: Next,
) -> Result<Response, HttpError> {
    let public = gateway.public_url();
    let addressed = addressed(&request)
        .filter(|addressed| is_direct(addressed) || addressed.host() == public.host())
        .ok_or(HttpError::new(
            StatusCode::FORBIDDEN,
            "wrong_host",
            "This gateway does not answer to that host name. Set `public_url` to use it.",
        ))?;
    let is_ours = |origin: &HeaderValue| {
        let is = |url: &Url| *origin == url.origin().ascii_serialization();
        is(&public) || (is_direct(&addressed) && is(&addressed))
    };
    if !request.headers().get_all(header::ORIGIN).iter().all(is_ours) {
        let message = "This request came from another site's page.";
        return Err(HttpError::new(StatusCode::FORBIDDEN, "wrong_origin", message));
    }
    Ok(next.run(request).await)
}

/// The address that the client believes it is calling.
fn addressed(request: &Request) -> Option<Url> {
    let host = request.headers().get(header::HOST)?.to_str().ok()?;
    Url::parse(&format!("http://{host}")).ok()
}

/// Whether nobody else's DNS record could have led here.
fn is_direct(url: &Url) -> bool {
    matches!(url.host(), Some(Host::Ipv4(_) | Host::Ipv6(_) | Host::Domain("localhost")))
}
