//! Each credential opens its own routes, and no others.

use rstest::rstest;
use serde_json::json;

use super::{Era, Served, send};
use crate::desk;
use crate::pages::Browser;

#[tokio::test]
async fn the_assistants_token_opens_no_route_of_the_persons() {
    let served = Served::start().await;
    let card = served.card().await;
    let at = format!("/v1/cards/{}", card.id);

    for request in [
        served.get("/v1/cards"),
        served.get(&at),
        served.confirmation(&card),
        served.post(&format!("{at}/reject")),
    ] {
        let reply = send(request.bearer_auth(&served.ann.assistant_token)).await;
        assert_eq!(reply.failure(), "401 unauthenticated");
    }
    served.assert_untouched(&card).await;
}

#[tokio::test]
async fn the_assistants_token_opens_no_page_as_a_password_a_cookie_or_a_header() {
    let served = Served::start().await;
    let (card, token) = (served.card().await, &served.ann.assistant_token);
    let (confirm, digest) = (format!("/cards/{}/confirm", card.id), card.digest.to_string());
    let mut browser = Browser::new(&served);

    assert_eq!(browser.sign_in("/sign-in", token).await.status, 403);
    browser.replace_cookie(token);
    // The sign-in page hands out the form token that belongs to any cookie.
    assert_eq!(browser.open("/sign-in").await.status, 200);
    let reply = send(browser.form(&confirm, &[("digest", &digest)]).bearer_auth(token)).await;

    assert_eq!(reply.header("location"), format!("/sign-in?card={}&unsent", card.id));
    served.assert_untouched(&card).await;
}

#[rstest]
#[tokio::test]
async fn no_mcp_request_confirms_a_card(#[values(Era::Handshake, Era::Stateless)] era: Era) {
    let served = Served::start().await;
    let card = served.card().await;
    let named = json!({"card": card.id, "digest": card.digest});
    let mut confirmed = super::close_sales();
    confirmed["confirmed"] = true.into();

    for params in [
        json!({"name": "confirm", "arguments": named}),
        json!({"name": "run_process", "arguments": confirmed}),
        json!({"name": "get_run_status", "arguments": {"card": card.id}}),
        json!({
            "name": "run_process",
            "arguments": super::close_sales(),
            "requestState": card.id,
            "inputResponses": {"card": {"action": "accept"}},
        }),
    ] {
        let request = served.mcp(era, "tools/call", params);
        let reply = send(request.bearer_auth(&served.ann.assistant_token)).await;
        assert_eq!(reply.status, 200, "{}", reply.text);
    }
    served.assert_untouched(&card).await;
}

#[tokio::test]
async fn only_the_assistants_token_calls_a_tool() {
    let served = Served::start().await;
    let browser = Browser::signed_in(&served, &served.ann).await;
    let others = [&served.ann.person_token, &desk::credential_of("ann"), browser.session(), ""];

    for token in others {
        for request in [
            served.get("/v1/tools"),
            served.post("/v1/tools/list_tickets"),
            served.mcp(Era::Handshake, "tools/call", json!({"name": "list_tickets"})),
            served.mcp(Era::Stateless, "tools/call", json!({"name": "list_tickets"})),
        ] {
            let reply = send(request.bearer_auth(token)).await;
            assert_eq!(reply.failure(), "401 unauthenticated");
            assert!(reply.header("www-authenticate").starts_with("Bearer "));
        }
    }
    assert!(served.desk.state().received.is_empty());
}

#[tokio::test]
async fn a_browsers_session_opens_no_rest_route() {
    let served = Served::start().await;
    let card = served.card().await;
    let browser = Browser::signed_in(&served, &served.ann).await;

    let request = browser.with_cookie(served.confirmation(&card)).bearer_auth(browser.session());

    assert_eq!(send(request).await.failure(), "401 unauthenticated");
    served.assert_untouched(&card).await;
}

#[tokio::test]
async fn a_replaced_token_stops_working_at_the_next_request() {
    let served = Served::start().await;
    let list = async || {
        let request = served.mcp(Era::Handshake, "tools/list", json!({}));
        let header = format!("bearer {}", served.ann.assistant_token);
        send(request.header("authorization", header)).await.status
    };
    assert_eq!(list().await, 200);

    served.gateway.add_person("ann", desk::credential_of("ann").into()).await.unwrap();

    assert_eq!(list().await, 401);
}

#[tokio::test]
async fn interleaved_requests_each_carry_their_own_persons_credential() {
    let served = Served::start().await;
    let people = [("ann", &served.ann), ("bob", &served.bob)].into_iter().cycle().take(20);

    futures_util::future::join_all(people.map(|(name, user)| {
        let params = json!({"name": "list_tickets", "arguments": {"queue": name}});
        send(served.mcp(Era::Handshake, "tools/call", params).bearer_auth(&user.assistant_token))
    }))
    .await;

    let reads = served.desk.asked("read");
    assert_eq!(reads.len(), 20);
    for read in reads {
        assert_eq!(read.credential, desk::credential_of(read.detail["queue"].as_str().unwrap()));
    }
}
