//! Opens an engine from its parts.

use std::sync::{Arc, Mutex};

use countersign_admission::AdmissionControl;
use countersign_core::digest::Digest;
use countersign_core::redact::Redactor;
use countersign_identity::{Connect, SignIn};
use countersign_library::Library;
use countersign_policy::LoadedPolicies;
use countersign_store::Store;
use secrecy::{ExposeSecret, SecretString};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use url::Url;

use crate::api::applications::Applications;
use crate::api::engine::Engine;
use crate::auth::Authenticator;
use crate::connector::{Application, IndependentObserver};
use crate::conversation::{Authoriser, Mounts};
use crate::metrics::Metrics;
use crate::name_check::NameCheck;
use crate::pipeline::policies::Policies;
use crate::pipeline::services::Services;
use crate::{Account, Error, Settings};

/// The arguments of [`Engine::open`].
pub struct Parts {
    /// Those of the single application or, where there are several, of the gateway's own tools.
    pub own: ApplicationParts,
    pub applications: Vec<ApplicationParts>,
    /// The credentials that the configuration gave the gateway, for the redactor.
    pub secrets: Vec<SecretString>,
    pub sign_in: Option<SignIn>,
    pub authorisers: Vec<Arc<dyn Authoriser>>,
    pub library: Arc<Library>,
    pub policies: LoadedPolicies,
    /// The digest of the configuration that cannot change without a restart.
    pub set_up: Digest,
    pub served_at: Url,
}

/// What each application has to itself.
pub struct ApplicationParts {
    pub settings: Settings,
    pub application: Arc<dyn Application>,
    pub account: Account,
    pub observer: Option<Arc<dyn IndependentObserver>>,
    pub connect: Option<Connect>,
    pub mounts: Mounts,
    /// The store's handle for this application.
    pub store: Arc<Store>,
    pub names: Arc<dyn NameCheck>,
}

impl Engine {
    /// Stores the policies' components, and spawns the tasks that update the mark and the redactor.
    pub async fn open(parts: Parts) -> Result<Self, Error> {
        let secrets = Redactor::holding(parts.secrets.iter().map(|it| it.expose_secret()))
            .map_err(|error| Error::Invalid(error.to_string()))?;
        let (sign_in, metrics) = (parts.sign_in.map(Arc::new), Arc::new(Metrics::default()));
        let admission =
            Arc::new(AdmissionControl::new(&parts.own.settings.limits, metrics.load.clone()));
        let (runs, stopping) = (TaskTracker::new(), CancellationToken::new());
        let (changes, served_at) = (watch::Sender::new(()), Arc::new(Mutex::new(parts.served_at)));
        // A person's token opens one inbox, so it is fresh enough for all applications or for none.
        let needs_claims =
            parts.applications.iter().chain([&parts.own]).any(|it| it.settings.facts.need_claims());
        let services = |own: ApplicationParts| {
            Arc::new(Services {
                auth: Authenticator {
                    store: Arc::clone(&own.store),
                    sign_in: sign_in.clone(),
                    connect: own.connect.map(Arc::new),
                    needs_claims,
                    tasks: runs.clone(),
                },
                policies: Mutex::new(Policies::of(&parts.policies, own.store.scope()).into()),
                settings: own.settings,
                names: own.names,
                application: own.application,
                account: own.account,
                observer: own.observer,
                mounts: own.mounts,
                store: own.store,
                known: Default::default(),
                set_up: parts.set_up,
                secrets: secrets.clone(),
                authorisers: parts.authorisers.clone(),
                library: Arc::clone(&parts.library),
                admission: Arc::clone(&admission),
                metrics: Arc::clone(&metrics),
                served_at: Arc::clone(&served_at),
                changes: changes.clone(),
                runs: runs.clone(),
                stopping: stopping.clone(),
            })
        };
        let own = services(parts.own);
        own.policies().keep_in(&own.store).await?;
        own.store.cards().shorten_leases().await?;
        tokio::spawn(Store::keep_mark_current(Arc::downgrade(&own.store)));
        tokio::spawn(Store::keep_redactor_current(Arc::downgrade(&own.store)));
        Ok(Self(own, Applications(parts.applications.into_iter().map(services).collect())))
    }
}
