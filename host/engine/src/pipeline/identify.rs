//! What is remembered of callers between calls.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use countersign_core::redact::Redactor;
use countersign_core::refusal::{Code, Refusal};
use countersign_core::switch::Switches;
use jiff::{SignedDuration, Timestamp};
use secrecy::SecretString;

use crate::connector::{Application, Identity};

/// How long a role that was taken away can still be relied on, except at confirmation.
pub(crate) const FACTS_LIFETIME: SignedDuration = SignedDuration::from_secs(60);

/// What the gateway remembers between calls. Each part has the version of the store that
/// it was read at, so another process's change holds from the next call.
#[derive(Default)]
pub(crate) struct CallerCache {
    pub(crate) identities: Mutex<HashMap<String, CachedIdentity>>,
    pub(crate) redactor: Mutex<Option<(i64, Arc<Redactor>)>>,
    pub(crate) switches: Mutex<Option<(i64, Arc<Switches>)>>,
}

/// What the application said of a credential.
pub(crate) struct CachedIdentity {
    pub(crate) identity: Identity,
    pub(crate) asked_at: Timestamp,
    pub(crate) credential: SecretString,
}

/// Whether remembered facts will do.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Freshness {
    Recent,
    Fresh,
}

/// The `person` whose `credential` this must still be, with the facts that the application gives.
pub async fn whoami(
    application: &dyn Application,
    person: &str,
    credential: &SecretString,
) -> Result<Identity, Refusal> {
    let identity = application.whoami(credential).await?;
    if identity.id != person {
        let message =
            "The stored credential now belongs to someone else. The person must be added again.";
        return Err(Refusal::new(Code::CredentialRejected, message));
    }
    Ok(identity)
}
