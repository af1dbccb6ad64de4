//! How every connector speaks HTTP.

use std::error::Error;

use reqwest::{ClientBuilder, Response, redirect, retry};
use url::{Host, Url};

use crate::config::Limits;

/// A client for the application at `url`, which never retries and never follows a redirect.
pub(crate) fn builder(url: &Url, limits: &Limits) -> ClientBuilder {
    let builder = reqwest::Client::builder()
        .user_agent(concat!("countersign/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        .retry(retry::never())
        .timeout(limits.reply_time())
        // Shorter, so that failing to connect is never mistaken for a slow answer.
        .connect_timeout(limits.reply_time() / 2);
    let builder = if is_loopback(url) { builder.no_proxy() } else { builder };
    // Otherwise a machine with no certificates could not even speak plain HTTP.
    if url.scheme() == "http" { builder.tls_certs_only([]) } else { builder }
}

/// The whole body, or none as soon as it proves longer than `most` bytes.
pub(crate) async fn bytes(mut response: Response, most: usize) -> reqwest::Result<Option<Vec<u8>>> {
    let announced = usize::try_from(response.content_length().unwrap_or(0));
    let Some(announced) = announced.ok().filter(|&it| it <= most) else { return Ok(None) };
    let mut body = Vec::with_capacity(announced);
    while let Some(chunk) = response.chunk().await? {
        if body.len() + chunk.len() > most {
            return Ok(None);
        }
        body.extend_from_slice(&chunk);
    }
    // With no length announced, it has grown by doubling.
    body.shrink_to_fit();
    Ok(Some(body))
}

/// The innermost cause of `error`, without its address, which can hold an argument's value.
pub(crate) fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |&it| it.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}

/// Whether `url` is on this machine, whatever any name server says.
pub(crate) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        None => false,
    }
}
