//! What the chain holds, read from the database as an auditor with their own tools would.

use countersign_gateway::Digest;
use serde_json::{Value, json};

use crate::guests;
use crate::pipeline::{beside_standard, close_sales, edit};
use crate::rig::{Folder, Rig};
use crate::state::database;

/// Every entry, after checking the chain by the method that the manual gives.
async fn entries(folder: &Folder) -> Vec<Value> {
    let select = sqlx::query_as("SELECT seq, entry, hash FROM audit ORDER BY seq");
    let rows: Vec<(i64, String, String)> =
        select.fetch_all(&mut database(folder).await).await.unwrap();
    let mut previous = Digest::default();
    for (expected, (seq, entry, hash)) in (1_i64..).zip(&rows) {
        previous =
            Digest::of_parts([previous.as_bytes(), &expected.to_be_bytes()[..], entry.as_bytes()]);
        assert_eq!((*seq, hash), (expected, &previous.to_string()));
    }
    rows.iter().map(|(_, entry, _)| entry.parse().unwrap()).collect()
}

#[tokio::test]
async fn a_read_names_who_saw_what_under_which_policy_before_it_is_answered() {
    let rig = Rig::start().await;
    rig.bob.data("list_tickets", json!({"queue": "sales"})).await;

    let entry = entries(&rig.folder).await.pop().unwrap();
    assert_eq!(
        [&entry["person"], &entry["tenant"], &entry["tool"], &entry["outcome"]],
        ["2", "acme", "list_tickets", "ok"]
    );
    assert_eq!(
        entry["touched"],
        json!([{"entity": "ticket", "ids": ["1", "2", "3"], "fields": ["title", "state", "queue", "cost", "email"]}])
    );
    assert!(entry["fuel"].as_u64().unwrap() > 0 && entry["credential"].is_string());
    assert_eq!(entry["connector"], json!(Digest::of("memory://desk")));
    assert_eq!(
        entry["policies"][0]["component"],
        json!(Digest::of(countersign_sandbox::builtin("standard").unwrap()))
    );
    for part in ["component", "settings"] {
        let digest = entry["policies"][0][part].as_str().unwrap();
        let select =
            sqlx::query_scalar("SELECT content FROM artifacts WHERE digest = $1").bind(digest);
        let content: Vec<u8> = select.fetch_one(&mut database(&rig.folder).await).await.unwrap();
        assert_eq!(Digest::of(content).to_string(), digest);
    }
}

#[tokio::test]
async fn a_change_is_logged_from_proposal_to_verification_with_no_value_in_the_clear() {
    let rig = Rig::start().await;
    let card = rig.ann.propose(edit(r#"{"title": "A private matter", "cost": 987654.32}"#)).await;
    rig.ann.confirm(&card).await;

    let mut entries = entries(&rig.folder).await;
    entries.retain(|entry| entry["card"] == card.id);
    let events: Vec<_> = entries.iter().map(|entry| entry["event"].as_str().unwrap()).collect();
    assert_eq!(
        events,
        ["propose", "call", "confirm", "intent", "receipt", "verification", "finish"]
    );
    assert_eq!(
        entries[3]["touched"],
        json!([{"entity": "ticket", "ids": ["1"], "fields": ["cost", "title"]}])
    );
    assert_ne!(entries[0]["credential"], entries[2]["credential"]);
    assert!(entries[0]["evidence"].is_string() && entries[2]["evidence"].is_string());
    for value in ["A private matter", "987654.32", "Ticket 1"] {
        assert!(!rig.folder.state_holds(value), "{value}");
    }
}

#[tokio::test]
async fn the_operator_learns_the_rule_or_the_limit_that_the_assistant_does_not() {
    let rig = Rig::with(beside_standard(guests::endless_call_check())).await;
    rig.ann.call("describe_process", json!({"process": "purge_queue"})).await;
    rig.ann.call("run_process", close_sales()).await;
    rig.ann.call("a name that could be anything", json!({})).await;

    let entries = entries(&rig.folder).await;
    let [hidden, fault, unknown] = entries.last_chunk().unwrap();
    assert_eq!([&hidden["process"], &hidden["rule"]], ["purge_queue", "standard/hidden"]);
    assert_eq!(fault["fault"], json!({"policy": "extra", "kind": "fuel"}));
    assert_eq!((unknown.get("tool"), &unknown["outcome"]), (None, &json!("unknown_tool")));
}

#[tokio::test(flavor = "multi_thread")]
async fn two_busy_gateways_extend_one_chain() {
    let rig = Rig::start().await;
    let elsewhere = rig.bob.on(&rig.replica().await.unwrap()).await;
    let before = entries(&rig.folder).await.len();

    let calls = [&rig.ann, &elsewhere]
        .into_iter()
        .cycle()
        .take(100)
        .map(|it| it.data("list_tickets", json!({})));
    futures_util::future::join_all(calls).await;

    assert_eq!(entries(&rig.folder).await.len(), before + 100);
}

#[tokio::test]
async fn a_call_whose_caller_hung_up_is_still_logged() {
    let rig = Rig::start().await;
    let call = rig.ann.call("read_ticket", json!({"id": "4"}));
    assert!(futures_util::FutureExt::now_or_never(call).is_none());

    rig.gateway.shutdown().await;

    assert_eq!(entries(&rig.folder).await.pop().unwrap()["touched"][0]["ids"], json!(["4"]));
}
