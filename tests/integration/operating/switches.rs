//! Switches hold from the next call, beneath the configuration and the policies.

use countersign_core::switch::Switch;
use countersign_core::switch::SwitchKind::{self, Process, Tools, Writes};
use countersign_gateway::Code;
use countersign_gateway::card::CardStatus;
use rstest::rstest;
use serde_json::json;

use crate::audit::listed;
use crate::pipeline::{close_sales, permissive};
use crate::rig::Rig;

pub async fn set(rig: &Rig, kind: SwitchKind, name: &str, tenant: Option<&str>, on: Option<bool>) {
    let switch = Switch { kind, name: name.into(), tenant: tenant.map(Into::into) };
    rig.operator().await.set_switch(&switch, on).await.unwrap();
}

#[tokio::test]
async fn a_tenants_switch_overrides_everyones_from_the_next_call() {
    let rig = Rig::start().await;
    rig.desk.change_facts("bob", |facts| facts.tenant = Some("globex".into()));
    let can_read = async || {
        let (ann, bob) = (
            rig.ann.call("list_tickets", json!({})).await,
            rig.bob.call("list_tickets", json!({})).await,
        );
        [ann, bob].map(|result| result.code() != Some(Code::UnknownTool))
    };
    assert_eq!(can_read().await, [true, true]);

    set(&rig, Tools, "ticket", None, Some(false)).await;
    assert_eq!(can_read().await, [false, false]);
    set(&rig, Tools, "ticket", Some("globex"), Some(true)).await;
    assert_eq!(can_read().await, [false, true]);
    set(&rig, Tools, "ticket", Some("globex"), None).await;
    assert_eq!(can_read().await, [false, false]);

    assert_eq!(rig.desk.asked("read").len(), 3);
    let mut entries = listed(&rig, Default::default()).await;
    entries.retain(|entry| entry["event"] == "switch");
    let logged: Vec<_> =
        entries.iter().map(|it| json!([it["switch"], it["tenant"], it["outcome"]])).collect();
    assert_eq!(
        json!(logged),
        json!([
            ["tools ticket", null, "off"],
            ["tools ticket", "globex", "on"],
            ["tools ticket", "globex", "reset"]
        ])
    );
}

#[rstest]
#[case(Process, "close_tickets", Code::UnknownProcess)]
#[case(Writes, "ticket", Code::UnknownTool)]
#[tokio::test]
async fn no_policy_outweighs_a_switch_even_for_a_pending_card(
    #[case] kind: SwitchKind,
    #[case] name: &str,
    #[case] code: Code,
) {
    let rig = Rig::with(permissive()).await;
    let card = rig.ann.propose(close_sales()).await;

    set(&rig, kind, name, Some("acme"), Some(false)).await;

    assert_eq!(rig.ann.call("run_process", close_sales()).await.code(), Some(code));
    assert_eq!(rig.ann.confirm(&card).await.status, CardStatus::Refused);
    assert!(rig.desk.written().is_empty());
    rig.ann.data("list_tickets", json!({})).await;
}

#[tokio::test]
async fn a_read_only_entity_takes_away_a_process_that_would_create_one() {
    let rig = Rig::start().await;
    rig.desk.change_process("close_tickets", |process| process.creates = Some("survey".into()));
    set(&rig, Writes, "survey", None, Some(false)).await;
    assert_eq!(rig.ann.call("run_process", close_sales()).await.code(), Some(Code::UnknownProcess));
    assert!(!rig.desk.was_touched());
}

#[tokio::test]
async fn no_switch_adds_what_the_configuration_and_the_policies_leave_out() {
    let rig = Rig::start().await;
    let offered = async || {
        json!([
            rig.ann.assistant.tools().await.unwrap(),
            rig.ann.data("list_processes", json!({})).await
        ])
    };
    let before = offered().await;
    for (kind, name) in [
        (Process, "purge_queue"),
        (Process, "undeclared"),
        (Tools, "undeclared"),
        (Writes, "ticket"),
    ] {
        set(&rig, kind, name, None, Some(true)).await;
    }
    assert_eq!(offered().await, before);
}
