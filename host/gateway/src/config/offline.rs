//! Reading a set-up where its application cannot be reached, as in a review.

use std::sync::Arc;

use countersign_connectors as connectors;
use countersign_core::catalog::Catalog;
use countersign_core::digest::Digest;
use countersign_core::limits::Limits;
use countersign_files::{ConfigError, TomlFile};
use serde_json::{Value, json};

use super::{Config, address, base_url};

/// The keys that say where the store and its key are.
const OF_THE_STORE: [&str; 5] = ["database", "database_env", "key_env", "key_file", "state"];

/// The keys of a `[[policy]]` table whose whole effect is in the policy that it loads.
const LOADED: [&str; 7] = ["name", "builtin", "file", "folder", "settings", "limits", "monitor"];

impl Config {
    /// Whether the application's address is known here. It may be in a variable that is not set.
    #[doc(hidden)]
    pub fn has_address(&self) -> bool {
        self.application
            .as_ref()
            .is_some_and(|table| address::of_application(&self.file, table).is_ok())
    }

    /// Whether the file itself holds the address, and so stands for one application.
    pub(crate) fn has_fixed_address(&self) -> bool {
        self.application.as_ref().is_some_and(|table| table.get_ref().variable().is_none())
    }

    /// Whether its address is in a variable that is not set here, as in a repository's checks.
    #[doc(hidden)]
    pub fn lacks_only_its_address(&self) -> bool {
        let variable = self.application.as_ref().and_then(|table| table.get_ref().variable());
        variable.is_some_and(|name| std::env::var_os(name).is_none())
    }

    /// What the connector file declares, if there is one and it declares anything.
    #[doc(hidden)]
    pub fn declared_catalog(&self) -> Result<Option<Arc<Catalog>>, ConfigError> {
        Ok(self.connector_file()?.as_ref().map(catalog_of).transpose()?.flatten())
    }

    /// This file without its policies, and the connector file.
    #[doc(hidden)]
    pub fn documents(&self) -> Result<[Value; 2], ConfigError> {
        let mut own = self.without_policies()?;
        [own["(pinned)"], own["(policy)"]] = self.beside_policies()?;
        Ok([own, self.connector_file()?.map_or(Ok(json!({})), |file| file.json())?])
    }

    /// All of this file that a reload does not apply.
    pub(crate) fn fixed_at_start(&self) -> Result<Value, ConfigError> {
        let mut document = self.without_policies()?;
        document.as_object_mut().and_then(|members| members.remove("trust"));
        Ok(document)
    }

    /// A digest of all that takes a restart: that part of this file, and the connector files.
    ///
    /// It goes in the log, so it leaves out the way to the store, which may hold a password.
    #[doc(hidden)]
    pub fn set_up_digest(&self) -> Result<Digest, ConfigError> {
        let mut own = self.fixed_at_start()?;
        if let Some(members) = own.as_object_mut() {
            members.retain(|key, _| !OF_THE_STORE.contains(&key.as_str()));
        }
        // A Rust host may bring its own application or observer, and then needs no such file.
        let files = [self.connector_file(), self.observers_file()];
        let [connector, observer] = files.map(|file| file.ok().flatten()?.json().ok());
        let mut all = json!([own, connector, observer]);
        all.sort_all_objects();
        Ok(Digest::of(all.to_string()))
    }

    /// What else the tables of the policies in force say, under keys such as `refunds.wasm digest`:
    /// which digests are pinned, whatever they are pinned to, and then every other key.
    fn beside_policies(&self) -> Result<[Value; 2], ConfigError> {
        let (mut pinned, mut others) = (json!({}), json!({}));
        let document = self.file.json()?;
        let tables = document["policy"].as_array().into_iter().flatten();
        for table in tables.filter(|table| table["monitor"] != true) {
            let name =
                ["name", "builtin", "file", "folder"].iter().find_map(|key| table[key].as_str());
            for (key, value) in table.as_object().into_iter().flatten() {
                let label = format!("{} {key}", name.unwrap_or_default());
                match key.as_str() {
                    "digest" | "settings_digest" => pinned[label] = true.into(),
                    key if !LOADED.contains(&key) => others[label] = value.clone(),
                    _ => {}
                }
            }
        }
        Ok([pinned, others])
    }

    /// Refuses to stand in for `running` if it could not have started a gateway itself, as when
    /// the file was cut off.
    pub(crate) fn can_follow(&self, running: &Self) -> Result<(), ConfigError> {
        if self.application.is_none() && running.application.is_some() {
            return Err(ConfigError::new(self.file.path(), "has no [application] table"));
        }
        Ok(())
    }

    fn without_policies(&self) -> Result<Value, ConfigError> {
        let mut document = self.file.json()?;
        document.as_object_mut().and_then(|members| members.remove("policy"));
        Ok(document)
    }

    /// The connector file, if the configuration names one.
    pub(crate) fn connector_file(&self) -> Result<Option<TomlFile>, ConfigError> {
        let read = |table: &toml::Spanned<super::ApplicationTable>| {
            self.file.named(&table.get_ref().connector, TomlFile::read)
        };
        self.application.as_ref().map(read).transpose()
    }
}

/// What a connector `file` declares. Its links lead nowhere, and nothing is ever sent.
pub fn catalog_of(file: &TomlFile) -> Result<Option<Arc<Catalog>>, ConfigError> {
    let nowhere =
        base_url("http://application.invalid").map_err(|it| ConfigError::new(file.path(), it))?;
    Ok(connectors::load(file, &nowhere, &nowhere, &Limits::default())?.1)
}
