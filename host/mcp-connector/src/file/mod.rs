//! Reads and validates the connector file. Nothing here starts or contacts a server.

mod pins;
mod routes;
mod server;
mod table;

use std::path::PathBuf;
use std::sync::Arc;

use countersign_connectors::routed::Routes;
use countersign_connectors::{Loaded, LookupEntities};
use countersign_core::catalog::Catalog;
use countersign_core::limits::Limits;
use countersign_files::{ConfigError, Place, TomlFile};
use countersign_http::Server;
use countersign_mcp_client::{Endpoint, Options, Servers, Target, Tool};
use regex::Regex;
use url::Url;

pub(crate) use self::pins::Pins;
use self::routes::Restated;
pub(crate) use self::routes::{Action, Read};
use self::server::Declared;
use self::table::Table;
use crate::application::Mcp;
use crate::calls::{Calls, Offline, ToolServer};
use crate::catalog;

pub(crate) type Checked<T = ()> = Result<T, ConfigError>;

/// Whether `file` says `connector = "mcp"`.
pub fn is_mcp(file: &TomlFile) -> Result<bool, ConfigError> {
    Ok(file.json()?["connector"] == "mcp")
}

pub struct McpFile {
    top: Place,
    server: Declared,
    not_found: Option<Regex>,
    pins: Pins,
    rest: Table,
}

impl McpFile {
    pub fn read(file: &TomlFile) -> Result<Self, ConfigError> {
        let top = Place::top(file.clone());
        let mut rest = Table::new(file.json()?, top.clone())?;
        let own = ["connector", "server", "pins"];
        rest.allow(&[&own, &["whoami", "paging", "entities", "tools", "processes"]])?;
        let mut table = |key| {
            let empty = || Table { members: Default::default(), place: top.at(key) };
            rest.take_table(key).map(|it| it.unwrap_or_else(empty))
        };
        let (mut server, pins) = (table("server")?, pins::read(table("pins")?)?);
        let not_found = server.take_regex("not_found")?;
        Ok(Self { server: server::read(server)?, not_found, pins, rest, top })
    }

    /// The address of the server, if it is a child.
    pub fn child_address(&self) -> Option<String> {
        match &self.server {
            Declared::Child(program) => Some(server::address(program)),
            Declared::Http { .. } => None,
        }
    }

    /// The files of the child's program, if the server is a child.
    pub fn installation(&self) -> Vec<PathBuf> {
        match &self.server {
            Declared::Child(program) => program.installation(),
            Declared::Http { .. } => Vec::new(),
        }
    }

    /// Whether the server is given a credential, if there is one.
    pub fn takes_credential(&self) -> bool {
        !matches!(&self.server, Declared::Child(it) if it.credential_variable.is_none())
    }

    /// The reviewed definitions.
    pub fn pinned(&self) -> Arc<[Tool]> {
        self.pins.values().cloned().collect()
    }

    /// Validates the rest of the file.
    pub fn validate(self) -> Result<(), ConfigError> {
        self.load(Arc::new(Offline), String::new(), None).map(drop)
    }

    /// Validates the rest of the file, and gives its catalog.
    pub fn catalog(self, link_url: &Url) -> Result<Arc<Catalog>, ConfigError> {
        self.load(Arc::new(Offline), String::new(), Some(link_url)).map(|it| it.catalog)
    }

    /// Validates the rest of the file, and gives the entities of its look-ups.
    pub fn lookup_entities(self) -> Result<LookupEntities, ConfigError> {
        self.load(Arc::new(Offline), String::new(), None).map(|it| it.routes.lookup_entities())
    }

    /// The client of `endpoint`, or else of the child, which is started only when it is needed. The
    /// child may change none of the set-up's `files`.
    pub fn client(
        &self,
        endpoint: Option<Server>,
        (options, limits): (&Options, &Limits),
        files: &[PathBuf],
    ) -> Result<Arc<dyn ToolServer>, ConfigError> {
        let place = self.top.at("server");
        let target = match (&self.server, endpoint) {
            (Declared::Child(program), _) => {
                server::check_writes(program, files, &place)?;
                Target::Child(program.clone())
            }
            (Declared::Http { header, prefix }, Some(server)) => {
                countersign_http::check_proxy().map_err(|problem| place.error(problem))?;
                let (credential_header, credential_prefix) = (header.clone(), prefix.clone());
                Target::Http(Endpoint { server, credential_header, credential_prefix })
            }
            (Declared::Http { .. }, None) => return Err(place.error("give a `command`")),
        };
        Ok(Arc::new(Servers::new(target, options, limits).map_err(|error| place.error(error))?))
    }

    /// The application, whose calls go to `server`.
    pub fn served_by(
        self,
        server: Arc<dyn ToolServer>,
        address: String,
        link_url: Option<&Url>,
    ) -> Result<Loaded, ConfigError> {
        let mcp = self.load(server, address, link_url)?;
        let catalog = Arc::clone(&mcp.catalog);
        Ok((Arc::new(mcp), Some(catalog)))
    }

    fn load(
        self,
        server: Arc<dyn ToolServer>,
        address: String,
        link_url: Option<&Url>,
    ) -> Checked<Mcp> {
        let Self { top, not_found, pins, rest, .. } = self;
        let Restated { document, reads, actions } =
            routes::restate(rest, &pins, link_url.is_some())?;
        let calls = Arc::new(Calls { server, pins, reads, not_found });
        let tools: Vec<_> = actions.iter().filter(|it| it.1.only_reads).map(|it| &**it.0).collect();
        let routes = Routes::load(document, &tools, top.clone(), link_url, calls.clone())?;
        let catalog = Arc::new(catalog::of(routes.catalog(), &actions, &top)?);
        Ok(Mcp { address, digest: top.file().digest(), catalog, routes, calls, actions })
    }
}
