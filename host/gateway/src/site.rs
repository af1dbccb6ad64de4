//! Finds a gateway's applications and its state folder, and opens its store.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use countersign_connectors::Loaded;
use countersign_core::catalog::Catalog;
use countersign_engine::Error;
use countersign_engine::connector::Application;
use countersign_policy::{Sandbox, SandboxOptions};
use countersign_store::{Configured, StateError, StateFolder, Store, StoreOptions};

use crate::config::Need;
use crate::no_application::NoApplication;
use crate::{Config, GatewayBuilder};

/// A store that was opened without a gateway, for the operator's commands.
#[doc(hidden)]
pub struct OpenStore {
    pub config: Config,
    /// For a whole configuration of several, one with an empty catalog.
    pub application: Arc<dyn Application>,
    /// The connector file's catalog, if any.
    pub declared: Option<Arc<Catalog>>,
    /// The handle for that application.
    pub store: Store,
    pub sandbox: Sandbox,
    /// For a whole configuration of several, the same for each of them.
    pub applications: Vec<Self>,
}

/// One application, loaded but not yet called.
pub(crate) struct Served {
    pub(crate) config: Config,
    pub(crate) application: Arc<dyn Application>,
    pub(crate) declared: Option<Arc<Catalog>>,
}

impl Served {
    fn configured(&self) -> Configured<'_> {
        Configured {
            name: self.config.name_among_several(),
            ..Configured::single(self.application.address())
        }
    }
}

/// The applications, with their gateway's state folder and sandbox.
pub(crate) struct Site {
    pub(crate) served: Vec<Served>,
    pub(crate) folder: StateFolder,
    pub(crate) sandbox: Sandbox,
}

impl GatewayBuilder {
    /// Opens only the store, so that operator commands work even if a policy fails to load.
    #[doc(hidden)]
    pub async fn open_store(self) -> Result<OpenStore, Error> {
        let Site { served, folder, sandbox } = self.site(Need::Store)?;
        let served = self.without_drafts(served)?;
        let store = self.store(&folder, &served, None).await?;
        let of_one = |Served { config, application, declared }, store| OpenStore {
            config,
            application,
            declared,
            store,
            sandbox: sandbox.clone(),
            applications: Vec::new(),
        };
        let mut applications = Vec::new();
        for served in served {
            let name = served.config.name_among_several();
            let own = name.and_then(|name| store.of(name));
            if name == self.config.name_among_several() {
                return Ok(of_one(Served { config: self.config, ..served }, own.unwrap_or(store)));
            }
            applications.extend(own.map(|own| of_one(served, own)));
        }
        let (application, declared) = NoApplication::load();
        let gateway = of_one(Served { config: self.config, application, declared }, store);
        Ok(OpenStore { applications, ..gateway })
    }

    /// Like [`GatewayBuilder::open_store`], but fails if no store exists.
    #[doc(hidden)]
    pub async fn open_existing_store(self) -> Result<OpenStore, Error> {
        self.require_store(&self.folder_for(&self.load_all(Need::Store)?, None)?).await?;
        self.open_store().await
    }

