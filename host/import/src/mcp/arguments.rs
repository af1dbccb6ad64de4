//! A tool's inputs, from its `inputSchema`.

use serde_json::{Map, Value};

use crate::inputs::{Typing, short};
use crate::lines::{Lines, brief};
use crate::names::{Names, is_plain, snake};
use crate::schema::{MAX_ITEMS, Schema};
use crate::{Reason, heuristics};

/// The maximum number of nested schemas in one input.
const MAX_VALUES: usize = 400;

/// Returns why the assistant cannot use the tool, if it requires a secret.
pub(super) fn write(
    lines: &mut Lines,
    schema: &Schema<'_>,
    place: &[String],
) -> Result<Option<Reason>, Reason> {
    let (required, mut properties) = (schema.required(), schema.properties(MAX_ITEMS));
    let unfit = |key| format!("it requires `{}`, which no input can stand for", brief(key));
    if let Some(key) = required.iter().find(|key| !properties.contains_key(*key)) {
        return Err(unfit(key));
    }
    let (mut names, mut renamed, mut left_out) = (Names::of_variables(), Map::new(), Vec::new());
    let mut obstacle = None;
    // A name that needs no change is never given to another argument.
    properties.sort_by_key(|key, _| !is_plain(key));
    for (key, schema) in properties {
        let is_required = required.contains(&key);
        let mut typing = Typing {
            forbids: &heuristics::impersonates,
            place,
            budget: MAX_VALUES,
            merges: false,
            is_whole: false,
            is_exhaustive: true,
            is_json: true,
            identities: Vec::new(),
        };
        let input = typing.input(key, &schema, is_required);
        let Some(input) = input.filter(|_| !heuristics::impersonates(key)) else {
            if is_required {
                return Err(unfit(key));
            }
            left_out.push(key);
            continue;
        };
        let wish = if is_plain(key) { key.to_owned() } else { snake(key) };
        let name = names.take(&[&wish, &format!("given_{wish}")], key);
        if name != key {
            renamed.insert(key.into(), format!("{{{name}}}").into());
        }
        if requires_a_secret(&input) {
            obstacle =
                Some(format!("it requires `{name}`, which is guessed to be or hold a secret"));
        }
        let is_secret = input["type"] == "password";
        lines.quotation(&name, schema.description());
        lines.set(format_args!("inputs.{name}"), short(input));
        if is_secret {
            lines.guess("a secret, which the assistant cannot set");
        } else if heuristics::is_identity(key) || !typing.identities.is_empty() {
            lines.remark("identity: it seems to name a person or a tenant");
        } else if heuristics::reaches_out(key) {
            lines.remark("review: narrow or fix what it can reach");
        }
    }
    lines.set_table("arguments", &renamed).listing("left out", &left_out);
    Ok(obstacle)
}

fn requires_a_secret(input: &Value) -> bool {
    let mut members = input["members"].as_object().into_iter().flat_map(Map::values);
    input["required"] == true && (input["type"] == "password" || members.any(requires_a_secret))
}
