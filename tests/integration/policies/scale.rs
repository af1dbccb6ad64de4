//! The default limits leave room for the largest things that the gateway asks of `standard`.

use countersign_core::catalog::{Input, Kind, Process, Screen};
use countersign_core::policy::{Item, Verdict};
use countersign_sandbox::{PolicySet, PolicySource, builtin};
use serde_json::{Value, json};

use crate::sandbox::{SANDBOX, source, subject};

fn standard(settings: Value) -> PolicySet {
    let source =
        PolicySource { settings, ..source("standard", builtin("standard").unwrap().into()) };
    PolicySet::new(vec![SANDBOX.load(source).unwrap()])
}

fn names(prefix: &str, count: usize) -> Vec<String> {
    (0..count).map(|n| format!("{prefix}{n}")).collect()
}

fn processes(count: usize) -> Vec<Process> {
    let screen = Screen::form(
        "form",
        names("field_", 3).into_iter().map(|it| Input::new(it, Kind::TEXT)).collect(),
    );
    let process = |name| {
        let mut process = Process::new(name, "");
        process.entity = Some("purchase_order_line".into());
        process.screens = vec![screen.clone(); 3];
        process
    };
    names("send_reminder_to_supplier_", count).into_iter().map(process).collect()
}

#[test]
fn ten_thousand_processes_are_judged_in_one_call() {
    let processes = processes(10_000);
    let reviewed: Vec<_> = processes.iter().step_by(2).map(|process| &process.name).collect();
    let policies = standard(json!({"reviewed": reviewed, "writable": ["purchase_order_line"]}));

    let decided = policies
        .runnability(&subject(json!({})), &processes.iter().map(Item::Process).collect::<Vec<_>>());
    assert_eq!(decided.runs.len(), 1);
    assert!(
        decided
            .answer
            .unwrap()
            .chunks(2)
            .all(|pair| matches!(pair, [Verdict::Allow, Verdict::Hide(_)]))
    );
}

#[test]
fn a_thousand_processes_can_each_reserve_a_hundred_names() {
    let policies = standard(json!({"reserved": {"names": names("frameworkControlValue", 100)}}));
    let processes = processes(1000);
    let reserved = policies
        .reserved_names(&subject(json!({})), &processes.iter().collect::<Vec<_>>())
        .answer
        .unwrap();
    assert_eq!(
        reserved.iter().map(|reserved| reserved.names.len()).collect::<Vec<_>>(),
        [100; 1000]
    );
}

#[test]
fn the_last_record_of_a_full_card_is_still_checked() {
    let mut limits =
        vec![json!({"process": "refund", "input": "/amount", "max_field": "/total"}); 10];
    limits.push(
        json!({"process": "refund", "field": "/status", "refuse": ["disputed", "void", "lost"]}),
    );
    let order = |id| json!({"id": id, "fields": {"total": 120.55, "status": if id == "499" { "lost" } else { "paid" }}});
    let records: Vec<_> = names("", 500).into_iter().map(order).collect();
    let call = json!({"kind": "process", "name": "refund", "arguments": {"amount": 20}, "records": records});

    let policies = standard(json!({"limits": limits}));
    let verdict = policies
        .call_check(&subject(json!({})), &serde_json::from_value(call).unwrap())
        .answer
        .unwrap();
    assert!(
        matches!(verdict, Verdict::Refuse(_, message) if message.plain().contains("record 499"))
    );
}
