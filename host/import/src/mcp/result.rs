//! The entity of a tool's result, from its `outputSchema`.

use serde_json::json;

use crate::fields::step;
use crate::heuristics;
use crate::lines::{Lines, sparse};
use crate::names::{Names, snake};
use crate::schema::{Kind, MAX_ITEMS, Schema};

/// The length of a text or a nested value that is shown at once, as for prose.
const CUT: usize = 16_000;

/// Declares the entity `name` unless the result is prose. Returns its fields and their treatments.
pub(super) fn write(
    lines: &mut Lines,
    name: &str,
    schema: &Schema<'_>,
) -> Vec<(String, &'static str)> {
    let (properties, place) = (schema.properties(MAX_ITEMS), [name.to_owned()]);
    // Servers' libraries wrap a plain text, or the content blocks, under these names.
    let is_wrapper = |(key, it): (&&str, &Schema<'_>)| match *key {
        "content" => true,
        "result" => it.kind() == Kind::Text,
        _ => false,
    };
    if properties.len() <= 1 && properties.iter().all(is_wrapper) {
        return vec![("text".into(), "show")];
    }
    let mut declarations = Lines::default();
    let (mut names, mut fields) = (Names::without(["id", "url", "left_out"]), Vec::new());
    for (key, schema) in properties {
        let wish = snake(key);
        let field = names.take(&[&wish, &format!("own_{wish}")], key);
        let is_scalar = schema.kind().is_scalar() && !schema.has_alternatives;
        let kind = if is_scalar { schema.kind() } else { Kind::Json };
        let is_secret = heuristics::holds_a_secret(key, &schema, &place);
        let declared = json!({
            "from": Some(step(key)).filter(|path| *path != field),
            "type": kind.declared(),
            "cut": (matches!(kind, Kind::Text | Kind::Json) && !is_secret).then_some(CUT),
            "secret": is_secret,
        });
        declarations.set(&field, sparse(declared));
        if is_secret {
            declarations.guess("a secret");
        }
        fields.push((field, if is_secret { "set" } else { "show" }));
    }
    if let Some((field, _)) = fields.iter().find(|(_, treatment)| *treatment == "show") {
        lines.table(format_args!("[entities.{name}]")).set("errors_as", field.as_str());
        lines.remark("whoever sees this field is told why a read failed");
    }
    lines.table(format_args!("[entities.{name}.fields]")).extend(&declarations);
    fields
}
