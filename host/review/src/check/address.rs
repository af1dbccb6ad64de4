//! Recognises the address that a draft has in place of the application's.

use countersign_gateway::{Config, GatewayBuilder};

/// Whether an application's host is under `.invalid`, where no name ever resolves.
pub fn has_placeholder_address(config: &Config) -> bool {
    config.applications().iter().any(is_placeholder)
}

/// Whether the store may be opened. That would bind it to a placeholder.
pub(super) fn can_open_store(builder: &GatewayBuilder) -> bool {
    let whole = builder.config.whole();
    builder.has_application() || whole.has_address() && !has_placeholder_address(&whole)
}

fn is_placeholder(config: &Config) -> bool {
    let Ok(own) = config.file().json() else { return false };
    let [url, variable] = ["url", "url_env"].map(|key| own["application"][key].as_str());
    let url = url.map(String::from).or_else(|| std::env::var(variable?).ok()).unwrap_or_default();
    let rest = url.trim().split_once("://").map_or("", |it| it.1);
    let host = rest.split(['/', ':']).next().unwrap_or_default().trim_end_matches('.');
    host.rsplit('.').next().is_some_and(|it| it.eq_ignore_ascii_case("invalid"))
}
