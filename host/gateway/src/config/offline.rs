//! Reads a configuration without contacting its application, as for a review.

use std::sync::Arc;

use countersign_connectors as connectors;
use countersign_core::catalog::Catalog;
use countersign_core::digest::Digest;
use countersign_core::limits::Limits;
use countersign_core::scope;
use countersign_files::{ConfigError, TomlFile};
use countersign_mcp_connector::{McpFile, is_mcp};
use serde_json::{Value, json};

use super::{Config, address, base_url};

/// The keys that say where the store and its key are.
const STORE_KEYS: [&str; 5] = ["database", "database_env", "key_env", "key_file", "state"];

/// The `[[policy]]` keys whose effect is fully visible in the loaded policy.
const LOADED: [&str; 8] =
    ["name", "application", "builtin", "file", "folder", "settings", "limits", "monitor"];

impl Config {
    /// Whether every application's address is available. One may be in an unset environment variable.
    #[doc(hidden)]
    pub fn has_address(&self) -> bool {
        self.whole().applications().iter().all(Self::has_own_address)
    }

    fn has_own_address(&self) -> bool {
        self.application
            .as_ref()
            .is_some_and(|table| address::of_application(&self.file, table).is_ok())
            || self.has_child()
    }

    /// Whether an application's host is under `.invalid`, as in a draft. No such name resolves.
    #[doc(hidden)]
    pub fn has_placeholder_address(&self) -> bool {
        if self.has_several() {
            return self.views.iter().any(Self::has_placeholder_address);
        }
        let Ok(own) = self.file.json() else { return false };
        let [url, variable] = ["url", "url_env"].map(|key| own["application"][key].as_str());
        let url =
            url.map(String::from).or_else(|| std::env::var(variable?).ok()).unwrap_or_default();
        let rest = url.trim().split_once("://").map_or("", |it| it.1);
        let host = rest.split(['/', ':']).next().unwrap_or_default().trim_end_matches('.');
        host.rsplit('.').next().is_some_and(|it| it.eq_ignore_ascii_case("invalid"))
    }

    /// Refuses an application's placeholder address, to which no store should be bound.
    #[doc(hidden)]
    pub fn refuse_placeholder(&self) -> Result<(), ConfigError> {
        let found = self.applications().into_iter().find(Self::has_placeholder_address);
        found.map_or(Ok(()), |own| {
            let name = own.name().unwrap_or("the application");
            let message = format_args!("{name}'s address is a placeholder");
            Err(ConfigError::new(self.path(), message)
                .with_help(Some("give its own as `url` or `url_env`")))
        })
    }

    /// Whether the address is written in the file, which then identifies a single application.
    pub(crate) fn has_fixed_address(&self) -> bool {
        self.application.as_ref().is_some_and(|table| table.get_ref().variable().is_none())
    }

    /// Whether the address comes from an environment variable that is unset, as in CI.
    #[doc(hidden)]
    pub fn lacks_only_its_address(&self) -> bool {
        let variable = self.application.as_ref().and_then(|table| table.get_ref().variable());
        variable.is_some_and(|name| std::env::var_os(name).is_none())
    }

    /// The connector file's catalog, if it declares one.
    #[doc(hidden)]
    pub fn declared_catalog(&self) -> Result<Option<Arc<Catalog>>, ConfigError> {
        let declared =
            || Ok(self.connector_file()?.as_ref().map(catalog_of).transpose()?.flatten());
        match &self.connectors {
            Some(read) => read.declared.get_or_init(declared).clone(),
            None => declared(),
        }
    }

    /// The entities of the connector file's look-ups, which the file need not name.
    #[doc(hidden)]
    pub fn lookup_entities(&self) -> Result<connectors::LookupEntities, ConfigError> {
        match self.connector_file()? {
            Some(file) if is_mcp(&file)? => McpFile::read(&file)?.lookup_entities(),
            Some(file) => connectors::lookup_entities(&file),
            None => Ok(Default::default()),
        }
    }

    /// Refuses an account, a switch or an observer that would stop a start, whatever the addresses.
    #[doc(hidden)]
    pub fn check_offline(&self) -> Result<(), ConfigError> {
        if let Some(connector) = self.connector_file()? {
            self.check_connector(&connector, self.declared_catalog()?.as_deref())?;
        }
        self.views.iter().try_for_each(Self::check_offline)?;
        self.check_observer()
    }

    /// This file and the connector file as JSON, with the `[[policy]]` tables summarised.
    #[doc(hidden)]
    pub fn documents(&self) -> Result<[Value; 2], ConfigError> {
        let mut own = self.without_policies()?;
        [own["(pinned)"], own["(policy)"]] = self.summarise_policy_tables()?;
        Ok([own, self.connector_file()?.map_or(Ok(json!({})), |file| file.json())?])
    }

