//! The names under which the `standard` policy offers no process, unless it is told to.

use std::sync::LazyLock;

use countersign_core::policy::matches_pattern;
use serde_json::Value;

static SETTINGS_SCHEMA: LazyLock<Value> = LazyLock::new(|| {
    let text = include_str!("../../../../policies/standard/src/settings.schema.json");
    text.parse().unwrap_or_default()
});

/// The default patterns of `barred` that match `name`.
pub(super) fn patterns_of(name: &str) -> Vec<&'static str> {
    let all = SETTINGS_SCHEMA["properties"]["unbarred"]["items"]["enum"].as_array();
    let (all, name) = (all.into_iter().flatten().filter_map(Value::as_str), name.to_lowercase());
    all.filter(|pattern| matches_pattern(pattern, &name)).collect()
}
