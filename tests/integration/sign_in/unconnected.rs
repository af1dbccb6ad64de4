//! What an MCP client sees before its person has connected the application, and once they have.

use rstest::rstest;
use serde_json::{Value, json};

use super::connecting::{connected, unconnected};
use super::{CONNECT, Company, PUBLIC, read};
use crate::desk::credential_of;
use crate::server::list_changes::hear;
use crate::server::relay::Session;
use crate::server::{Era, send};

const CHANGED: &str = "notifications/tools/list_changed";

fn names(listed: &Value) -> Vec<&str> {
    let tools = listed["result"]["tools"].as_array().unwrap_or_else(|| panic!("{listed}"));
    tools.iter().map(|tool| tool["name"].as_str().unwrap()).collect()
}

fn assert_gives_the_link(called: &Value) {
    let text = called["result"]["content"][0]["text"].as_str().unwrap();
    assert!(text.contains(&format!(" {PUBLIC}/connection")), "{text}");
}

async fn listen(company: &Company, era: Era, token: &str) -> reqwest::Response {
    let filter = json!({"notifications": {"toolsListChanged": true}});
    let request = match era {
        Era::Handshake => company.get("/mcp").header("accept", "text/event-stream"),
        Era::Stateless => company.mcp(era, "subscriptions/listen", filter),
    };
    request.bearer_auth(token).send().await.unwrap()
}

#[rstest]
#[tokio::test]
async fn a_new_person_gets_a_tool_with_the_link_and_a_notice_once_they_connect(
    #[values(Era::Handshake, Era::Stateless)] era: Era,
) {
    let company = Company::with(CONNECT).await;
    company.desk.state().people.get_mut(&credential_of("ann")).unwrap().id = "new".into();
    let token = company.jwt("assistants", json!({"sub": "new"}));
    let ask = async |method, params| {
        send(company.mcp(era, method, params).bearer_auth(&token)).await.json()
    };
    let call = json!({"name": "connect_application"});
    let mut stream = listen(&company, era, &token).await;

    assert_eq!(names(&ask("tools/list", json!({})).await), ["connect_application"]);
    assert_gives_the_link(&ask("tools/call", call.clone()).await);
    assert!(company.desk.state().received.is_empty());

    let (mut browser, _) = company.sign_in(json!({"sub": "new"})).await;
    browser.url = company.serve_replica().await;
    company.connect(&mut browser, "ann").await;

    hear(&mut stream, CHANGED).await;
    let listed = ask("tools/list", json!({})).await;
    assert!(
        names(&listed).contains(&"list_tickets")
            && !names(&listed).contains(&"connect_application")
    );
    assert_eq!(ask("tools/call", call).await["error"]["data"]["code"], "unknown_tool");

    browser.open("/connection").await;
    browser.submit("/connection/end", &[]).await;
    hear(&mut stream, CHANGED).await;
}

#[tokio::test]
async fn the_relay_offers_the_same_tool_and_passes_the_notice_on() {
    let company = Company::with(CONNECT).await;
    let (mut browser, _) = unconnected(&company).await;
    let token = company.jwt("assistants", json!({}));
    let mut session = Session::open(Era::Handshake, &company.url, &token).await;

    assert_eq!(names(&session.ask("tools/list", json!({})).await), ["connect_application"]);
    assert_gives_the_link(&session.ask("tools/call", json!({"name": "connect_application"})).await);

    // Nothing tells when the relay's own stream is open, so she connects until it is heard.
    let keep_connecting = async {
        for _ in 0..1200 {
            company.connect(&mut browser, "ann").await;
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        }
    };
    tokio::select! {
        notice = session.hear() => assert_eq!(notice["method"], CHANGED),
        () = keep_connecting => panic!("no notice came"),
    }
}

#[tokio::test]
async fn a_rejected_credential_gives_the_tool_too_and_rest_keeps_its_refusal() {
    let company = Company::start().await;
    company.desk.state().people.remove(&credential_of("ann"));
    let token = company.jwt("assistants", json!({}));

    let listed =
        send(company.mcp(Era::Stateless, "tools/list", json!({})).bearer_auth(&token)).await;

    assert_eq!(names(&listed.json()), ["connect_application"]);
    assert!(listed.text.contains(&format!("{PUBLIC}/connection")));
    assert_eq!(company.tools_status(&token).await, 403);
}

#[tokio::test]
async fn nobody_is_told_of_a_refresh_or_of_another_persons_connection() {
    let (company, _, assistant) = connected().await;
    let anns = listen(&company, Era::Handshake, &company.ann.assistant_token).await;
    let mut bobs = listen(&company, Era::Handshake, &company.bob.assistant_token).await;

    company.clock.advance(3600);
    assert_eq!((read(&assistant).await, company.provider.books().refreshes_asked), (None, 1));
    let (mut browser, _) = company.sign_in(json!({"sub": "2"})).await;
    company.connect(&mut browser, "bob").await;

    hear(&mut bobs, CHANGED).await;
    // Dropping it stops the server, which ends the streams.
    let _rig = company.served.into_rig();
    assert!(!anns.text().await.unwrap().contains(CHANGED));
}
