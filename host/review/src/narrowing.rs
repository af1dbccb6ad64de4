//! The changes to a configuration or a connector that are known never to widen access.
//!
//! This is an allowlist. Any key not listed here, including a new one, needs review.

use std::collections::BTreeSet;

use countersign_core::catalog::Catalog;
use countersign_core::limits::Limits;
use countersign_core::number::exact;
use serde_json::Value;

use super::Change;

/// Whether a change to the configuration only narrows.
pub(super) fn in_configuration(change: &Change) -> bool {
    each_part(change, &|path, old, new| match path {
        ["switches", "tools_on"] | ["conversation", "tools"] => is_subset(new, old),
        ["budgets", _, "limit"] => is_lower(new, old),
        // A `rows` budget replaces the default one, and a `cost` budget lets a host reserve.
        ["budgets", _] => {
            let counts = new.and_then(|it| it["counts"].as_str());
            old.is_none() && counts.is_some_and(|it| !matches!(it, "rows" | "cost"))
        }
        ["limits", key] => default_card_size(key)
            .is_some_and(|default| is_lower(new.or(Some(&default)), old.or(Some(&default)))),
        ["(pinned)", _] => old.is_none(),
        ["(resources)" | "(skills)", _] => new.is_none(),
        _ => false,
    })
}

/// Whether a change to a connector file only narrows, given its whole catalog before and after.
pub(super) fn in_connector(change: &Change, catalogs: [&Catalog; 2]) -> bool {
    each_part(change, &|path, _, new| match path {
        // The result of an MCP server's tool outlives its table, as prose with all of the text.
        ["entities", name] => new.is_none() && catalogs.iter().any(|it| it.entity(name).is_none()),
        ["tools" | "processes" | "pins", _] => new.is_none(),
        _ => false,
    })
}

/// A test of a key's path, its old value and its new one.
type Rule<'a> = &'a dyn Fn(&[&str], Option<&Value>, Option<&Value>) -> bool;

/// Whether `rule` accepts `change`, or every member of the table that it adds or removes.
fn each_part(change: &Change, rule: Rule<'_>) -> bool {
    let path = Vec::from_iter(change.path.iter().map(String::as_str));
    if rule(&path, change.old.as_ref(), change.new.as_ref()) {
        return true;
    }
    let members = change.members();
    !members.is_empty() && members.iter().all(|member| each_part(member, rule))
}

/// The default of a key of `[limits]` that bounds only how much one card may do.
fn default_card_size(key: &str) -> Option<Value> {
    match key {
        "card_records" => Some(Limits::default().card_records.get().into()),
        "card_changes" => Some(Limits::default().card_changes.get().into()),
        _ => None,
    }
}

/// Whether both are numbers, and `this` is no greater than `that`.
fn is_lower(this: Option<&Value>, that: Option<&Value>) -> bool {
    let [this, that] = [this, that].map(|it| exact(it?.as_number()?));
    this.zip(that).is_some_and(|(this, that)| this <= that)
}

/// Whether each item of the list `part` is in `whole`. An absent list is an empty one.
fn is_subset(part: Option<&Value>, whole: Option<&Value>) -> bool {
    let texts = |list: Option<&Value>| -> Option<BTreeSet<String>> {
        let items = list.map_or(Some(&[][..]), |it| it.as_array().map(Vec::as_slice))?;
        Some(items.iter().map(Value::to_string).collect())
    };
    texts(part).zip(texts(whole)).is_some_and(|(part, whole)| part.is_subset(&whole))
}
