//! The `[profiles]` tables.

use std::collections::BTreeMap;

use countersign_core::action::{ActionKind, OWN_TOOLS};
use countersign_core::catalog::Catalog;
use countersign_core::profile::{Base, Profile};
use countersign_core::text::is_tool_name;
use countersign_engine::conversation::Mounts;
use countersign_files::{ConfigError, TomlFile, did_you_mean};
use serde::Deserialize;
use toml::Spanned;

use super::Config;

/// The built-in profiles and the configured ones, by name.
pub(crate) type Profiles = BTreeMap<String, Profile>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ProfileTable {
    like: Option<Spanned<Base>>,
    approved_for_writes: Option<Spanned<bool>>,
    kinds: Option<Vec<ActionKind>>,
    tools: Option<Vec<String>>,
}

pub(super) fn load(
    file: &TomlFile,
    tables: BTreeMap<Spanned<String>, ProfileTable>,
) -> Result<Profiles, ConfigError> {
    let mut profiles = Profiles::from(Base::ALL.map(|(name, it)| (name.into(), Profile::new(it))));
    for (name, ProfileTable { like, approved_for_writes, kinds, tools }) in tables {
        if !is_tool_name(name.get_ref()) {
            return Err(file.error(name.span(), "a name is 1 to 64 letters, digits, `_` and `-`"));
        }
        let base = match (profiles.get(name.get_ref()), like) {
            (Some(built_in), None) => built_in.base,
            (None, Some(like)) => like.into_inner(),
            (Some(_), Some(like)) => {
                return Err(file.error(like.span(), "a built-in profile is like no other"));
            }
            (None, None) => {
                let help = did_you_mean(name.get_ref(), Base::ALL.map(|(name, _)| name));
                let message = "a new profile needs `like`: interactive, investigation or scheduled";
                return Err(file.error(name.span(), message).with_help(help));
            }
        };
        if let Some(approved) = approved_for_writes.as_ref().filter(|_| base != Base::Scheduled) {
            return Err(file.error(approved.span(), "only a scheduled profile takes this"));
        }
        let approved_for_writes = approved_for_writes.is_some_and(Spanned::into_inner);
        let tools = tools.map(FromIterator::from_iter);
        profiles.insert(name.into_inner(), Profile { base, approved_for_writes, kinds, tools });
    }
    Ok(profiles)
}

impl Config {
    /// Refuses a profile that names an unknown tool. Skipped unless the catalog is known at load.
    pub(super) fn check_profiles(
        &self,
        mounts: &Mounts,
        declared: Option<&Catalog>,
    ) -> Result<(), ConfigError> {
        let Some(declared) = declared else { return Ok(()) };
        let reads = declared.tools().map(|tool| &tool.name);
        let known = reads.chain(mounts.by_name.keys()).map(String::as_str).chain(OWN_TOOLS);
        let known: Vec<_> = known.collect();
        for (name, profile) in &self.profiles {
            if let Some(tool) =
                profile.tools.iter().flatten().find(|it| !known.contains(&it.as_str()))
            {
                let message = format_args!("there is no tool `{tool}`");
                let error = self.file.error_at(&format!("/profiles/{name}/tools"), message);
                let unowned =
                    "write an application's tool after its name, as in `shop__read_order`";
                let unowned = self.whole.is_some().then(|| unowned.into());
                return Err(error.with_help(did_you_mean(tool, known).or(unowned)));
            }
        }
        Ok(())
    }
}
