//! What a scenario has in place of `countersign.toml`.

use std::path::Path;
use std::sync::Arc;

use countersign_core::catalog::Catalog;
use toml::Spanned;

use super::policies::{Found, from_file, from_folder};
use super::{Config, ConfigError, Limits, TomlFile};

impl Config {
    /// For the scenario at `path`: no policy yet, and every read tool of `catalog` switched on.
    pub(crate) fn for_scenario(
        path: &Path,
        catalog: &Catalog,
        limits: Limits,
    ) -> Result<Self, ConfigError> {
        let tools_on = catalog.entities().map(|it| Spanned::new(0..0, it.name.clone())).collect();
        Ok(Self { tools_on, limits, ..Self::of(TomlFile::decode(path, b"")?)? })
    }
}

/// A policy's file or folder, read as a gateway reads it.
pub(crate) struct Shipped {
    pub(crate) component: Arc<[u8]>,
    pub(crate) settings: Option<TomlFile>,
}

impl Shipped {
    pub(crate) fn read(
        path: &Path,
        limits: &countersign_sandbox::Limits,
    ) -> Result<Self, ConfigError> {
        let read = if path.is_dir() { from_folder } else { from_file };
        let Found { component, settings, .. } = read(path, limits)?;
        Ok(Self { component, settings: settings? })
    }
}
