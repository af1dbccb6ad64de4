//! The settings of the `standard` policy, whose names the gateway checks against the catalog.

use countersign_files::TomlFile;
use countersign_files::document::{Document, Node};
use countersign_sandbox::Policy;
use serde_json::Value;

#[derive(Clone)]
pub struct StandardSettings {
    document: Document,
    /// The patterns that it bars by default.
    pub barred_by_default: Value,
    pub monitor: bool,
}

impl StandardSettings {
    /// `None` unless `policy` is the standard one, under any name. `file` is its settings file.
    pub fn of(policy: &Policy, file: Option<TomlFile>, monitor: bool) -> Option<Self> {
        let manifest = Some(policy.manifest()).filter(|it| it.name == "standard")?;
        let json = policy.settings().clone();
        let unbarred = &manifest.settings_schema["properties"]["unbarred"];
        Some(Self {
            document: Document { json, ..Document::unread(policy.name(), file) },
            barred_by_default: unbarred["items"]["enum"].clone(),
            monitor,
        })
    }

    pub fn top(&self) -> Node<'_> {
        self.document.top()
    }

    /// The reviewed list, and QQQ's names for the two bulk actions of each writable table.
    pub fn granted_processes(&self) -> Vec<String> {
        let names = |key| self.top().get(key).texts().into_iter().map(|(name, _)| name);
        let bulk = |table| ["bulkEdit", "bulkDelete"].map(|action| format!("{table}.{action}"));
        names("reviewed").map(String::from).chain(names("writable").flat_map(bulk)).collect()
    }

    pub fn granted_entities(&self) -> Vec<String> {
        let (writable, shown) = (self.top().get("writable"), self.top().get("fields"));
        writable.texts().into_iter().chain(shown.members()).map(|(name, _)| name.into()).collect()
    }
}
