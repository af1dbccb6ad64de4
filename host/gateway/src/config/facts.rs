//! Where a person's tenant, roles, permissions and attributes come from. Each has one source.

use std::collections::BTreeMap;
use std::sync::Arc;

use countersign_core::policy::Facts;
use serde::Deserialize;

use super::{ConfigError, TomlFile};
use crate::connectors::Identity;

/// The `[facts]` table.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Sources {
    tenant: Source,
    roles: Source,
    permissions: Source,
    attributes: Source,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Source {
    #[default]
    Application,
    Configuration,
}

/// The sources, and the `[people.<id>]` tables that serve as one.
#[derive(Clone, Debug)]
pub(crate) struct ConfiguredFacts {
    sources: Sources,
    people: BTreeMap<String, Facts>,
}

impl ConfiguredFacts {
    /// Refuses a fact that would be ignored, since its author believes that it holds.
    pub(super) fn new(
        file: &TomlFile,
        sources: Sources,
        people: BTreeMap<String, Facts>,
    ) -> Result<Self, ConfigError> {
        for (id, facts) in &people {
            let given = [
                ("tenant", sources.tenant, facts.tenant.is_some()),
                ("roles", sources.roles, !facts.roles.is_empty()),
                ("permissions", sources.permissions, !facts.permissions.is_empty()),
                ("attributes", sources.attributes, !facts.attributes.is_empty()),
            ];
            if let Some((fact, ..)) =
                given.iter().find(|it| matches!(it, (_, Source::Application, true)))
            {
                let pointer =
                    format!("/people/{}/{fact}", id.replace('~', "~0").replace('/', "~1"));
                return Err(file
                    .error_at(&pointer, format_args!("`{fact}` is read from the application"))
                    .with_help(Some(format_args!(
                        "put `{fact} = \"configuration\"` under [facts]"
                    ))));
            }
        }
        Ok(Self { sources, people })
    }

    /// `identity`, with each fact taken from its own source alone.
    pub(crate) fn apply(&self, identity: Identity) -> Identity {
        fn take<T>(source: Source, fact: &mut T, configured: T) {
            if source == Source::Configuration {
                *fact = configured;
            }
        }
        let configured = self.people.get(&identity.id).cloned().unwrap_or_default();
        let mut facts = Arc::unwrap_or_clone(identity.facts);
        take(self.sources.tenant, &mut facts.tenant, configured.tenant);
        take(self.sources.roles, &mut facts.roles, configured.roles);
        take(self.sources.permissions, &mut facts.permissions, configured.permissions);
        take(self.sources.attributes, &mut facts.attributes, configured.attributes);
        Identity::new(identity.id, identity.name, facts)
    }
}
