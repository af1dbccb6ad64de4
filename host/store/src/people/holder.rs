//! The identity behind a token.

use std::sync::Arc;

use countersign_core::policy::Facts;
use countersign_core::scope::Scope;
use jiff::Timestamp;
use secrecy::SecretString;

use crate::entry::{Entry, Event};
use crate::token::Token;

/// Whoever presented a valid token.
#[derive(Clone, Debug)]
pub struct Holder {
    pub token: Token,
    /// The person's id in the gateway. With a single application, it is their id there too.
    pub person: String,
    /// The application that `account`, `credential` and `term` are of.
    pub scope: Arc<Scope>,
    /// The id of the account that they are linked to there.
    pub account: Option<String>,
    /// The name that the operator, or the provider, gave them.
    pub name: String,
    /// Their credential for the application, once they have connected it.
    pub credential: Option<SecretString>,
    pub term: CredentialExpiry,
    /// The sign-in provider's claims. `None` for an assistant's or a person's gateway token.
    pub claims: Option<Claimed>,
    /// Changes whenever anyone's credential does.
    pub credentials_version: i64,
    /// Changes whenever a switch does.
    pub switches_version: i64,
}

/// Facts from a token's claims, and when the provider gave them.
#[derive(Clone, Debug)]
pub struct Claimed {
    pub facts: Arc<Facts>,
    pub at: Option<Timestamp>,
}

impl Holder {
    /// The id that the application must know them by. Among several, only a link gives one.
    pub fn own_account(&self) -> Option<&String> {
        self.account.as_ref().or((!self.scope.is_among_several()).then_some(&self.person))
    }

    /// An audit entry attributed to this holder.
    pub fn entry(&self, event: Event) -> Entry {
        let (person, credential) = (Some(self.person.clone()), Some(self.token.id.clone()));
        Entry { person, credential, application: self.scope.name.clone(), ..Entry::new(event) }
    }
}

/// A credential's expiry and renewal times. An API token has no known expiry.
#[derive(Clone, Debug, Default)]
pub struct CredentialExpiry {
    pub(crate) until: Option<Timestamp>,
    pub(crate) renew_at: Option<Timestamp>,
    pub(crate) renewal_until: Option<Timestamp>,
}

impl CredentialExpiry {
    pub fn is_over(&self, now: Timestamp) -> bool {
        self.until.is_some_and(|until| until <= now)
    }

    pub fn is_renewable(&self) -> bool {
        self.renew_at.is_some()
    }

    pub fn is_due(&self, now: Timestamp) -> bool {
        self.renew_at.is_some_and(|at| at <= now)
    }

    pub fn is_being_renewed(&self, now: Timestamp) -> bool {
        self.renewal_until.is_some_and(|until| now < until)
    }
}

pub(crate) fn about(event: Event, person: &str) -> Entry {
    Entry { person: Some(person.into()), ..Entry::new(event) }
}
