//! What a host chooses before it opens a gateway.

use std::path::PathBuf;
use std::sync::Arc;

use countersign_core::catalog::Catalog;
use countersign_core::clock::Clock;
use countersign_engine::Error;
use countersign_engine::connector::{Application, IndependentObserver};
use countersign_engine::conversation::{Authoriser, ConversationTool, HostTool, Hosted, Provider};
use countersign_policy::Sandbox;
use countersign_store::SystemClock;
use url::Url;

use crate::config::binding::SetUp;
use crate::{Config, Gateway};

/// A gateway that is not open yet.
#[derive(Clone)]
#[must_use]
pub struct GatewayBuilder {
    #[doc(hidden)]
    pub config: Config,
    pub(crate) application: Option<Arc<dyn Application>>,
    /// The connector file's catalog, if `application` was loaded from that file.
    pub(crate) declared: Option<Arc<Catalog>>,
    pub(crate) observer: Option<Arc<dyn IndependentObserver>>,
    #[doc(hidden)]
    pub hosted: Hosted,
    pub(crate) state: Option<PathBuf>,
    pub(crate) served_at: Option<Url>,
    pub(crate) clock: Arc<dyn Clock>,
    #[doc(hidden)]
    pub sandbox: Option<Sandbox>,
    /// Whether opening binds the store to the applications, and raises the serials that it remembers.
    pub(crate) is_for_serving: bool,
    pub(crate) is_scratch: bool,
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
            is_for_serving: true,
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
        Self { is_for_serving: false, ..self }
    }

    /// The same, for the application called `name` of a configuration that has several.
    #[doc(hidden)]
    pub fn of_application(self, name: &str) -> Result<Self, Error> {
        Ok(Self { config: self.config.of_application(name)?, ..self })
    }

    /// The same, for each of [`Config::applications`].
    #[doc(hidden)]
    pub fn for_each_application(&self) -> Vec<Self> {
        self.config
            .applications()
            .into_iter()
            .map(|config| Self { config, ..self.clone() })
            .collect()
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
}
