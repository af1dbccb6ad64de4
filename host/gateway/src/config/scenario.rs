//! Builds a [`Config`] for a scenario that names no `countersign.toml`.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::Path;

use countersign_core::catalog::Catalog;
use countersign_core::limits::Limits;
use countersign_engine::conversation::Hosted;
use countersign_files::{ConfigError, TomlFile};
use serde::Deserialize;
use toml::Spanned;

use super::Config;
use super::budgets::{self, BudgetTable};
use super::conversation::ConversationTable;
use super::profiles::{self, ProfileTable};

/// The scenario files that define `[conversation]`, `[profiles]` and `[budgets]`, in the
/// configuration's format.
#[derive(Clone, Debug, Default)]
pub(crate) struct ScenarioTables {
    pub(crate) conversation: Option<TomlFile>,
    pub(crate) profiles: Option<TomlFile>,
    pub(crate) budgets: Option<TomlFile>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tables {
    conversation: ConversationTable,
    profiles: BTreeMap<Spanned<String>, ProfileTable>,
    budgets: BTreeMap<Spanned<String>, BudgetTable>,
}

/// `limits` for a gateway whose clock stands still.
pub(super) fn without_real_time(mut limits: Limits) -> Limits {
    // A scenario's faults never pass, so waiting would only delay the same outcome.
    limits.run_wait_seconds = 0;
    // The rate is measured in real time, in which a scenario's days pass in a moment.
    limits.calls_per_minute.get_or_insert(NonZeroU32::MAX);
    limits
}

impl Config {
    /// For the scenario at `path`: no policy yet, and every read tool of `catalog` switched on.
    pub(crate) fn for_scenario(
        path: &Path,
        catalog: &Catalog,
        limits: Limits,
        borrowed: &ScenarioTables,
    ) -> Result<Self, ConfigError> {
        let limits = without_real_time(limits);
        let tools_on = catalog.entities().map(|it| Spanned::new(0..0, it.name.clone())).collect();
        let mut config = Self { tools_on, limits, ..Self::of(TomlFile::decode(path, b"")?)? };
        if let Some(file) = &borrowed.conversation {
            // Relative paths and error locations refer to the file that defines the table.
            (config.conversation, config.file) =
                (file.parse::<Tables>()?.conversation, file.clone());
        }
        let mounts = config.mount(&Hosted::default(), Some(catalog))?;
        if let Some(file) = &borrowed.profiles {
            config.profiles = profiles::load(file, file.parse::<Tables>()?.profiles)?;
            Self { file: file.clone(), ..config.clone() }.check_profiles(&mounts, Some(catalog))?;
        }
        if let Some(file) = &borrowed.budgets {
            config.budgets =
                budgets::load(file, file.parse::<Tables>()?.budgets, &config.profiles)?;
        }
        Ok(config)
    }
}
