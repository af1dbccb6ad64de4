//! The changes that are known never to widen access, for any person and any catalog.
//!
//! This is an allowlist. Any key not listed here, including a new setting, needs review.

use std::collections::BTreeSet;

use countersign_core::catalog::{Entity, Field};
use countersign_core::number::{exact, same_value};
use countersign_core::policy::{Facts, Subject, Treatment};
use countersign_policy::{Decision, Policy, PolicySet, builtin};
use serde_json::Value;

use super::Change;

/// Whether a change to the configuration only narrows.
pub(super) fn in_configuration(change: &Change) -> bool {
    each_part(change, &|path, old, new| match path {
        ["switches", "tools_on"] | ["conversation", "tools"] => is_subset(new, old),
        ["(pinned)", _] => old.is_none(),
        ["(resources)" | "(skills)", _] => new.is_none(),
        _ => false,
    })
}

/// Whether a change to a connector file that declares its whole catalog only narrows.
pub(super) fn in_connector(change: &Change) -> bool {
    each_part(change, &|path, _, new| {
        matches!(path, ["entities" | "tools" | "processes", _]) && new.is_none()
    })
}

/// Whether a change to policy settings only narrows. Only the built-in `standard` component's
/// settings are understood, and it is recognised by its bytes, not its name.
///
/// `is_cut_elsewhere` says whether another policy [`may_cut`].
pub(super) fn in_settings(change: &Change, policies: [&Policy; 2], is_cut_elsewhere: bool) -> bool {
    let [_, proposed] = policies;
    policies.into_iter().all(is_standard)
        && each_part(change, &|path, old, new| match path {
            ["reviewed" | "writable" | "unbarred"] | ["reserved", "lookalikes"] => {
                is_subset(new, old)
            }
            ["barred"] | ["reserved", "names" | "patterns"] => is_subset(old, new),
            ["fields", entity, field] | ["roles", _, "fields", entity, field] => {
                shows_no_more(entity, field, policies, is_cut_elsewhere)
            }
            [_, "(order)"] => false,
            // Requirements add up, so this is safe if every entry that was there still is.
            ["approvals", ..] => {
                let [was, is] = policies.map(|it| it.settings().get("approvals"));
                entries(was).all(|old| entries(is).any(|new| same_value(old, new)))
            }
            [list @ ("limits" | "restricted" | "rows"), _, key] => tightens(list, key, old, new),
            // Every entry must be satisfied, so adding one only narrows.
            [list @ ("limits" | "restricted" | "rows")]
            | [list @ ("limits" | "restricted" | "rows"), _] => {
                let kept = || entries(proposed.settings().get(list));
                entries(new).all(|added| has_known_keys(list, added))
                    && entries(old).all(|gone| kept().any(|it| implies(list, it, gone)))
            }
            _ => false,
        })
}

/// Whether `policy` may truncate a field (`cut:`). Another policy's mask would override the
/// truncation, and could reveal the end of the text.
pub(super) fn may_cut(policy: &Policy) -> bool {
    policy.decisions().any(|it| it == Decision::Whitelist)
        && (!is_standard(policy) || policy.settings().to_string().contains("\"cut:"))
}

