//! What the person and the approver read on their pages.

use countersign_gateway::Error;
use serde_json::json;

use super::{AND_LEGAL, Office, approve, close, confirm};
use crate::cards::leaving_out::{record, try_without};
use crate::desk::SENTINEL;
use crate::pages::{Browser, assert_reads, hidden};
use crate::server::send;

#[tokio::test]
async fn each_side_reads_who_asks_and_who_has_answered() {
    let office = Office::start().await;
    let card = office.ann.propose(close(&["1"])).await;
    let path = format!("/cards/{}", card.id);
    let mut ann = Browser::signed_in(&office, &office.ann).await;
    let mut bob = Browser::signed_in(&office, &office.bob).await;
    assert_reads(&ann.open(&path).await, &["This needs a second person", "finance", "Confirm"]);

    office.waiting().await;
    let waiting = ann.open(&path).await;
    assert_reads(&waiting, &["Waiting for approval", "finance", "Cancel the request"]);
    assert!(!waiting.text.contains("/approve\"") && !waiting.text.contains("/confirm\""));
    assert_reads(&ann.open("/cards").await, &["Close tickets", "Waiting for approval"]);
    assert_reads(
        &bob.open("/cards").await,
        &["Waiting for your approval", "Close tickets", "Asked by ann"],
    );
    let page = bob.open(&path).await;
    assert_reads(&page, &["ann asks for approval", "Approve", "Reject"]);

    let (action, digest) =
        (format!("{path}/approve"), [("digest", hidden(&page, "digest").unwrap())]);
    let without_csrf = bob.with_cookie(office.post(&action)).form(&digest);
    assert_eq!((send(without_csrf).await.status, office.writers()), (403, vec![]));
    assert_eq!(send(bob.form(&action, &digest)).await.status, 303);
    office.ann.settled(&card).await;
    for browser in [&mut ann, &mut bob] {
        assert_reads(&browser.open(&path).await, &["Finished", "Approved by bob"]);
    }
    assert_reads(&bob.open(&path).await, &["ann asked for approval"]);
    assert_reads(&bob.open("/actions").await, &["one of your own cards", "in their history"]);
    assert_reads(
        &ann.open(&format!("/actions/{}", card.id)).await,
        &["Confirmed by ann", "Approved by bob"],
    );
}

#[tokio::test]
async fn the_page_says_that_nobody_could_approve_and_later_who_rejected() {
    let office = Office::start().await;
    office.give_roles("bob", &[]);
    let (card, mut ann) = (office.waiting().await, Browser::signed_in(&office, &office.ann).await);
    let path = format!("/cards/{}", card.id);
    assert_reads(&ann.open(&path).await, &["Nobody was found who could approve it", "finance"]);

    office.hire("<b>fay</b>", &["finance"]).await.person.reject(&card.id).await.unwrap();

    let page = ann.open(&path).await;
    assert_reads(&page, &["Rejected", "Rejected by", "fay"]);
    assert!(!page.text.contains("<b>fay"));
}

#[tokio::test]
async fn both_sides_are_told_what_changed_under_a_card_that_awaits_approval() {
    let office = Office::start().await;
    office.desk.change_process("close_tickets", |it| it.watched = vec!["internal".into()]);
    let card = office.waiting_with(close(&["1", "2"])).await;
    office.desk.set(1, "state", "held".into());
    office.desk.set(2, "internal", "other secret".into());

    let path = format!("/cards/{}", card.id);
    let ann = Browser::signed_in(&office, &office.ann).await.open(&path).await;
    let bob = Browser::signed_in(&office, &office.bob).await.open(&path).await;

    let changed = "The ticket 1 changed: state: was open, is now held";
    assert_reads(&ann, &["out of date", changed, "2 changed in a field", "Cancel the request"]);
    assert_reads(&bob, &["out of date", changed, "Reject it, so that", "Approve"]);
    assert!(["not shown here", SENTINEL, "other secret"].iter().all(|it| !bob.text.contains(it)));
    assert!(!ann.text.contains("Outcome"));
    let refused = approve(&office.bob, &card).await.unwrap().refusal.unwrap();
    assert!(refused.message.starts_with("A record, or something else"), "{refused:?}");
    let outsider = office.hire("eve", &[]).await;
    assert!(matches!(outsider.person.precheck(&card.id).await, Err(Error::NotFound)));
}

#[tokio::test]
async fn an_approver_is_warned_of_a_like_change_to_what_remains() {
    let office = Office::start().await;
    // Closing now sets what is there already, so one card does not void the other.
    office.desk.state().closed_state = "open";
    office.desk.change_process("close_tickets", |it| it.repeatable = false);
    let card = office.ann.propose(close(&["1", "2"])).await;
    try_without(&office.ann, &card, record("2")).await.unwrap();
    let (mut bob, path) =
        (Browser::signed_in(&office, &office.bob).await, format!("/cards/{}", card.id));
    let page = bob.open(&path).await;
    let fields = ["digest", "similar"].map(|name| (name, hidden(&page, name).unwrap()));

    office.clock.advance(60);
    let other = office.ann.propose(close(&["1", "2", "3"])).await;
    office.approved(&office.bob, &confirm(&office.ann, &other).await.unwrap()).await;

    let warned = send(bob.form(&format!("{path}/approve"), &fields)).await;
    assert_eq!((warned.status, office.desk.written_ids()), (409, vec![1, 2, 3]));
    assert_reads(&warned, &["Approve again", "A like change was made recently"]);
    let hers = Browser::signed_in(&office, &office.ann).await.open(&path).await;
    assert_reads(&hers, &["Waiting for approval", "A like change was made recently"]);
    let similar = json!(office.bob.person.precheck(&card.id).await.unwrap().similar);
    assert_eq!((&similar[0]["ids"], &similar[0]["card"]), (&json!(["1"]), &json!(null)));
}

#[tokio::test]
async fn an_approver_is_warned_when_a_value_in_the_context_is_stale() {
    let office = Office::start().await;
    office.desk.change_process("close_tickets", |it| it.context = vec!["record.cost".into()]);
    let mut bob = Browser::signed_in(&office, &office.bob).await;
    let cards = [office.waiting().await, office.waiting_with(close(&["1", "2"])).await];

    office.desk.set(1, "cost", 250.into());

    for card in cards {
        let page = bob.open(&format!("/cards/{}", card.id)).await;
        assert_reads(&page, &["out of date", "cost: was 100, is now 250"]);
    }
}

#[tokio::test]
async fn only_those_whose_role_is_still_needed_are_asked_to_approve() {
    let office = Office::with(AND_LEGAL).await;
    let (fay, lea) = (office.hire("fay", &["finance"]).await, office.hire("lea", &["legal"]).await);
    let card = office.waiting().await;
    approve(&office.bob, &card).await.unwrap();

    for (user, is_asked) in [(&office.bob, false), (&fay, false), (&lea, true)] {
        let page =
            Browser::signed_in(&office, user).await.open(&format!("/cards/{}", card.id)).await;
        let has = ["Waiting for your", "/approve\"", "nothing more from you"]
            .map(|it| page.text.contains(it));
        assert_eq!(has, [is_asked, is_asked, !is_asked], "{}", page.text);
        assert_reads(&page, &["Approved by bob", "It waits for approval by legal", "Reject"]);
        let approval = user.person.card(&card.id).await.unwrap().approval.unwrap();
        assert_eq!(approval.waits_for_you, is_asked);
    }
}
