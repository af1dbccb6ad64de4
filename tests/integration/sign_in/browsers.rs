//! Signing in to the pages at the provider.

use serde_json::json;

use super::{Browser, Company, PUBLIC};
use crate::server::{Served, client, send};

#[tokio::test]
async fn a_sign_in_begun_on_one_replica_ends_on_another_at_the_page_asked_for() {
    let company = Company::start().await;
    let (card, other) = (company.card().await, company.serve_replica().await);

    for page in [&format!("/cards/{}", card.id), "/questions/ab12", "/actions/cd34", "/connection"]
    {
        let mut browser = Browser::at(&company.url);
        let sign_in = browser.open(page).await;
        let sign_in = browser.open(sign_in.header("location")).await.text;
        let link = sign_in.split('"').find(|it| it.starts_with("/sign-in/start")).unwrap();
        let start = browser.open(link).await;
        browser.url = other.clone();

        let back = browser.open(&company.vouch(&start, json!({}))).await;

        let callback = format!("{PUBLIC}/sign-in/callback").replace(':', "%3A").replace('/', "%2F");
        assert!(start.header("location").contains(&callback), "{start:?}");
        assert_eq!((back.status, back.header("location")), (303, page));
        assert_eq!(browser.cookies.len(), 1);
        browser.url = company.url.clone();
        assert_eq!(browser.open(&format!("/cards/{}", card.id)).await.status, 200);
    }
}

#[tokio::test]
async fn without_a_public_url_the_provider_and_mcp_clients_know_only_the_loopback_address() {
    let mut rig = crate::rig::Rig::start().await;
    let provider = super::Provider::start().await;
    let config = format!("{}{}", super::CONFIG, super::SIGN_IN);
    rig.folder.write("countersign.toml", config.replace("PROVIDER", &provider.books().url));
    rig.gateway = rig.replica().await.unwrap();
    let company = Company { served: Served::over(rig).await, provider };

    let start = send(company.get("/sign-in/start")).await;
    let back = company.vouch(&start, json!({}));
    let led_on = send(client().get(format!("{}{back}", company.url))).await;
    let cookie = start.header("set-cookie").split(';').next().unwrap();
    let signed_in = send(company.get(&back).header("cookie", cookie)).await;

    let callback = format!("{}/sign-in/callback", company.url);
    assert!(start.header("location").contains(&callback.replace(':', "%3A").replace('/', "%2F")));
    assert_eq!(led_on.header("location"), format!("{}{back}", company.pages_url));
    assert_eq!((led_on.header("set-cookie"), signed_in.header("location")), ("", "/cards"));
    let metadata = send(company.get("/.well-known/oauth-protected-resource/mcp")).await.json();
    assert_eq!(metadata["resource"], format!("{}/mcp", company.url));
}

#[tokio::test]
async fn only_the_browser_that_began_a_sign_in_can_end_it_and_only_once() {
    let company = Company::start().await;
    let [mut anns, mut other] = [(); 2].map(|()| Browser::at(&company.url));
    let back = company.vouch(&anns.open("/sign-in/start").await, json!({}));
    let others = company.vouch(&other.open("/sign-in/start").await, json!({"sub": "2"}));
    let anns_code =
        format!("{}&{}", back.split_once('&').unwrap().0, others.split_once('&').unwrap().1);
    let second_tab = company.vouch(&anns.open("/sign-in/start").await, json!({}));

    for path in
        [&back, &anns_code, "/sign-in/callback", "/sign-in/callback?state=%F0%9F%94%A7&code=1"]
    {
        assert_eq!(other.open(path).await.status, 403, "{path}");
    }
    assert!(!other.is_signed_in().await);

    anns.open("/sign-in/start").await;
    let mut copy = anns.clone();
    assert_eq!(anns.open(&second_tab.replace("code=", "error=access_denied&x=")).await.status, 403);
    assert_eq!(anns.open(&second_tab).await.header("location"), "/cards");
    assert_eq!(copy.open(&second_tab).await.status, 403);
    assert_eq!([anns.is_signed_in().await, copy.is_signed_in().await], [true, false]);
}

#[tokio::test]
async fn an_id_token_that_is_not_for_this_sign_in_signs_nobody_in() {
    let company = Company::start().await;
    for changes in [
        json!({"nonce": "another"}),
        json!({"nonce": null}),
        json!({"aud": "assistants"}),
        json!({"aud": ["pages", "assistants"]}),
        json!({"azp": "chat"}),
        json!({"iss": "https://other.example"}),
        json!({"exp": company.now()}),
        json!({"sub": null}),
        json!({"sub": "1\u{0}"}),
    ] {
        let (mut browser, reply) = company.sign_in(changes.clone()).await;

        assert_eq!((reply.status, browser.is_signed_in().await), (403, false), "{changes}");
    }
}

#[tokio::test]
async fn with_a_provider_no_token_signs_a_browser_in() {
    let company = Company::start().await;
    let (mut browser, _) = company.sign_in(json!({})).await;
    browser.open("/cards").await;

    let reply = browser.submit("/sign-in", &[("token", &company.bob.person_token)]).await;

    assert_eq!((reply.header("location"), reply.header("set-cookie")), ("/sign-in", ""));
    for audience in ["pages", "host", "assistants"] {
        *browser.cookies.values_mut().next().unwrap() = company.jwt(audience, json!({}));
        assert!(!browser.is_signed_in().await, "{audience}");
    }
}

#[tokio::test]
async fn a_newcomer_is_led_to_connect_and_cannot_take_anothers_name() {
    let company = Company::start().await;

    let (_, reply) = company.sign_in(json!({"sub": "3", "preferred_username": "ann"})).await;

    assert_eq!(reply.header("location"), "/connection");
    let people = company.operator().await.people().await.unwrap();
    let called_ann = people.iter().filter(|it| it.name.as_deref() == Some("ann"));
    assert_eq!((people.len(), Vec::from_iter(called_ann.map(|it| &*it.id))), (3, vec!["1"]));
}
