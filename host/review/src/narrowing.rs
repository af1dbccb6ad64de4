//! The changes to a configuration or a connector that are known never to widen access.
//!
//! This is an allowlist. Any key not listed here, including a new one, needs review.

use std::collections::BTreeSet;

use countersign_core::catalog::Catalog;
use countersign_core::limits::Limits;
use countersign_core::number::exact;
use countersign_core::profile::Base;
use serde_json::{Value, json};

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
        ["limits", key] => default_limit(key)
            .is_some_and(|default| is_lower(new.or(Some(&default)), old.or(Some(&default)))),
        // Its tokens stop working. A built-in profile would go back to its defaults.
        ["profiles", name] => {
            new.is_none() && Base::ALL.iter().all(|(built_in, _)| built_in != name)
        }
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

/// The keys of `[limits]` whose lowering can only refuse, shorten or end something sooner.
const BOUNDS: &str = "reply_bytes total_reply_bytes reply_seconds plans \
    argument_bytes argument_depth total_request_bytes run_wait_seconds list_rows \
    max_list_rows scan_rows result_bytes card_records card_changes card_bytes card_seconds \
    approval_seconds pending_cards question_seconds pending_questions batch_calls resource_bytes \
    open_calls person_open_calls calls_per_minute connections streams person_streams checks \
    person_checks idle_seconds request_seconds send_seconds";

/// The default of `key`, if it is one of the [`BOUNDS`].
fn default_limit(key: &str) -> Option<Value> {
    let mut limits = Limits::default();
    limits.calls_per_minute = Some(limits.calls_per_minute());
    BOUNDS.split(' ').any(|it| it == key).then(|| json!(limits)[key].take())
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
