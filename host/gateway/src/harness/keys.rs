//! The keys that a reply or a card could have. `"{absent}"` on any other could never fail.

use std::collections::BTreeSet;

use countersign_core::catalog::{Catalog, Input, Kind};
use serde_json::Value;

use super::format::{Action, Reply, Step};
use crate::config::did_you_mean;

/// The gateway's own keys that are there only at times.
const OPTIONAL: &str = "address answer answered_at answered_by budget card choices count created \
    data default depends_on description entity evidence fault filter form id impacts job key keys \
    list list_url meaning message more next_cursor observations observed_at observer pauses_at \
    plan_id policy possible_values reason receipt_at records refusal renews_at required revision \
    rows rule run runs_as_job screen source targets unavailable url versions";

/// The keys that a scenario's steps have given, and those in its canned replies.
#[derive(Default)]
pub(super) struct SeenKeys(BTreeSet<String>);

impl SeenKeys {
    pub(super) fn note(&mut self, value: &Value) {
        match value {
            Value::Array(items) => items.iter().for_each(|it| self.note(it)),
            Value::Object(members) => {
                self.0.extend(members.keys().cloned());
                members.values().for_each(|it| self.note(it));
            }
            _ => {}
        }
    }

    pub(super) fn note_replies(&mut self, replies: &[Reply]) {
        let bodies = replies.iter().filter_map(|it| serde_json::from_slice::<Value>(&it.body).ok());
        bodies.for_each(|body| self.note(&body));
    }

    /// Complains of the first key that `step` expects to be absent and that nothing could have.
    pub(super) fn unknown_in(&self, step: &Step, catalog: &Catalog) -> Option<String> {
        let absent = step.expect.absent_keys();
        if absent.is_empty() {
            return None;
        }
        let mut known = declared(&step.action, catalog);
        known.extend(OPTIONAL.split_whitespace().chain(self.0.iter().map(String::as_str)));
        let key = absent.into_iter().find(|key| !known.contains(key))?;
        let hint = did_you_mean(key, known).map(|it| format!("; {it}")).unwrap_or_default();
        Some(format!("nothing here has a key `{key}`, so it would always be absent{hint}"))
    }
}

/// The fields of what a read tool returns; for any other step, every field, input and filter.
fn declared<'a>(action: &Action, catalog: &'a Catalog) -> BTreeSet<&'a str> {
    let tool = match action {
        Action::Call { tool, .. } => catalog.tool(tool),
        _ => None,
    };
    let is_read = |entity: &String| {
        tool.is_none_or(|tool| tool.entity == *entity || tool.related.contains(entity))
    };
    let fields = catalog.entities().filter(|it| is_read(&it.name)).flat_map(|it| &it.fields);
    let mut names: BTreeSet<_> = fields.map(|field| field.name.as_str()).collect();
    for process in catalog.processes().filter(|_| tool.is_none()) {
        let inputs = process.screens.iter().flat_map(|screen| &screen.inputs);
        let filters = process.filters.iter().map(|filter| &filter.input);
        inputs.chain(filters).for_each(|input| add_input(input, &mut names));
    }
    names
}

fn add_input<'a>(input: &'a Input, names: &mut BTreeSet<&'a str>) {
    names.insert(&input.name);
    let mut kind = &input.kind;
    while let Kind::List(item) = kind {
        kind = item;
    }
    if let Kind::Object(members) = kind {
        members.iter().for_each(|member| add_input(member, names));
    }
}
