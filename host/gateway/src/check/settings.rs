//! Names in the `standard` policy's settings that the connector does not declare.
//!
//! The policy cannot know them to be wrong, and a limit on a misspelt process would limit nothing.

use countersign_core::catalog::{Catalog, Entity};
use countersign_sandbox::Policy;
use serde_json::Value;

use super::Remark;
use crate::config::did_you_mean;

pub(super) fn unknown_names(policy: &Policy, catalog: &Catalog) -> Vec<Remark> {
    let mut names = Names { policy: policy.name(), catalog, unknown: Vec::new() };
    if policy.manifest().name != "standard" {
        return Vec::new();
    }
    let settings = policy.settings();
    for name in items(&settings["reviewed"]).filter_map(Value::as_str) {
        names.expect("reviewed", name, "a process", catalog.processes().map(|it| &it.name));
    }
    for name in items(&settings["writable"]).filter_map(Value::as_str) {
        names.entity("writable", name);
    }
    names.whitelist("fields", &settings["fields"]);
    for (role, own) in members(&settings["roles"]) {
        names.whitelist(&format!("roles.{role}.fields"), &own["fields"]);
    }
    for (index, limit) in items(&settings["limits"]).enumerate() {
        names.limit(&format!("limits[{index}]"), limit);
    }
    names.unknown
}

struct Names<'a> {
    policy: &'a str,
    catalog: &'a Catalog,
    unknown: Vec<Remark>,
}

impl<'a> Names<'a> {
    fn whitelist(&mut self, place: &str, entities: &Value) {
        for (name, fields) in members(entities) {
            let Some(entity) = self.entity(place, name) else { continue };
            for (field, _) in members(fields) {
                let known = entity.fields.iter().map(|it| &it.name);
                self.expect(
                    &format!("{place}.{name}"),
                    field,
                    &format!("a field of `{name}`"),
                    known,
                );
            }
        }
    }

    fn limit(&mut self, place: &str, limit: &Value) {
        let (catalog, name) = (self.catalog, limit["process"].as_str().unwrap_or_default());
        self.expect(place, name, "a process", catalog.processes().map(|it| &it.name));
        let Some(process) = catalog.process(name) else { return };
        let first_step = |key: &str| limit[key].as_str()?.split('/').nth(1);
        if let Some(input) = first_step("input") {
            let known = process.inputs().iter().map(|it| &it.name);
            self.expect(place, input, &format!("an input of `{name}`"), known);
        }
        let entity = process.entity.as_deref().and_then(|entity| catalog.entity(entity));
        let given = entity.iter().flat_map(|it| &it.fields).filter(|it| it.for_policies);
        for field in ["field", "max_field"].into_iter().filter_map(first_step) {
            let what = "a field that is declared `for_policies`";
            self.expect(place, field, what, given.clone().map(|it| &it.name));
        }
    }

    fn entity(&mut self, place: &str, name: &str) -> Option<&'a Entity> {
        let catalog = self.catalog;
        self.expect(place, name, "an entity", catalog.entities().map(|it| &it.name));
        catalog.entity(name)
    }

    fn expect<'k>(
        &mut self,
        place: &str,
        name: &str,
        what: &str,
        known: impl Iterator<Item = &'k String>,
    ) {
        let known: Vec<_> = known.map(String::as_str).collect();
        if !known.contains(&name) {
            let hint = did_you_mean(name, known).map(|it| format!("; {it}")).unwrap_or_default();
            let (subject, message) =
                (format!("{}: {place}", self.policy), format!("`{name}` is not {what}{hint}"));
            self.unknown.push(Remark::new("unknown_name", subject, message));
        }
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn members(table: &Value) -> impl Iterator<Item = (&String, &Value)> {
    table.as_object().into_iter().flatten()
}
