//! An answer of the policies is used again only for the very same input, and never to confirm.

use countersign_gateway::{Clock, Code};
use rstest::rstest;
use serde_json::json;

use super::{beside_standard, close_sales};
use crate::audit::{listed, replayed};
use crate::guests;
use crate::rig::{CONFIG, Folder, Rig};
use crate::server::{Served, send};

/// How many decisions the policies have made, and how many were recalled, apart from runnability.
async fn decisions(served: &Served) -> [u64; 2] {
    let text = send(served.get("/metrics")).await.text;
    ["policies", "cache"].map(|source| {
        let name = format!("countersign_decisions_total{{source=\"{source}\"}} ");
        text.lines().find_map(|line| line.strip_prefix(&name)).unwrap().parse().unwrap()
    })
}

#[tokio::test]
async fn a_repeated_read_asks_no_policy_and_is_logged_and_replayed_like_the_first() {
    let served = Served::start().await;
    let first = served.ann.call("list_tickets", json!({})).await;
    assert_eq!(decisions(&served).await, [2, 0]);

    assert_eq!(served.ann.call("list_tickets", json!({})).await, first);

    assert_eq!(decisions(&served).await, [2, 2]);
    let entries = listed(&served, Default::default()).await;
    let fuel = entries.iter().filter_map(|entry| entry["fuel"].as_u64());
    assert!(matches!(Vec::from_iter(fuel)[..], [first, second] if first == second && first > 0));
    assert!(replayed(&served).await.1.is_empty());
}

#[rstest]
#[case::person(|_: &Rig| {}, "bob", json!({}), 2)]
#[case::arguments(|_: &Rig| {}, "ann", json!({"state": "open"}), 1)]
#[case::role(|rig: &Rig| rig.desk.change_facts("ann", |it| it.roles = ["clerk".into()].into()), "ann", json!({}), 2)]
#[case::catalog(|rig: &Rig| rig.desk.change_process("edit_ticket", |it| it.hidden = true), "ann", json!({}), 2)]
#[case::minute(|rig: &Rig| rig.clock.advance(60), "ann", json!({}), 2)]
#[case::nothing(|_: &Rig| {}, "ann", json!({}), 0)]
#[tokio::test]
async fn any_change_in_the_input_has_the_policies_asked_again(
    #[case] change: fn(&Rig),
    #[case] who: &str,
    #[case] arguments: serde_json::Value,
    #[case] asked_again: u64,
) {
    let served = Served::start().await;
    // Facts last a minute. Read at half past, they are read again within the next minute.
    served.clock.advance(150 - served.clock.now().as_second().unsigned_abs() % 60);
    served.ann.tool_names().await;
    served.clock.advance(30);
    served.ann.data("list_tickets", json!({})).await;
    let [asked, recalled] = decisions(&served).await;
    change(&served);
    served.clock.advance(30);

    if who == "ann" { &served.ann } else { &served.bob }.data("list_tickets", arguments).await;

    assert_eq!(decisions(&served).await, [asked + asked_again, recalled + 2 - asked_again]);
}

#[tokio::test]
async fn a_confirmation_recalls_no_verdict() {
    let served = Served::start().await;
    let card = served.ann.propose(close_sales()).await;
    let [asked, recalled] = decisions(&served).await;

    served.ann.confirm(&card).await;

    assert_eq!(served.desk.written_ids(), [1, 2, 3]);
    assert_eq!(decisions(&served).await, [asked + 4, recalled]);
}

#[rstest]
#[case(guests::refusing_call_check("Not 19.90."), Code::PolicyRefused)]
#[case(guests::endless_call_check(), Code::PolicyFault)]
#[tokio::test]
async fn no_message_and_no_fault_is_kept(#[case] policy: std::sync::Arc<[u8]>, #[case] code: Code) {
    let served = Served::with(beside_standard(policy)).await;

    for _ in 0..2 {
        assert_eq!(served.ann.call("list_tickets", json!({})).await.code(), Some(code));
    }

    assert_eq!(decisions(&served).await, [3, 1]);
}

#[tokio::test]
async fn the_cache_of_verdicts_can_be_switched_off() {
    let config = format!("cache_verdicts = false\n{CONFIG}");
    let served = Served::with(Folder::standard().with("countersign.toml", config)).await;

    for _ in 0..2 {
        served.ann.data("list_tickets", json!({})).await;
    }

    assert_eq!(decisions(&served).await, [4, 0]);
}

#[tokio::test]
async fn the_counts_do_not_tell_a_hidden_process_from_a_missing_one() {
    let served = Served::start().await;
    let mut counts = vec![decisions(&served).await];

    for name in ["purge_queue", "no_such_process"] {
        served.ann.call("describe_process", json!({"process": name})).await;
        counts.push(decisions(&served).await);
    }

    let [before, hidden, missing] = [0, 1, 2].map(|index| counts[index].iter().sum::<u64>());
    assert_eq!(hidden - before, missing - hidden);
}
