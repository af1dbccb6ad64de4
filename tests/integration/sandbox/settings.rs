use rstest::rstest;

use super::*;
use crate::guests::{Guest, text};

#[track_caller]
fn complaint(component: Arc<[u8]>, settings: Value) -> (String, String) {
    match try_load(component, settings, json!({})).unwrap_err() {
        LoadError::Settings { pointer, message, .. } => (pointer, message),
        other => panic!("{other}"),
    }
}

#[rstest]
#[case(json!({"reveiwed": []}), "/reveiwed", "unknown key `reveiwed`; did you mean `reviewed`?")]
#[case(json!({"roles": {"a/b": {"feilds": {}}}}), "/roles/a~1b/feilds", "did you mean `fields`?")]
#[case(json!({"limits": [{"proces": "pay", "max_records": 1}]}), "/limits/0/proces", "did you mean `process`?")]
#[case(json!({"reserved": {"zzz": 1}}), "/reserved/zzz", "the keys here are `names`, `patterns`")]
#[case(json!({"writable": "task"}), "/writable", r#"is not of type "array""#)]
#[case(json!({"reviewed": ["a", 2]}), "/reviewed/1", r#"is not of type "string""#)]
#[case(json!([]), "", r#"is not of type "object""#)]
#[case(json!({"fields": {"task": {"title": "shw"}}}), "/fields/task/title", "`shw` is not a treatment")]
#[case(json!({"limits": [{"process": "pay", "max": 5}]}), "/limits/0/max", "`max` limits nothing without `input`")]
fn bad_settings_are_located_and_explained(
    #[case] settings: Value,
    #[case] pointer: &str,
    #[case] message: &str,
) {
    let (place, said) = complaint(standard(), settings);
    assert_eq!(place, pointer);
    assert!(said.contains(message), "{said}");
}

#[test]
fn a_misspelt_key_is_refused_though_the_schema_would_let_it_through() {
    let schema = json!({
        "properties": {"caps": {"items": {"$ref": "#/$defs/cap"}}, "notes": {"properties": {}, "additionalProperties": true}},
        "$defs": {"cap": {"allOf": [{"properties": {"amount": {}}}, {"properties": {"role": {}}}]}},
    });
    let guest = Guest::new().schema(&schema.to_string()).build();

    let good = json!({"caps": [{"amount": 1, "role": "a"}], "notes": {"anything": 1}});
    assert!(try_load(guest.clone(), good, json!({})).is_ok());
    let (pointer, message) = complaint(guest, json!({"caps": [{}, {"amuont": 1}]}));
    assert_eq!(
        (&*pointer, &*message),
        ("/caps/1/amuont", "unknown key `amuont`; did you mean `amount`?")
    );
}

#[test]
fn a_schema_that_refers_to_itself_does_not_hang_the_load() {
    let schema = json!({"allOf": [{"$ref": "#"}], "properties": {"next": {"$ref": "#"}}});
    let guest = Guest::new().schema(&schema.to_string()).build();
    assert!(try_load(guest.clone(), json!({"next": {}}), json!({})).is_ok());
    assert_eq!(complaint(guest, json!({"next": {"nxet": {}}})).0, "/next/nxet");
}

#[test]
fn a_policy_that_takes_no_settings_refuses_any() {
    let read_only = countersign_sandbox::builtin("read-only").unwrap().into();
    assert_eq!(
        complaint(read_only, json!({"except": ["pay"]})).1,
        "unknown key `except`; no key belongs here"
    );
}

#[test]
fn the_policy_has_the_last_word_and_its_words_stay_text() {
    let guest = Guest::new().check_settings(&format!(
        "(call $refuse {} {})",
        text("/cap"),
        text("too\u{1b}[1m low")
    ));
    assert_eq!(
        try_load(guest.build(), json!({"cap": 1}), json!({})).unwrap_err().to_string(),
        "policy `guest` cannot use its settings at `/cap`: too⟨U+001B⟩[1m low"
    );
}

#[test]
fn the_digest_of_settings_follows_their_content_and_not_their_order() {
    let digest = |settings| try_load(standard(), settings, json!({})).unwrap().settings_digest();
    let first = digest(json!({"reviewed": ["a"], "writable": []}));
    assert_eq!(first, digest(json!({"writable": [], "reviewed": ["a"]})));
    assert_ne!(first, digest(json!({"writable": [], "reviewed": ["b"]})));
    assert_eq!(digest(Value::Null), digest(json!({})));
}
