//! How every HTTP client of the gateway is set up.

mod body;
mod clients;
mod pauses;
pub mod room;
pub mod slots;
pub mod trace;

use std::error::Error;
use std::net::IpAddr;
use std::time::Duration;

use countersign_core::limits::Limits;
use reqwest::{ClientBuilder, NoProxy, redirect, retry};
use url::{Host, Url};

pub use self::body::{ReadError, body, bytes};
pub use self::clients::{Clients, Reply, Unanswered};
pub use self::room::Held;

const PROXY: &str = "COUNTERSIGN_PROXY";
const NO_PROXY: &str = "COUNTERSIGN_NO_PROXY";

/// The header that marks a request which only checks that a short page was the last.
pub const PROBE: &str = "countersign-probe";

/// The header that marks a POST which, as the connector file says, only reads.
pub const READ: &str = "countersign-read";

/// A server's address, and whose certificates are accepted there.
#[derive(Clone, Debug)]
pub struct Server {
    pub url: Url,
    /// Replaces the system's authorities.
    pub tls: Option<rustls::ClientConfig>,
}

impl From<Url> for Server {
    fn from(url: Url) -> Self {
        Self { url, tls: None }
    }
}

/// The link to `path` beneath `base`, such as the public URL, which may have a path of its own.
/// `path` is empty or starts with a slash.
pub fn link(base: &Url, path: &str) -> String {
    format!("{}{path}", base.as_str().trim_end_matches('/'))
}

/// A client for a server, which itself never retries and never follows a redirect.
///
/// A proxy sees credentials sent over plain HTTP, so `HTTP_PROXY` and similar variables, which are
/// set for other programs, are ignored. Call [`check_proxy`] first.
pub fn builder(Server { url, tls }: &Server, limits: &Limits) -> ClientBuilder {
    let builder = reqwest::Client::builder()
        .user_agent(concat!("countersign/", env!("CARGO_PKG_VERSION")))
        .redirect(redirect::Policy::none())
        .retry(retry::never())
        .no_proxy()
        .timeout(limits.reply_time())
        // Shorter, so that failing to connect is never mistaken for a slow answer.
        .connect_timeout(limits.reply_time() / 2);
    let proxy = proxy().ok().flatten().filter(|_| !is_loopback(url));
    let has_tls = url.scheme() == "https" || proxy.as_ref().is_some_and(|proxy| proxy.has_tls);
    let builder = match proxy {
        Some(proxy) => builder.proxy(proxy.route),
        None => builder,
    };
    match tls {
        Some(tls) => builder.tls_backend_preconfigured(tls.clone()),
        None if has_tls => builder,
        // Otherwise a machine with no certificates could not even speak plain HTTP.
        None => builder.tls_certs_only([]),
    }
}

/// The pause after `failures` earlier ones. It doubles from `first` up to `longest`, and up to half
/// is taken off at random, so that callers who failed together do not return together.
pub fn backoff(first: Duration, longest: Duration, failures: u32) -> Duration {
    let full = first.saturating_mul(2u32.saturating_pow(failures)).min(longest);
    full.mul_f64(1.0 - fastrand::f64() / 2.0)
}

/// Validates the proxy variables. Errors never include their values.
pub fn check_proxy() -> Result<(), String> {
    proxy().map(drop)
}

struct Proxy {
    route: reqwest::Proxy,
    has_tls: bool,
}

/// The proxy that the operator has named for the gateway.
fn proxy() -> Result<Option<Proxy>, String> {
    let variable = |name| std::env::var_os(name).unwrap_or_default().to_string_lossy().into_owned();
    let (address, except) = (variable(PROXY), variable(NO_PROXY));
    if address.trim().is_empty() {
        return Ok(None);
    }
    let unusable = || format!("{PROXY} is not an address that starts with http:// or https://");
    let url = Url::parse(address.trim()).ok();
    let url = url.filter(|url| matches!(url.scheme(), "http" | "https")).ok_or_else(unusable)?;
    // An entry that can match nothing would send its host's credentials through the proxy.
    if !except.split(',').map(str::trim).all(|entry| entry.is_empty() || names_hosts(entry)) {
        return Err(format!(
            "{NO_PROXY} has an entry that is not a domain, an IP address or a range such as \
             10.0.0.0/8; leave out any scheme, port or `*`"
        ));
    }
    let has_tls = url.scheme() == "https";
    let route = reqwest::Proxy::all(url).map_err(|_| unusable())?;
    let route = route.no_proxy(NoProxy::from_string(&except.to_ascii_lowercase()));
    Ok(Some(Proxy { route, has_tls }))
}

fn names_hosts(entry: &str) -> bool {
    let is_label = |label: &str| {
        !label.is_empty()
            && label.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_".contains(&it))
    };
    match entry.split_once('/') {
        Some((address, bits)) => match (address.parse::<IpAddr>(), bits.parse::<u8>()) {
            (Ok(address), Ok(bits)) => bits <= if address.is_ipv4() { 32 } else { 128 },
            _ => false,
        },
        None => {
            entry.parse::<IpAddr>().is_ok()
                || entry.strip_prefix('.').unwrap_or(entry).split('.').all(is_label)
        }
    }
}

/// The innermost cause of `error`. It omits the URL, which can hold an argument's value.
pub fn cause(error: reqwest::Error) -> String {
    let error = error.without_url();
    let causes = std::iter::successors(Some(&error as &dyn Error), |&it| it.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}

/// Whether `url` has a loopback address or a `localhost` name. DNS is not consulted.
pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.to_canonical().is_loopback(),
        Some(Host::Domain(name)) => name == "localhost" || name.ends_with(".localhost"),
        None => false,
    }
}
