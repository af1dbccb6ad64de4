//! A field that leaves the whitelist leaves every path at once.

use countersign_gateway::Code;
use rstest::rstest;
use serde_json::{Value, json};

use super::Office;

/// The field's name, and its values in the application.
const TRACES: [&str; 4] = ["priority", "urgent", "routine", "Priority"];

fn shows_priority(text: &str) -> bool {
    TRACES.iter().any(|trace| text.contains(trace))
}

async fn treat_priority(office: &Office, treatment: &str) {
    office.folder.replace("standard.toml", "priority = \"show\"", treatment);
    office.gateway.reload().await.unwrap();
}

/// What each path tells the assistant, the person or the auditor.
async fn paths(office: &Office, process: &str, task: &str) -> Vec<(&'static str, String)> {
    let sam = &office.people["sam"];
    let start = office.log().await.len();
    let told = async |tool, arguments| sam.call(tool, arguments).await.text();
    let card = sam.propose(json!({"process": process, "ids": [task]})).await;
    let card = sam.confirm(&card).await;
    let mut paths = vec![
        ("list", told("list_tasks", json!({})).await),
        ("record", told("read_task", json!({"id": task})).await),
        ("schema", json!(sam.assistant.tools().await.unwrap()).to_string()),
        ("description", told("describe_process", json!({"process": "close_tasks"})).await),
        ("error", told("list_tasks", json!({"priorty": "x"})).await),
        ("card", json!(card).to_string()),
    ];
    paths.push(("log", json!(office.log().await[start..]).to_string()));
    paths
}

#[tokio::test]
async fn a_field_taken_off_by_a_reload_leaves_rows_schemas_cards_errors_and_the_log() {
    let office = Office::start().await;
    for (path, text) in paths(&office, "escalate_tasks", "web-1").await {
        assert!(shows_priority(&text), "the {path} never had it: {text}");
    }
    treat_priority(&office, "").await;
    let setting = json!({"process": "escalate_tasks", "ids": ["web-5"]});
    let refused = office.people["sam"].call("run_process", setting).await;
    assert!(refused.code() == Some(Code::NotRunnable) && !shows_priority(&refused.text()));
    // This process watches the field, and so still reads it.
    let leaks: Vec<_> = paths(&office, "close_tasks", "web-5")
        .await
        .into_iter()
        .filter(|it| shows_priority(&it.1))
        .collect();
    assert_eq!(leaks, []);
}

#[rstest]
#[tokio::test]
async fn a_field_that_is_off_or_masked_cannot_filter_sort_select_or_be_set(
    #[values("", "priority = \"last:2\"")] treatment: &str,
) {
    let office = Office::start().await;
    let sam = &office.people["sam"];
    let calls: [(&str, Value); 4] = [
        ("list_tasks", json!({"priority": "urgent"})),
        ("list_tasks", json!({"order": "priority"})),
        ("run_process", json!({"process": "close_tasks", "filter": {"priority": "urgent"}})),
        (
            "run_process",
            json!({"process": "rank_tasks", "ids": ["web-1"], "inputs": {"rank": "low"}}),
        ),
    ];
    for (tool, arguments) in calls.clone() {
        assert_eq!(sam.call(tool, arguments).await.code(), None);
    }
    treat_priority(&office, treatment).await;
    office.tracker.take();
    let mut codes = Vec::new();
    for (tool, arguments) in calls {
        codes.push(sam.call(tool, arguments).await.code());
    }
    assert_eq!(codes[..3], [Some(Code::UnknownKey); 3]);
    assert_eq!(codes[3], Some(Code::NotRunnable));
    assert_eq!(office.tracker.take().len(), 0);
}

#[rstest]
#[case::its_own("title = \"show\"")]
#[case::another_entitys(", body = \"show\"")]
#[tokio::test]
async fn a_search_goes_with_any_field_that_it_covers(#[case] entry: &str) {
    let office = Office::with(|it| it.replace("standard.toml", entry, "")).await;
    let refused = office.people["sam"].call("list_tasks", json!({"query": "Task 1"})).await;
    assert_eq!((refused.code(), office.tracker.take().len()), (Some(Code::UnknownKey), 0));
}

#[tokio::test]
async fn an_earlier_card_that_sets_the_field_neither_runs_nor_tells_the_assistant_of_it() {
    let office = Office::start().await;
    let sam = &office.people["sam"];
    let done = sam.propose(json!({"process": "escalate_tasks", "ids": ["web-1"]})).await;
    sam.confirm(&done).await;
    let pending = json!({"process": "escalate_tasks", "ids": ["web-5"]});
    let pending = sam.propose(pending).await;
    treat_priority(&office, "").await;
    office.tracker.take();

    sam.confirm(&pending).await;
    assert!(office.tracker.take().iter().all(|request| request.method == "GET"));
    for card in [done, pending] {
        let status = sam.call("get_run_status", json!({"card": card.id})).await.text();
        assert!(!shows_priority(&status), "{status}");
    }
}
