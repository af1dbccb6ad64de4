//! Reading a set-up where its application cannot be reached, as in a review.

use std::sync::Arc;

use countersign_core::catalog::Catalog;
use serde_json::{Value, json};

use super::{Config, ConfigError, Limits, TomlFile, address, base_url};
use crate::connectors;

impl Config {
    /// Whether the application's address is known here. It may be in a variable that is not set.
    pub(crate) fn has_address(&self) -> bool {
        self.application
            .as_ref()
            .is_some_and(|table| address::of_application(&self.file, table).is_ok())
    }

    /// What the connector file declares, if there is one and it declares anything.
    pub(crate) fn declared_catalog(&self) -> Result<Option<Arc<Catalog>>, ConfigError> {
        Ok(self.connector_file()?.as_ref().map(catalog_of).transpose()?.flatten())
    }

    /// This file without its policies, and the connector file.
    pub(crate) fn documents(&self) -> Result<[Value; 2], ConfigError> {
        Ok([
            self.without_policies()?,
            self.connector_file()?.map_or(Ok(json!({})), |file| file.json())?,
        ])
    }

    /// All of this file that a reload does not apply.
    pub(crate) fn fixed_at_start(&self) -> Result<Value, ConfigError> {
        let mut document = self.without_policies()?;
        document.as_object_mut().and_then(|members| members.remove("trust"));
        Ok(document)
    }

    fn without_policies(&self) -> Result<Value, ConfigError> {
        let mut document = self.file.json()?;
        document.as_object_mut().and_then(|members| members.remove("policy"));
        Ok(document)
    }

    fn connector_file(&self) -> Result<Option<TomlFile>, ConfigError> {
        let read = |table: &toml::Spanned<super::ApplicationTable>| {
            self.file.named(&table.get_ref().connector, TomlFile::read)
        };
        self.application.as_ref().map(read).transpose()
    }
}

/// What a connector `file` declares. Its links lead nowhere, and nothing is ever sent.
pub(crate) fn catalog_of(file: &TomlFile) -> Result<Option<Arc<Catalog>>, ConfigError> {
    let nowhere =
        base_url("http://application.invalid").map_err(|it| ConfigError::new(file.path(), it))?;
    Ok(connectors::load(file, &nowhere, &nowhere, &Limits::default())?.1)
}
