//! Small changes to a policy's settings, each of which its tests should notice.

mod edit;
mod standard;

use std::collections::BTreeSet;

use countersign_core::pointer::child;
use countersign_policy::Policy;
use serde_json::Value;

pub use self::edit::Mutant;
use self::edit::{Editor, plus};
pub use self::standard::Vocabulary;
use crate::is_standard;

/// For `standard`, each setting made looser, with names from `vocabulary` where it takes one more.
///
/// Which way loosens another policy is unknown. So each of its numbers moves up and down by one,
/// each flag is flipped, and each text and each item of a list is taken out.
pub fn mutants(policy: &Policy, vocabulary: &Vocabulary) -> Vec<Mutant> {
    let mut editor = Editor::new(policy.settings());
    if is_standard(policy) {
        standard::loosen(&mut editor, policy, vocabulary);
    } else {
        let schema = &policy.manifest().settings_schema;
        vary(&mut editor, "", policy.settings(), schema);
    }
    let mut seen = BTreeSet::new();
    editor.finish().into_iter().filter(|it| seen.insert(it.settings.to_string())).collect()
}

fn vary(editor: &mut Editor<'_>, pointer: &str, value: &Value, schema: &Value) {
    match value {
        Value::Number(_) => {
            for changed in [1, -1].into_iter().filter_map(|step| plus(value, step)) {
                editor.replace(pointer, value, changed);
            }
        }
        Value::Bool(flag) => editor.replace(pointer, value, (!flag).into()),
        // Without it, the default would say the same.
        Value::String(_) if schema["default"] != *value => editor.remove(pointer),
        Value::String(_) | Value::Null => {}
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                let pointer = format!("{pointer}/{index}");
                editor.remove(&pointer);
                if item.is_object() {
                    vary(editor, &pointer, item, &schema["items"]);
                }
            }
        }
        Value::Object(members) => {
            for (key, member) in members {
                vary(editor, &child(pointer, key), member, &schema["properties"][key]);
            }
            // A setting that is left at its default is a setting too.
            for (key, schema) in schema["properties"].as_object().into_iter().flatten() {
                let default = &schema["default"];
                if !members.contains_key(key) && (default.is_number() || default.is_boolean()) {
                    vary(editor, &child(pointer, key), default, schema);
                }
            }
        }
    }
}
