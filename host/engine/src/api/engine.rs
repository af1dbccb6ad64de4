//! The engine's entry point: adding people, and authenticating tokens.

use std::sync::Arc;

use countersign_core::digest::Digest;
use countersign_core::limits::Limits;
use countersign_core::sync::lock;
use countersign_core::text;
use countersign_store::{Store, TokenKind};
use secrecy::{ExposeSecret, SecretString};
use url::Url;

use crate::api::applications::Applications;
use crate::api::assistant::Assistant;
use crate::api::person::Person;
use crate::auth::TokenUse;
use crate::conversation::Inventory;
use crate::metrics::Metrics;
use crate::pipeline::credential;
use crate::pipeline::services::Services;
use crate::{Account, Error};

/// The engine of one gateway, shared by clones. Methods that `Gateway` wraps are documented there.
#[derive(Clone)]
pub struct Engine(pub(crate) Arc<Services>, pub(crate) Applications);

/// The tokens of a person who was just added. Only their hashes are stored.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Tokens {
    /// The person's id. With a single application, it is their id there too.
    pub id: String,
    /// Calls tools as the person. It cannot confirm a card.
    pub assistant: SecretString,
    /// Sees and confirms the person's cards. It must never reach the assistant.
    pub person: SecretString,
}

impl Engine {
    /// Those of the `application` with this name, or else of the single one.
    pub(crate) fn services_of(&self, application: Option<&str>) -> Result<&Services, Error> {
        Ok(application.map_or(Ok(&self.0), |name| self.1.require(name))?)
    }

    pub(crate) fn all_services(&self) -> impl Iterator<Item = &Arc<Services>> {
        [&self.0].into_iter().chain(self.1.iter())
    }

    pub async fn add_person(
        &self,
        name: &str,
        application_token: SecretString,
    ) -> Result<Tokens, Error> {
        if !countersign_store::is_persons_name(name) {
            return Err(Error::Invalid("a name is 1 to 100 visible characters".into()));
        }
        let needs_none = self.0.account.shared_credential().is_some()
            && application_token.expose_secret().is_empty();
        if !needs_none && !self.1.is_empty() {
            let problem =
                "a person of several applications is added with no token, and then connected";
            return Err(Error::Invalid(problem.into()));
        }
        let token = Some(&application_token).filter(|_| !needs_none);
        let mut id = self.id_without_whoami(name).await?;
        if let Some(token) = token {
            id = credential::owner_of(&self.0, token, &id).await?;
        }
        match self.0.store.people().add_person(&id, name, token).await? {
            Some((assistant, person)) => Ok(Tokens { id, assistant, person }),
            None => Err(Error::Invalid(format!("another person is already called `{name}`"))),
        }
    }

    /// The id of the person who is called `name` already, or else `name` itself. With a provider,
    /// people choose their own names, so a name leads to nobody's id.
    async fn id_without_whoami(&self, name: &str) -> Result<String, Error> {
        if matches!(self.0.account, Account::Personal) || self.0.auth.sign_in.is_some() {
            return Ok(name.into());
        }
        let members = self.0.store.people().members().await?;
        let known = members.into_iter().find(|it| it.name.as_deref() == Some(name));
        Ok(known.map_or_else(|| name.into(), |member| member.id))
    }

    /// Whether nobody has a credential of their own for any application.
    pub fn has_shared_account(&self) -> bool {
        self.all_services().all(|it| it.account.shared_credential().is_some())
    }

    pub async fn issue_token(
        &self,
        name: &str,
        label: &str,
        profile: &str,
    ) -> Result<SecretString, Error> {
        let profiles = &self.0.settings.profiles;
        if !profiles.contains_key(profile) {
            let known = Vec::from_iter(profiles.keys().map(String::as_str)).join(", ");
            return Err(Error::Invalid(format!("there is no profile `{profile}`, only {known}")));
        }
        if !text::is_name(label) {
            let rule = "a label is 1 to 64 letters, digits, `_`, `-`, `.` and `/`";
            return Err(Error::Invalid(rule.into()));
        }
        let person = self.0.holder_named(name, label).await?.person;
        Ok(self.0.store.people().issue_for_assistant(&person, label, profile).await?)
    }

    pub async fn revoke_token(&self, name: &str, label: &str) -> Result<(), Error> {
        let person = self.0.holder_named(name, label).await?.person;
        match self.0.store.people().revoke_assistant(&person, label).await? {
            true => Ok(()),
            false => Err(Error::Invalid(format!("{name} has no assistant labelled `{label}`"))),
        }
    }

    pub fn inventory(&self) -> Inventory {
        self.0.mounts.inventory()
    }

    pub async fn assistant(&self, token: &str) -> Result<Assistant, Error> {
        Assistant::of(self, token, TokenUse::Indefinitely).await
    }

    pub async fn person(&self, token: &str) -> Result<Person, Error> {
        Person::of(self, TokenKind::Person, token, TokenUse::Indefinitely).await
    }

    pub fn public_url(&self) -> Url {
        self.0.public_url()
    }

    /// Whether pages at `origin` may call the routes that take a bearer token.
    pub fn allows_origin(&self, origin: &str) -> bool {
        self.0.settings.allowed_origins.contains(origin)
    }

    pub fn set_served_at(&self, url: Url) {
        *lock(&self.0.served_at) = url;
    }

    pub async fn shutdown(&self) {
        self.stop_waiting();
        self.0.runs.close();
        self.0.runs.wait().await;
        self.0.store.close().await;
    }

    /// Like [`Engine::assistant`], for one request.
    pub async fn assistant_for_request(&self, token: &str) -> Result<Assistant, Error> {
        Assistant::of(self, token, TokenUse::ForOneRequest).await
    }

    /// Like [`Engine::person`], for one request.
    pub async fn person_for_request(&self, token: &str) -> Result<Person, Error> {
        Person::of(self, TokenKind::Person, token, TokenUse::ForOneRequest).await
    }

    /// Authenticates a browser's `session` token.
    pub async fn browser(&self, session: &str) -> Result<Person, Error> {
        Person::of(self, TokenKind::Browser, session, TokenUse::ForOneRequest).await
    }

    pub async fn sign_out(&self, session: &str) -> Result<(), Error> {
        Ok(self.0.store.people().revoke(TokenKind::Browser, Digest::of(session)).await?)
    }

    pub fn store(&self) -> &Store {
        &self.0.store
    }

    /// Whether a confirmation or a run is under way.
    pub fn is_busy(&self) -> bool {
        !self.0.runs.is_empty()
    }

    /// Cuts short the waits of calls and of running cards, so that they do not delay a shutdown.
    pub fn stop_waiting(&self) {
        self.0.stopping.cancel();
    }

    pub fn is_stopping(&self) -> bool {
        self.0.stopping.is_cancelled()
    }

    /// How many calls, confirmations and runs are under way.
    pub fn tasks_in_flight(&self) -> usize {
        self.0.runs.len()
    }

    pub fn metrics(&self) -> &Metrics {
        &self.0.metrics
    }

    /// All metrics, in the OpenMetrics text format.
    pub fn metrics_text(&self) -> String {
        let retries = self.all_services().map(|it| it.application.retries()).sum();
        self.0.metrics.text(self.tasks_in_flight(), retries)
    }

    pub fn limits(&self) -> &Limits {
        &self.0.settings.limits
    }
}

impl std::fmt::Debug for Engine {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let application = self.0.application.address();
        formatter.debug_struct("Gateway").field("application", &application).finish_non_exhaustive()
    }
}
