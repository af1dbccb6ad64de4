//! Keeps other sites out: the checks on `Host` and `Origin`, for every route alike.

use std::net::SocketAddrV4;

use axum::extract::Request;
use axum::http::{HeaderValue, StatusCode, header};
use url::{Host, Url};

use super::error::HttpError;
use crate::Gateway;

/// Admits a request only if it names this gateway, and no other site's page sent it.
pub(super) fn admit(gateway: &Gateway, request: &Request) -> Result<(), HttpError> {
    let host = request.headers().get(header::HOST).and_then(|host| host.to_str().ok());
    let is_numeric = host.is_some_and(|host| host.parse::<SocketAddrV4>().is_ok());
    if is_numeric && !request.headers().contains_key(header::ORIGIN) {
        return Ok(());
    }
    let public = gateway.public_url();
    // The address that the client believes it is calling.
    let addressed = host
        .and_then(|host| Url::parse(&format!("http://{host}")).ok())
        .filter(|addressed| is_direct(addressed) || addressed.host() == public.host())
        .ok_or_else(|| {
            let message =
                "This gateway does not answer to that host name. Set `public_url` to use it.";
            HttpError::new(StatusCode::FORBIDDEN, "wrong_host", message)
        })?;
    let is_ours = |origin: &HeaderValue| {
        let is = |url: &Url| *origin == url.origin().ascii_serialization();
        is(&public) || (is_direct(&addressed) && is(&addressed))
    };
    if !request.headers().get_all(header::ORIGIN).iter().all(is_ours) {
        let message = "This request came from another site's page.";
        return Err(HttpError::new(StatusCode::FORBIDDEN, "wrong_origin", message));
    }
    Ok(())
}

/// Whether nobody else's DNS record could have led here.
fn is_direct(url: &Url) -> bool {
    matches!(url.host(), Some(Host::Ipv4(_) | Host::Ipv6(_) | Host::Domain("localhost")))
}
