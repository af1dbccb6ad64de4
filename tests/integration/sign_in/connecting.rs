//! Each person's own credential for the application: giving it, renewing it, and losing it.

use countersign_gateway::{Assistant, Code};
use countersign_store::KeySource;
use futures_util::future::join_all;
use serde_json::json;

use super::provider::Consent;
use super::{Browser, CONNECT, Company, PUBLIC, read};
use crate::desk::credential_of;
use crate::rig::eventually;
use crate::server::client;

/// Ann, signed in and with no credential, and her assistant.
pub(super) async fn unconnected(company: &Company) -> (Browser, Assistant) {
    let (mut browser, _) = company.sign_in(json!({})).await;
    browser.open("/connection").await;
    // That page has asked the application about the credential that she had.
    company.desk.state().received.clear();
    assert_eq!(browser.submit("/connection/end", &[]).await.status, 303);
    (browser, company.assistant(json!({})).await)
}

pub(super) async fn connected() -> (Company, Browser, Assistant) {
    let company = Company::with(CONNECT).await;
    let (mut browser, assistant) = unconnected(&company).await;
    assert_eq!(company.connect(&mut browser, "ann").await.header("location"), "/connection");
    (company, browser, assistant)
}

pub(super) fn last_credential(company: &Company) -> String {
    company.desk.asked("read").pop().unwrap().credential
}

#[tokio::test]
async fn an_assistant_whose_person_has_not_connected_gets_the_link() {
    let company = Company::with(CONNECT).await;
    let stranger = company.assistant(json!({"sub": "never seen"})).await;

    for assistant in [stranger, unconnected(&company).await.1] {
        let result = assistant.call("list_tickets", json!({})).await;
        let listing = assistant.tools().await.unwrap_err();

        assert_eq!([result.code().unwrap(), listing.code], [Code::NotConnected; 2]);
        assert!(
            result.head()["message"].as_str().unwrap().ends_with(&format!(" {PUBLIC}/connection"))
        );
    }
    assert!(company.desk.state().received.is_empty());
}

#[tokio::test]
async fn oauth_tokens_have_the_fixed_scopes_and_are_neither_stored_nor_shown_in_the_clear() {
    let (company, mut browser, assistant) = connected().await;
    assert_eq!(read(&assistant).await, None);
    let access = last_credential(&company);
    let refresh = company.provider.books().refresh_tokens.keys().next().unwrap().clone();
    company.desk.set(1, "title", json!(format!("{access} and {refresh}")));

    let start = browser.open("/connection/start?scope=admin").await;
    let shown = assistant.call("list_tickets", json!({})).await.text();

    assert!(
        start.header("location").ends_with("&scope=tickets%3Aread+tickets%3Awrite"),
        "{start:?}"
    );
    assert!(
        access.starts_with("access-") && shown.contains("[redacted] and [redacted]"),
        "{shown}"
    );
    assert!(!company.folder.state_holds(&access) && !company.folder.state_holds(&refresh));
}

#[tokio::test]
async fn someone_whose_refresh_token_is_damaged_is_asked_to_connect_again() {
    let (company, mut browser, assistant) = connected().await;
    let damage =
        "UPDATE connections SET refresh_token = credential WHERE refresh_token IS NOT NULL";
    crate::state::execute(&company.folder, damage).await;
    assert_eq!(read(&assistant).await, None);

    company.clock.advance(3600);
    let assistant = company.assistant(json!({})).await;
    assert_eq!(read(&assistant).await, Some(Code::NotConnected));

    company.connect(&mut browser, "ann").await;
    assert_eq!(read(&assistant).await, None);
}

#[tokio::test]
async fn nobody_connects_another_persons_account_or_gets_round_oauth() {
    let company = Company::with(CONNECT).await;
    let (mut browser, assistant) = unconnected(&company).await;

    let as_bob = company.connect(&mut browser, "bob").await;
    let by_token = browser.submit("/connection", &[("token", &credential_of("ann"))]).await;
    let linked = client().get(format!("{}/connection/start", company.url));
    let linked = browser.go(linked.header("sec-fetch-site", "cross-site")).await;
    let start = browser.open("/connection/start").await;
    let back = company.provider.agree(start.header("location"), |_| Consent::Desk("ann"));
    let elsewhere = company.sign_in(json!({})).await.0.open(&back).await;

    assert!(as_bob.text.contains("knows that account as someone else"), "{as_bob:?}");
    assert_eq!([as_bob.status, by_token.status, elsewhere.status], [403, 400, 403]);
    assert_eq!(linked.header("location"), "/connection");
    assert_eq!(read(&assistant).await, Some(Code::NotConnected));
}

