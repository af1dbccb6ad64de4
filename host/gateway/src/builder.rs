//! Opens a gateway, or only its store.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use countersign_admission::descriptors;
use countersign_connectors::Loaded;
use countersign_core::catalog::Catalog;
use countersign_core::clock::Clock;
use countersign_engine::connector::{Application, IndependentObserver};
use countersign_engine::conversation::{Authoriser, ConversationTool, HostTool, Hosted, Provider};
use countersign_engine::{Engine, Error, Parts, Settings};
use countersign_identity::{Connect, SignIn};
use countersign_notify::Notifier;
use countersign_policy::{FileStamps, Sandbox, SandboxOptions};
use countersign_store::{StateError, StateFolder, Store, StoreOptions, SystemClock};
use url::Url;

use crate::config::Need;
use crate::config::binding::{SetUp, require_ids};
use crate::reloader::Reloader;
use crate::{Config, Gateway, serials};

/// The default address of `countersign serve`.
const DEFAULT_ADDRESS: &str = "http://127.0.0.1:8740/";

/// A gateway that is not open yet.
#[derive(Clone)]
#[must_use]
pub struct GatewayBuilder {
    #[doc(hidden)]
    pub config: Config,
    application: Option<Arc<dyn Application>>,
    /// The connector file's catalog, if `application` was loaded from that file.
    declared: Option<Arc<Catalog>>,
    observer: Option<Arc<dyn IndependentObserver>>,
    #[doc(hidden)]
    pub hosted: Hosted,
    state: Option<PathBuf>,
    served_at: Option<Url>,
    clock: Arc<dyn Clock>,
    #[doc(hidden)]
    pub sandbox: Option<Sandbox>,
    /// Whether opening raises the serials that the store remembers.
    raises_serials: bool,
    is_scratch: bool,
}

impl Gateway {
    /// Prepares to open a gateway as `config` describes it.
    pub fn builder(config: Config) -> GatewayBuilder {
        GatewayBuilder::new(config)
    }
}

impl GatewayBuilder {
    fn new(config: Config) -> Self {
        Self {
            state: config.state.clone(),
            config,
            application: None,
            declared: None,
            observer: None,
            hosted: Hosted::default(),
            served_at: None,
            clock: Arc::new(SystemClock),
            sandbox: None,
            raises_serials: true,
            is_scratch: false,
        }
    }

    /// Serves `application`, in place of the configuration's `[application]` table.
    pub fn application(self, application: Arc<dyn Application>) -> Self {
        Self { application: Some(application), ..self }
    }

    /// Says that the application is the configuration's own connector, which declares `catalog`.
    pub(crate) fn declaring(self, catalog: Arc<Catalog>) -> Self {
        Self { declared: Some(catalog), ..self }
    }

    /// Also checks each change with `observer`, in place of the configuration's `[observer]` table.
    pub fn observer(self, observer: Arc<dyn IndependentObserver>) -> Self {
        Self { observer: Some(observer), ..self }
    }

    /// Replaces the built-in implementation of `tool`, if the configuration enables that tool.
    pub fn provider(mut self, tool: ConversationTool, provider: Arc<dyn Provider>) -> Self {
        self.hosted.providers.insert(tool, provider);
        self
    }

    /// Adds a host-defined `tool`, implemented by `provider`.
    pub fn tool(mut self, tool: HostTool, provider: Arc<dyn Provider>) -> Self {
        self.hosted.tools.push((tool, provider));
        self
    }

    /// Adds a check on every call, after the gateway's own. Every authoriser must allow the call.
    pub fn authoriser(mut self, authoriser: Arc<dyn Authoriser>) -> Self {
        self.hosted.authorisers.push(authoriser);
        self
    }

    /// Keeps state in `folder`, in place of the configured or the default one.
    pub fn state(self, folder: impl Into<PathBuf>) -> Self {
        Self { state: Some(folder.into()), ..self }
    }

    /// Like [`GatewayBuilder::state`], for a `folder` that is deleted when the gateway closes.
    pub(crate) fn scratch_state(self, folder: PathBuf) -> Self {
        Self { is_scratch: true, ..self.state(folder) }
    }

    /// Sets the URL of the card pages. Links use it unless `public_url` is configured.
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

    /// For commands that only manage people. Restrictions may then name tools or documents that
    /// only the embedding Rust host knows.
    #[doc(hidden)]
    pub fn without_its_host(mut self) -> Self {
        self.hosted.is_unknown = true;
        self.not_for_serving()
    }

    /// For commands that serve nobody. Trying a later set-up must not outdate the one in service.
    #[doc(hidden)]
    pub fn not_for_serving(self) -> Self {
        Self { raises_serials: false, ..self }
    }

