//! The ways to loosen each setting of `standard`.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use countersign_core::budget::Budget;
use countersign_core::catalog::Catalog;
use countersign_core::pointer::child;
use countersign_policy::Policy;
use serde_json::Value;

use super::edit::{Editor, plus};
use crate::calls::hours::{DAY, DAYS, minute_of_day};
use crate::patterns::any_fits;
use crate::settings::barred_by_default;

/// The names that a list of the settings could have gained by mistake.
#[derive(Default)]
pub struct Vocabulary {
    pub catalogs: Vec<Arc<Catalog>>,
    pub roles: BTreeSet<String>,
    pub profiles: BTreeSet<String>,
    /// The fields of some rows, by entity.
    pub rows: BTreeMap<String, Vec<Value>>,
}

pub(super) fn loosen(editor: &mut Editor<'_>, policy: &Policy, vocabulary: &Vocabulary) {
    processes(editor, policy, vocabulary);
    for list in ["/barred", "/reserved/names", "/reserved/patterns"] {
        editor.items(list).iter().for_each(|(item, _)| editor.remove(item));
    }
    fields(editor, vocabulary);
    for (at, entry) in editor.items("/restricted") {
        editor.remove(&at);
        remove_each_of_several(editor, &format!("{at}/names"));
        for (key, names) in [("roles", &vocabulary.roles), ("profiles", &vocabulary.profiles)] {
            add_each(editor, &child(&at, key), names);
            // With neither, the entry would admit nobody.
            if entry.get("roles").and(entry.get("profiles")).is_some() {
                editor.remove_keys(&at, &[key]);
            }
        }
    }
    for (at, entry) in editor.items("/rows") {
        guarded(editor, &at, vocabulary);
        remove_each_of_several(editor, &format!("{at}/hide"));
        let rows = entry["entity"].as_str().and_then(|it| vocabulary.rows.get(it));
        let field = entry["field"].as_str().filter(|_| entry["keep"].is_array());
        for value in rows.into_iter().flatten().filter_map(|row| row.pointer(field?)) {
            let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            for item in items.iter().filter(|it| !it.is_array() && !it.is_object()) {
                editor.add(&format!("{at}/keep"), item.clone());
            }
        }
    }
    for (at, entry) in editor.items("/limits") {
        guarded(editor, &at, vocabulary);
        limit(editor, &at, entry);
    }
    for (at, entry) in editor.items("/approvals") {
        guarded(editor, &at, vocabulary);
        approval(editor, &at, entry, vocabulary);
    }
}

fn processes(editor: &mut Editor<'_>, policy: &Policy, vocabulary: &Vocabulary) {
    let catalogs = || vocabulary.catalogs.iter();
    let processes = catalogs().flat_map(|it| it.processes()).map(|it| it.name.as_str());
    let entities = catalogs().flat_map(|it| it.entities()).map(|it| it.name.as_str());
    let (processes, entities) = (BTreeSet::from_iter(processes), BTreeSet::from_iter(entities));
    processes.iter().for_each(|&name| editor.add("/reviewed", name.into()));
    entities.iter().for_each(|&name| editor.add("/writable", name.into()));
    for pattern in barred_by_default(policy) {
        if processes.iter().chain(&entities).any(|name| any_fits([pattern], name)) {
            editor.add("/unbarred", pattern.into());
        }
    }
}

/// Shows each field that is masked, cut, hidden or not listed.
fn fields(editor: &mut Editor<'_>, vocabulary: &Vocabulary) {
    let settings = editor.settings;
    let members = |pointer: &str| -> Vec<String> {
        let table = settings.pointer(pointer).and_then(Value::as_object);
        table.into_iter().flatten().map(|(key, _)| child(pointer, key)).collect()
    };
    let tables = members("/roles").into_iter().map(|role| child(&role, "fields"));
    let entities = ["/fields".to_owned()].into_iter().chain(tables).flat_map(|it| members(&it));
    for entry in entities.flat_map(|it| members(&it)) {
        let treatment = editor.get(&entry);
        if *treatment != "show" {
            editor.replace(&entry, treatment, "show".into());
        }
    }
    for entity in vocabulary.catalogs.iter().flat_map(|it| it.entities()) {
        for field in &entity.fields {
            let entry = child(&child("/fields", &entity.name), &field.name);
            if editor.get(&entry).is_null() {
                editor.replace(&entry, &"hide".into(), "show".into());
            }
        }
    }
}

