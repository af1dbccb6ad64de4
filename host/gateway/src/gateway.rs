//! The gateway, as a Rust program sees it.

use std::convert::Infallible;
use std::fmt;
use std::sync::Arc;

use countersign_core::evidence::PolicyDigests;
use countersign_engine::conversation::Inventory;
use countersign_engine::{Assistant, Engine, Error, Person, Tokens};
use secrecy::SecretString;
use url::Url;

use crate::reloader::Reloader;

/// A gateway to one application. Clones share it.
///
/// ```no_run
/// # async fn example(token: &str) -> Result<(), countersign_engine::Error> {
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
}

impl Gateway {
    /// Checks `application_token` with the application, keeps it encrypted, and issues tokens.
    ///
    /// For someone who was added before, it replaces the credential and ends their earlier tokens.
    /// It must give the name that they have: another name for the same id is refused.
    pub async fn add_person(
        &self,
        name: &str,
        application_token: SecretString,
    ) -> Result<Tokens, Error> {
        self.engine.add_person(name, application_token).await
    }

    /// Issues a token with a `profile` for the assistant `label` of the person called `name`. Any
    /// earlier one with that label ends.
    pub async fn issue_token(
        &self,
        name: &str,
        label: &str,
        profile: &str,
    ) -> Result<SecretString, Error> {
        self.engine.issue_token(name, label, profile).await
    }

    /// Ends the token of the assistant `label` of the person called `name`.
    pub async fn revoke_token(&self, name: &str, label: &str) -> Result<(), Error> {
        self.engine.revoke_token(name, label).await
    }

    /// The seven conversation tools, which of them are on, and the host's own tools.
    pub fn inventory(&self) -> Inventory {
        self.engine.inventory()
    }

    /// The assistant that holds `token`: one that the gateway issued, or a JWT for assistants.
    pub async fn assistant(&self, token: &str) -> Result<Assistant, Error> {
        self.engine.assistant(token).await
    }

    /// The person who holds `token`, or for whom a host holds this JWT. An assistant's token is not accepted.
    pub async fn person(&self, token: &str) -> Result<Person, Error> {
        self.engine.person(token).await
    }

    /// The address that links to cards begin with.
    pub fn public_url(&self) -> Url {
        self.engine.public_url()
    }

    /// Says where the card page is served. Links use it unless `public_url` is configured.
    pub fn set_served_at(&self, url: Url) {
        self.engine.set_served_at(url)
    }

    /// Waits for running cards to finish, then closes the store.
    pub async fn shutdown(&self) {
        self.engine.shutdown().await
    }

    /// The address that `/mcp` and `/v1` lie beneath.
    ///
    /// It is [`Gateway::public_url`], or the address served if the pages have a name of their own.
    pub fn api_url(&self) -> Url {
        countersign_server::api_url(&self.engine)
    }

    /// The policies in force, and after them those that are monitored.
    pub fn policies(&self) -> Vec<PolicyDigests> {
        self.engine.policies()
    }

    /// Reads the configuration's policies and their settings again, and swaps them in as one set.
    ///
    /// If any is at fault, the set in force stays, unless the configuration's keys or pins no longer
    /// admit it. Then nothing is offered. The rest of the configuration needs a restart.
    pub async fn reload(&self) -> Result<(), Error> {
        self.reloader.reload().await
    }

    /// Reloads whenever the configuration, a policy or its settings change on disk, until dropped.
    ///
    /// Files are looked at by their paths, so a rename or a swapped link counts as a change.
    pub async fn watch(&self) -> Infallible {
        self.reloader.watch().await
    }

    /// The restrictions that have been found to name nothing since the policies were loaded, each
    /// with its line and what is closed because of it. `countersign status` prints the same.
    ///
    /// Only what cannot be known at load appears here, such as a name that is missing from an
    /// [`Application`](countersign_engine::connector::Application)'s catalog. It is found when someone calls.
    pub async fn unbound_restrictions(&self) -> Vec<String> {
        self.engine.unbound_restrictions().await
    }

    /// For the `countersign` command. It is no part of the API.
    #[doc(hidden)]
    pub fn engine(&self) -> &Engine {
        &self.engine
    }
}

impl fmt::Debug for Gateway {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.engine.fmt(formatter)
    }
}
