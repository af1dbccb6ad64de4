//! The state that all calls to one application share, and cached lookups of identities, credentials and switches.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex};

use countersign_admission::AdmissionControl;
use countersign_core::digest::Digest;
use countersign_core::redact::Redactor;
use countersign_core::refusal::{Code, Refusal};
use countersign_core::scope::Scope;
use countersign_core::switch::Switches;
use countersign_core::sync::lock;
use countersign_http::link;
use countersign_identity::Ceremonies;
use countersign_library::Library;
use countersign_store::{Holder, Store};
use futures_util::FutureExt;
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use url::Url;

use crate::auth::Authenticator;
use crate::connector::{Application, Caller, Identity, IndependentObserver};
use crate::conversation::{Authoriser, Mounts};
use crate::metrics::Metrics;
use crate::name_check::NameCheck;
use crate::pipeline::identify::{CachedIdentity, CallerCache, FACTS_LIFETIME, Freshness};
use crate::pipeline::policies::Policies;
use crate::{Account, Error, Settings};

pub(crate) struct Services {
    pub(crate) settings: Settings,
    pub(crate) names: Arc<dyn NameCheck>,
    /// The digest of the configuration, which `status` compares with the files on disk.
    pub(crate) set_up: Digest,
    pub(crate) application: Arc<dyn Application>,
    pub(crate) account: Account,
    pub(crate) observer: Option<Arc<dyn IndependentObserver>>,
    /// Finds the credentials that configuration gave the gateway.
    pub(crate) secrets: Redactor,
    pub(crate) auth: Authenticator,
    pub(crate) mounts: Mounts,
    pub(crate) authorisers: Vec<Arc<dyn Authoriser>>,
    pub(crate) library: Arc<Library>,
    pub(crate) store: Arc<Store>,
    pub(crate) policies: Mutex<Arc<Policies>>,
    pub(crate) changes: watch::Sender<()>,
    pub(crate) served_at: Arc<Mutex<Url>>,
    pub(crate) known: CallerCache,
    pub(crate) admission: Arc<AdmissionControl>,
    pub(crate) metrics: Arc<Metrics>,
    /// Calls, confirmations and runs, which outlive the requests that began them.
    pub(crate) runs: TaskTracker,
    /// Cuts short the waits of calls and of running cards.
    pub(crate) stopping: CancellationToken,
}

impl Services {
    pub(crate) fn scope(&self) -> &Scope {
        self.store.scope()
    }

    /// The name of the application that a `stored` scope stands for: the present one if it is this.
    pub(crate) fn name_of(&self, stored: &Scope) -> Option<String> {
        if stored.id == self.scope().id { self.scope() } else { stored }.name.clone()
    }

    pub(crate) fn policies(&self) -> Arc<Policies> {
        Arc::clone(&lock(&self.policies))
    }

    /// A [`Holder`] for the person called `name`, with `token` as its token id. Checks no token.
    pub(crate) async fn holder_named(&self, name: &str, token: &str) -> Result<Holder, Error> {
        let holder = self.store.people().holder_named(name, token).await?.ok_or_else(|| {
            Error::Invalid(format!("nobody is called `{name}`; `countersign person add` adds them"))
        })?;
        self.auth.renewed(holder).await
    }

    pub(crate) fn public_url(&self) -> Url {
        self.settings.public_url.clone().unwrap_or_else(|| lock(&self.served_at).clone())
    }

    pub(crate) fn passkeys(&self) -> Ceremonies<'_> {
        Ceremonies::new(&self.store, self.public_url())
    }

    pub(crate) fn card_url(&self, card: &str) -> String {
        self.url_of("cards", card)
    }

    pub(crate) fn url_of(&self, pages: &str, id: &str) -> String {
        link(&self.public_url(), &format!("/{pages}/{id}"))
    }

    /// Runs a host's `work` with a timeout, and catches panics. The error describes the failure.
    pub(crate) async fn call_host<T>(
        &self,
        work: impl Future<Output = T>,
    ) -> Result<T, &'static str> {
        let patience = self.settings.limits.reply_time();
        match tokio::time::timeout(patience, AssertUnwindSafe(work).catch_unwind()).await {
            Ok(finished) => finished.map_err(|_| "failed before it had answered"),
            Err(_) => Err("did not answer in time"),
        }
    }

    /// Resolves `holder` to their identity, facts and credential in the application.
    pub(crate) async fn identify(
        &self,
        holder: &Holder,
        freshness: Freshness,
    ) -> Result<Caller, Refusal> {
        let credential = self.credential(holder)?;
        let remembered =
            (freshness == Freshness::Recent).then(|| self.remembered(holder, credential));
        let identity = match remembered.flatten() {
            Some(identity) => identity,
            None => self.ask_whoami(holder, credential).await?,
        };
        let claimed = holder.claims.as_ref().map(|claims| &*claims.facts);
        let identity = self.settings.facts.apply(&holder.person, identity, claimed)?;
        Ok(Caller::new(identity, credential.clone()))
    }

    /// A redactor that knows every credential held, `holder`'s and everyone else's.
    pub(crate) async fn redactor(&self, holder: &Holder) -> Result<Arc<Redactor>, Refusal> {
        Ok(Arc::new(self.store.people().redactor(holder).await?.and(&self.secrets)))
    }

    /// The switches as they stood when `holder`'s token was checked, or later.
    pub(crate) async fn switches(&self, holder: &Holder) -> Result<Arc<Switches>, Refusal> {
        let known = lock(&self.known.switches).clone();
        if let Some((_, switches)) = known.filter(|it| it.0 == holder.switches_version) {
            return Ok(switches);
        }
        let switches = Arc::new(Switches {
            tools_on: self.settings.tools_on.clone(),
            set: self.store.switches().all().await?,
        });
        *lock(&self.known.switches) = Some((holder.switches_version, Arc::clone(&switches)));
        Ok(switches)
    }

    /// `holder`'s application credential, or a refusal with a link to the connection page.
    pub(crate) fn credential<'a>(
        &'a self,
        holder: &'a Holder,
    ) -> Result<&'a SecretString, Refusal> {
        if *holder.scope != *self.scope() {
            let message = "The credential is for another application.";
            return Err(Refusal::new(Code::NotAuthorised, message));
        }
        if let Some(shared) = self.account.shared_credential() {
            return Ok(shared);
        }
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
        let page = match &self.scope().name {
            Some(name) => self.url_of("connection", name),
            None => link(&self.public_url(), "/connection"),
        };
        Refusal::new(refusal.code, refusal.message).with_link("They can connect it at", page)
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
        let answer = self.account.identify(&*self.application, holder, credential).await;
        if let Err(refusal) = &answer {
            self.auth.expire_if_rejected(holder, refusal).await;
        }
        let mut identities = lock(&self.known.identities);
        match &answer {
            Ok(identity) => identities.insert(
                holder.person.clone(),
                CachedIdentity {
                    identity: identity.clone(),
                    asked_at,
                    credential: credential.clone(),
                },
            ),
            Err(_) => identities.remove(&holder.person),
        };
        let connects_alone = self.auth.sign_in.is_some()
            || self.auth.connect.is_some()
            || self.scope().is_among_several();
        answer.map_err(|refusal| match refusal.code {
            Code::CredentialRejected if connects_alone && !self.account.is_shared() => {
                self.with_link(refusal)
            }
            _ => refusal,
        })
    }
}
