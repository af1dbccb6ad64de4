//! The tokens that the gateway issues.

use countersign_core::policy::Subject;
use serde::{Deserialize, Serialize};

use crate::error::StoreError;
use crate::key::random_id;

/// What a token is for. No kind is ever accepted in place of another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TokenKind {
    /// Calls tools.
    Assistant,
    /// Sees and confirms cards.
    Person,
    /// A browser session. Like `Person`, but it expires.
    Browser,
}

impl TokenKind {
    /// Whether `token` has the shape of one that a gateway issued.
    pub fn is_issued_here(token: &str) -> bool {
        [Self::Assistant, Self::Person, Self::Browser]
            .iter()
            .any(|it| token.starts_with(it.prefix()))
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Assistant => "assistant",
            Self::Person => "person",
            Self::Browser => "browser",
        }
    }

    /// Makes tokens recognisable to the redactor and to secret scanners.
    pub(crate) fn prefix(self) -> &'static str {
        match self {
            Self::Assistant => "csa_",
            Self::Person => "csp_",
            Self::Browser => "css_",
        }
    }
}

/// A token that the gateway issued, without its secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Token {
    pub id: String,
    pub label: String,
    pub profile: String,
}

impl Token {
    /// A new token with the default label and profile, as `person add` issues.
    pub(crate) fn usual() -> Result<Self, StoreError> {
        let Subject { assistant: label, profile, .. } = Subject::usual("", Default::default());
        Ok(Self { id: random_id()?, label, profile })
    }
}
