//! Confirming and rejecting, and who can.

use futures_util::future::join_all;
use rstest::rstest;

use super::{Browser, assert_reads, hidden};
use crate::desk::Mishap;
use crate::rig::eventually;
use crate::server::{Served, send};

#[tokio::test]
async fn a_double_click_runs_the_card_once_and_the_page_follows_it_to_the_end() {
    let served = Served::start().await;
    served.desk.state().mishaps.insert(3, Mishap::Refuses("It has open children.".into()));
    served.desk.hold_writes();
    let card = served.card().await;
    let path = format!("/cards/{}", card.id);
    let mut browser = Browser::signed_in(&served, &served.ann).await;
    let page = browser.open(&path).await;
    let fields = [("digest", hidden(&page, "digest").unwrap())];

    let click = |_| send(browser.form(&format!("{path}/confirm"), &fields));
    for reply in join_all((0..2).map(click)).await {
        assert_eq!((reply.status, reply.header("location")), (303, path.as_str()));
    }
    let running = browser.open(&path).await;
    served.desk.writes.add_permits(100);
    served.ann.settled(&card).await;
    let finished = browser.open(&path).await;

    assert_eq!(served.desk.written_ids(), [1, 2, 3]);
    assert_reads(&running, &["Running"]);
    assert!(running.text.contains(r#"http-equiv="refresh" content="1""#));
    assert_reads(&finished, &["Finished, with problems 2 accepted, 1 refused."]);
    assert_reads(&finished, &["Ticket 3", "Refused", "It has open children.", "Ticket 1"]);
    assert_reads(&finished, &["Ticket 1", "Accepted", "Verified", "Ticket 2"]);
    assert!(!finished.text.contains("refresh") && hidden(&finished, "digest").is_none());
}

#[rstest]
#[tokio::test]
async fn a_form_from_anywhere_else_does_nothing(#[values("confirm", "reject")] answer: &str) {
    let served = Served::start().await;
    let card = served.card().await;
    let (action, digest) = (format!("/cards/{}/{answer}", card.id), card.digest.to_string());
    let digest = ("digest", digest.as_str());
    let browser = Browser::signed_in(&served, &served.ann).await;
    let other_session = Browser::signed_in(&served, &served.ann).await;
    let bare = || browser.with_cookie(served.post(&action));

    for request in [
        bare().form(&[digest]),
        bare().form(&[digest, ("csrf", &other_session.csrf)]),
        bare().header("content-type", "text/plain").body("csrf="),
        browser.form(&action, &[digest]).header("origin", "http://127.0.0.1:1"),
        browser.form(&action, &[digest]).header("sec-fetch-site", "same-site"),
        browser.form(&action, &[digest]).header("sec-fetch-site", "cross-site"),
    ] {
        assert_eq!(send(request).await.status, 403);
    }
    let link = served.get(&format!("{action}?csrf={}&digest={}", browser.csrf, digest.1));
    assert_eq!(send(browser.with_cookie(link)).await.status, 405);
    served.assert_untouched(&card).await;

    let own = browser.form(&action, &[digest]).header("origin", &served.pages_url);
    assert_eq!(send(own.header("sec-fetch-site", "same-origin")).await.status, 303);
    served.ann.settled(&card).await;
    assert_eq!(served.desk.written().is_empty(), answer == "reject");
}

#[tokio::test]
async fn a_form_without_the_cards_digest_confirms_nothing() {
    let served = Served::start().await;
    let card = served.card().await;
    let browser = Browser::signed_in(&served, &served.ann).await;

    let reply = send(browser.form(&format!("/cards/{}/confirm", card.id), &[])).await;

    assert_eq!(reply.status, 409);
    served.assert_untouched(&card).await;
}

#[tokio::test]
async fn another_persons_card_is_the_same_page_as_a_missing_one() {
    let served = Served::start().await;
    let card = served.card().await;
    let (path, digest) = (format!("/cards/{}", card.id), card.digest.to_string());
    let mut bobs = Browser::signed_in(&served, &served.bob).await;
    let missing = bobs.open("/cards/missing").await;

    for reply in [
        bobs.open(&path).await,
        send(bobs.form(&format!("{path}/confirm"), &[("digest", &digest)])).await,
        send(bobs.form(&format!("{path}/reject"), &[])).await,
    ] {
        assert_eq!((reply.status, &reply.text), (404, &missing.text));
    }
    assert_reads(&bobs.open("/cards").await, &["Nothing is waiting"]);
    served.assert_untouched(&card).await;
}

#[rstest]
#[case::expired(|served: &Served| served.clock.advance(901), &["Expired Nothing was sent"])]
#[case::changed(
    |served: &Served| served.desk.set(2, "state", "held".into()),
    &["Refused at the final check", "Ticket 2", "It changed after the card", "Ticket 1"],
)]
#[tokio::test]
async fn a_card_that_cannot_run_says_why(#[case] meanwhile: fn(&Served), #[case] says: &[&str]) {
    let served = Served::start().await;
    let card = served.card().await;
    let mut browser = Browser::signed_in(&served, &served.ann).await;
    meanwhile(&served);

    let (action, digest) = (format!("/cards/{}/confirm", card.id), card.digest.to_string());
    let reply = send(browser.form(&action, &[("digest", &digest)])).await;

    assert_reads(&browser.open(reply.header("location")).await, says);
    assert!(served.desk.written().is_empty());
}

#[tokio::test]
async fn no_page_can_be_framed_kept_or_scripted() {
    let served = Served::start().await;
    let card = format!("/cards/{}", served.card().await.id);
    let mut browser = Browser::signed_in(&served, &served.ann).await;

    for path in [&card, "/cards", "/cards/missing", "/sign-in", "/nowhere"] {
        let page = browser.open(path).await;
        let policy = page.header("content-security-policy");
        for rule in ["default-src 'none'", "frame-ancestors 'none'", "form-action 'self'"] {
            assert!(policy.contains(rule), "{path}: {policy}");
        }
        let ours = format!("script-src {}/passkey.js", served.pages_url);
        assert!(policy.split("; ").all(|it| !it.starts_with("script-src") || it == ours));
        assert!(!policy.contains("unsafe") && !page.text.contains("<script"));
        assert_eq!(page.header("x-frame-options"), "DENY");
        assert_eq!(page.header("cache-control"), "no-store");
    }
}

#[tokio::test]
async fn the_page_says_when_a_card_could_not_be_checked_and_when_its_run_waits() {
    let served = Served::start().await;
    let card = served.card().await;
    let (path, digest) = (format!("/cards/{}", card.id), card.digest.to_string());
    let mut browser = Browser::signed_in(&served, &served.ann).await;
    browser.open(&path).await;
    let click = || send(browser.form(&format!("{path}/confirm"), &[("digest", &digest)]));
    served.desk.state().down = true;

    let unchecked = click().await;

    assert_reads(
        &unchecked,
        &["Not confirmed", "still pending", "Waiting for your answer", "Confirm"],
    );
    assert_eq!((unchecked.status, hidden(&unchecked, "digest")), (502, Some(&*digest)));
    served.desk.state().down = false;
    served.desk.state().mishaps.insert(2, Mishap::NeverConnects);
    assert_eq!(click().await.status, 303);
    let look = async || send(browser.with_cookie(served.get(&path))).await;
    let page =
        eventually(async || Some(look().await).filter(|it| it.text.contains("not answering")))
            .await;
    assert_reads(&page, &["Waiting", "The application is not answering.", "1 accepted"]);
}