    /// Loads the connector and the policies, and opens the store. The application is not called.
    ///
    /// It raises the process's soft limit on file descriptors as far as `[limits]` needs.
    pub async fn open(mut self) -> Result<Gateway, Error> {
        let files_at_start = FileStamps::of(self.config.policy_files());
        self.config = self.config.with_connectors_read();
        let Site { application, declared, folder, sandbox } = self.site(Need::Calls)?;
        let mounts = self.config.mount(&self.hosted, declared.as_deref())?;
        let library = Arc::new(self.config.library()?);
        let (mut observer, mut secrets) = (self.observer.clone(), Vec::new());
        if observer.is_none()
            && let Some(configured) = self.config.observer(application.address())?
        {
            secrets.push(configured.credential.clone());
            observer = Some(Arc::new(configured));
        }
        let account = self.config.account()?;
        secrets.extend(account.shared_credential().cloned());
        let (sign_in, connect) = (self.config.open_sign_in()?, self.config.open_connect()?);
        secrets.extend(sign_in.as_ref().and_then(SignIn::secret));
        secrets.extend(connect.as_ref().and_then(Connect::secret));
        let receiver = self.config.receiver()?;
        secrets.extend(receiver.iter().flat_map(|it| it.secrets()));
        // A host that supplies the application may still name a connector file.
        let in_file = || receiver.as_ref().and_then(|_| self.config.declared_catalog().ok()?);
        let reviewed = declared.clone().or_else(in_file);
        let configured = self.config.load_policies(&sandbox)?;
        let settings = Settings {
            limits: descriptors::fit(&self.config.limits),
            is_catalog_reviewed: declared.is_some(),
            ..self.config.settings()
        };
        let set_up = Arc::new(self.set_up(declared)?);
        set_up.require_bound(&configured.standard, Some(&library))?;
        let store = Arc::new(self.store(&folder, application.address(), None).await?);
        if let Some(sign_in) = &sign_in {
            store.people().require_sign_in(sign_in.table.binding()).await?;
        }
        if !self.config.facts.people().is_empty() {
            require_ids(&self.config, &store.people().members().await?)?;
        }
        match self.raises_serials {
            true => serials::advance(&store, &self.config, &configured).await?,
            false => serials::check(&store, &self.config, &configured).await?,
        }
        let usual =
            || DEFAULT_ADDRESS.parse().map_err(|_| Error::Invalid("no address to serve".into()));
        let engine = Engine::open(Parts {
            settings,
            application,
            account,
            observer,
            secrets,
            sign_in,
            connect,
            mounts,
            authorisers: self.hosted.authorisers,
            library: Arc::clone(&library),
            store,
            policies: configured,
            names: set_up.clone(),
            set_up: set_up.digest,
            served_at: self.served_at.map_or_else(usual, Ok)?,
        })
        .await?;
        let notifier = receiver.map(|receiver| {
            engine.store().notices().switch_on();
            Arc::new(Notifier { engine: engine.clone(), receiver, reviewed })
        });
        sandbox.prune_cache();
        let reloader = Reloader {
            engine: engine.clone(),
            config: self.config,
            set_up,
            library,
            sandbox,
            files_at_start,
            reloading: Default::default(),
        };
        Ok(Gateway { engine, reloader: Arc::new(reloader), notifier })
    }

    /// Opens only the store, so that operator commands work even if a policy fails to load.
    #[doc(hidden)]
    pub async fn open_store(self) -> Result<OpenStore, Error> {
        let Site { application, declared, folder, sandbox } = self.site(Need::Store)?;
        let store = self.store(&folder, application.address(), None).await?;
        Ok(OpenStore { config: self.config, application, declared, store, sandbox })
    }

    /// Like [`GatewayBuilder::open_store`], but fails if no store exists.
    #[doc(hidden)]
    pub async fn open_existing_store(self) -> Result<OpenStore, Error> {
        self.require_store(&self.folder_for(self.load(Need::Store)?.0.address())?).await?;
        self.open_store().await
    }

    /// Frees enough disk space to open the store for pruning, if a gateway has set some aside.
    #[doc(hidden)]
    pub fn make_room_to_prune(&self) -> Result<(), Error> {
        let path = self.folder_for(self.load(Need::Store)?.0.address())?;
        if StateFolder::has_store(&path) {
            StateFolder::open(&path)?.make_room_to_prune();
        }
        Ok(())
    }