fn is_standard(policy: &Policy) -> bool {
    builtin("standard") == Some(&policy.component()[..])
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

/// Whether an entry of `list` is at least as strict after `key` changes from `old` to `new`.
fn tightens(list: &str, key: &str, old: Option<&Value>, new: Option<&Value>) -> bool {
    match (list, key, old, new) {
        ("limits", "max" | "max_records" | "max_sum", Some(old), Some(new)) => is_at_most(new, old),
        ("limits", "max" | "max_records" | "max_field" | "input" | "field", None, _)
        | ("limits", "max_sum" | "window" | "hours", None, _) => true,
        // An entry without `roles` applies to everyone.
        ("limits" | "rows", "roles", _, None) => true,
        ("rows", "keep", Some(_), Some(_)) | ("rows", "unless_roles", ..) => is_subset(new, old),
        ("limits" | "rows", "roles", Some(_), _)
        | ("rows", "hide", Some(_), _)
        | ("limits", "refuse", ..)
        | ("restricted", "names", ..) => is_subset(old, new),
        ("limits", "unless_roles", ..) | ("restricted", "roles" | "profiles", Some(_), Some(_)) => {
            is_subset(new, old)
        }
        _ => false,
    }
}

/// Whether the entry `new` of `list` refuses all that `old` did.
fn implies(list: &str, new: &Value, old: &Value) -> bool {
    keys(old).chain(keys(new)).all(|key| match (old.get(key), new.get(key)) {
        (Some(old), Some(new)) if same_value(old, new) => true,
        (old, new) => tightens(list, key, old, new),
    })
}

fn has_known_keys(list: &str, entry: &Value) -> bool {
    keys(entry).all(|key| {
        matches!(
            (list, key),
            (_, "roles")
                | ("restricted", "kind" | "names" | "profiles")
                | ("limits", "process" | "unless_roles" | "max_records")
                | ("limits", "input" | "max" | "max_field" | "field" | "refuse")
                | ("limits", "related" | "hours" | "max_sum" | "window")
                | ("rows", "entity" | "field" | "unless_roles")
                | ("rows", "attribute" | "equals" | "keep" | "hide")
        )
    })
}

/// Whether no one is shown more of a field, determined by evaluating both policies.
///
/// Under each policy at most one role decides the treatment, so testing every set of up to two
/// roles covers all role combinations.
fn shows_no_more(
    entity: &str,
    field: &str,
    policies: [&Policy; 2],
    is_cut_elsewhere: bool,
) -> bool {
    let tables = policies.iter().filter_map(|it| it.settings()["roles"].as_object()).flatten();
    let with_entry = tables.filter(|(_, own)| !own["fields"][entity][field].is_null());
    let roles: BTreeSet<_> = with_entry.map(|(role, _)| Some(role)).chain([None]).collect();
    let mut pairs = roles.iter().flat_map(|one| roles.range(*one..).map(|other| [*one, *other]));

    let entity = Entity::new(entity, vec![Field::new(field, "text")]);
    let sets = policies.map(|policy| PolicySet::new(vec![policy.clone()]));
    pairs.all(|held| {
        let mut facts = Facts::default();
        facts.roles.extend(held.into_iter().flatten().cloned());
        let subject = Subject::usual("anyone", facts.into());
        let shown =
            |set: &PolicySet| set.whitelist(&subject, &entity).answer.map(|it| it.get(field));
        match sets.each_ref().map(shown) {
            [Ok(_), Ok(None)] => true,
            [Ok(Some(old)), Ok(Some(new))] => {
                let lifts_a_cut = is_cut_elsewhere && !old.is_mask() && new.is_mask();
                !new.exceeds(old) && (new == Treatment::Set || !lifts_a_cut)
            }
            _ => false,
        }
    })
}

/// Whether each item of the list `part` is in `whole`. An absent list is an empty one.
fn is_subset(part: Option<&Value>, whole: Option<&Value>) -> bool {
    let texts = |list: Option<&Value>| -> Option<BTreeSet<String>> {
        let items = list.map_or(Some(&[][..]), |it| it.as_array().map(Vec::as_slice))?;
        Some(items.iter().map(Value::to_string).collect())
    };
    texts(part).zip(texts(whole)).is_some_and(|(part, whole)| part.is_subset(&whole))
}

/// A limit may be written as text, to keep its digits.
fn is_at_most(value: &Value, bound: &Value) -> bool {
    let number = |value: &Value| match value {
        Value::String(text) => exact(&text.parse().ok()?),
        other => exact(other.as_number()?),
    };
    number(value).zip(number(bound)).is_some_and(|(value, bound)| value <= bound)
}

/// The items of a list, or `value` itself if it is not a list.
fn entries(value: Option<&Value>) -> impl Iterator<Item = &Value> {
    value.into_iter().flat_map(|it| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice))
}

fn keys(table: &Value) -> impl Iterator<Item = &str> {
    table.as_object().into_iter().flatten().map(|(key, _)| key.as_str())
}
