//! The one pipeline, through which MCP, REST and Rust callers all go.
//!
//! ```text
//! assistant ▸ turn ▸ check ▸ judge ─┬─ read ▸ view ▸ envelope
//!                                   └─ propose ▸ card
//! person ▸ confirm ▸ judge again ▸ claim ▸ run ▸ receipt ▸ verify
//! ```

mod assistant;
mod card;
mod choices;
mod confirm;
mod identify;
mod judge;
mod open;
mod person;
mod plan;
mod policies;
mod processes;
mod progress;
mod propose;
mod read;
mod reload;
mod resume;
mod run;
mod select;
mod status;
mod tools;
mod trial;
mod turn;
mod verify;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use countersign_core::digest::Digest;
use countersign_core::text;
use countersign_sandbox::Sandbox;
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::watch;
use tokio_util::task::TaskTracker;
use url::Url;

pub use self::assistant::Assistant;
pub use self::card::Card;
use self::identify::Known;
pub(crate) use self::identify::whoami;
use self::judge::Judge;
pub use self::open::GatewayBuilder;
pub(crate) use self::open::sandbox;
pub use self::person::Person;
pub(crate) use self::policies::Policies;
pub use self::progress::RunStatus;
use self::reload::Files;
pub use self::tools::Tool;
pub(crate) use self::trial::{Offer, Trial};
use crate::config::Limits;
use crate::store::{Holder, Store, TokenKind};
use crate::{Application, Config, Error};

/// A gateway to one application. Clones share it.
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
pub struct Gateway(Arc<Shared>);

struct Shared {
    config: Config,
    application: Arc<dyn Application>,
    store: Arc<Store>,
    sandbox: Sandbox,
    policies: Mutex<Arc<Policies>>,
    /// The policies' files as they were just before they were first loaded.
    files_at_start: Files,
    reloading: tokio::sync::Mutex<()>,
    changes: watch::Sender<()>,
    served_at: Mutex<Url>,
    known: Known,
    /// Calls, confirmations and runs, which outlive the requests that began them.
    runs: TaskTracker,
}

/// The tokens of a person who was just added. Only their hashes are stored.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Tokens {
    /// The person's id in the application.
    pub id: String,
    /// Calls tools as the person. It cannot confirm a card.
    pub assistant: SecretString,
    /// Sees and confirms the person's cards. It must never reach the assistant.
    pub person: SecretString,
}

impl Gateway {
    /// Prepares to open a gateway as `config` describes it.
    pub fn builder(config: Config) -> GatewayBuilder {
        GatewayBuilder::new(config)
    }

    /// Checks `application_token` with the application, keeps it encrypted, and issues tokens.
    ///
    /// For someone who was added before, it replaces the credential and ends their earlier tokens.
    pub async fn add_person(
        &self,
        name: &str,
        application_token: SecretString,
    ) -> Result<Tokens, Error> {
        if name.trim().is_empty() || name.chars().count() > 100 || text::one_line(name) != name {
            return Err(Error::Invalid("a name is 1 to 100 visible characters".into()));
        }
        let token = application_token.expose_secret();
        if token.is_empty() || token.contains(char::is_control) {
            return Err(Error::Invalid("the application's token must be one line of text".into()));
        }
        if TokenKind::is_issued_here(token) {
            return Err(Error::Invalid(
                "this token is Countersign's own; give the application's".into(),
            ));
        }
        let id = self.0.application.whoami(&application_token).await?.id;
        match self.0.store.add_person(&id, name, &application_token).await? {
            Some((assistant, person)) => Ok(Tokens { id, assistant, person }),
            None => Err(Error::Invalid(format!("another person is already called `{name}`"))),
        }
    }

    /// The assistant that holds `token`.
    pub async fn assistant(&self, token: &str) -> Result<Assistant, Error> {
        let hash = Digest::of(token);
        self.0.holder(TokenKind::Assistant, hash).await?;
        Ok(Assistant::new(Arc::clone(&self.0), hash))
    }

    /// The person who holds `token`. An assistant's token is not accepted.
    pub async fn person(&self, token: &str) -> Result<Person, Error> {
        Person::with_token(Arc::clone(&self.0), TokenKind::Person, token).await
    }

    /// The address that links to cards begin with.
    pub fn public_url(&self) -> Url {
        self.0.public_url()
    }

    /// Says where the card page is served. Links use it unless `public_url` is configured.
    pub fn set_served_at(&self, url: Url) {
        *lock(&self.0.served_at) = url;
    }

    /// Waits for running cards to finish, then closes the store.
    pub async fn shutdown(&self) {
        self.0.runs.close();
        self.0.runs.wait().await;
        self.0.store.close().await;
    }

    /// The person whose browser holds `session`.
    pub(crate) async fn browser(&self, session: &str) -> Result<Person, Error> {
        Person::with_token(Arc::clone(&self.0), TokenKind::Browser, session).await
    }

    pub(crate) async fn sign_out(&self, session: &str) -> Result<(), Error> {
        Ok(self.0.store.revoke(TokenKind::Browser, Digest::of(session)).await?)
    }

    pub(crate) fn store(&self) -> &Store {
        &self.0.store
    }

    /// Whether a confirmation or a run is under way.
    pub(crate) fn is_busy(&self) -> bool {
        !self.0.runs.is_empty()
    }

    pub(crate) fn limits(&self) -> &Limits {
        &self.0.config.limits
    }
}

impl Shared {
    fn policies(&self) -> Arc<Policies> {
        Arc::clone(&lock(&self.policies))
    }

    async fn holder(&self, kind: TokenKind, hash: Digest) -> Result<Holder, Error> {
        self.store.holder(kind, hash).await?.ok_or(Error::Unauthenticated)
    }

    fn public_url(&self) -> Url {
        self.config.public_url.clone().unwrap_or_else(|| lock(&self.served_at).clone())
    }

    fn card_url(&self, card: &str) -> String {
        format!("{}/cards/{card}", self.public_url().as_str().trim_end_matches('/'))
    }
}

impl std::fmt::Debug for Gateway {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let application = self.0.application.address();
        formatter.debug_struct("Gateway").field("application", &application).finish_non_exhaustive()
    }
}

/// Nothing under these locks is left half done by a panic, so poisoning is of no interest.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
