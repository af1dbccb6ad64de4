//! Validates settings against their policy's JSON Schema, and also rejects unknown keys.

use countersign_core::pointer::child;
use jsonschema::error::ValidationErrorKind;
use serde_json::Value;

use crate::wire::BadSetting;

/// The first fault in `settings`, if there is one. Fails when the schema is itself at fault.
pub(crate) fn first_fault(schema: &Value, settings: &Value) -> Result<Option<BadSetting>, String> {
    let validator = jsonschema::validator_for(schema)
        .map_err(|error| format!("the schema of its settings is not valid: {error}"))?;
    // A misspelt key goes first, as it is often why a required one is missing.
    Ok(unknown_key(schema, vec![schema], settings, "").or_else(|| {
        let error = validator.validate(settings).err()?;
        let place = error.instance_path().as_str();
        let pointer = match error.kind() {
            ValidationErrorKind::AdditionalProperties { unexpected } => {
                unexpected.first().map_or_else(|| place.into(), |key| child(place, key))
            }
            _ => place.into(),
        };
        Some(BadSetting { pointer, message: error.to_string() })
    }))
}

/// Finds a key that no schema for its object lists.
///
/// JSON Schema lets such a key through by default, and the policy would then run without the
/// setting that was meant. Here an object that lists properties is closed unless it says otherwise.
fn unknown_key(
    root: &Value,
    schemas: Vec<&Value>,
    value: &Value,
    pointer: &str,
) -> Option<BadSetting> {
    let schemas = with_branches(root, schemas);
    let under = |keyword| schemas.iter().filter_map(move |schema| schema.get(keyword));

    if let Value::Array(items) = value {
        return items.iter().enumerate().find_map(|(index, item)| {
            let own: Vec<_> = under("prefixItems").filter_map(|tuple| tuple.get(index)).collect();
            let schemas = if own.is_empty() { under("items").collect() } else { own };
            unknown_key(root, schemas, item, &format!("{pointer}/{index}"))
        });
    }

    let listed: Vec<_> = under("properties").filter_map(Value::as_object).collect();
    let others = || under("additionalProperties").chain(under("unevaluatedProperties"));
    let patterned =
        || under("patternProperties").filter_map(Value::as_object).flat_map(|it| it.values());
    let closed =
        !listed.is_empty() && others().all(|it| it == false) && patterned().next().is_none();

    value.as_object()?.iter().find_map(|(key, member)| {
        let pointer = child(pointer, key);
        let own: Vec<_> = listed.iter().filter_map(|properties| properties.get(key)).collect();
        if own.is_empty() && closed {
            let known: Vec<_> = listed
                .iter()
                .flat_map(|properties| properties.keys())
                .map(String::as_str)
                .collect();
            return Some(BadSetting { pointer, message: complaint(key, &known) });
        }
        let schemas = if own.is_empty() { others().chain(patterned()).collect() } else { own };
        unknown_key(root, schemas, member, &pointer)
    })
}

/// These schemas and all that may apply in their place, each once, since `$ref`s can form a cycle.
fn with_branches<'a>(root: &'a Value, mut pending: Vec<&'a Value>) -> Vec<&'a Value> {
    let mut found: Vec<&Value> = Vec::new();
    while let Some(schema) = pending.pop() {
        if found.iter().any(|seen| std::ptr::eq(*seen, schema)) {
            continue;
        }
        found.push(schema);
        let under = |keywords: [&'static str; 3]| {
            keywords.into_iter().filter_map(|keyword| schema.get(keyword))
        };
        pending.extend(
            schema.get("$ref").and_then(|it| root.pointer(it.as_str()?.strip_prefix('#')?)),
        );
        pending.extend(under(["allOf", "anyOf", "oneOf"]).filter_map(Value::as_array).flatten());
        pending.extend(under(["if", "then", "else"]));
        pending.extend(
            schema
                .get("dependentSchemas")
                .and_then(Value::as_object)
                .into_iter()
                .flat_map(|it| it.values()),
        );
    }
    found
}

fn complaint(key: &str, known: &[&str]) -> String {
    let likeness = |known: &str| {
        strsim::normalized_damerau_levenshtein(&key.to_lowercase(), &known.to_lowercase())
    };
    match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        None => format!("unknown key `{key}`; no key belongs here"),
        Some(nearest) if likeness(nearest) >= 0.5 => {
            format!("unknown key `{key}`; did you mean `{nearest}`?")
        }
        Some(_) => format!("unknown key `{key}`; the keys here are `{}`", known.join("`, `")),
    }
}
