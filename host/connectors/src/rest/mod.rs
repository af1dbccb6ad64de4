//! The `rest` connector: any application with a JSON API, described by one TOML file.
//!
//! `spec` has the file's types, and `load` validates it and derives the catalog. The other modules
//! make the requests that it describes. `docs/connector.md` is the reference.

mod body;
mod client;
mod download;
mod fetch;
mod filter;
mod hidden;
mod key;
mod link;
mod list;
mod load;
mod names;
mod pages;
mod path;
mod projection;
mod read;
mod request;
pub mod routed;
mod rows;
mod scope;
mod spec;
mod template;
mod whoami;
mod write;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use countersign_core::arguments::Arguments;
use countersign_core::card::{Delivery, Effect, Receipt, Step};
use countersign_core::catalog::{Catalog, Process, ReadTool};
use countersign_core::digest::Digest;
use countersign_core::limits::Limits;
use countersign_core::record::{Fetched, Reading, Record};
use countersign_core::refusal::Refusal;
use countersign_engine::connector::{Application, Caller, Identity, Wanted};
use countersign_engine::consent::Approved;
use countersign_files::{ConfigError, TomlFile};
use countersign_http::Server;
use secrecy::SecretString;
use url::Url;

use self::client::{Client, Miss, Reply};
use self::link::Base;
use self::request::Request;
use self::spec::{EntitySpec, Spec};
pub use self::spec::{FieldKind, HasShortForm, InputKind, Short};
use crate::refusals;

pub(crate) struct Rest {
    spec: Spec,
    pub(super) catalog: Arc<Catalog>,
    digest: Digest,
    transport: Transport,
    address: Base,
    public_address: Base,
    api: Base,
    web: Base,
    links: Base,
}

enum Transport {
    Http(Box<Client>),
    /// Another connector's, through which only reads are sent.
    Routed(Arc<dyn routed::Reads>),
}

impl Rest {
    /// Validates `file`. Requests go to `server`, and links for people point to `link_url`.
    pub(crate) fn load(
        file: &TomlFile,
        server: &Server,
        link_url: &Url,
        limits: &Limits,
    ) -> Result<Self, ConfigError> {
        let (spec, catalog) = load::load(file, &Base::new(link_url, ""))?;
        let (application, url) = (&spec.application, &server.url);
        let client =
            Client::new(application, server, limits).map_err(|it| crate::no_client(file, it))?;
        Ok(Self {
            catalog: Arc::new(catalog),
            digest: file.digest(),
            transport: Transport::Http(client.into()),
            address: Base::new(url, ""),
            public_address: Base::new(link_url, ""),
            api: Base::new(url, &application.api),
            web: Base::new(url, &application.web),
            links: Base::new(link_url, &application.links),
            spec,
        })
    }

    fn client(&self) -> Result<&Client, Refusal> {
        match &self.transport {
            Transport::Http(client) => Ok(client),
            Transport::Routed(_) => Err(refusals::undeclared()),
        }
    }

    /// The successful reply to a read.
    async fn reply_to(&self, request: Request, credential: &SecretString) -> Result<Reply, Miss> {
        match &self.transport {
            Transport::Http(client) => client.read(request, credential).await,
            Transport::Routed(reads) => routed::read(&**reads, request, credential).await,
        }
    }

    fn entity(&self, name: &str) -> Result<&EntitySpec, Refusal> {
        self.spec.entities.get(name).ok_or_else(refusals::undeclared)
    }
}

/// Runs the checks that start-up runs on `file`, without creating a client.
pub fn validate(file: &TomlFile) -> Result<(), ConfigError> {
    load::load(file, &Base::default()).map(drop)
}

/// By the key of each look-up, the entity whose rules hold for each of its routes.
pub type LookupEntities = BTreeMap<String, Vec<Option<String>>>;

pub(crate) fn lookup_entities(file: &TomlFile) -> Result<LookupEntities, ConfigError> {
    load::load(file, &Base::default()).map(|(spec, _)| lookups_in(&spec))
}

fn lookups_in(spec: &Spec) -> LookupEntities {
    let filters =
        spec.entities.iter().map(|(name, it)| (format!("entities.{name}.filters"), &it.filters));
    let inputs = spec.processes.iter().map(|(name, it)| {
        let table = if it.is_tool { "tools" } else { "processes" };
        (format!("{table}.{name}.inputs"), &it.inputs)
    });
    let mut all = LookupEntities::new();
    for (table, inputs) in filters.chain(inputs) {
        for (name, input) in inputs {
            let Some(lookup) = &input.lookup else { continue };
            let entities = lookup.list.iter().map(|route| route.entity.clone());
            all.insert(format!("{table}.{name}.lookup"), entities.collect());
        }
    }
    all
}

/// The connector, acting as one person.
#[derive(Clone, Copy)]
struct Session<'a> {
    rest: &'a Rest,
    caller: &'a Caller,
}

#[async_trait]
impl Application for Rest {
    fn address(&self) -> &str {
        self.address.as_str()
    }

    fn digest(&self) -> Digest {
        self.digest
    }

    fn pause(&self, caller: &Caller) -> Option<Duration> {
        self.client().ok()?.http.pause(&caller.credential)
    }

    fn retries(&self) -> u64 {
        self.client().map_or(0, |client| client.http.retries())
    }

    async fn whoami(&self, credential: &SecretString) -> Result<Identity, Refusal> {
        self.identify(credential).await
    }

    async fn catalog(&self, _: &Caller) -> Result<Arc<Catalog>, Refusal> {
        Ok(Arc::clone(&self.catalog))
    }

    async fn read(
        &self,
        caller: &Caller,
        tool: &ReadTool,
        arguments: &Arguments,
        wanted: &Wanted,
    ) -> Result<Reading, Refusal> {
        let tool = self.spec.tools.get(&tool.name).ok_or_else(refusals::undeclared)?;
        Session { rest: self, caller }.read(tool, arguments, wanted).await
    }

    async fn find(
        &self,
        caller: &Caller,
        process: &Process,
        filter: &Arguments,
        wanted: &Wanted,
    ) -> Result<Vec<Record>, Refusal> {
        let entity = self.entity(process.entity.as_deref().unwrap_or_default())?;
        Session { rest: self, caller }.find(entity, filter, wanted).await
    }

    async fn fetch(
        &self,
        caller: &Caller,
        entity: &str,
        id: &str,
        wanted: &Wanted,
    ) -> Result<Fetched, Refusal> {
        Session { rest: self, caller }.fetch(self.entity(entity)?, id, wanted).await
    }

    async fn plan(
        &self,
        caller: &Caller,
        process: &Process,
        inputs: &Arguments,
        records: &[Record],
    ) -> Result<Vec<Step>, Refusal> {
        let process = self.spec.processes.get(&process.name).ok_or_else(refusals::undeclared)?;
        Session { rest: self, caller }.plan(process, inputs, records).await
    }

    fn effects(&self, caller: &Caller, process: &Process, inputs: &Arguments) -> Vec<Effect> {
        let process = self.spec.processes.get(&process.name);
        process.map_or(Vec::new(), |it| Session { rest: self, caller }.foresee(it, inputs))
    }

    async fn execute(&self, caller: &Caller, approved: Approved) -> Receipt {
        self.deliver(caller, approved).await.receipt
    }

    async fn deliver(&self, caller: &Caller, approved: Approved) -> Delivery {
        Session { rest: self, caller }.deliver(approved).await
    }
}
