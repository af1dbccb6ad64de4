//! The library's main type.

use std::convert::Infallible;
use std::fmt;
use std::sync::Arc;

use countersign_core::evidence::PolicyDigests;
use countersign_engine::conversation::Inventory;
use countersign_engine::{Assistant, Engine, Error, Person, Tokens, Trial};
use countersign_notify::Notifier;
use countersign_policy::Unbound;
use secrecy::SecretString;
use url::Url;

use crate::reloader::Reloader;

/// A gateway to one application, or to several. Clones share it.
///
/// ```no_run
/// # async fn example(token: &str) -> Result<(), countersign_gateway::Error> {
/// use countersign_gateway::{Config, Gateway};
///
/// let gateway = Gateway::builder(Config::load("countersign.toml")?).open().await?;
/// let assistant = gateway.assistant(token).await?;
/// let result = assistant.call("list_tasks", serde_json::json!({"mine": true})).await;
/// println!("{}", result.text());
/// # Ok(())
/// # }
/// ```
#[derive(Clone)]
pub struct Gateway {
    pub(crate) engine: Engine,
    pub(crate) reloader: Arc<Reloader>,
    pub(crate) notifier: Option<Arc<Notifier>>,
    /// The one of several applications that trials are of.
    pub(crate) focus: Option<String>,
}

impl Gateway {
    /// Checks `application_token` with the application, stores it encrypted, and issues tokens.
    ///
    /// For an existing person, it replaces the credential and revokes their earlier tokens. `name`
    /// must be their existing name: a different name for the same id is refused.
    ///
    /// If the application has no whoami, the person's id is `name`. With a shared account or
    /// several applications, `application_token` must be empty.
    pub async fn add_person(
        &self,
        name: &str,
        application_token: SecretString,
    ) -> Result<Tokens, Error> {
        self.engine.add_person(name, application_token).await
    }

    /// Checks `token` with the one of several applications that is called `application`, stores it
    /// encrypted, and links the person called `name` to its account. Returns that account's id, if
    /// the application can say who a person is. An account that is another person's is refused.
    pub async fn connect_person(
        &self,
        name: &str,
        application: &str,
        token: SecretString,
    ) -> Result<Option<String>, Error> {
        self.engine.connect_person(name, application, token).await
    }

    /// Deletes the person's credential for `application`, and their link to its account.
    pub async fn disconnect_person(&self, name: &str, application: &str) -> Result<(), Error> {
        self.engine.disconnect_person(name, application).await
    }

    /// Issues a token with `profile` for the assistant `label` of the person called `name`. Any
    /// earlier token with that label is revoked.
    pub async fn issue_token(
        &self,
        name: &str,
        label: &str,
        profile: &str,
    ) -> Result<SecretString, Error> {
        self.engine.issue_token(name, label, profile).await
    }

    /// Revokes the token of the assistant `label` of the person called `name`.
    pub async fn revoke_token(&self, name: &str, label: &str) -> Result<(), Error> {
        self.engine.revoke_token(name, label).await
    }

    /// The seven conversation tools, which of them are on, and the host's own tools.
    pub fn inventory(&self) -> Inventory {
        self.engine.inventory()
    }

    /// Authenticates an assistant, by a token that the gateway issued or a JWT for assistants.
    pub async fn assistant(&self, token: &str) -> Result<Assistant, Error> {
        self.engine.assistant(token).await
    }

    /// Authenticates a person, by their token or a host's JWT for them. Refuses assistant tokens.
    pub async fn person(&self, token: &str) -> Result<Person, Error> {
        self.engine.person(token).await
    }

    /// The base URL of links to cards.
    pub fn public_url(&self) -> Url {
        self.engine.public_url()
    }

    /// Sets the URL of the card pages. Links use it unless `public_url` is configured.
    pub fn set_served_at(&self, url: Url) {
        self.engine.set_served_at(url)
    }

    /// Waits for running cards to finish, then closes the store.
    pub async fn shutdown(&self) {
        self.engine.shutdown().await
    }

    /// The base URL of `/mcp` and `/v1`.
    ///
    /// It is [`Gateway::public_url`], or the served address if the pages have their own host name.
    pub fn api_url(&self) -> Url {
        countersign_server::api_url(&self.engine)
    }

    /// What `/metrics` serves, in the OpenMetrics text format.
    pub fn metrics(&self) -> String {
        self.engine.metrics_text()
    }

    /// The enforced policies, followed by the monitored ones.
    pub fn policies(&self) -> Vec<PolicyDigests> {
        self.engine.policies()
    }

    /// Reloads the policies and their settings, and swaps them in atomically.
    ///
    /// If any fails to load, the current set stays in force, unless the configured keys or pinned
    /// digests reject it, in which case no tool is offered. Other configuration changes need a
    /// restart.
    pub async fn reload(&self) -> Result<(), Error> {
        self.reloader.reload().await
    }

    /// Reloads whenever the configuration, a policy or its settings change on disk, until dropped.
    ///
    /// Files are polled by path, so a rename or a replaced symlink counts as a change.
    pub async fn watch(&self) -> Infallible {
        self.reloader.watch().await
    }

    /// The restrictions found to match nothing since the policies were loaded, each with its line
    /// and what it caused to be blocked. `countersign status` prints the same list.
    ///
    /// It covers only what cannot be checked at load, such as a name that is missing from an
    /// [`Application`](crate::Application)'s catalog. Those are detected during calls.
    pub async fn unbound_restrictions(&self) -> Vec<String> {
        self.engine.unbound_restrictions().await
    }

    #[doc(hidden)]
    pub async fn trial(&self, person: &str) -> Result<(Trial<'_>, Vec<Unbound>), Error> {
        let unbound = self.engine.unbound_for(self.focus.as_deref(), person).await?;
        Ok((self.unidentified_trial(person).await?, unbound))
    }

    /// Like [`Gateway::trial`], without asking the application who the person is.
    #[doc(hidden)]
    pub async fn unidentified_trial(&self, person: &str) -> Result<Trial<'_>, Error> {
        self.engine.trial(self.focus.as_deref(), person).await
    }
}

impl fmt::Debug for Gateway {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.engine.fmt(formatter)
    }
}
