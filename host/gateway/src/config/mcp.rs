//! `[application]`, where the connector file describes an MCP server.

use std::num::{NonZeroU64, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use countersign_connectors::Loaded;
use countersign_files::{ConfigError, TomlFile};
use countersign_mcp_connector::{McpFile, Offline, Options, is_mcp};
use countersign_store::{KeySource, StateError, StateFolder};
use serde::Deserialize;
use toml::Spanned;

use super::Config;
use super::address::{self, ApplicationTable};

/// The keys that name a file or a folder of the set-up, besides its policies.
const NAMED_FILES: [&str; 8] = [
    "/application/connector",
    "/observer/connector",
    "/observer/ca_file",
    "/sign_in/ca_file",
    "/connect/ca_file",
    "/notify/ca_file",
    "/conversation/resources",
    "/conversation/skills",
];

/// `[application.mcp]`.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct McpTable {
    connections: Option<NonZeroUsize>,
    idle_seconds: Option<NonZeroU64>,
    memory_bytes: Option<NonZeroU64>,
    allow_unconfined: bool,
}

/// What the application is loaded for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Need {
    Calls,
    /// To find its store, which an operator must reach even where its program cannot be started.
    Store,
}

impl Config {
    /// Loads the server that `connector` describes. Its children cannot reach `state`, or else the
    /// default state folder.
    pub(super) fn connect_mcp(
        &self,
        table: &Spanned<ApplicationTable>,
        connector: &TomlFile,
        state: Option<&Path>,
        need: Need,
    ) -> Result<Loaded, ConfigError> {
        let file = McpFile::read(connector)?;
        let (address, endpoint) = match file.child_address() {
            Some(address) => (address, None),
            None => {
                let server = address::of_endpoint(&self.file, table)?;
                (server.url.as_str().trim_end_matches('/').into(), Some(server))
            }
        };
        let link_url = table.get_ref().link_url(&self.file)?;
        let (own, usual) = (table.get_ref().mcp.clone().unwrap_or_default(), Options::default());
        let options = Options {
            private: self.private_paths(state)?,
            allow_unconfined: own.allow_unconfined,
            max_connections: own.connections.unwrap_or(usual.max_connections),
            idle_time: own.idle_seconds.map_or(usual.idle_time, |it| Duration::from_secs(it.get())),
            memory_bytes: own.memory_bytes.map_or(usual.memory_bytes, NonZeroU64::get),
        };
        let whole = self.whole();
        let each = whole.views.iter().chain([&whole]).map(Self::own_files);
        let mut files = each.collect::<Result<Vec<_>, _>>()?.concat();
        // A child that could change another's program would get the credentials given to that one.
        let others = whole.views.iter().filter(|it| it.name() != self.name());
        files.extend(others.filter_map(Self::mcp_file).flat_map(|it| it.installation()));
        let server = match file.client(endpoint, (&options, &self.limits), &files) {
            Err(_) if need == Need::Store => Arc::new(Offline),
            server => server?,
        };
        file.served_by(server, address, link_url.as_ref())
    }

    /// Refuses a key of `[application]` that does not fit the kind of server in `connector`.
    pub(super) fn check_server(&self, connector: &TomlFile) -> Result<(), ConfigError> {
        let Some(table) = self.application.as_ref().map(Spanned::get_ref) else { return Ok(()) };
        let refuse = |key: &str, problem: &str| {
            Err(self.file.error_at(&format!("/application/{key}"), problem))
        };
        if !is_mcp(connector)? {
            return table
                .mcp
                .iter()
                .try_for_each(|_| refuse("mcp", "this is only for an `mcp` connector"));
        }
        let file = McpFile::read(connector)?;
        if let Some(key) = table.address_key().filter(|_| file.child_address().is_some()) {
            return refuse(key, "the connector file has a `command`, so the server has no address");
        }
        let problem = "the server would get no credential; name a `credential_env` in its [server]";
        match file.takes_credential() {
            false if table.token_env.is_some() => refuse("token_env", problem),
            false if !self.has_shared_account() => refuse("account", problem),
            _ => Ok(()),
        }
    }

    /// Whether the application is a program that the gateway starts.
    pub(super) fn has_child(&self) -> bool {
        self.mcp_file().is_some_and(|it| it.child_address().is_some())
    }

    /// The connector file, if it is a valid one of an MCP server.
    fn mcp_file(&self) -> Option<McpFile> {
        let connector = self.connector_file().ok()?.filter(|it| is_mcp(it).unwrap_or(false))?;
        McpFile::read(&connector).ok()
    }

    /// The default state folder for the application at `address`.
    ///
    /// One program can serve other files for each set-up, so a child's also depends on this file's place.
    pub(crate) fn default_state(&self, address: &str) -> Result<PathBuf, StateError> {
        if !self.has_child() {
            return StateFolder::default_for(address);
        }
        let place = self.path().canonicalize().unwrap_or_else(|_| self.path().into());
        StateFolder::default_for(&format!("{address} {}", place.display()))
    }

    /// What no child may change: all that this file names, and the gateway's own program.
    fn own_files(&self) -> Result<Vec<PathBuf>, ConfigError> {
        let document = self.file.json()?;
        let named = NAMED_FILES.iter().filter_map(|key| document.pointer(key)?.as_str());
        let named = named.map(|path| self.file.beside(Path::new(path)));
        Ok(named.chain(self.policy_files()).chain(std::env::current_exe()).collect())
    }

    fn private_paths(&self, state: Option<&Path>) -> Result<Vec<PathBuf>, ConfigError> {
        // The folder of all default state folders.
        let usual = StateFolder::default_for("").ok().and_then(|it| Some(it.parent()?.to_owned()));
        let mut paths = Vec::from_iter(state.map(Path::to_owned).into_iter().chain(usual));
        if let KeySource::File(path) = &self.key {
            paths.push(path.clone());
        }
        // Either address may hold a password.
        let document = self.file.json()?;
        if document.get("database").is_some() || document.pointer("/notify/url").is_some() {
            paths.push(self.path().into());
        }
        let absolute = paths.iter().map(std::path::absolute).collect::<Result<_, _>>();
        absolute.map_err(|error| ConfigError::new(self.path(), error))
    }
}
