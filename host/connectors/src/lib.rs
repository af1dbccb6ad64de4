//! Connectors: the only code that calls an application.

mod observer;
mod qqq;
pub mod refusals;
mod rest;
mod reverse;
mod sentence;

use std::sync::Arc;

use countersign_core::catalog::Catalog;
use countersign_core::limits::Limits;
use countersign_engine::connector::Application;
use countersign_files::{ConfigError, TomlFile};
use countersign_http as http;
use serde::Deserialize;
use url::Url;

pub use self::observer::ConfiguredObserver;
pub use self::rest::{
    FieldKind, HasShortForm, InputKind, LookupEntities, Short, routed, validate as validate_rest,
};
pub use self::reverse::check_reverse;
pub use self::sentence::check_sentence;

/// Loads the application that a connector `file` describes.
pub fn load(
    file: &TomlFile,
    server: &http::Server,
    link_url: &Url,
    limits: &Limits,
) -> Result<Loaded, ConfigError> {
    http::check_proxy().map_err(|problem| ConfigError::new(file.path(), problem))?;
    let chosen: Chosen = file.parse()?;
    if chosen.connector == Connector::Mcp {
        return Err(file.error_at("/connector", "an MCP server can only be the [application]"));
    }
    if chosen.connector == Connector::Qqq {
        return Ok((Arc::new(qqq::Qqq::load(file, server, link_url, limits)?), None));
    }
    let rest = rest::Rest::load(file, server, link_url, limits)?;
    let catalog = Arc::clone(&rest.catalog);
    Ok((Arc::new(rest), Some(catalog)))
}

/// The entities of the look-ups in a connector `file` that [`load`] takes.
pub fn lookup_entities(file: &TomlFile) -> Result<LookupEntities, ConfigError> {
    match file.parse::<Chosen>()?.connector {
        Connector::Rest => rest::lookup_entities(file),
        Connector::Qqq => Ok(LookupEntities::new()),
        Connector::Mcp => Err(file.error_at("/connector", "this is not a `rest` connector")),
    }
}

/// An application and its catalog. Only `rest` has a fixed catalog: QQQ's varies by person.
pub type Loaded = (Arc<dyn Application>, Option<Arc<Catalog>>);

/// The one key that every connector file has.
#[derive(Deserialize)]
struct Chosen {
    #[serde(default)]
    connector: Connector,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Connector {
    #[default]
    Rest,
    Qqq,
    /// It has a crate of its own.
    Mcp,
}

fn no_client(file: &TomlFile, error: reqwest::Error) -> ConfigError {
    ConfigError::new(
        file.path(),
        format_args!("no HTTP client could be made: {}", http::cause(error)),
    )
}
