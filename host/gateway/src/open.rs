//! Opens a gateway: checks its files, opens its store, and wires the engine.

use std::sync::Arc;

use countersign_admission::descriptors;
use countersign_core::limits::Limits;
use countersign_engine::connector::IndependentObserver;
use countersign_engine::conversation::{ConversationTool, Mounted, Mounts};
use countersign_engine::{Account, ApplicationParts, Engine, Error, Parts, Settings};
use countersign_identity::{Connect, SignIn};
use countersign_notify::Notifier;
use countersign_policy::FileStamps;
use countersign_store::Store;
use secrecy::SecretString;

use crate::config::Need;
use crate::config::binding::{SetUp, require_ids};
use crate::no_application::NoApplication;
use crate::reloader::Reloader;
use crate::site::{Served, Site};
use crate::{Gateway, GatewayBuilder, serials};

/// The default address of `countersign serve`.
const DEFAULT_ADDRESS: &str = "http://127.0.0.1:8740/";

/// What the files give of one application, before there is a store.
struct Prepared {
    mounts: Mounts,
    observer: Option<Arc<dyn IndependentObserver>>,
    account: Account,
    connect: Option<Connect>,
    set_up: Arc<SetUp>,
}

impl GatewayBuilder {
    /// Loads the connectors and the policies, and opens the store. No application is called.
    ///
    /// It raises the process's soft limit on file descriptors as far as `[limits]` needs.
    pub async fn open(mut self) -> Result<Gateway, Error> {
        let focus = self.config.name_among_several().map(String::from);
        let files_at_start = FileStamps::of(self.config.whole().policy_files());
        self.config = self.config.whole().with_connectors_read();
        let Site { served, folder, sandbox } = self.site(Need::Calls)?;
        let (mut secrets, mut prepared) = (Vec::new(), Vec::new());
        for application in &served {
            prepared.push(self.prepare(application, &mut secrets)?);
        }
        let of_gateway = self.config.has_several().then(|| self.prepare_gateway()).transpose()?;
        let library = Arc::new(self.config.library()?);
        let (sign_in, receiver) = (self.config.open_sign_in()?, self.config.receiver()?);
        secrets.extend(sign_in.as_ref().and_then(SignIn::secret));
        secrets.extend(receiver.iter().flat_map(|it| it.secrets()));
        let policies = self.config.load_policies(&sandbox)?;
        let set_ups = Vec::from_iter(prepared.iter().map(|it| Arc::clone(&it.set_up)));
        set_ups.iter().try_for_each(|it| it.require_bound_in(&policies, &library))?;

        let store = Arc::new(self.store(&folder, &served, None).await?);
        if self.is_for_serving {
            store.bind_applications().await?;
        }
        if let Some(sign_in) = &sign_in {
            store.people().require_sign_in(sign_in.table.binding()).await?;
        }
        if self.config.has_people() {
            require_ids(&self.config, &store.people().members().await?)?;
        }
        match self.is_for_serving {
            true => serials::advance(&store, &self.config, &policies).await?,
            false => serials::check(&store, &self.config, &policies).await?,
        }

        let limits = descriptors::fit(&self.config.limits);
        let (mut applications, mut reviewed) = (Vec::new(), Vec::new());
        for (served, prepared) in served.into_iter().zip(prepared) {
            let own = served.config.name().and_then(|name| store.of(name));
            let own = own.map_or_else(|| Arc::clone(&store), Arc::new);
            // A host that supplies the application may still name a connector file.
            let in_file =
                || receiver.as_ref().and_then(|_| served.config.declared_catalog().ok()?);
            let catalog = served.declared.clone().or_else(in_file);
            reviewed.extend(catalog.map(|it| (own.scope().clone(), it)));
            applications.push(prepared.into_parts(served, own, &limits));
        }
        let own = match of_gateway {
            Some((served, prepared)) => prepared.into_parts(served, store, &limits),
            None => applications.remove(0),
        };
        let usual =
            || DEFAULT_ADDRESS.parse().map_err(|_| Error::Invalid("no address to serve".into()));
        let engine = Engine::open(Parts {
            own,
            applications,
            secrets,
            sign_in,
            authorisers: self.hosted.authorisers,
            library: Arc::clone(&library),
            policies,
            set_up: self.config.set_up_digest()?,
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
            set_ups,
            library,
            sandbox,
            files_at_start,
            reloading: Default::default(),
        };
        Ok(Gateway { engine, reloader: Arc::new(reloader), notifier, focus })
    }

    /// Also adds the credentials that the configuration gives this application to `secrets`.
    fn prepare(&self, served: &Served, secrets: &mut Vec<SecretString>) -> Result<Prepared, Error> {
        let Served { config, application, declared } = served;
        let mut mounts = config.mount(&self.hosted, declared.as_deref())?;
        if self.config.has_several() {
            let is_about_cards =
                |it: &Mounted| it.role == Some(ConversationTool::RequestConfirmation);
            mounts.by_name.retain(|_, it| lists_one_application(it) || is_about_cards(it));
        }
        let mut observer = self.observer.clone();
        if observer.is_none()
            && let Some(configured) = config.observer(application.address())?
        {
            secrets.push(configured.credential.clone());
            observer = Some(Arc::new(configured));
        }
        let (account, connect) = (config.account()?, config.open_connect()?);
        secrets.extend(account.shared_credential().cloned());
        secrets.extend(connect.as_ref().and_then(Connect::secret));
        let set_up =
            Self { config: config.clone(), ..self.clone() }.set_up(declared.clone())?.into();
        Ok(Prepared { mounts, observer, account, connect, set_up })
    }

    /// What serves the conversation tools and the host's, which belong to none of several applications.
    fn prepare_gateway(&self) -> Result<(Served, Prepared), Error> {
        let (config, (application, declared)) = (self.config.of_gateway()?, NoApplication::load());
        let mut mounts = config.mount(&self.hosted, declared.as_deref())?;
        mounts.by_name.retain(|_, it| !lists_one_application(it));
        let set_up = SetUp::of_application(&config, &self.hosted)?.into();
        let prepared =
            Prepared { mounts, observer: None, account: Account::None, connect: None, set_up };
        Ok((Served { config, application, declared }, prepared))
    }
}

impl Prepared {
    fn into_parts(self, served: Served, store: Arc<Store>, limits: &Limits) -> ApplicationParts {
        let Self { mounts, observer, account, connect, set_up: names } = self;
        let Served { config, application, declared } = served;
        let (limits, is_catalog_reviewed) = (limits.clone(), declared.is_some());
        let settings = Settings { limits, is_catalog_reviewed, ..config.settings() };
        ApplicationParts { settings, application, account, observer, connect, mounts, store, names }
    }
}

/// Whether `tool` is the built-in `discover_capabilities`, of which each application has its own.
fn lists_one_application(tool: &Mounted) -> bool {
    tool.role == Some(ConversationTool::DiscoverCapabilities) && tool.provider.is_none()
}
