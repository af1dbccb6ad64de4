//! `[pins]`: each tool's definition as it was reviewed.

use countersign_core::digest::Digest;
use countersign_files::{Place, did_you_mean, syntax};
use countersign_mcp_client::Tool;
use indexmap::IndexMap;
use serde_json::Value;

use super::Checked;
use super::table::Table;

/// The keywords with which a schema can name arguments outside its `properties`.
const OPENINGS: [&str; 5] = ["allOf", "anyOf", "oneOf", "patternProperties", "$ref"];

pub(crate) type Pins = IndexMap<String, Tool>;

pub(super) fn read(Table { members, place }: Table) -> Checked<Pins> {
    let each = members.into_iter().map(|(name, written)| {
        let place = place.at(&name);
        let wrong = "a pin is the tool's definition, as JSON in a string";
        let definition: Value =
            syntax::json(written.as_str().ok_or_else(|| place.error(wrong))?)
                .map_err(|error| place.error(format_args!("{wrong}: {}", error.message)))?;
        place.ensure(definition["name"] == *name, "this is the definition of another tool")?;
        Ok((name.clone(), Tool { name, digest: Digest::of_json(&definition), definition }))
    });
    each.collect()
}

/// Checks that `tool` is pinned, and that its schema takes arguments of these `names` and needs no other.
pub(super) fn check_call(pins: &Pins, tool: &str, names: &[&str], place: &Place) -> Checked {
    let pin = place.at("call").find(pins, tool, "a tool in [pins]")?;
    let schema = &pin.definition["inputSchema"];
    let is_open = OPENINGS.iter().any(|it| schema.get(it).is_some())
        || schema.get("additionalProperties").is_some_and(|it| *it != false);
    if let Some(known) = schema["properties"].as_object().filter(|it| !it.is_empty() && !is_open)
        && let Some(name) = names.iter().find(|name| !known.contains_key(**name))
    {
        let error = place.error(format_args!("`{tool}` has no argument `{name}`"));
        return Err(error.with_help(did_you_mean(name, known.keys().map(String::as_str))));
    }
    let mut required =
        schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    match required.find(|name| !names.contains(name)) {
        Some(name) => Err(place
            .error(format_args!("`{tool}` requires the argument `{name}`"))
            .with_help(Some("declare it in `inputs`, or fix it in `arguments`"))),
        None => Ok(()),
    }
}
