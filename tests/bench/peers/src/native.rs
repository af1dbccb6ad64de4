//! The rules compiled into the host: no engine, no translation and no isolation.

use std::collections::HashSet;

use countersign_core::catalog::{Process, Screen};
use countersign_core::policy::Subject;
use regex::Regex;

use crate::rules::{self, BARRED, BULK_ACTIONS, CARD_COMPONENTS, changed};
use crate::workload::Workload;

pub struct Native<'a> {
    subject: &'a Subject,
    barred: Regex,
    reviewed: HashSet<&'a str>,
    writable: HashSet<&'a str>,
}

impl<'a> Native<'a> {
    pub fn new(Workload { subject, settings, .. }: &'a Workload) -> anyhow::Result<Self> {
        Ok(Self {
            subject,
            barred: format!("(?i)^(?:{})$", BARRED.join("|").replace('*', ".*")).parse()?,
            reviewed: rules::setting(settings, "reviewed").collect(),
            writable: rules::setting(settings, "writable").collect(),
        })
    }

    pub fn decide(&self, process: &Process) -> &'static str {
        let Self { subject, barred, reviewed, writable } = self;
        let bulk_action = process.builtin.as_deref().is_some_and(|it| BULK_ACTIONS.contains(&it));
        if process.denied_channels.contains(&subject.channel)
            || changed(process).chain([&*process.name]).any(|name| barred.is_match(name))
        {
            "barred"
        } else if process.owner.as_deref() == Some("assistant")
            || process.data_access != "read_write"
        {
            "internal"
        } else if process.hidden && !bulk_action {
            "hidden"
        } else if !process.reachable {
            "unreachable"
        } else if changed(process).any(|entity| !writable.contains(entity)) {
            "not-writable"
        } else if process.permission.iter().any(|it| !subject.facts.permissions.contains(it)) {
            "no-permission"
        } else if !bulk_action && !reviewed.contains(&*process.name) {
            "not-reviewed"
        } else if process.screens.iter().any(is_beyond_a_card) {
            "beyond-a-card"
        } else {
            "allow"
        }
    }
}

fn is_beyond_a_card(screen: &Screen) -> bool {
    let mut kinds = screen.inputs.iter().map(|input| (input.kind.name(), input.required));
    kinds.any(|kind| matches!(kind, ("file", _) | ("password", true)))
        || screen.components.iter().any(|it| !CARD_COMPONENTS.contains(&it.as_str()))
}
