//! One application that fails leaves the others as they are.

use countersign_gateway::{Code, Error};
use rstest::rstest;
use secrecy::ExposeSecret;
use serde_json::json;

use super::{CONFIG, Pair, Site, close, connect, ids, reads, sign_in, tables};
use crate::rig::eventually;
use crate::upstream::Reply;

const STAND_IN: &str = "wiki__connect_application";

/// Asserts that Ann has all of git, and is told that the wiki is unavailable with `code`.
async fn assert_only_git_serves(pair: &Pair, code: &str) {
    let (ann, query) = (&pair.ann, json!({"query": "close"}));
    let (mut tools, found) = tokio::join!(ann.tool_names(), ann.data("list_processes", query));
    tools.retain(|it| it.contains("__"));
    assert_eq!(tools, ["git__list_tasks", "git__read_task", STAND_IN]);
    assert_eq!(ids(&found), ["git__close_tasks"]);
    let unavailable = &found["unavailable"][0];
    assert_eq!([&unavailable["application"], &unavailable["code"]], ["wiki", code]);
    let card = ann.propose(close("git", "1")).await;
    ann.person.cards().await.unwrap();
    ann.confirm(&card).await;
    assert_eq!(ann.outcomes(&card).await, ["1 accepted verified"]);
}

#[rstest]
#[case::broken(Reply::empty(500), "application_unavailable")]
#[case::garbage(Reply::untyped("<html>"), "application_unavailable")]
#[case::rejecting(Reply::empty(401), "credential_rejected")]
#[tokio::test]
async fn an_application_that_fails_does_not_disturb_another(
    #[case] fault: Reply,
    #[case] code: &str,
) {
    let pair = Pair::start().await;
    pair.wiki.state().fault = Some(fault);

    assert_only_git_serves(&pair, code).await;

    assert_eq!(pair.ann.call(STAND_IN, json!({})).await.head()["code"], code);
    pair.wiki.state().fault = None;
    assert_eq!(pair.ann.data(STAND_IN, json!({})).await["connected"], true);
    assert!(pair.ann.tool_names().await.contains(&"wiki__list_tasks".into()));
    pair.wiki.state().fault = Some(Reply::empty(401));
    assert_eq!(pair.ann.call(STAND_IN, json!({})).await.code(), Some(Code::CredentialRejected));
}

/// The wiki would be waited for until long after the test had been given up.
#[tokio::test]
async fn an_application_that_hangs_does_not_hold_up_another() {
    let pair = Site::new().await.and("[limits]\nreply_seconds = 3600").start().await;
    pair.wiki.state().fault = Some(Reply::Stall);
    let ann = pair.ann.clone();
    let hanging = tokio::spawn(async move { ann.call("wiki__list_tasks", json!({})).await });
    eventually(async || pair.wiki.upstream.take().pop()).await;

    assert_only_git_serves(&pair, "application_unavailable").await;

    assert!(!hanging.is_finished());
}

#[tokio::test]
async fn an_application_that_is_not_connected_has_one_tool_which_gives_the_link() {
    let pair = Pair::start().await;
    pair.gateway.disconnect_person("ann", "wiki").await.unwrap();

    assert_only_git_serves(&pair, "not_connected").await;

    let told = pair.ann.call(STAND_IN, json!({})).await.text();
    assert!(told.contains("/connection/wiki"), "{told}");
    assert_eq!(reads(&pair.bob).await, [None; 2]);
    connect(&pair.gateway, "ann", &pair.wiki).await;
    assert!(!pair.ann.tool_names().await.contains(&STAND_IN.into()));
}

#[tokio::test]
async fn an_application_that_needs_claims_does_not_fail_the_lists_of_a_token_without_any() {
    let site = Site::new().await;
    let claimed = "[applications.wiki.facts]\nroles = 'token'";
    let config = [sign_in(&site.git), tables(&site.git), tables(&site.wiki), claimed.into()];
    site.folder.write(CONFIG, config.concat());
    let gateway = site.open().await.unwrap();
    let tokens = gateway.add_person("ann", "".into()).await.unwrap();
    connect(&gateway, "ann", &site.git).await;
    connect(&gateway, "ann", &site.wiki).await;
    let assistant = gateway.assistant(tokens.assistant.expose_secret()).await.unwrap();

    let tools = assistant.tools().await.unwrap();
    let found = assistant.call("list_processes", json!({"query": "close"})).await.data().unwrap();

    for name in ["git__list_tasks", STAND_IN] {
        assert!(tools.iter().any(|it| it.name == name), "{name}");
    }
    assert_eq!(ids(&found), ["git__close_tasks"]);
    assert_eq!(found["unavailable"][0]["code"], "not_authorised");
    assistant.budgets().await.unwrap();
    // A token that can confirm must have claims as soon as one application reads them.
    let person = gateway.person(tokens.person.expose_secret()).await;
    assert!(matches!(person, Err(Error::Unauthenticated)));
}

#[tokio::test]
async fn a_failure_that_all_applications_share_fails_the_list() {
    let budget = "[budgets.calls]\ncounts = 'calls'\nlimit = 2\nwindow = '1d'";
    let pair = Site::new().await.and(budget).start().await;

    pair.ann.data("list_processes", json!({})).await;

    assert_eq!(pair.ann.call("list_processes", json!({})).await.code(), Some(Code::BudgetSpent));
}