#[tokio::test]
async fn without_oauth_a_person_enters_a_token_that_must_be_their_own() {
    let company = Company::start().await;
    let (mut browser, assistant) = unconnected(&company).await;

    for gateways in [company.jwt("assistants", json!({})), company.ann.assistant_token.clone()] {
        assert_eq!(browser.submit("/connection", &[("token", &gateways)]).await.status, 400);
    }
    assert!(company.desk.state().received.is_empty());
    for wrong in [credential_of("bob"), "unknown-there".into()] {
        let page = browser.submit("/connection", &[("token", &wrong)]).await;
        assert!(page.status == 403 && !page.text.contains(&wrong), "{page:?}");
    }
    let own = credential_of("ann");
    let mut forged = Browser { csrf: "guessed".into(), ..browser.clone() };
    assert_eq!(forged.submit("/connection", &[("token", &own)]).await.status, 403);
    assert_eq!(read(&assistant).await, Some(Code::NotConnected));

    assert_eq!(browser.submit("/connection", &[("token", &own)]).await.status, 303);

    assert_eq!((read(&assistant).await, last_credential(&company)), (None, own));
}

#[tokio::test(flavor = "multi_thread")]
async fn replicas_that_race_refresh_once_even_if_the_first_caller_hangs_up() {
    let (company, _, first) = connected().await;
    let token = company.jwt("assistants", json!({}));
    let second = company.replica().await.unwrap().assistant(&token).await.unwrap();
    read(&first).await;
    let old = last_credential(&company);
    company.desk.state().received.clear();
    company.provider.refreshes.forget_permits(1000);
    company.clock.advance(3600);

    let is_asked = async || (company.provider.books().refreshes_asked > 0).then_some(());
    tokio::select! {
        _ = company.gateway.assistant(&token) => panic!("it did not wait for the refresh"),
        () = eventually(is_asked) => {}
    }
    let calls = join_all([&first, &second].into_iter().cycle().take(20).map(read));
    let (codes, ()) = tokio::join!(calls, async {
        tokio::time::sleep(std::time::Duration::from_millis(200)).await;
        company.provider.refreshes.add_permits(1000);
    });

    assert_eq!((codes, company.provider.books().refreshes_asked), (vec![None; 20], 1));
    assert!(company.desk.state().received.iter().all(|it| it.credential != old));

    company.clock.advance(3600);
    let codes = join_all([&first, &second].into_iter().cycle().take(20).map(read)).await;
    assert_eq!((codes, company.provider.books().refreshes_asked), (vec![None; 20], 2));
}

#[tokio::test]
async fn a_refresh_that_fails_keeps_the_connection_until_the_grant_is_gone() {
    let (company, mut browser, _) = connected().await;
    let assistant = company.gateway.assistant(&company.ann.assistant_token).await.unwrap();
    company.provider.books().down = true;

    company.clock.advance(3100);
    assert_eq!([read(&assistant).await, read(&assistant).await], [None; 2]);
    assert_eq!(company.provider.books().refreshes_asked, 1);
    company.clock.advance(500);
    assert_eq!(read(&assistant).await, Some(Code::ApplicationUnavailable));

    company.provider.books().down = false;
    company.clock.advance(5);
    assert_eq!(read(&assistant).await, None);

    company.provider.books().refresh_tokens.clear();
    company.clock.advance(3600);
    assert_eq!(read(&assistant).await, Some(Code::NotConnected));
    company.connect(&mut browser, "ann").await;
    assert_eq!(read(&assistant).await, None);
}

#[tokio::test]
async fn a_refresh_token_goes_only_to_where_it_came_from() {
    let (company, ..) = connected().await;
    company.folder.replace("countersign.toml", "/token\"", "/token?elsewhere\"");
    let gateway = company.replica().await.unwrap();
    company.clock.advance(3600);

    let code = read(&gateway.assistant(&company.ann.assistant_token).await.unwrap()).await;

    assert_eq!(
        (code, company.provider.books().refreshes_asked),
        (Some(Code::ApplicationUnavailable), 0)
    );
}

#[tokio::test]
async fn a_connection_and_a_sign_in_outlast_the_stores_key() {
    let (company, mut browser, _) = connected().await;

    company.operator().await.rotate_key(KeySource::Folder).await.unwrap();
    company.clock.advance(3600);

    browser.url = company.serve_replica().await;
    assert!(browser.open("/connection").await.text.contains("The application is connected"));
    assert_eq!(company.provider.books().refreshes_asked, 1);
}
