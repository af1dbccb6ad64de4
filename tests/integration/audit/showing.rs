//! `audit show`: one card's whole story.

use countersign_gateway::{Card, Clock};
use countersign_review::{Erasure, Retention, Selection};
use rstest::rstest;
use serde_json::{Value, json};

use super::{listed, run, verify};
use crate::pipeline::edit;
use crate::postgres::Engine;
use crate::review::set_up;
use crate::rig::{Folder, Rig, User};
use crate::state::execute;
use crate::upstream::{Reply, Upstream};

async fn story(rig: &Rig, card: &Card) -> Value {
    json!(rig.operator().await.show(&card.id).await.unwrap())
}

async fn cost_changed() -> (Rig, Card) {
    let rig = Rig::start().await;
    let card = rig.ann.confirm(&rig.ann.propose(edit(r#"{"cost": 42.1709}"#)).await).await;
    (rig, card)
}

fn entry<'a>(story: &'a Value, event: &str) -> &'a Value {
    story["entries"].as_array().unwrap().iter().find(|it| it["event"] == event).unwrap()
}

/// A refund of 42.10 on order 4711, with an input that would clear a terminal.
async fn refunded(engine: Engine) -> (Folder, Card) {
    let upstream = Upstream::start().await;
    upstream.on("GET /me", Reply::json(json!({"id": 7, "name": "mira", "roles": ["support"]})));
    upstream.on("GET /orders/4711", Reply::json(json!({"id": 4711, "total": 90})));
    upstream.on("POST /orders/4711/refunds", Reply::empty(201));
    let folder = set_up(&upstream.url).on(engine);
    folder.replace("standard.toml", r#"["ledger"]"#, "[]");
    let gateway = folder.builder().unwrap().open().await.unwrap();
    gateway.reload().await.unwrap();
    let mira = User::add(&gateway, "mira", "credential-of-mira").await;
    let inputs = r#"{"amount": 42.10, "ledger": "a\nConfirmed by fay\u001b[2J\u202e"}"#;
    let inputs: Value = inputs.parse().unwrap();
    let card =
        mira.propose(json!({"process": "refund_order", "ids": ["4711"], "inputs": inputs})).await;
    let card = mira.confirm(&card).await;
    gateway.shutdown().await;
    (folder, card)
}

#[tokio::test]
async fn a_story_has_the_people_values_verdicts_receipts_and_digests() {
    let (rig, card) = cost_changed().await;

    let story = story(&rig, &card).await;

    let [proposed, confirmed] = ["proposed", "confirmed"].map(|key| &story[key]);
    assert_eq!([&proposed["person_name"], &confirmed["person_name"]], ["ann", "ann"]);
    assert_ne!(proposed["credential"], confirmed["credential"]);
    assert_eq!([&story["status"], &story["values"]], ["finished", "kept"]);
    assert_eq!(story["digest"], json!(card.digest));
    assert_eq!(story["shown"]["records"][0]["changes"][0]["after"].to_string(), "42.1709");
    let request = &story["requests"][0];
    assert_eq!([&request["request"], &request["sent"]], [&rig.desk.written()[0], &json!(true)]);
    let record = &story["records"][0];
    assert_eq!([&record["receipt"], &record["verification"]], ["accepted", "verified"]);
    for entry in ["propose", "confirm"].map(|event| entry(&story, event)) {
        let mut verdicts = entry["verdicts"].as_array().unwrap().iter();
        let check = verdicts.find(|it| it["about"] == "call of edit_ticket").unwrap();
        assert_eq!(check["verdict"], "allow");
        assert_eq!(check["call"]["records"][0]["fields"]["cost"], 100);
        assert_eq!(entry["policies"], json!(rig.gateway.policies()));
    }
    assert!(!story.to_string().contains("delete_tickets"));
}

#[tokio::test]
async fn a_refused_card_says_by_which_rule_and_that_nothing_was_sent() {
    let rig = Rig::start().await;
    let card = rig.ann.propose(edit(r#"{"cost": 501}"#)).await;
    let limit = "[[limits]]\nprocess = 'edit_ticket'\ninput = '/cost'\nmax = 500";
    rig.folder.append("standard.toml", limit);
    rig.gateway.reload().await.unwrap();
    rig.ann.confirm(&card).await;

    let story = story(&rig, &card).await;

    assert_eq!([&story["status"], &story["refusal"]["code"]], ["refused", "policy_refused"]);
    assert_eq!(story["requests"][0]["sent"], false);
    assert_eq!(story["confirmed"]["refused"], "policy_refused");
    let [propose, confirm] = ["propose", "confirm"].map(|event| entry(&story, event));
    assert_ne!(propose["policies"], confirm["policies"]);
    assert!(confirm["verdicts"].to_string().contains("refuse standard/"), "{confirm}");
}

#[tokio::test]
async fn a_change_to_a_new_record_is_told_by_its_inputs() {
    let rig = Rig::start().await;
    let changes = json!([
        {"process": "open_ticket", "inputs": {"title": "New"}},
        {"process": "edit_ticket", "created_by": 1, "inputs": {"cost": 7}},
    ]);
    let card = rig.ann.confirm(&rig.ann.propose(json!({"changes": changes})).await).await;

    let second = story(&rig, &card).await["requests"][1].clone();

    let told = [&second["ids"], &second["inputs"]["cost"], &second["sent"]];
    assert_eq!(told, [&json!(["6"]), &json!(7), &json!(true)]);
}

#[rstest]
#[case(Erasure::Record { id: "1".into(), entity: None, application: None })]
#[case(Erasure::Person("ann".into()))]
#[tokio::test]
async fn erasing_leaves_no_value_to_show(#[case] whose: Erasure) {
    let rig = Rig::start().await;
    let second = |process| json!({"process": process, "ids": ["2"]});
    let changes = [edit(r#"{"cost": 42.1709}"#), second("close_tickets"), second("delete_tickets")];
    let card = rig.ann.confirm(&rig.ann.propose(json!({"changes": changes})).await).await;
    let values = ["42.1709", "Ticket 1", "Ticket 2"];
    let before = story(&rig, &card).await.to_string();
    assert!(values.iter().all(|it| before.contains(it)), "{before}");

    rig.operator().await.erase(whose, false, &|_, _| ()).await.unwrap();

    let after = rig.operator().await.show(&card.id).await.unwrap();
    assert!(after.is_whole() && after.values == Retention::Erased && after.confirmed.is_some());
    let after = json!(after);
    assert!(!values.iter().any(|it| after.to_string().contains(it)), "{after}");
    assert_eq!(entry(&after, "recheck")["values"], "erased");
    assert_eq!(entry(&after, "receipt")["outcome"], "accepted");
    let recheck = entry(&after, "recheck")["seq"].clone();
    let log = listed(&rig, Selection::default()).await;
    assert!(log.iter().filter_map(|it| it["erased"].as_array()).any(|it| it.contains(&recheck)));
}

#[tokio::test]
async fn a_pruned_card_is_said_to_be_pruned_and_a_look_does_not_keep_it() {
    let (rig, card) = cost_changed().await;
    rig.clock.advance(1);
    let cut_off = rig.clock.now();
    story(&rig, &card).await;
    let operator = rig.operator().await;

    assert_eq!(operator.prune(cut_off, false, &|_, _| ()).await.unwrap().cards, 1);

    assert_eq!(story(&rig, &card).await["values"], "pruned");
    rig.clock.advance(1);
    operator.prune(rig.clock.now(), false, &|_, _| ()).await.unwrap();
    let error = operator.show(&card.id).await.unwrap_err().to_string();
    assert!(error.contains("may have been pruned"), "{error}");
}

#[rstest]
#[case("DELETE FROM audit_evidence", "kept", "missing")]
#[case("UPDATE audit_evidence SET evidence = substr(evidence, 2)", "kept", "damaged")]
#[case("UPDATE cards SET proposal = substr(proposal, 2)", "damaged", "kept")]
#[tokio::test]
async fn values_that_were_removed_or_damaged_do_not_pass_for_erased(
    #[case] tampering: &str,
    #[case] of_card: &str,
    #[case] of_evidence: &str,
) {
    let (rig, card) = cost_changed().await;
    execute(&rig.folder, tampering).await;

    let story = rig.operator().await.show(&card.id).await.unwrap();

    assert!(!story.is_whole());
    let story = json!(story);
    assert_eq!([&story["values"], &entry(&story, "confirm")["values"]], [of_card, of_evidence]);
    assert!(story.to_string().contains("42.1709"));
}

#[tokio::test]
async fn a_look_is_logged_under_its_card_and_its_records() {
    let (rig, card) = cost_changed().await;

    story(&rig, &card).await;

    let selection = Selection { record: Some("1".into()), ..Default::default() };
    let look = listed(&rig, selection).await.pop().unwrap();
    assert_eq!([&look["event"], &look["card"]], ["show", card.id.as_str()]);
    assert_eq!(verify(&rig, None).await.broken, None);
    assert!(!rig.folder.state_holds("42.1709"));
}

#[tokio::test]
async fn a_look_that_cannot_be_logged_prints_nothing() {
    let (folder, card) = refunded(Engine::Sqlite).await;
    let refuse = "CREATE TRIGGER no BEFORE INSERT ON audit BEGIN SELECT RAISE(ABORT, 'full'); END";
    execute(&folder, refuse).await;

    run(&folder, &format!("audit show --card {}", card.id)).await.assert_failed(3, "full");
}

#[tokio::test]
async fn the_command_prints_the_amount_and_keeps_outside_text_on_its_line() {
    let (folder, card) = refunded(Engine::usual()).await;
    let show = format!("audit show --card {}", card.id);

    let ended = run(&folder, &show).await;

    let text = &ended.stdout;
    assert_eq!(ended.code, 0, "{ended:?}");
    for words in [
        r#"by "mira", id "7""#,
        r#"input "amount": 42.10"#,
        r#"sent: refund_order ["4711"]: {"method":"POST""#,
        r#"record "4711": accepted"#,
        "call of refund_order: allow",
        "policy standard: sha256:",
        "set-up: sha256:",
    ] {
        assert!(text.contains(words), "{words}\n{text}");
    }
    assert!(!text.contains(['\u{1b}', '\u{202e}']), "{text}");
    assert_eq!(text.lines().filter(|it| it.trim().starts_with("Confirmed")).count(), 1, "{text}");
    let told: Value = run(&folder, &format!("{show} --json")).await.stdout.parse().unwrap();
    assert_eq!(told["requests"][0]["inputs"]["amount"].to_string(), "42.10");

    run(&folder, "audit erase --record 4711").await;
    let text = run(&folder, &show).await.stdout;
    assert!(text.contains("its values were erased") && !text.contains("42.10"), "{text}");
    run(&folder, "audit show --card 0123").await.assert_failed(2, "the log has no card `0123`");
}
