//! The `[notify]` table. Its address may be a secret, so no error quotes it.

use std::collections::BTreeMap;
use std::fmt;
use std::num::NonZeroU16;
use std::ops::Range;
use std::path::PathBuf;

use countersign_core::text::is_tool_name;
use countersign_files::{ConfigError, TomlFile};
use serde::Deserialize;
use toml::Spanned;
use url::Url;

/// `{person}`, as a URL's path spells it.
pub(crate) const PERSON: &str = "%7Bperson%7D";

const PER_HOUR: NonZeroU16 = NonZeroU16::MIN.saturating_add(19);

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NotifyTable {
    url: Option<Spanned<String>>,
    url_env: Option<Spanned<String>>,
    pub(crate) secret_env: Option<Spanned<String>>,
    #[serde(default)]
    pub(crate) format: Format,
    pub ca_file: Option<Spanned<PathBuf>>,
    per_hour: Option<NonZeroU16>,
    /// What the receiver calls each person, by their id.
    #[serde(default)]
    pub(crate) people: BTreeMap<String, Spanned<String>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Format {
    #[default]
    Webhook,
    Slack,
    Ntfy,
}

impl NotifyTable {
    /// Checks all that does not need the environment. `table` is where this stands in `file`.
    pub fn check(&self, file: &TomlFile, table: Range<usize>) -> Result<(), ConfigError> {
        let is_variable =
            |name: &str| name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_');
        for variable in self.url_env.iter().chain(&self.secret_env) {
            if !is_variable(variable.get_ref()) || variable.get_ref().starts_with("whsec_") {
                let message = "give the name of an environment variable here, and not its value";
                return Err(file.error(variable.span(), message));
            }
        }
        if self.url.is_some() == self.url_env.is_some() {
            return Err(file.error(table, "give exactly one of `url` and `url_env`"));
        }
        if self.url.is_some() {
            self.url(file)?;
        }
        let needed = match self.format {
            Format::Webhook => Some("the key that signs each notice"),
            Format::Ntfy => Some("an access token, since anyone can read an open topic"),
            Format::Slack => None,
        };
        if let Some(needed) = needed.filter(|_| self.secret_env.is_none()) {
            let message = format_args!("give `secret_env`, a variable that holds {needed}");
            return Err(file.error(table, message));
        }
        match self.people.values().find(|name| !is_tool_name(name.get_ref())) {
            Some(name) => {
                Err(file.error(name.span(), "this is 1 to 64 letters, digits, `_` and `-`"))
            }
            None => Ok(()),
        }
    }

    /// The receiver's address, from the file or the environment.
    pub fn url(&self, file: &TomlFile) -> Result<Url, ConfigError> {
        match (&self.url, &self.url_env) {
            (Some(url), _) => parse(url.get_ref())
                .map_err(|problem| file.error(url.span(), format_args!("this {problem}"))),
            (None, Some(variable)) => {
                let text =
                    std::env::var(variable.get_ref()).ok().filter(|it| !it.trim().is_empty());
                text.map_or(Err("is not set"), |text| parse(&text)).map_err(|problem| {
                    let message = format_args!("the environment variable {variable} {problem}");
                    file.error(variable.span(), message)
                })
            }
            (None, None) => Err(file.error_at("/notify", "give `url` or `url_env`")),
        }
    }

    pub(crate) fn per_hour(&self) -> NonZeroU16 {
        self.per_hour.unwrap_or(PER_HOUR)
    }
}

impl fmt::Debug for NotifyTable {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("NotifyTable").field("format", &self.format).finish_non_exhaustive()
    }
}

fn parse(text: &str) -> Result<Url, &'static str> {
    let url = Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or("is not an address that starts with http:// or https://")?;
    if !url.username().is_empty() || url.password().is_some() {
        return Err("holds a name or a password, which is never sent; use `secret_env`");
    }
    if text.matches('{').count() != url.path().matches(PERSON).count() {
        return Err("has a placeholder other than `{person}` in its path");
    }
    Ok(url)
}
