//! Rejects `"{absent}"` on a key that a reply or card can never have, since it could not fail.

use std::collections::BTreeSet;

use countersign_core::action::PROCESS_TOOLS;
use countersign_core::catalog::{Catalog, Input, Kind, ReadTool};
use countersign_files::did_you_mean;
use serde_json::Value;

use super::format::{Action, Reply, Step};
use super::outcome::StepResult;

/// The gateway's own optional keys.
const OPTIONAL: &str = "address answer answered_at answered_by budget can_leave_out cannot_be_undone card change changes choices count created \
    created_by creates cursor cursors example fields groups ids left_out nearest others_without_query \
    replaced total undoes data default depends_on description entity evidence fault filter form id impacts job key keys \
    list list_url meaning message more next_cursor observations observed_at observer pauses_at \
    plan_id policy possible_values reason receipt_at records refusal renews_at required revision \
    rows rule run runs_as_job screen source targets unavailable url versions";

/// The keys of a read tool's list. Its fields are beneath `rows`.
const LIST_KEYS: [&str; 8] =
    ["count", "cursor", "groups", "list_url", "more", "rows", "total", "unavailable"];

/// In a card or a process tool's reply, only these tables are keyed by the application's names.
const NAMED_BY_APPLICATION: [&str; 5] =
    ["data", "default", "evidence", "possible_values", "properties"];

#[derive(Default)]
pub(super) struct SeenKeys {
    /// The keys seen in step results, as (read tool if any, table path, key).
    given: BTreeSet<(Option<String>, String, String)>,
    /// The keys in canned replies, at any depth.
    canned: BTreeSet<String>,
}

impl SeenKeys {
    pub(super) fn note(&mut self, step: &Step, gave: &StepResult, catalog: &Catalog) {
        let tool = read_tool(&step.action, catalog).map(|it| &it.name);
        for (path, value) in gave.iter().filter(|(key, _)| *key == "reply" || *key == "card") {
            each_key(path, value, &mut |path, key| {
                self.given.insert((tool.cloned(), path.into(), key.into()));
            });
        }
    }

    pub(super) fn note_replies(&mut self, replies: &[Reply]) {
        for body in replies.iter().filter_map(|it| serde_json::from_slice::<Value>(&it.body).ok()) {
            each_key("", &body, &mut |_, key| {
                self.canned.insert(key.into());
            });
        }
    }

    /// Reports the first key that `step` expects to be absent from a table that cannot have it.
    pub(super) fn unknown_in(
        &self,
        step: &Step,
        gave: &StepResult,
        catalog: &Catalog,
    ) -> Option<String> {
        step.expect.absent_keys().into_iter().find_map(|(path, key)| {
            let known = self.possible(&step.action, gave, &path, catalog);
            if known.contains(key) {
                return None;
            }
            let hint = did_you_mean(key, known).map(|it| format!("; {it}")).unwrap_or_default();
            Some(format!("`{path}` never has a key `{key}`, so it would always be absent{hint}"))
        })
    }

    /// The keys that the table at `path` could have in the result of `action`.
    fn possible<'a>(
        &'a self,
        action: &Action,
        gave: &StepResult,
        path: &str,
        catalog: &'a Catalog,
    ) -> BTreeSet<&'a str> {
        let tool = read_tool(action, catalog);
        let name = tool.map(|it| &it.name);
        let here = self.given.iter().filter(|it| it.0.as_ref() == name && it.1 == path);
        let mut known: BTreeSet<_> = here.map(|it| it.2.as_str()).collect();
        let canned = self.canned.iter().map(String::as_str);
        let Some(tool) = tool.filter(|_| !gave.contains_key("code")) else {
            known.extend(OPTIONAL.split_whitespace());
            if may_hold_names(action, path, catalog) {
                known.extend(declared(catalog).into_iter().chain(canned));
            }
            return known;
        };
        let is_list = gave.get("reply").is_some_and(|it| it.get("list_url").is_some())
            || (tool.is_list() && gave.get("reply").is_some_and(|it| it.get("id").is_none()));
        if is_list && path == "reply" {
            return LIST_KEYS.into();
        }
        // A record's cursors are named after its fields.
        let path = path.strip_suffix(".cursors").unwrap_or(path);
        let is_own = path == if is_list { "reply.rows" } else { "reply" };
        let entities = if is_own { std::slice::from_ref(&tool.entity) } else { &tool.related[..] };
        let fields = entities.iter().filter_map(|it| catalog.entity(it)).flat_map(|it| &it.fields);
        known.extend(fields.map(|field| field.name.as_str()).chain(canned));
        known.insert("cursors");
        known
    }
}

fn read_tool<'a>(action: &Action, catalog: &'a Catalog) -> Option<&'a ReadTool> {
    match action {
        Action::Call { tool, .. } => catalog.tool(tool),
        _ => None,
    }
}

/// Whether the table at `path`, outside a read's rows, may be keyed by field or input names.
fn may_hold_names(action: &Action, path: &str, catalog: &Catalog) -> bool {
    let has_own_shape = matches!(action, Action::Call { tool, .. }
        if !PROCESS_TOOLS.contains(&tool.as_str()) && catalog.tool(tool).is_none());
    (has_own_shape && path.starts_with("reply"))
        || path.rsplit('.').next().is_some_and(|key| NAMED_BY_APPLICATION.contains(&key))
}

/// Visits each key in `value`, with the path of its table.
fn each_key(path: &str, value: &Value, visit: &mut dyn FnMut(&str, &str)) {
    match value {
        Value::Array(items) => items.iter().for_each(|it| each_key(path, it, visit)),
        Value::Object(members) => {
            for (key, inner) in members {
                visit(path, key);
                each_key(&format!("{path}.{key}"), inner, visit);
            }
        }
        _ => {}
    }
}

/// Every field, input and filter.
fn declared(catalog: &Catalog) -> BTreeSet<&str> {
    let fields = catalog.entities().flat_map(|it| &it.fields);
    let mut names: BTreeSet<_> = fields.map(|field| field.name.as_str()).collect();
    for process in catalog.processes() {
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
