//! What the engines share: the rules' constants, and the few facts of a process that they need.

use std::collections::BTreeSet;

use countersign_core::catalog::Process;
use serde_json::Value;

/// The first that applies decides.
pub const VERDICTS: [&str; 9] = [
    "barred",
    "internal",
    "hidden",
    "unreachable",
    "not-writable",
    "no-permission",
    "not-reviewed",
    "beyond-a-card",
    "allow",
];

pub const BARRED: [&str; 19] = [
    "*api_key*",
    "*apikey*",
    "*credential*",
    "*password*",
    "*permission*",
    "*secret*",
    "*user_session*",
    "*usersession*",
    "role",
    "roles",
    "*_role",
    "*_roles",
    "*_role_*",
    "user_role*",
    "assistant_*",
    "audit*",
    "authentik_*",
    "webhooks_*",
    "worm_audit_*",
];

pub const BULK_ACTIONS: [&str; 2] = ["bulk_edit", "bulk_delete"];

pub const CARD_COMPONENTS: [&str; 7] = [
    "help_text",
    "edit_form",
    "view_form",
    "record_list",
    "bulk_edit_form",
    "validation_review_screen",
    "process_summary_results",
];

pub fn setting<'a>(settings: &'a Value, key: &str) -> impl Iterator<Item = &'a str> {
    settings[key].as_array().into_iter().flatten().filter_map(Value::as_str)
}

pub fn changed(process: &Process) -> impl Iterator<Item = &str> {
    process.entity.iter().chain(&process.creates).map(String::as_str)
}

/// What the screens hold, each thing once, so that an engine is given as little as it can be.
pub fn screens(process: &Process) -> [(&'static str, BTreeSet<&str>); 3] {
    let components = process.screens.iter().flat_map(|screen| &screen.components);
    let inputs = || process.screens.iter().flat_map(|screen| &screen.inputs);
    [
        ("components", components.map(String::as_str).collect()),
        ("kinds", inputs().map(|input| input.kind.name()).collect()),
        ("required_kinds", inputs().filter(|it| it.required).map(|it| it.kind.name()).collect()),
    ]
}
