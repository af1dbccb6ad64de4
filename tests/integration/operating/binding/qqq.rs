//! The names in a `qqq` connector's file.

use countersign_gateway::Code;
use countersign_gateway::card::CardStatus;
use rstest::rstest;
use serde_json::{Value, json};

use super::{assert_says, findings};
use crate::cli::{countersign, finish};
use crate::qqq::stand_in::StandIn;
use crate::qqq::{CONNECTOR, folder};
use crate::rig::User;

fn restock() -> Value {
    json!({"process": "restock", "inputs": {"reason": "running low"}, "ids": ["p1"]})
}

#[rstest]
#[case::process("[processes.restok]\ndata_access = 'system'", 4, "did you mean `restock`?")]
#[case::table("[tables.parts]\nfor_policies = ['cost']", 4, "did you mean `part`?")]
#[case::column("[tables.part]\nfor_policies = ['cots']", 5, "did you mean `cost`?")]
#[case::watched("[processes.restock]\nwatched = ['nmae']", 5, "did you mean `name`?")]
#[case::unread("[processes.restock]\nwatched = ['drawing']", 5, "is not a column of `part`")]
#[case::backend_input(
    "[processes.restock]\nbackend_inputs = ['raeson']",
    5,
    "did you mean `reason`?"
)]
#[tokio::test]
async fn what_a_misspelt_entry_may_have_meant_is_closed_and_status_and_check_say_why(
    #[case] entry: &str,
    #[case] line: usize,
    #[case] words: &str,
) {
    let qqq = StandIn::start().await;
    let folder = folder(&qqq.upstream.url, &format!("{CONNECTOR}{entry}"));
    let ann =
        User::add(&folder.builder().unwrap().open().await.unwrap(), "ann", "ann-credential").await;

    assert_eq!(ann.call("run_process", restock()).await.code(), Some(Code::UnknownTool));

    assert_eq!(qqq.writes(), [""; 0]);
    let status =
        finish(countersign(&folder, &["status", "--state", "state"]).spawn().unwrap(), "").await;
    assert_eq!(status.code, 1);
    for said in [status.stdout, findings(folder.builder().unwrap(), "ann").await.unwrap()] {
        assert_says(&said, &format!("connector.toml:{line}: "));
        assert_says(&said, words);
    }
}

#[rstest]
#[case::unlike_any("[processes.rebuildIndex]\ndata_access = 'system'")]
#[case::both_have_entries("[processes.restocks]\ndata_access = 'system'\n[processes.restock]")]
#[tokio::test]
async fn an_entry_for_a_process_that_only_others_have_closes_nothing(#[case] entry: &str) {
    let qqq = StandIn::start().await;
    let folder = folder(&qqq.upstream.url, &format!("{CONNECTOR}{entry}"));
    let ann =
        User::add(&folder.builder().unwrap().open().await.unwrap(), "ann", "ann-credential").await;

    let card = ann.confirm(&ann.propose(restock()).await).await;

    assert_eq!(card.status, CardStatus::Finished);
    assert!(qqq.writes()[0].starts_with("init"));
}

#[rstest]
#[case::entry("connector.toml", "[processes.restok]\ndata_access = 'system'", 1)]
#[case::budget(
    "countersign.toml",
    "[budgets.b]\ncounts = 'records'\nprocess = 'restok'\nlimit = 1\nwindow = '1d'",
    1
)]
#[case::both(
    "connector.toml",
    "[processes.restok]\ndata_access = 'system'\n[processes.restock]",
    0
)]
#[tokio::test]
async fn check_with_no_person_reports_a_near_miss_of_a_reviewed_process(
    #[case] file: &str,
    #[case] entry: &str,
    #[case] code: i32,
) {
    let folder = folder("http://127.0.0.1:9", CONNECTOR).and(file, entry);

    let ended = finish(countersign(&folder, &["check"]).spawn().unwrap(), "").await;

    assert_eq!(ended.code, code, "{ended:?}");
    assert_eq!(ended.stdout.contains("did you mean `restock`?"), code == 1);
}
