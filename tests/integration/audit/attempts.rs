//! Searching by record finds its creation, and the proposals on it that were refused.

use countersign_gateway::Code;
use countersign_review::Selection;
use rstest::rstest;
use serde_json::{Value, json};

use super::listed;
use crate::pipeline::{close_sales, edit};
use crate::rig::{Folder, Rig};

const LIMITS: &str = r#"
[[limits]]
process = "edit_ticket"
input = "/cost"
max = 500

[[limits]]
process = "close_tickets"
max_records = 2
"#;

async fn limited() -> Rig {
    Rig::with(Folder::standard().and("standard.toml", LIMITS)).await
}

/// The event and the outcome of each entry about the ticket `id`.
async fn about(rig: &Rig, id: &str) -> Vec<String> {
    let (entity, record) = (Some("ticket".into()), Some(id.into()));
    let entries = listed(rig, Selection { entity, record, ..Default::default() }).await;
    let line = |it: &Value| {
        Vec::from_iter(["event", "outcome"].iter().filter_map(|key| it[key].as_str())).join(" ")
    };
    entries.iter().map(line).collect()
}

#[rstest]
#[case::by_a_limit(edit(r#"{"cost": 501}"#), "policy_refused")]
#[case::by_a_filter(close_sales(), "policy_refused")]
#[case::within_changes(json!({"changes": [{"process": "delete_tickets", "ids": ["2"]}, edit(r#"{"cost": 501}"#)]}), "policy_refused")]
#[case::after_a_refused_change(json!({"changes": [{"process": "close_tickets", "ids": ["2", "3", "5"]}, edit("{}")]}), "policy_refused")]
#[case::as_hidden(json!({"process": "purge_queue", "ids": ["1"]}), "unknown_process")]
#[case::in_another_spelling(json!({"process": "purge_queue", "ids": ["001"]}), "unknown_process")]
#[case::as_a_number(json!({"process": "purge_queue", "ids": 1}), "unknown_process")]
#[tokio::test]
async fn a_refused_proposal_is_found_by_its_record(#[case] proposal: Value, #[case] code: &str) {
    let rig = limited().await;

    rig.ann.call("run_process", proposal).await;

    assert_eq!(about(&rig, "1").await, [format!("call {code}")]);
    assert_eq!(about(&rig, "4").await, [""; 0]);
    assert!(rig.desk.written().is_empty());
}

#[tokio::test]
async fn so_is_a_card_that_was_refused_at_its_confirmation() {
    let rig = Rig::start().await;
    let card = rig.ann.propose(edit(r#"{"cost": 501}"#)).await;
    rig.folder.append("standard.toml", LIMITS);
    rig.gateway.reload().await.unwrap();

    rig.ann.confirm(&card).await;

    assert_eq!(about(&rig, "1").await, ["propose", "confirm policy_refused"]);
}

#[tokio::test]
async fn an_id_that_a_model_made_up_is_logged_only_as_a_hash() {
    let rig = Rig::start().await;
    let text = "Carol's diagnosis";

    let result =
        rig.ann.call("run_process", json!({"process": "delete_tickets", "ids": [text]})).await;

    assert_eq!(result.code(), Some(Code::NotFound));
    assert!(!rig.folder.state_holds("diagnosis"));
    assert_eq!(about(&rig, text).await, ["call not_found"]);
}

#[tokio::test]
async fn a_refusal_does_not_count_as_a_sight_of_the_record() {
    let rig = limited().await;
    rig.ann.call("run_process", edit(r#"{"cost": 501}"#)).await;
    rig.ann.propose(edit(r#"{"cost": 5}"#)).await;

    let entries = listed(&rig, Selection::default()).await;

    let [attempt] = &Vec::from_iter(entries.iter().filter(|it| it.get("attempted").is_some()))[..]
    else {
        panic!("{entries:?}")
    };
    assert_eq!(attempt["attempted"], json!([{"entity": "ticket", "ids": ["1"]}]));
    assert_eq!(attempt.get("touched"), None);
}

#[tokio::test]
async fn a_created_record_is_found_with_the_proposal_that_made_it() {
    let rig = Rig::start().await;
    for title in ["First", "Second"] {
        let open = json!({"process": "open_ticket", "inputs": {"title": title}});
        rig.ann.confirm(&rig.ann.propose(open).await).await;
    }
    assert_eq!(about(&rig, "6").await, ["propose", "receipt accepted"]);
}