    /// Returns `None` if no store exists, or the configuration cannot locate one.
    #[doc(hidden)]
    pub async fn open_store_if_any(self) -> Result<Option<OpenStore>, Error> {
        let is_lost =
            self.application.is_none() && self.state.is_none() && !self.config.has_address();
        if is_lost || is_draft(&self.config) || self.config.postgres().is_err() {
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

    /// Frees enough disk space to open the store for pruning, if a gateway has set some aside.
    #[doc(hidden)]
    pub fn make_room_to_prune(&self) -> Result<(), Error> {
        let path = self.folder_for(&self.load_all(Need::Store)?, None)?;
        if StateFolder::has_store(&path) {
            StateFolder::open(&path)?.make_room_to_prune();
        }
        Ok(())
    }

    /// Rebinds the store from the application address `former` to the configured address, which it
    /// returns. Stored credentials will be sent to the new address.
    #[doc(hidden)]
    pub async fn move_store(self, former: &str) -> Result<String, Error> {
        self.config.refuse_placeholder()?;
        let address = self.load(Need::Store)?.0.address().to_owned();
        let former = crate::config::base_url(former).map_or(former.into(), String::from);
        let (former, served) = (Some(former.trim_end_matches('/')), self.load_all(Need::Store)?);
        let from = self.folder_for(&served, former)?;
        // The folder of several applications is not named after one of them.
        let is_named_after_it = self.config.name_among_several().is_none();
        let to = if is_named_after_it { self.folder_for(&served, None)? } else { from.clone() };
        self.require_store(&from).await?;
        if from != to && !StateFolder::clear_if_unused(&to)? {
            return Err(StateError::Occupied { path: to }.into());
        }
        let served = self.without_drafts(served)?;
        self.store(&StateFolder::open(&from)?, &served, former).await?.close().await;
        // Renamed last, so that an interrupted move can be completed by running it again.
        std::fs::rename(&from, to).map_err(|source| StateError::Io { path: from, source })?;
        Ok(address)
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

    /// Loads every application of the gateway, even if this builder is for one of several.
    fn load_all(&self, need: Need) -> Result<Vec<Served>, Error> {
        let whole = self.config.whole();
        if whole.has_several() && (self.application.is_some() || self.observer.is_some()) {
            let problem = "a host's own application or observer does not go with [applications]";
            return Err(Error::Invalid(problem.into()));
        }
        let each = whole.applications().into_iter().map(|config| {
            let own = Self { config, ..self.clone() };
            let (application, declared) = own.load(need)?;
            Ok(Served { config: own.config, application, declared })
        });
        each.collect()
    }

    /// Leaves out each draft, so that the store is not bound to it and the others can be managed.
    /// Fails if this builder is for a draft, or has nothing else.
    fn without_drafts(&self, mut served: Vec<Served>) -> Result<Vec<Served>, Error> {
        served.retain(|it| !is_draft(&it.config));
        if served.is_empty() || is_draft(&self.config) {
            self.config.refuse_placeholder()?;
        }
        Ok(served)
    }

    /// The state folder, given the `former` address of this builder's application if it has moved.
    fn folder_for(&self, served: &[Served], former: Option<&str>) -> Result<PathBuf, StateError> {
        if let Some(state) = &self.state {
            return Ok(state.clone());
        }
        let alone = |it: &Served| {
            let former = former.filter(|_| it.config.name() == self.config.name());
            it.config.default_state(former.unwrap_or(it.application.address()))
        };
        match served {
            [single] if single.config.name_among_several().is_none() => alone(single),
            several => {
                let own = several.iter().map(alone).collect::<Result<Vec<_>, _>>()?;
                StateFolder::default_among(&own, self.config.path())
            }
        }
    }

    pub(crate) fn site(&self, need: Need) -> Result<Site, Error> {
        let served = self.load_all(need)?;
        let (path, config) = (self.folder_for(&served, None)?, self.config.whole());
        if self.state.is_none() && self.application.is_none() && config.has_fixed_address() {
            let mut addresses = served.iter().map(|it| it.application.address());
            addresses.try_for_each(|it| {
                StateFolder::refuse_if_address_changed(&path, config.path(), it)
            })?;
        }
        let folder = StateFolder::open(&path)?;
        let own = || Sandbox::long_lived(SandboxOptions { cache: Some(folder.cache()) });
        let sandbox = self.sandbox.clone().map_or_else(own, Ok)?;
        Ok(Site { served, folder, sandbox })
    }

    pub(crate) async fn store(
        &self,
        folder: &StateFolder,
        served: &[Served],
        moved_from: Option<&str>,
    ) -> Result<Store, Error> {
        let applications = Vec::from_iter(served.iter().map(|it| Configured {
            moved_from: moved_from.filter(|_| it.config.name() == self.config.name()),
            ..it.configured()
        }));
        let store = Store::open(StoreOptions {
            folder,
            postgres: self.config.postgres()?,
            key: &self.config.key,
            applications: &applications,
            clock: Arc::clone(&self.clock),
            is_scratch: self.is_scratch,
        })
        .await?;
        if let Some(first) = applications.first().filter(|_| self.state.is_none()) {
            folder.note_user(self.config.path(), first.address)?;
            first.name.map_or(Ok(()), |_| folder.note_several())?;
        }
        Ok(store)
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
}

/// Whether `config` is of one of several applications, whose address is still a placeholder.
fn is_draft(config: &Config) -> bool {
    config.name_among_several().is_some() && config.has_placeholder_address()
}
