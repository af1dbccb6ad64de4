//! The settings of `standard`, as types. A key that they lack makes the comparison undecided.

use std::collections::{BTreeMap, BTreeSet};

use countersign_policy::{Policy, PolicySet, builtin};
use serde::Deserialize;
use serde_json::Value;

use crate::search::{Guard, Roles};

/// Whether `policy` is the built-in `standard`, by its bytes and not by its name.
pub fn is_standard(policy: &Policy) -> bool {
    builtin("standard") == Some(&policy.component()[..])
}

/// Keys of the settings that are compared together.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Area {
    Processes,
    Reserved,
    Restricted,
    Fields,
    Rows,
    Limits,
    Approvals,
}

impl Area {
    pub(crate) const ALL: [Self; 7] = [
        Self::Processes,
        Self::Reserved,
        Self::Restricted,
        Self::Fields,
        Self::Rows,
        Self::Limits,
        Self::Approvals,
    ];

    /// The area of a key at the top of the settings.
    pub fn of(key: &str) -> Option<Self> {
        Some(match key {
            "reviewed" | "writable" | "barred" | "unbarred" => Self::Processes,
            "reserved" => Self::Reserved,
            "restricted" => Self::Restricted,
            "fields" | "roles" => Self::Fields,
            "rows" => Self::Rows,
            "limits" => Self::Limits,
            "approvals" => Self::Approvals,
            _ => return None,
        })
    }
}

/// Treatments, by entity and then by field.
pub(crate) type Fields = BTreeMap<String, BTreeMap<String, String>>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Settings {
    pub reviewed: BTreeSet<String>,
    pub writable: BTreeSet<String>,
    /// Once read, it has the default patterns too, and all are in lower case.
    pub barred: BTreeSet<String>,
    unbarred: BTreeSet<String>,
    pub reserved: ReservedTable,
    pub restricted: Vec<Restriction>,
    pub fields: Fields,
    pub roles: BTreeMap<String, RoleTable>,
    pub rows: Vec<RowEntry>,
    pub limits: Vec<LimitEntry>,
    pub approvals: Vec<ApprovalEntry>,
}

impl Settings {
    /// The settings of each `standard` among `policies`. All of them must allow.
    pub(crate) fn of_each(policies: &PolicySet) -> Result<Vec<Self>, serde_json::Error> {
        policies.policies().iter().filter(|it| is_standard(it)).map(Self::of).collect()
    }

    fn of(policy: &Policy) -> Result<Self, serde_json::Error> {
        let mut settings = Self::deserialize(policy.settings())?;
        let defaults = barred_by_default(policy).filter(|it| !settings.unbarred.contains(*it));
        let added = settings.barred.iter().map(|it| it.to_lowercase());
        settings.barred = defaults.map(String::from).chain(added).collect();
        Ok(settings)
    }
}

pub(crate) fn barred_by_default(policy: &Policy) -> impl Iterator<Item = &str> {
    let listed = &policy.manifest().settings_schema["properties"]["unbarred"]["items"]["enum"];
    listed.as_array().into_iter().flatten().filter_map(Value::as_str)
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct ReservedTable {
    pub names: BTreeSet<String>,
    pub patterns: BTreeSet<String>,
    pub lookalikes: BTreeSet<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct RoleTable {
    pub fields: Fields,
}

#[derive(PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Restriction {
    pub kind: String,
    pub names: BTreeSet<String>,
    pub roles: Option<Roles>,
    pub profiles: Option<BTreeSet<String>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RowEntry {
    pub entity: String,
    roles: Option<Roles>,
    unless_roles: Option<Roles>,
    pub field: String,
    pub attribute: Option<String>,
    pub equals: Option<Fact>,
    pub keep: Option<Vec<Value>>,
    pub hide: Option<Vec<Value>>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Fact {
    Person,
    Tenant,
    Role,
}

impl RowEntry {
    pub(crate) fn guard(&self) -> Guard {
        Guard { roles: self.roles.clone(), unless: self.unless_roles.clone().unwrap_or_default() }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct LimitEntry {
    pub process: String,
    roles: Option<Roles>,
    unless_roles: Option<Roles>,
    pub max_records: Option<Value>,
    pub input: Option<String>,
    pub max: Option<Value>,
    pub max_field: Option<String>,
    pub field: Option<String>,
    pub refuse: Option<Vec<Value>>,
    pub related: Option<String>,
    pub max_sum: Option<Value>,
    pub window: Option<String>,
    pub hours: Option<HoursTable>,
}

impl LimitEntry {
    pub(crate) fn guard(&self) -> Guard {
        Guard { roles: self.roles.clone(), unless: self.unless_roles.clone().unwrap_or_default() }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ApprovalEntry {
    pub process: String,
    #[serde(default)]
    unless_roles: Roles,
    pub input: Option<String>,
    pub above: Option<Value>,
    pub role: Option<String>,
    #[serde(default)]
    pub passkey: bool,
}

impl ApprovalEntry {
    pub(crate) fn guard(&self) -> Guard {
        Guard { roles: None, unless: self.unless_roles.clone() }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct HoursTable {
    pub from: String,
    pub to: String,
    pub zone: String,
    pub days: Option<BTreeSet<String>>,
}
