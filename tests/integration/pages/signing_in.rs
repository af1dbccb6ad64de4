//! Signing in and out, and the cookie between.

use rstest::rstest;

use super::{Browser, assert_reads};
use crate::server::{Served, send};

#[tokio::test]
async fn a_cards_link_leads_through_sign_in_and_back_to_the_card() {
    let served = Served::start().await;
    let path = served.card().await.url.replace(&served.pages_url, "");
    let mut browser = Browser::new(&served);

    let turned_away = browser.open(&path).await;
    let pasted = format!(" {}\n", served.ann.person_token);
    let signed_in = browser.sign_in(turned_away.header("location"), &pasted).await;

    assert_eq!((turned_away.status, turned_away.text.as_str()), (303, ""));
    assert_eq!(signed_in.header("location"), path);
    assert_reads(&browser.open(&path).await, &["ann", "Close tickets: 3 tickets"]);
}

#[rstest]
#[tokio::test]
async fn signing_in_never_leads_to_another_site(
    #[values("//other.example", "https://other.example", "..%2F..%2F%5Cother.example", "a%0D%0Ab")]
    card: &str,
) {
    let served = Served::start().await;
    let path = format!("/sign-in?card={card}&next=//other.example");
    let reply = Browser::new(&served).sign_in(&path, &served.ann.person_token).await;
    assert_eq!(reply.header("location"), "/cards");
}

#[tokio::test]
async fn what_was_pasted_with_a_persons_token_is_named() {
    let served = Served::start().await;
    let pasted = format!("{}\u{200B}", served.ann.person_token);
    let reply = Browser::new(&served).sign_in("/sign-in", &pasted).await;
    assert!(reply.status == 403 && reply.text.contains("a zero-width space"), "{}", reply.text);
}

#[tokio::test]
async fn another_page_cannot_sign_a_browser_in() {
    let served = Served::start().await;
    let token = [("token", served.bob.person_token.as_str())];
    let (mut anns, mut bobs) = (Browser::new(&served), Browser::new(&served));
    anns.open("/sign-in").await;
    bobs.open("/sign-in").await;

    for request in [
        served.post("/sign-in").form(&token),
        anns.with_cookie(served.post("/sign-in")).form(&[token[0], ("csrf", &bobs.csrf)]),
        anns.form("/sign-in", &token).header("sec-fetch-site", "cross-site"),
    ] {
        let reply = anns.go(request).await;
        assert_eq!(reply.status, 403);
        assert_eq!(anns.open("/cards").await.status, 303);
    }
}

#[tokio::test]
async fn the_cookie_from_before_signing_in_opens_nothing_afterwards() {
    let served = Served::start().await;
    let mut browser = Browser::new(&served);
    browser.open("/sign-in").await;
    let before = browser.session().to_owned();

    browser.sign_in("/sign-in", &served.ann.person_token).await;
    browser.replace_cookie(&before);

    assert_eq!(browser.open("/cards").await.status, 303);
}

#[tokio::test]
async fn signing_out_ends_the_session_in_the_gateway_too() {
    let served = Served::start().await;
    let mut browser = Browser::signed_in(&served, &served.ann).await;
    assert_eq!(send(browser.with_cookie(served.post("/sign-out"))).await.status, 403);
    assert_eq!(browser.open("/cards").await.status, 200);

    let reply = send(browser.form("/sign-out", &[])).await;

    assert!(reply.header("set-cookie").contains("=; Max-Age=0"));
    assert_eq!(browser.open("/cards").await.header("location"), "/sign-in");
}

#[tokio::test]
async fn a_session_ends_after_twelve_hours() {
    let served = Served::start().await;
    let mut browser = Browser::signed_in(&served, &served.ann).await;
    served.clock.advance(12 * 3600 + 1);
    assert_eq!(browser.open("/cards").await.header("location"), "/sign-in");
}

#[tokio::test]
async fn the_cookie_is_closed_to_scripts_and_named_for_its_gateway() {
    let mut cookies = Vec::new();
    let gateways =
        [Served::start().await, Served::start().await, Served::behind("https://a.example").await];
    for served in &gateways {
        let reply = Browser::new(served).sign_in("/sign-in", &served.ann.person_token).await;
        let (name, rest) = reply.header("set-cookie").split_once('=').unwrap();
        assert!(rest.contains("; HttpOnly; SameSite=Lax"), "{rest}");
        cookies.push((name.to_owned(), rest.ends_with("; Secure")));
    }

    assert_ne!(cookies[0].0, cookies[1].0);
    assert!(!cookies[0].1 && cookies[2].1 && cookies[2].0.starts_with("__Host-"), "{cookies:?}");
}

#[tokio::test]
async fn behind_a_proxy_every_link_keeps_the_public_path() {
    let served = Served::behind("https://tools.example/countersign").await;
    let path = format!("/cards/{}", served.card().await.id);
    let mut browser = Browser::signed_in(&served, &served.ann).await;

    assert_eq!(browser.open("/").await.header("location"), "/countersign/cards");
    for page in [browser.open(&path).await, browser.open("/cards").await] {
        let local = page.text.matches("=\"/").count();
        assert!(local > 0 && local == page.text.matches("=\"/countersign/").count());
    }
}