/// Has an entry bind nobody, one role fewer, or exempt one more.
fn guarded(editor: &mut Editor<'_>, at: &str, vocabulary: &Vocabulary) {
    editor.remove(at);
    remove_each_of_several(editor, &format!("{at}/roles"));
    add_each(editor, &format!("{at}/unless_roles"), &vocabulary.roles);
}

fn limit(editor: &mut Editor<'_>, at: &str, entry: &Value) {
    const TESTS: [&str; 6] = ["max", "max_field", "max_sum", "max_records", "field", "hours"];
    /// Each key that is refused without one of the others.
    const NEEDS: [(&str, &[&str]); 4] = [
        ("input", &["max", "max_field", "max_sum"]),
        ("related", &["field", "max_field"]),
        ("window", &["max_sum"]),
        ("refuse", &["field"]),
    ];
    let tests = Vec::from_iter(TESTS.into_iter().filter(|it| entry.get(it).is_some()));
    for gone in tests.iter().filter(|_| tests.len() > 1) {
        let is_left = |key: &&str| key != gone && tests.contains(key);
        let orphans = NEEDS.iter().filter(|it| !it.1.iter().any(is_left)).map(|it| it.0);
        editor.remove_keys(at, &Vec::from_iter([*gone].into_iter().chain(orphans)));
    }
    for key in ["max", "max_sum", "max_records"] {
        raise(editor, &child(at, key));
    }
    remove_each_of_several(editor, &format!("{at}/refuse"));

    editor.remove_keys(at, &["window"]);
    let minutes = entry["window"].as_str().and_then(Budget::window_of).map(|it| it.as_mins() / 2);
    if let Some(half) = minutes.filter(|it| *it > 0) {
        editor.replace(&format!("{at}/window"), &entry["window"], format!("{half}m").into());
    }

    let hours = &entry["hours"];
    let [from, to] = ["from", "to"].map(|key| hours[key].as_str().and_then(minute_of_day));
    let Some((from, to)) = from.zip(to) else { return };
    // An hour more at either end. It stops at midnight, past which `days` would mean other days.
    let (earliest, latest) = if to < from { (to + 1, from - 1) } else { (0, DAY) };
    for (key, old, new) in
        [("from", from, (from - 60).max(earliest)), ("to", to, (to + 60).min(latest))]
    {
        if new != old {
            let clock = format!("{:02}:{:02}", new / 60, new % 60);
            editor.replace(&format!("{at}/hours/{key}"), &hours[key], clock.into());
        }
    }
    add_each(editor, &format!("{at}/hours/days"), &DAYS.map(String::from));
}

fn approval(editor: &mut Editor<'_>, at: &str, entry: &Value, vocabulary: &Vocabulary) {
    raise(editor, &child(at, "above"));
    let Some(role) = entry.get("role") else { return };
    if entry["passkey"] == true {
        editor.remove_keys(at, &["role"]);
        editor.remove_keys(at, &["passkey"]);
    }
    for other in vocabulary.roles.iter().filter(|it| *role != it.as_str()) {
        editor.replace(&child(at, "role"), role, other.as_str().into());
    }
}

fn raise(editor: &mut Editor<'_>, pointer: &str) {
    let old = editor.get(pointer);
    if let Some(new) = plus(old, 1) {
        editor.replace(pointer, old, new);
    }
}

/// To take out the only item is to take out the entry, which is another mutant.
fn remove_each_of_several(editor: &mut Editor<'_>, list: &str) {
    let items = editor.items(list);
    items.iter().filter(|_| items.len() > 1).for_each(|(item, _)| editor.remove(item));
}

/// Adds each of `names` in turn to `list`, if the settings have that list.
fn add_each<'a>(editor: &mut Editor<'_>, list: &str, names: impl IntoIterator<Item = &'a String>) {
    if editor.get(list).is_array() {
        names.into_iter().for_each(|name| editor.add(list, name.as_str().into()));
    }
}
