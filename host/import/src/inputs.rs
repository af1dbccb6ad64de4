//! Converts a schema to a process's input.

use serde_json::{Map, Value, json};

use super::lines::sparse;
use super::names::is_plain;
use super::schema::{Kind, Schema};
use crate::heuristics;

/// The maximum nesting of lists and objects. It also bounds a recursive schema.
const MAX_DEPTH: usize = 4;

/// Converts schemas to inputs, visiting at most `budget` schemas.
pub(super) struct Typing<'a> {
    /// Whether a name could make a request run as someone else.
    pub(super) forbids: &'a dyn Fn(&str) -> bool,
    /// The words of the route.
    pub(super) place: &'a [String],
    pub(super) budget: usize,
    /// Whether the application merges free-form JSON into a field, which a card would not show.
    pub(super) merges: bool,
    /// Whether every member is required, because the application would clear one that is left out.
    pub(super) is_whole: bool,
    /// Whether to keep optional objects. A tool's schema has only what it takes, whereas a route's
    /// often repeats a whole record.
    pub(super) is_exhaustive: bool,
    /// Whether the value is sent as JSON, in which 5 is not "5". A query or a form has only text.
    pub(super) is_json: bool,
    /// The members found that seem to name a person or a tenant.
    pub(super) identities: Vec<String>,
}

impl Typing<'_> {
    /// The input for the value called `name`. `None` if no input type can describe it.
    pub(super) fn input(
        &mut self,
        name: &str,
        schema: &Schema<'_>,
        required: bool,
    ) -> Option<Value> {
        self.within(name, schema, required, 0)
    }

    fn within(
        &mut self,
        name: &str,
        schema: &Schema<'_>,
        required: bool,
        depth: usize,
    ) -> Option<Value> {
        self.budget = self.budget.checked_sub(1).filter(|_| depth < MAX_DEPTH)?;
        let is_free = schema.is_free_form() || (self.is_json && schema.has_several_scalar_types());
        let mut input = match schema.kind() {
            _ if heuristics::is_secret(name, schema, self.place) => json!({"type": "password"}),
            _ if is_free && self.merges => return None,
            _ if is_free => json!({"type": "json"}),
            Kind::Text => match schema.choices() {
                Some(choices) => json!({"choices": choices}),
                None => json!({"max_length": schema.bound("maxLength").filter(|&it| it > 0)}),
            },
            kind @ (Kind::Integer | Kind::Decimal) => {
                let [min, max] = schema.range();
                json!({"type": kind.declared(), "min": min, "max": max})
            }
            Kind::List => {
                // A list's items replace the old ones, so nothing of those could be kept.
                let is_whole = std::mem::take(&mut self.is_whole);
                let item = self.within(name, &schema.item(), false, depth + 1);
                self.is_whole = is_whole;
                json!({"items": short(item?)})
            }
            Kind::Object => json!({"members": self.members(schema, depth + 1)?}),
            Kind::File | Kind::Unknown => return None,
            kind => json!({"type": kind.declared()}),
        };
        (input["required"], input["nullable"]) = (required.into(), schema.nullable.into());
        Some(sparse(input))
    }

    /// An object is sent whole, so its members keep their names. An optional one may be left out.
    fn members(&mut self, object: &Schema<'_>, depth: usize) -> Option<Map<String, Value>> {
        let (required, mut members) = (object.required(), Map::new());
        let mut properties = object.properties(self.budget);
        if required.iter().any(|name| !properties.contains_key(name)) {
            return None;
        }
        properties.retain(|_, schema| !schema.is("readOnly"));
        properties.sort_by_key(|name, it| (!required.contains(name), !it.kind().is_scalar()));
        for (name, schema) in properties {
            let is_required = required.contains(&name) || (self.is_whole && !(self.forbids)(name));
            let is_wanted = is_required
                || self.is_exhaustive
                || schema.is_free_form()
                || schema.each().kind() != Kind::Object;
            let member = (is_plain(name) && is_wanted && !(self.forbids)(name))
                .then(|| self.within(name, &schema, is_required, depth));
            match member.flatten() {
                Some(member) => {
                    self.identities.extend(heuristics::is_identity(name).then(|| name.into()));
                    members.insert(name.into(), member);
                }
                None if is_required => return None,
                None => {}
            }
        }
        (!members.is_empty()).then_some(members)
    }
}

/// The name of `input`'s type, if that is all that it says.
pub(super) fn short(input: Value) -> Value {
    match input.as_object() {
        Some(table) if table.is_empty() => "text".into(),
        Some(table) if table.len() == 1 && table.contains_key("type") => input["type"].clone(),
        _ => input,
    }
}
