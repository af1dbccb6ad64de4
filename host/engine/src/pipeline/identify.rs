//! Who a token's holder is in the application, and which secrets must never be shown.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use countersign_core::redact::Redactor;
use countersign_core::refusal::{Code, Refusal};
use countersign_core::switch::Switches;
use countersign_core::sync::lock;
use countersign_store::Holder;
use jiff::{SignedDuration, Timestamp};
use secrecy::{ExposeSecret, SecretString};

use super::Shared;
use crate::connector::{Application, Caller, Identity};

/// How long a role that was taken away can still be relied on, except at confirmation.
const FACTS_LIFETIME: SignedDuration = SignedDuration::from_secs(60);

/// What the gateway remembers between calls. Each part has the version of the store that
/// it was read at, so another process's change holds from the next call.
#[derive(Default)]
pub(super) struct Known {
    identities: Mutex<HashMap<String, Remembered>>,
    redactor: Mutex<Option<(i64, Arc<Redactor>)>>,
    switches: Mutex<Option<(i64, Arc<Switches>)>>,
}

/// What the application said of a credential.
struct Remembered {
    identity: Identity,
    asked_at: Timestamp,
    credential: SecretString,
}

/// Whether remembered facts will do.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Facts {
    Recent,
    Fresh,
}

impl Shared {
    /// `holder`, as the application knows them.
    pub(super) async fn identify(&self, holder: &Holder, facts: Facts) -> Result<Caller, Refusal> {
        let credential = self.credential(holder)?;
        let remembered = (facts == Facts::Recent).then(|| self.remembered(holder, credential));
        let identity = match remembered.flatten() {
            Some(identity) => identity,
            None => self.ask_whoami(holder, credential).await?,
        };
        let claimed = holder.claims.as_ref().map(|claims| &*claims.facts);
        let identity = self.settings.facts.apply(identity, claimed)?;
        Ok(Caller { identity, credential: credential.clone() })
    }

    /// A redactor that knows every credential held, `holder`'s and everyone else's.
    pub(super) async fn redactor(&self, holder: &Holder) -> Result<Arc<Redactor>, Refusal> {
        let known = lock(&self.known.redactor).clone();
        if let Some((_, redactor)) = known.filter(|it| it.0 == holder.credentials_version) {
            return Ok(redactor);
        }
        let held = self.store.credentials().await?;
        let held = held.iter().chain(&holder.credential).chain(&self.secrets);
        let redactor = Redactor::holding(held.map(|it| it.expose_secret()))
            .map_err(|error| Refusal::new(Code::StoreUnavailable, error.to_string()))?;
        let redactor = Arc::new(redactor);
        *lock(&self.known.redactor) = Some((holder.credentials_version, Arc::clone(&redactor)));
        Ok(redactor)
    }

    /// The switches as they stood when `holder`'s token was checked, or later.
    pub(super) async fn switches(&self, holder: &Holder) -> Result<Arc<Switches>, Refusal> {
        let known = lock(&self.known.switches).clone();
        if let Some((_, switches)) = known.filter(|it| it.0 == holder.switches_version) {
            return Ok(switches);
        }
        let switches = Arc::new(Switches {
            tools_on: self.settings.tools_on.clone(),
            set: self.store.switches().await?,
        });
        *lock(&self.known.switches) = Some((holder.switches_version, Arc::clone(&switches)));
        Ok(switches)
    }

    /// `holder`'s credential for the application, or how their person can give one.
    fn credential<'a>(&self, holder: &'a Holder) -> Result<&'a SecretString, Refusal> {
        let (code, problem) = match &holder.credential {
            Some(credential) if !holder.term.is_over(self.store.now()) => return Ok(credential),
            Some(_) if holder.term.is_renewable() => (
                Code::ApplicationUnavailable,
                "The person's credential for the application could not be renewed. Try again shortly.",
            ),
            Some(_) => {
                (Code::NotConnected, "The person's connection to the application has run out.")
            }
            None => (Code::NotConnected, "The person has not connected the application."),
        };
        Err(self.with_link(Refusal::new(code, problem)))
    }

    fn with_link(&self, refusal: Refusal) -> Refusal {
        let public = self.public_url();
        let (problem, base) = (&refusal.message, public.as_str().trim_end_matches('/'));
        Refusal::new(refusal.code, format!("{problem} They can connect it at {base}/connection"))
    }

    fn remembered(&self, holder: &Holder, credential: &SecretString) -> Option<Identity> {
        let identities = lock(&self.known.identities);
        let remembered = identities.get(&holder.person)?;
        let age = self.store.now().duration_since(remembered.asked_at);
        let current = remembered.credential.expose_secret() == credential.expose_secret();
        (current && !age.is_negative() && age < FACTS_LIFETIME).then(|| remembered.identity.clone())
    }

    async fn ask_whoami(
        &self,
        holder: &Holder,
        credential: &SecretString,
    ) -> Result<Identity, Refusal> {
        let asked_at = self.store.now();
        let answer = whoami(&*self.application, &holder.person, credential).await;
        let mut identities = lock(&self.known.identities);
        match &answer {
            Ok(identity) => identities.insert(
                holder.person.clone(),
                Remembered { identity: identity.clone(), asked_at, credential: credential.clone() },
            ),
            Err(_) => identities.remove(&holder.person),
        };
        let connects_alone = self.sign_in.is_some() || self.connect.is_some();
        answer.map_err(|refusal| match refusal.code {
            Code::CredentialRejected if connects_alone => self.with_link(refusal),
            _ => refusal,
        })
    }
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
