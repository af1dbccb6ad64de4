//! A monitored policy is asked and logged, and never obeyed.

use countersign_gateway::Code;
use countersign_review::Selection;
use serde_json::json;

use crate::desk::{SENTINEL, SETTINGS};
use crate::guests;
use crate::pipeline::{beside_standard, close_sales};
use crate::rig::{Folder, Rig};

async fn report(rig: &Rig) -> Vec<String> {
    let report =
        rig.operator().await.monitor_report(Selection::default(), &|_, _| ()).await.unwrap();
    let each = report.differences.into_iter().map(|it| (it.policy, it.difference, it.entries));
    each.map(|(policy, it, entries)| {
        format!("{policy}: {} {} -> {} x{entries}", it.about, it.was, it.would_be)
    })
    .collect()
}

#[tokio::test]
async fn a_candidate_with_a_policys_name_is_reported_in_its_place_both_ways() {
    let wider_and_narrower = SETTINGS.replace("\"close_tickets\", ", "") + "internal = \"show\"";
    let candidate = "[[policy]]\nbuiltin = \"standard\"\nsettings = \"next.toml\"\nmonitor = true";
    let rig = Rig::with(
        Folder::standard().with("next.toml", wider_and_narrower).and("countersign.toml", candidate),
    )
    .await;

    assert!(!rig.ann.call("read_ticket", json!({"id": "1"})).await.text().contains(SENTINEL));
    rig.ann.confirm(&rig.ann.propose(close_sales()).await).await;

    assert_eq!(rig.desk.written_ids(), [1, 2, 3]);
    assert_eq!(
        report(&rig).await,
        [
            "standard: field ticket.internal hide -> show x3",
            "standard: process close_tickets allow -> hide standard/not-reviewed x2",
        ]
    );
}

#[tokio::test]
async fn a_candidates_fault_is_reported_and_refuses_nothing() {
    let rig = Rig::with(
        beside_standard(guests::endless_call_check()).and("countersign.toml", "monitor = true"),
    )
    .await;
    rig.ann.data("list_tickets", json!({})).await;
    assert_eq!(
        report(&rig).await,
        ["extra: call of list_tickets allow -> fault: `extra` ran out of fuel x1"]
    );
}

#[tokio::test]
async fn monitoring_alone_offers_nothing() {
    let rig = Rig::with(Folder::standard().and("countersign.toml", "monitor = true")).await;
    assert!(rig.ann.tool_names().await.is_empty());
    assert_eq!(rig.ann.call("run_process", close_sales()).await.code(), Some(Code::UnknownTool));
    assert!(!rig.desk.was_touched());
}
