//! The addresses of the application and of the gateway.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::PathBuf;

use countersign_files::{ConfigError, TomlFile};
use countersign_http::Server;
use countersign_tls::Trust;
use serde::Deserialize;
use toml::Spanned;
use url::{Position, Url};

use super::account::AccountKind;
use super::mcp::McpTable;

/// The `[application]` table.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ApplicationTable {
    pub(super) connector: Spanned<PathBuf>,
    url: Option<Spanned<String>>,
    url_env: Option<Spanned<String>>,
    link_url: Option<Spanned<String>>,
    ca_file: Option<Spanned<PathBuf>>,
    #[serde(default)]
    pub(super) account: AccountKind,
    pub(super) token_env: Option<Spanned<String>>,
    pub(super) mcp: Option<McpTable>,
}

impl ApplicationTable {
    /// The same connector and kind of account, with no address and no credential.
    pub(super) fn without_address(&self) -> Self {
        let (url, url_env, link_url, ca_file, token_env, mcp) = Default::default();
        let (connector, account) = (self.connector.clone(), self.account);
        Self { connector, account, url, url_env, link_url, ca_file, token_env, mcp }
    }

    /// One of its keys that are about the application's address, if it has any.
    pub(super) fn address_key(&self) -> Option<&'static str> {
        let keys = [
            ("url", self.url.is_some()),
            ("url_env", self.url_env.is_some()),
            ("ca_file", self.ca_file.is_some()),
        ];
        keys.into_iter().find_map(|(key, is_given)| is_given.then_some(key))
    }

    pub(super) fn link_url(&self, file: &TomlFile) -> Result<Option<Url>, ConfigError> {
        self.link_url.as_ref().map(|it| parse(file, it)).transpose()
    }

    /// The environment variable that holds the address, if nothing else gives one.
    pub(super) fn variable(&self) -> Option<&str> {
        self.url_env.as_ref().filter(|_| self.url.is_none()).map(|name| name.get_ref().as_str())
    }
}

/// The application's API, and the URL for links that people open.
pub(super) fn of_application(
    file: &TomlFile,
    table: &Spanned<ApplicationTable>,
) -> Result<(Server, Url), ConfigError> {
    let ApplicationTable { url, url_env, ca_file, .. } = table.get_ref();
    let url = either(file, table.span(), url.as_ref(), url_env.as_ref())?;
    let link_url = table.get_ref().link_url(file)?;
    Ok((server(file, url.clone(), ca_file.as_ref())?, link_url.unwrap_or(url)))
}

/// An MCP endpoint. Its path ends as it was written, since the other form may be a redirect.
pub(super) fn of_endpoint(
    file: &TomlFile,
    table: &Spanned<ApplicationTable>,
) -> Result<Server, ConfigError> {
    let (mut server, _) = of_application(file, table)?;
    let written = table.get_ref().url.as_ref().map(|it| it.get_ref().clone());
    let written = written.or_else(|| std::env::var(table.get_ref().variable()?).ok());
    if !written.is_some_and(|it| it.trim().ends_with('/')) {
        let path = server.url.path().trim_end_matches('/').to_owned();
        server.url.set_path(&path);
    }
    Ok(server)
}

/// The server at `url`. Given a `ca_file`, only the certificates in that are trusted there.
pub(super) fn server(
    file: &TomlFile,
    url: Url,
    ca_file: Option<&Spanned<PathBuf>>,
) -> Result<Server, ConfigError> {
    let Some(ca_file) = ca_file else { return Ok(url.into()) };
    if url.scheme() != "https" {
        return Err(
            file.error(ca_file.span(), "`ca_file` needs an address that starts with https://")
        );
    }
    let path = file.beside(ca_file.get_ref());
    let tls =
        countersign_tls::config(Trust::Only(("ca_file", &path.to_string_lossy())), true, None);
    Ok(Server { url, tls: Some(tls.map_err(|error| file.error(ca_file.span(), error))?) })
}

/// Reads the address from exactly one of `url` and the environment variable `url_env`.
pub(super) fn either(
    file: &TomlFile,
    table: Range<usize>,
    url: Option<&Spanned<String>>,
    url_env: Option<&Spanned<String>>,
) -> Result<Url, ConfigError> {
    match (url, url_env) {
        (Some(url), None) => parse(file, url),
        (None, Some(variable)) => from_environment(file, variable),
        _ => Err(file.error(table, "give exactly one of `url` and `url_env`")),
    }
}

pub(super) fn parse(file: &TomlFile, text: &Spanned<String>) -> Result<Url, ConfigError> {
    base_url(text.get_ref())
        .map_err(|problem| file.error(text.span(), format_args!("this {problem}")))
}

/// Each of `origins` as a browser would send it. Any scheme will do, since extensions and desktop
/// applications have their own.
pub(super) fn origins(
    file: &TomlFile,
    origins: &[Spanned<String>],
) -> Result<BTreeSet<String>, ConfigError> {
    let is_origin = |url: &Url| {
        url.host_str().is_some_and(|host| !host.contains('*'))
            && url[Position::BeforeUsername..Position::BeforeHost].is_empty()
            && matches!(&url[Position::BeforePath..], "" | "/")
    };
    let parse = |text: &Spanned<String>| match Url::parse(text.get_ref()).ok().filter(is_origin) {
        Some(url) => Ok(url[..Position::AfterPort].to_owned()),
        None => Err(file
            .error(text.span(), "an origin is a scheme, a host and perhaps a port, with no `*`")
            .with_help(Some("such as \"https://panel.example\""))),
    };
    origins.iter().map(parse).collect()
}

fn from_environment(file: &TomlFile, variable: &Spanned<String>) -> Result<Url, ConfigError> {
    let name = variable.get_ref();
    let text = std::env::var(name).ok().filter(|text| !text.trim().is_empty());
    text.map_or(Err("is not set"), |text| base_url(&text)).map_err(|problem| {
        file.error(variable.span(), format_args!("the environment variable {name} {problem}"))
            .with_help(Some(format_args!("export {name}=https://your-application.example")))
    })
}

/// Parses a base URL. The result ends in `/`, so that paths can be joined to it.
pub(crate) fn base_url(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url = url.ok_or("is not an address that starts with http:// or https://")?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err("holds a credential, but each person brings their own");
    }
    if url.query().is_some() || url.fragment().is_some() {
        return Err("has a query or a fragment, which a base address cannot have");
    }
    url.set_path(&format!("{}/", url.path().trim_end_matches('/')));
    Ok(url)
}
