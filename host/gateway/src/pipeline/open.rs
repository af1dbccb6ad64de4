//! Opening a gateway.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use countersign_sandbox::{Sandbox, SandboxOptions};
use tokio_util::task::TaskTracker;
use url::Url;

use super::{Gateway, Policies, Shared};
use crate::clock::{Clock, SystemClock};
use crate::config::base_url;
use crate::store::{StateFolder, Store, StoreOptions};
use crate::{Application, Config, Error};

/// Where `countersign serve` listens unless it is told otherwise.
const USUAL_ADDRESS: &str = "http://127.0.0.1:8740/";

/// A gateway that is not open yet.
#[must_use]
pub struct GatewayBuilder {
    config: Config,
    application: Option<Arc<dyn Application>>,
    state: Option<PathBuf>,
    served_at: Option<Url>,
    moved_from: Option<String>,
    clock: Arc<dyn Clock>,
    sandbox: Option<Sandbox>,
}

impl GatewayBuilder {
    pub(super) fn new(config: Config) -> Self {
        Self {
            state: config.state.clone(),
            config,
            application: None,
            served_at: None,
            moved_from: None,
            clock: Arc::new(SystemClock),
            sandbox: None,
        }
    }

    /// Serves `application`, in place of the configuration's `[application]` table.
    pub fn application(self, application: Arc<dyn Application>) -> Self {
        Self { application: Some(application), ..self }
    }

    /// Keeps state in `folder`, in place of the configured or the default one.
    pub fn state(self, folder: impl Into<PathBuf>) -> Self {
        Self { state: Some(folder.into()), ..self }
    }

    /// Says where the card page will be served. Links use it unless `public_url` is configured.
    pub fn served_at(self, url: Url) -> Self {
        Self { served_at: Some(url), ..self }
    }

    /// Says that the application, which the store knows at `address`, is now at the configured one.
    /// The stored credentials will be sent there.
    pub fn moved_from(self, address: impl Into<String>) -> Self {
        let address = address.into();
        // Addresses are stored with the closing slash that people leave out.
        let base = base_url(&address).map(String::from);
        Self { moved_from: Some(base.unwrap_or(address)), ..self }
    }

    /// Takes the time from `clock`.
    pub fn clock(self, clock: Arc<dyn Clock>) -> Self {
        Self { clock, ..self }
    }

    /// Shares compiled policies with other gateways of this process.
    #[doc(hidden)]
    pub fn sandbox(self, sandbox: Sandbox) -> Self {
        Self { sandbox: Some(sandbox), ..self }
    }

    /// Loads the connector and the policies, and opens the store. The application is not called.
    pub async fn open(self) -> Result<Gateway, Error> {
        let Self { config, application, state, served_at, moved_from, clock, sandbox } = self;
        let application = application.map_or_else(|| config.connect(), Ok)?;
        let address = application.address();
        let default_folder = || StateFolder::default_for(address, moved_from.as_deref());
        let folder = StateFolder::open(&state.map_or_else(default_folder, Ok)?)?;

        let cached = || Sandbox::new(SandboxOptions { cache: Some(folder.cache()) });
        let sandbox =
            sandbox.map_or_else(cached, Ok).map_err(|it| Error::Invalid(it.to_string()))?;
        let policies = Policies::new(config.load_policies(&sandbox)?);

        let store = Store::open(StoreOptions {
            folder: &folder,
            key_file: config.key_file.as_deref(),
            address,
            moved_from: moved_from.as_deref(),
            clock,
        })
        .await?;
        policies.keep_in(&store).await?;

        let usual =
            || USUAL_ADDRESS.parse().map_err(|_| Error::Invalid("no address to serve".into()));
        Ok(Gateway(Arc::new(Shared {
            tools_on: config.tools_on(),
            served_at: Mutex::new(served_at.map_or_else(usual, Ok)?),
            config,
            application,
            policies: Arc::new(policies),
            store: Arc::new(store),
            known: Default::default(),
            runs: TaskTracker::new(),
        })))
    }
}
