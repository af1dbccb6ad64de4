//! The `[observer]` table.

use std::path::PathBuf;

use countersign_connectors as connectors;
use countersign_connectors::ConfiguredObserver;
use countersign_core::text::is_tool_name;
use countersign_files::{ConfigError, TomlFile};
use countersign_mcp_connector::is_mcp;
use serde::Deserialize;
use toml::Spanned;
use url::Url;

use super::{Config, address, catalog_of};

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ObserverTable {
    name: Spanned<String>,
    pub(super) connector: Spanned<PathBuf>,
    url: Option<Spanned<String>>,
    url_env: Option<Spanned<String>>,
    token_env: Spanned<String>,
    ca_file: Option<Spanned<PathBuf>>,
}

impl Config {
    /// Loads the observer, if any. Its address must differ from `application`.
    pub(crate) fn observer(
        &self,
        application: &str,
    ) -> Result<Option<ConfiguredObserver>, ConfigError> {
        let (Some(table), Some(file)) = (&self.observer, self.observers_file()?) else {
            return Ok(None);
        };
        let ObserverTable { name, url, url_env, token_env, ca_file, .. } = table.get_ref();
        let url = address::either(&self.file, table.span(), url.as_ref(), url_env.as_ref())?;
        if address::base_url(application).is_ok_and(|application| is_same_place(&application, &url))
        {
            let message = "this is the application's own address, so it is no independent observer";
            return Err(self.file.error(table.span(), message));
        }
        let credential = self.file.secret(token_env)?;
        let server = address::server(&self.file, url, ca_file.as_ref())?;
        Ok(Some(ConfiguredObserver {
            name: name.get_ref().clone(),
            source: connectors::load(&file, &server, &server.url, &self.limits)?,
            credential,
        }))
    }

    /// Validates the observer's configuration, except for its address and token.
    #[doc(hidden)]
    pub fn check_observer(&self) -> Result<(), ConfigError> {
        self.observers_file()?.iter().try_for_each(|file| catalog_of(file).map(drop))
    }

    pub(crate) fn observers_file(&self) -> Result<Option<TomlFile>, ConfigError> {
        if let Some(read) = &self.connectors {
            return read.observer.clone();
        }
        let Some(table) = self.observer.as_ref().map(Spanned::get_ref) else { return Ok(None) };
        if !is_tool_name(table.name.get_ref()) {
            let message = "a name is 1 to 64 letters, digits, `_` and `-`";
            return Err(self.file.error(table.name.span(), message));
        }
        let file = self.file.named(&table.connector, TomlFile::read)?;
        if is_mcp(&file)? {
            return Err(self
                .file
                .error(table.connector.span(), "an observer cannot be an MCP server"));
        }
        Ok(Some(file))
    }
}

/// Compares host, port and path. All loopback hosts count as one; other aliases are not detected.
fn is_same_place(one: &Url, other: &Url) -> bool {
    let is_same_host =
        one.host() == other.host() || [one, other].into_iter().all(countersign_http::is_loopback);
    is_same_host
        && (one.port_or_known_default(), one.path())
            == (other.port_or_known_default(), other.path())
}
