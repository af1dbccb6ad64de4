//! A page that cannot do what was asked says what happened, and leads on.

use super::{Browser, assert_reads, hidden, link};
use crate::desk::credential_of;
use crate::server::{Served, send};

#[tokio::test]
async fn a_revoked_credential_is_told_to_the_reader_with_the_way_to_renew_it() {
    let served = Served::start().await;
    let card = served.card().await;
    let mut browser = Browser::signed_in(&served, &served.ann).await;
    assert_reads(&browser.open("/connection").await, &["The application is connected"]);
    let ann = served.desk.state().people.remove(&credential_of("ann")).unwrap();

    served.ann.confirm(&card).await;

    let page = browser.open(&format!("/cards/{}", card.id)).await;
    assert_reads(&page, &["The application no longer accepts your credential."]);
    let connection = browser.open(&link(&page, "Connect the application")).await;
    assert_reads(&connection, &["Connect the application again", "no longer accepts"]);
    assert!(served.desk.written().is_empty());

    served.desk.state().people.insert("a-new-credential".into(), ann);
    assert_eq!(
        send(browser.form("/connection", &[("token", "a-new-credential")])).await.status,
        303
    );
    assert_reads(&browser.open("/connection").await, &["The application is connected"]);
    served.desk.state().down = true;
    assert_reads(&browser.open("/connection").await, &["is saved", "could not say"]);
}

#[tokio::test]
async fn a_colleagues_card_names_who_is_signed_in_and_lets_its_person_take_over() {
    let served = Served::start().await;
    let path = format!("/cards/{}", served.card().await.id);
    let mut browser = Browser::signed_in(&served, &served.bob).await;
    assert_reads(&browser.open("/nowhere").await, &["bob", "Sign out", "No such page"]);
    assert_reads(&browser.open(&path).await, &["Sign out", "signed in as bob", "Switch account"]);

    let switch = browser.form("/sign-out", &[("come_back", "true")]);
    let out = browser.go(switch.header("referer", format!("{}{path}", served.pages_url))).await;

    let back = browser.sign_in(out.header("location"), &served.ann.person_token).await;
    assert_eq!(back.header("location"), path);
}

#[tokio::test]
async fn the_history_is_reached_through_sign_in_with_its_search() {
    let served = Served::start().await;
    for (path, destination) in [
        ("/actions", "/actions"),
        ("/actions?record=a%2Fb%231&outcome=done", "/actions?record=a%2Fb%231&outcome=done"),
        ("/actions?next=//other.example&record=%0D%0A", "/actions?record=%0D%0A"),
    ] {
        let mut browser = Browser::new(&served);
        let detour = browser.open(path).await;
        let back = browser.sign_in(detour.header("location"), &served.ann.person_token).await;
        assert_eq!(back.header("location"), destination);
    }
}

#[tokio::test]
async fn a_form_of_an_older_tab_says_what_happened_and_leads_on() {
    let served = Served::start().await;
    let card = served.card().await;
    let (path, digest) = (format!("/cards/{}", card.id), card.digest.to_string());
    let (mut browser, token) = (Browser::new(&served), served.ann.person_token.as_str());
    let older = hidden(&browser.open("/sign-in").await, "csrf").unwrap().to_owned();
    browser.sign_in("/sign-in", token).await;
    let post = |action: &str| {
        let fields = [("csrf", older.as_str()), ("token", token), ("digest", &digest)];
        send(browser.with_cookie(served.post(action)).form(&fields))
    };

    assert_eq!(post(&format!("/sign-in?card={}", card.id)).await.header("location"), path);
    let stale = post(&format!("{path}/confirm")).await;
    assert_reads(&stale, &["ann", "Nothing was done", "in another tab"]);
    assert_eq!(link(&stale, "Back to the card"), path);

    served.clock.advance(12 * 3600 + 1);
    assert_eq!(post("/sign-out").await.header("location"), "/sign-in");
    let ended = post(&format!("{path}/confirm")).await;
    let page = browser.open(ended.header("location")).await;
    assert_reads(&page, &["Nothing was done. Your session had ended."]);
    assert!(served.desk.written().is_empty());
}

#[tokio::test]
async fn rejecting_what_was_confirmed_says_that_it_came_too_late() {
    let served = Served::start().await;
    let card = served.ann.confirm(&served.card().await).await;
    let browser = Browser::signed_in(&served, &served.ann).await;

    let reply = send(browser.form(&format!("/cards/{}/reject", card.id), &[])).await;

    assert_reads(&reply, &["Too late to reject", "stopped nothing"]);
    assert_eq!(
        (reply.status, link(&reply, "Back to the card")),
        (409, format!("/cards/{}", card.id))
    );
    assert_eq!(served.desk.written_ids(), [1, 2, 3]);
}
