use axum::http::HeaderMap;
use axum::http::header::AUTHORIZATION;

pub(crate) const HARBOUR: &str = "harbour";
pub(crate) const SUMMIT: &str = "summit";

/// The people who work in the back office, which two tenants share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Staff {
    /// Support, at the tenant `harbour`.
    Support,
    /// Finance, at the tenant `harbour`.
    Finance,
    /// Support, at the tenant `summit`.
    Summit,
}

impl Staff {
    /// Everyone.
    pub const ALL: [Self; 3] = [Self::Support, Self::Finance, Self::Summit];

    /// Their login.
    pub fn name(self) -> &'static str {
        match self {
            Self::Support => "support",
            Self::Finance => "finance",
            Self::Summit => "summit",
        }
    }

    /// Their token for the shop's API. It guards sample data on loopback, so it is no secret.
    pub fn token(self) -> String {
        format!("shop-token-of-{}", self.name())
    }

    /// The tenant whose records they see.
    pub fn tenant(self) -> &'static str {
        match self {
            Self::Support | Self::Finance => HARBOUR,
            Self::Summit => SUMMIT,
        }
    }

    /// Their role.
    pub fn role(self) -> &'static str {
        match self {
            Self::Support | Self::Summit => "support",
            Self::Finance => "finance",
        }
    }

    pub(crate) fn permissions(self) -> &'static [&'static str] {
        match self {
            Self::Support | Self::Summit => &["orders.refund", "orders.ship", "customers.erase"],
            Self::Finance => &["orders.refund"],
        }
    }

    pub(crate) fn bearing(headers: &HeaderMap) -> Option<Self> {
        let token = headers.get(AUTHORIZATION)?.to_str().ok()?.strip_prefix("Bearer ")?;
        Self::ALL.into_iter().find(|staff| staff.token() == token)
    }
}
