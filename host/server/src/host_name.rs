//! A dedicated host name for the pages.
//!
//! A browser sends a host's cookies to all of its ports, so pages at 127.0.0.1 would leak the
//! person's session to every other server there. Browsers resolve any name under `.localhost` to
//! loopback, so a gateway on loopback generates its own. API clients use the numeric address.

use countersign_engine::Engine;
use serde_json::json;
use url::Url;

/// The hosts that a name under `.localhost` resolves to.
const LOCALHOST: [&str; 3] = ["127.0.0.1", "[::1]", "localhost"];

/// Points `gateway`'s links at `served`, unless `public_url` is configured.
pub(crate) fn link(gateway: &Engine, served: Url) {
    gateway.set_served_at(own_name(gateway, &served).unwrap_or(served));
}

/// The base URL of `/mcp` and `/v1`.
pub fn api_url(gateway: &Engine) -> Url {
    let public = gateway.public_url();
    let mut served = LOCALHOST.into_iter().filter_map(|host| with_host(&public, host));
    served.find(|url| own_name(gateway, url).as_ref() == Some(&public)).unwrap_or(public.clone())
}

pub(super) fn is_localhost(url: &Url) -> bool {
    url.host_str().is_some_and(|host| LOCALHOST.contains(&host))
}

/// The pages' URL for a gateway `served` on loopback. The name derives from the store's key and the
/// address, so it survives restarts and differs between replicas.
fn own_name(gateway: &Engine, served: &Url) -> Option<Url> {
    let served = Some(served).filter(|url| is_localhost(url))?;
    let tag = gateway.store().tag(&json!(["host name", served.as_str()]));
    with_host(served, &format!("countersign-{tag:.12}.localhost"))
}

fn with_host(url: &Url, host: &str) -> Option<Url> {
    let mut url = url.clone();
    url.set_host(Some(host)).ok().map(|()| url)
}