    /// Rebinds the store from the application address `former` to the configured address, which it
    /// returns. Stored credentials will be sent to the new address.
    #[doc(hidden)]
    pub async fn move_store(self, former: &str) -> Result<String, Error> {
        let address = self.load(Need::Store)?.0.address().to_owned();
        let former = crate::config::base_url(former).map_or(former.into(), String::from);
        let former = former.trim_end_matches('/');
        let (from, to) = (self.folder_for(former)?, self.folder_for(&address)?);
        self.require_store(&from).await?;
        if from != to && !StateFolder::clear_if_unused(&to)? {
            return Err(StateError::Occupied { path: to }.into());
        }
        self.store(&StateFolder::open(&from)?, &address, Some(former)).await?.close().await;
        // Renamed last, so that an interrupted move can be completed by running it again.
        std::fs::rename(&from, to).map_err(|source| StateError::Io { path: from, source })?;
        Ok(address)
    }

    /// Returns `None` if no store exists, or the configuration cannot locate one.
    #[doc(hidden)]
    pub async fn open_store_if_any(self) -> Result<Option<OpenStore>, Error> {
        let is_lost =
            self.application.is_none() && self.state.is_none() && !self.config.has_address();
        if is_lost || self.config.postgres().is_err() {
            return Ok(None);
        }
        match self.open_existing_store().await {
            Err(Error::State(
                StateError::NoStore { .. }
                | StateError::NoStoreInDatabase { .. }
                | StateError::NoHome,
            )) => Ok(None),
            opened => opened.map(Some),
        }
    }

    /// Whether the host supplied an [`Application`].
    #[doc(hidden)]
    pub fn has_application(&self) -> bool {
        self.application.is_some()
    }

    /// Builds the name checker. `declared` is the connector file's catalog.
    #[doc(hidden)]
    pub fn set_up(&self, declared: Option<Arc<Catalog>>) -> Result<SetUp, Error> {
        Ok(match (&self.application, &self.declared) {
            (Some(_), None) => SetUp::of_application(&self.config, &self.hosted)?,
            _ => SetUp::of_connector(&self.config, declared, &self.hosted)?,
        })
    }

    async fn require_store(&self, folder: &Path) -> Result<(), Error> {
        // If the folder records that a store existed, open it even if empty, to log the loss.
        let absent = match self.config.postgres()? {
            Some(url) if url.has_store().await? => return Ok(()),
            Some(_) if StateFolder::has_store(folder) => {
                StateError::NotCopied { path: folder.into() }
            }
            postgres if StateFolder::remembers_store(folder, postgres.as_ref()) => return Ok(()),
            Some(url) => StateError::NoStoreInDatabase { database: url.to_string() },
            None if StateFolder::has_store(folder) && !StateFolder::has_emptied_store(folder) => {
                return Ok(());
            }
            None => StateError::NoStore { path: folder.into() },
        };
        Err(absent.into())
    }

    /// Loads the application, without calling it.
    #[doc(hidden)]
    pub fn connect(&self) -> Result<Loaded, Error> {
        self.load(Need::Calls)
    }

    fn load(&self, need: Need) -> Result<Loaded, Error> {
        Ok(match &self.application {
            Some(application) => (Arc::clone(application), self.declared.clone()),
            None => self.config.connect_beside(self.state.as_deref(), need)?,
        })
    }

    fn folder_for(&self, address: &str) -> Result<PathBuf, StateError> {
        self.state.clone().map_or_else(|| self.config.default_state(address), Ok)
    }

    fn site(&self, need: Need) -> Result<Site, Error> {
        let (application, declared) = self.load(need)?;
        let path = self.folder_for(application.address())?;
        if self.state.is_none() && self.application.is_none() && self.config.has_fixed_address() {
            StateFolder::refuse_if_address_changed(
                &path,
                self.config.path(),
                application.address(),
            )?;
        }
        let folder = StateFolder::open(&path)?;
        let own = || Sandbox::long_lived(SandboxOptions { cache: Some(folder.cache()) });
        let sandbox = self.sandbox.clone().map_or_else(own, Ok)?;
        Ok(Site { application, declared, folder, sandbox })
    }

    async fn store(
        &self,
        folder: &StateFolder,
        address: &str,
        moved_from: Option<&str>,
    ) -> Result<Store, Error> {
        let store = Store::open(StoreOptions {
            folder,
            postgres: self.config.postgres()?,
            key: &self.config.key,
            address,
            moved_from,
            clock: Arc::clone(&self.clock),
            is_scratch: self.is_scratch,
        })
        .await?;
        if self.state.is_none() {
            folder.note_user(self.config.path(), address)?;
        }
        Ok(store)
    }
}

/// A store that was opened without a gateway, for the operator's commands.
#[doc(hidden)]
pub struct OpenStore {
    pub config: Config,
    pub application: Arc<dyn Application>,
    /// The connector file's catalog, if any.
    pub declared: Option<Arc<Catalog>>,
    pub store: Store,
    pub sandbox: Sandbox,
}

/// The application, with its gateway's state folder and sandbox.
struct Site {
    application: Arc<dyn Application>,
    declared: Option<Arc<Catalog>>,
    folder: StateFolder,
    sandbox: Sandbox,
}