    /// The part of this file that a reload does not apply.
    pub(crate) fn fixed_at_start(&self) -> Result<Value, ConfigError> {
        let mut document = self.without_policies()?;
        document.as_object_mut().and_then(|members| members.remove("trust"));
        Ok(document)
    }

    /// A digest of everything that needs a restart: part of this file, and the connector files.
    ///
    /// It goes in the audit log, so it omits the store's settings, which may contain a password.
    #[doc(hidden)]
    pub fn set_up_digest(&self) -> Result<Digest, ConfigError> {
        if let Some(whole) = &self.whole {
            return whole.set_up_digest();
        }
        let mut own = self.fixed_at_start()?;
        if let Some(members) = own.as_object_mut() {
            members.retain(|key, _| !STORE_KEYS.contains(&key.as_str()));
        }
        // A Rust host that supplies its own application or observer needs no connector file.
        let each = [self].into_iter().chain(&self.views);
        let files = each.flat_map(|it| [it.connector_file(), it.observers_file()]);
        let files = files.map(|file| json!(file.ok().flatten().and_then(|it| it.json().ok())));
        let mut all = Value::from_iter([own].into_iter().chain(files));
        all.sort_all_objects();
        Ok(Digest::of(all.to_string()))
    }

    /// Summarises the enforced `[[policy]]` tables, under keys such as `refunds.wasm digest`.
    /// Returns which digests are pinned (not their values), and the other keys not in [`LOADED`].
    fn summarise_policy_tables(&self) -> Result<[Value; 2], ConfigError> {
        let (mut pinned, mut others) = (json!({}), json!({}));
        let document = self.file.json()?;
        let tables = document["policy"].as_array().into_iter().flatten();
        for table in tables.filter(|table| table["monitor"] != true) {
            let name =
                ["name", "builtin", "file", "folder"].iter().find_map(|key| table[key].as_str());
            // An application's policy may be of the same component as one that covers all.
            let owner = table["application"].as_str().filter(|_| table["name"].is_null());
            let name = name.unwrap_or_default();
            let name = owner.map_or(name.into(), |owner| scope::qualified(owner, name));
            for (key, value) in table.as_object().into_iter().flatten() {
                let label = format!("{name} {key}");
                match key.as_str() {
                    "digest" | "settings_digest" => pinned[label] = true.into(),
                    key if !LOADED.contains(&key) => others[label] = value.clone(),
                    _ => {}
                }
            }
        }
        Ok([pinned, others])
    }

    /// Refuses a reload from a file that has lost an application, as by truncation or a new name.
    /// The running one would lose the policies that name it.
    pub(crate) fn check_reloadable(&self, running: &Self) -> Result<(), ConfigError> {
        if self.application.is_none() && running.application.is_some() {
            return Err(ConfigError::new(self.file.path(), "has no [application] table"));
        }
        let is_lost = |name: &&str| self.application_names().all(|it| it != *name);
        running.application_names().find(is_lost).map_or(Ok(()), |name| {
            let message = format_args!("has no [applications.{name}] table, which takes a restart");
            Err(ConfigError::new(self.file.path(), message))
        })
    }

    fn without_policies(&self) -> Result<Value, ConfigError> {
        let mut document = self.file.json()?;
        document.as_object_mut().and_then(|members| members.remove("policy"));
        // The address may be a secret. A review still sees that it has changed.
        if let Some(url) = document.pointer_mut("/notify/url") {
            *url = Digest::of_json(url).to_string().into();
        }
        Ok(document)
    }

    #[doc(hidden)]
    pub fn connector_file(&self) -> Result<Option<TomlFile>, ConfigError> {
        if let Some(read) = &self.connectors {
            return read.application.clone();
        }
        let read = |table: &toml::Spanned<super::ApplicationTable>| {
            self.file.named(&table.get_ref().connector, TomlFile::read)
        };
        self.application.as_ref().map(read).transpose()
    }
}

/// The catalog that a connector `file` declares. It uses a placeholder address and sends nothing.
pub fn catalog_of(file: &TomlFile) -> Result<Option<Arc<Catalog>>, ConfigError> {
    let nowhere =
        base_url("http://application.invalid").map_err(|it| ConfigError::new(file.path(), it))?;
    if is_mcp(file)? {
        return McpFile::read(file)?.catalog(&nowhere).map(Some);
    }
    Ok(connectors::load(file, &nowhere.clone().into(), &nowhere, &Limits::default())?.1)
}
