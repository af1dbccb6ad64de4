//! What a card needs is decided at the proposal, at the confirmation and at each approval.

use countersign_gateway::card::CardStatus::*;
use countersign_gateway::{Code, Error};
use countersign_review::Selection;
use rstest::rstest;
use serde_json::json;

use super::{AND_LEGAL, Office, RULE, approve, close, confirm, hire, inbox};
use crate::desk::SETTINGS;
use crate::guests::{Guest, RULE as CITED, text};
use crate::pipeline::beside_standard;
use crate::rig::{Folder, Rig};

#[tokio::test]
async fn a_requirement_that_comes_after_the_proposal_holds_and_one_that_goes_does_not() {
    let office = Office::start().await;
    let (first, delete) = (
        office.ann.propose(close(&["1"])).await,
        json!({"process": "delete_tickets", "ids": ["2"]}),
    );
    let second = office.ann.propose(delete).await;
    assert_eq!((first.approval.is_some(), second.approval.is_some()), (true, false));

    office.change_settings("process = 'close_tickets'", "process = 'delete_tickets'").await;

    assert_eq!(confirm(&office.ann, &second).await.unwrap().status, AwaitingApproval);
    let first = office.ann.confirm(&first).await;
    assert_eq!(
        (first.status, first.approval, office.desk.written_ids()),
        (Finished, None, vec![1])
    );
}

#[tokio::test]
async fn a_waiting_card_does_not_run_by_itself_when_its_requirement_goes() {
    let office = Office::start().await;
    let card = office.waiting().await;

    office.change_settings(RULE, "").await;

    assert_eq!(confirm(&office.ann, &card).await.unwrap().status, AwaitingApproval);
    assert_eq!(office.writers(), [""; 0]);
    assert_eq!(office.approved(&office.bob, &card).await.status, Finished);
}

#[tokio::test]
async fn a_role_that_is_required_only_at_the_approval_must_approve_too() {
    let office = Office::start().await;
    let (lea, card) = (office.hire("lea", &["legal"]).await, office.waiting().await);
    office.change_settings(RULE, &format!("{RULE}\n{AND_LEGAL}")).await;

    assert_eq!(approve(&office.bob, &card).await.unwrap().status, AwaitingApproval);

    assert_eq!((inbox(&lea).await, office.writers()), (vec![card.id.clone()], vec![]));
    assert_eq!(office.approved(&lea, &card).await.status, Finished);
}

#[tokio::test]
async fn a_token_alone_neither_confirms_nor_approves_where_a_rule_wants_a_passkey() {
    let office = Office::start().await;
    let waiting = office.waiting().await;
    office.change_settings(RULE, &format!("{RULE}\npasskey = true")).await;
    let card = office.ann.propose(close(&["2"])).await;
    assert!(card.approval.as_ref().unwrap().passkey);

    for answer in [confirm(&office.ann, &card).await, approve(&office.bob, &waiting).await] {
        assert!(matches!(answer, Err(Error::Refused(it)) if it.code == Code::PasskeyRequired));
    }

    assert_eq!(
        [office.status(&card).await, office.status(&waiting).await],
        [AwaitingConfirmation, AwaitingApproval]
    );
    assert_eq!(office.writers(), [""; 0]);
}

/// A policy whose `approval` has this `body`.
pub fn deciding(body: &str) -> Folder {
    beside_standard(Guest::new().decision("approval", "(param i32)", body).build())
}

/// Answers with one requirement, which cites `rule` and has this `role`, if any.
pub fn requiring(rule: &str, role: Option<&str>) -> String {
    let zero = "(i32.const 0)";
    let role = role.map_or(zero.repeat(3), |it| format!("(i32.const 1) {}", text(it)));
    format!("(call $list (call $words {} {role} {}) (i32.const 1))", text(rule), zero.repeat(3))
}

#[tokio::test]
async fn the_requirements_of_several_policies_add_up() {
    let rig =
        Rig::with(deciding(&requiring(CITED, Some("legal"))).and("standard.toml", RULE)).await;
    assert_eq!(rig.ann.propose(close(&["1"])).await.approval.unwrap().roles, ["finance", "legal"]);
}

#[rstest]
#[case::a_trap("unreachable".into())]
#[case::no_role_and_no_passkey(requiring(CITED, None))]
#[case::an_unknown_rule(requiring("another", Some("legal")))]
#[case::an_empty_role(requiring(CITED, Some("")))]
#[case::two_lines(requiring(CITED, Some("legal\nfinance")))]
#[tokio::test]
async fn a_fault_in_the_approval_decision_refuses_the_card(#[case] body: String) {
    let rig = Rig::with(deciding(&body)).await;
    assert_eq!(rig.ann.call("run_process", close(&["1"])).await.code(), Some(Code::PolicyFault));
    assert!(rig.ann.person.cards().await.unwrap().is_empty());
}

#[tokio::test]
async fn a_monitored_requirement_is_reported_and_not_applied() {
    let candidate = "[[policy]]\nbuiltin = 'standard'\nsettings = 'next.toml'\nmonitor = true";
    let folder = Folder::standard().with("next.toml", format!("{SETTINGS}{RULE}"));
    let rig = Rig::with(folder.and("countersign.toml", candidate)).await;

    assert_eq!(rig.ann.confirm(&rig.ann.propose(close(&["1"])).await).await.status, Finished);

    let report =
        rig.operator().await.monitor_report(Selection::default(), &|_, _| ()).await.unwrap();
    let found = Vec::from_iter(
        report.differences.iter().map(|it| (&*it.difference.about, &*it.difference.would_be)),
    );
    assert_eq!(
        found,
        [("approval of close_tickets", "require standard/needs-approval (role finance)")]
    );
}

#[rstest]
#[tokio::test]
async fn a_change_to_a_new_record_is_sent_only_with_the_approval_that_the_real_record_needs(
    #[values(false, true)] is_approved: bool,
) {
    // The policy asks for legal if the first record's id has one character, as no stand-in's has.
    let has_records = "(i32.ne (i32.load offset=84 (local.get 0)) (i32.const 0))";
    let is_real = "(i32.eq (i32.load offset=4 (i32.load offset=80 (local.get 0))) (i32.const 1))";
    let rig = Rig::with(deciding(&format!(
        "(if (result i32) (i32.and {has_records} {is_real}) (then {}) (else (call $alloc (i32.const 8))))",
        requiring(CITED, Some("legal"))
    )))
    .await;
    let mut changes = vec![
        json!({"process": "open_ticket", "inputs": {"title": "New"}}),
        json!({"process": "edit_ticket", "created_by": 1, "inputs": {"cost": 5}}),
    ];
    changes.extend(is_approved.then(|| close(&["1"])));
    let card = rig.ann.propose(json!({"changes": changes})).await;
    assert_eq!(card.approval.is_some(), is_approved);

    confirm(&rig.ann, &card).await.unwrap();
    if is_approved {
        approve(&hire(&rig, "lea", &["legal"]).await, &card).await.unwrap();
    }

    let card = rig.ann.settled(&card).await;
    assert_eq!(rig.desk.written_ids(), if is_approved { &[6, 1][..] } else { &[] });
    assert_eq!(json!(card.records).to_string().contains("now needs an approval"), !is_approved);
}
