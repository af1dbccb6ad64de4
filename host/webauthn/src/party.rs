//! The address that passkeys belong to.

use serde::{Deserialize, Serialize};
use url::Url;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RelyingParty {
    /// The pages' whole host name, so that no sibling of it can use their passkeys.
    pub id: String,
    /// The pages' scheme, host and port, as a browser spells them.
    pub origin: String,
}

/// Why browsers offer no passkeys at an address.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Unsupported {
    #[error("browsers allow no passkeys at an IP address")]
    IpAddress,
    #[error("browsers allow no passkeys over plain HTTP, except under `localhost`")]
    PlainHttp,
}

impl RelyingParty {
    /// The relying party of the pages at `url`.
    pub fn at(url: &Url) -> Result<Self, Unsupported> {
        let id = url.domain().ok_or(Unsupported::IpAddress)?;
        if url.scheme() != "https" && id != "localhost" && !id.ends_with(".localhost") {
            return Err(Unsupported::PlainHttp);
        }
        Ok(Self { id: id.into(), origin: url.origin().ascii_serialization() })
    }
}
