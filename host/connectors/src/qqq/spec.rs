//! The connector file: facts that QQQ's metadata does not include.

use std::collections::BTreeMap;
use std::time::Duration;

use countersign_core::catalog::{Sentence, Takes};
use countersign_core::policy::Facts;
use countersign_core::refusal::Refusal;
use countersign_engine::connector::Identity;
use countersign_files::{ConfigError, TomlFile};
use serde::Deserialize;
use serde_json::Value;

use super::fields::text;
use crate::Connector;

/// Metadata includes permissions, so this bounds how stale they can be.
const MAX_CACHE_SECONDS: u64 = 60;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Spec {
    #[serde(rename = "connector")]
    _connector: Connector,
    cache_seconds: Option<u64>,
    pub(super) whoami: Whoami,
    #[serde(default)]
    pub(super) tables: BTreeMap<String, TableSpec>,
    #[serde(default)]
    pub(super) processes: BTreeMap<String, ProcessSpec>,
    #[serde(default)]
    pub(super) possible_values: Sources,
}

/// Maps possible-value sources to tables. QQQ's metadata gives only a source's name.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Sources {
    /// The sources that are fixed lists, and hold no record's data.
    enums: Vec<String>,
    /// The table of each source that is not named after it.
    tables: BTreeMap<String, String>,
}

impl Sources {
    /// The table whose whitelist governs `source`. An undeclared source counts as a table's name.
    pub(super) fn table_of<'a>(&'a self, source: &'a String) -> Option<&'a String> {
        self.tables.get(source).or(Some(source).filter(|source| !self.enums.contains(source)))
    }
}

/// JSON Pointers into the values of a session.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Whoami {
    id: String,
    name: Option<String>,
    tenant: Option<String>,
    roles: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct TableSpec {
    pub(super) title: Option<String>,
    pub(super) for_policies: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ProcessSpec {
    pub(super) description: Option<String>,
    pub(super) sentence: Option<Sentence>,
    pub(super) context: Vec<String>,
    pub(super) irreversible: bool,
    pub(super) takes: Option<Takes>,
    pub(super) watched: Vec<String>,
    pub(super) backend_inputs: Vec<String>,
    pub(super) denied_channels: Vec<String>,
    pub(super) owner: Option<String>,
    pub(super) data_access: Option<String>,
}

impl Spec {
    pub(super) fn read(file: &TomlFile) -> Result<Self, ConfigError> {
        let spec: Self = file.parse()?;
        if spec.cache_seconds > Some(MAX_CACHE_SECONDS) {
            let message = format_args!("metadata is kept for at most {MAX_CACHE_SECONDS} seconds");
            return Err(file.error_at("/cache_seconds", message));
        }
        let Whoami { id, name, tenant, roles } = &spec.whoami;
        let pointers = [
            ("id", Some(id)),
            ("name", name.as_ref()),
            ("tenant", tenant.as_ref()),
            ("roles", roles.as_ref()),
        ];
        match pointers.iter().find(|(_, it)| it.is_some_and(|it| !it.starts_with('/'))) {
            Some((key, _)) => Err(file
                .error_at(&format!("/whoami/{key}"), "this is not a JSON Pointer")
                .with_help(Some("begin it with a slash, as in `/user/id`"))),
            None => Ok(spec),
        }
    }

    pub(super) fn cache_lifetime(&self) -> Duration {
        Duration::from_secs(self.cache_seconds.unwrap_or(MAX_CACHE_SECONDS / 2))
    }
}

impl Whoami {
    /// The identity in a session's `values`. A declared id, tenant or role list must be present.
    pub(super) fn identity(&self, values: &Value) -> Result<Identity, Refusal> {
        let lacking =
            || Refusal::unusable_reply("The session lacks a value that the connector file names.");
        let scalar = |pointer: &String| {
            values.pointer(pointer).and_then(text).filter(|it| !it.is_empty()).ok_or_else(lacking)
        };
        let id = scalar(&self.id)?;
        let name = self.name.as_ref().and_then(|it| scalar(it).ok()).unwrap_or_else(|| id.clone());
        let mut facts = Facts::default();
        facts.tenant = self.tenant.as_ref().map(scalar).transpose()?;
        if let Some(pointer) = &self.roles {
            let roles = values.pointer(pointer).and_then(Value::as_array).ok_or_else(lacking)?;
            facts.roles = roles.iter().map(text).collect::<Option<_>>().ok_or_else(lacking)?;
        }
        Ok(Identity::new(id, name, facts))
    }
}
