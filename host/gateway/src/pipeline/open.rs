//! Opening a gateway.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use countersign_core::catalog::Catalog;
use countersign_sandbox::{Sandbox, SandboxOptions};
use tokio_util::task::TaskTracker;
use url::Url;

use super::{Files, Gateway, Policies, Shared};
use crate::clock::{Clock, SystemClock};
use crate::connectors::Loaded;
use crate::operator::Operator;
use crate::store::{StateError, StateFolder, Store, StoreOptions};
use crate::{Application, Config, Error};

/// Where `countersign serve` listens unless it is told otherwise.
const USUAL_ADDRESS: &str = "http://127.0.0.1:8740/";

/// A gateway that is not open yet.
#[must_use]
pub struct GatewayBuilder {
    pub(crate) config: Config,
    application: Option<Arc<dyn Application>>,
    state: Option<PathBuf>,
    served_at: Option<Url>,
    clock: Arc<dyn Clock>,
    pub(crate) sandbox: Option<Sandbox>,
}

impl GatewayBuilder {
    pub(super) fn new(config: Config) -> Self {
        Self {
            state: config.state.clone(),
            config,
            application: None,
            served_at: None,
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
        let Site { application, folder, sandbox, .. } = self.site()?;
        let files_at_start = Files::of(&self.config);
        let policies = Policies::new(self.config.load_policies(&sandbox)?);
        let store = self.store(&folder, application.address(), None).await?;
        policies.keep_in(&store).await?;

        let usual =
            || USUAL_ADDRESS.parse().map_err(|_| Error::Invalid("no address to serve".into()));
        Ok(Gateway(Arc::new(Shared {
            served_at: Mutex::new(self.served_at.map_or_else(usual, Ok)?),
            config: self.config,
            application,
            store: Arc::new(store),
            sandbox,
            policies: Mutex::new(Arc::new(policies)),
            files_at_start,
            reloading: Default::default(),
            changes: Default::default(),
            known: Default::default(),
            runs: TaskTracker::new(),
        })))
    }

    /// Opens the store alone, for the operator's commands. They work while a policy is broken.
    #[doc(hidden)]
    pub async fn operator(self) -> Result<Operator, Error> {
        let Site { application, declared, folder, sandbox } = self.site()?;
        let store = self.store(&folder, application.address(), None).await?;
        Ok(Operator { gateway: Some((self.config, application)), declared, store, sandbox })
    }

    /// Like [`GatewayBuilder::operator`], but it makes no store where there is none.
    #[doc(hidden)]
    pub async fn existing_operator(self) -> Result<Operator, Error> {
        match self.folder_for(self.connect()?.0.address())? {
            path if StateFolder::has_store(&path) => self.operator().await,
            path => Err(StateError::NoStore { path }.into()),
        }
    }

    /// Binds the store, which knows the application at `former`, to the configured address, and
    /// gives that. The stored credentials will be sent there.
    #[doc(hidden)]
    pub async fn move_store(self, former: &str) -> Result<String, Error> {
        let address = self.connect()?.0.address().to_owned();
        let former = crate::config::base_url(former).map_or(former.into(), String::from);
        let former = former.trim_end_matches('/');
        let (from, to) = (self.folder_for(former)?, self.folder_for(&address)?);
        if !StateFolder::has_store(&from) {
            return Err(StateError::NoStore { path: from }.into());
        }
        if from != to && to.exists() {
            return Err(StateError::Occupied { path: to }.into());
        }
        self.store(&StateFolder::open(&from)?, &address, Some(former)).await?.close().await;
        // Last, so that a move which stopped half way is finished by running it again.
        std::fs::rename(&from, to).map_err(|source| StateError::Io { path: from, source })?;
        Ok(address)
    }

    /// The operator, unless there is no store here or no address to find it by.
    pub(crate) async fn operator_if_stored(self) -> Result<Option<Operator>, Error> {
        if self.application.is_none() && self.state.is_none() && !self.config.has_address() {
            return Ok(None);
        }
        match self.existing_operator().await {
            Err(Error::State(StateError::NoStore { .. } | StateError::NoHome)) => Ok(None),
            opened => opened.map(Some),
        }
    }

    fn connect(&self) -> Result<Loaded, Error> {
        Ok(match &self.application {
            Some(application) => (Arc::clone(application), None),
            None => self.config.connect()?,
        })
    }

    fn folder_for(&self, address: &str) -> Result<PathBuf, StateError> {
        self.state.clone().map_or_else(|| StateFolder::default_for(address), Ok)
    }

    fn site(&self) -> Result<Site, Error> {
        let (application, declared) = self.connect()?;
        let folder = StateFolder::open(&self.folder_for(application.address())?)?;
        let sandbox = self.sandbox.clone().map_or_else(|| sandbox(Some(folder.cache())), Ok)?;
        Ok(Site { application, declared, folder, sandbox })
    }

    async fn store(
        &self,
        folder: &StateFolder,
        address: &str,
        moved_from: Option<&str>,
    ) -> Result<Store, Error> {
        Store::open(StoreOptions {
            folder,
            key_file: self.config.key_file.as_deref(),
            address,
            moved_from,
            clock: Arc::clone(&self.clock),
        })
        .await
    }
}

/// A sandbox that keeps compiled policies in the `cache` folder, if there is one.
pub(crate) fn sandbox(cache: Option<PathBuf>) -> Result<Sandbox, Error> {
    Sandbox::new(SandboxOptions { cache }).map_err(|error| Error::Invalid(error.to_string()))
}

/// The application, and the place where its gateway keeps things.
struct Site {
    application: Arc<dyn Application>,
    /// What its connector file declares, if it has one.
    declared: Option<Arc<Catalog>>,
    folder: StateFolder,
    sandbox: Sandbox,
}
