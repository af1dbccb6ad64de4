//! Cards that are confirmed and not over, and what later reads find.

use countersign_gateway::Card;
use serde_json::json;

use super::{Browser, assert_reads, has_form, link};
use crate::conversation::close;
use crate::qqq::stand_in::{StandIn, form_of, required};
use crate::rig::{Rig, User, eventually};
use crate::server::{Served, send};

/// Ann has confirmed a restocking in `qqq`.
async fn restocking(qqq: &StandIn) -> (Served, Card) {
    let folder = crate::qqq::folder(&qqq.upstream.url, crate::qqq::CONNECTOR);
    let gateway = folder.builder().unwrap().open().await.unwrap();
    let ann = User::add(&gateway, "ann", "ann-credential").await;
    let served = Served::over(Rig { gateway, folder, ann, ..Rig::start().await }).await;
    let restock = json!({"process": "restock", "inputs": {"reason": "low"}, "ids": ["p1"]});
    let card = served.ann.confirm(&served.ann.propose(restock).await).await;
    (served, card)
}

#[tokio::test]
async fn a_healthy_bulk_run_shows_its_progress_and_is_listed() {
    let served = Served::start().await;
    served.desk.hold_writes();
    served.desk.writes.add_permits(1);
    let card = served.card().await;
    served.ann.person.confirm(&card.id, &card.digest.to_string()).await.unwrap();
    eventually(async || (served.desk.written().len() == 2).then_some(())).await;
    let mut browser = Browser::signed_in(&served, &served.ann).await;

    let page = browser.open(&format!("/cards/{}", card.id)).await;

    assert_reads(&page, &["Running 1 accepted, 1 being sent, 1 waiting.", "1 of 3"]);
    assert!(!page.text.contains("unknown") && !page.text.contains("unsure"));
    assert!(!browser.open(&link(&page, "Stop refreshing")).await.text.contains("http-equiv"));
    assert_reads(&browser.open("/cards").await, &["Under way", "Running", "Ticket 2” Being sent"]);
    assert!(
        !Browser::signed_in(&served, &served.bob)
            .await
            .open("/cards")
            .await
            .text
            .contains(&card.id)
    );
    served.desk.writes.add_permits(2);
    served.ann.settled(&card).await;
    assert!(!browser.open("/cards").await.text.contains(&card.id));
}

#[tokio::test]
async fn a_job_on_hold_waits_for_its_person_until_it_is_started() {
    let qqq = StandIn::start().await;
    qqq.offer_job(&["assistant"]);
    let (served, card) = restocking(&qqq).await;
    let (record, job) = (format!("/actions/{}", card.id), card.run.unwrap().job.unwrap());
    let mut browser = Browser::signed_in(&served, &served.ann).await;

    assert_reads(&browser.open("/cards").await, &["Waiting for you", "On hold", "p1"]);
    for path in ["/cards", &format!("/cards/{}", card.id), &record] {
        let page = browser.open(path).await;
        assert_eq!(link(&page, "Open the job to start it"), job.url);
        assert!(!page.text.contains("Verify again"));
    }

    qqq.get("/qqq/v1/jobs/7", json!({"status": "RUNNING"}));
    assert_reads(&browser.open("/cards").await, &["Nothing is waiting"]);
    // It is not asked about again.
    qqq.offer_job(&["assistant"]);
    assert_reads(&browser.open("/cards").await, &["Nothing is waiting"]);
    assert_eq!(qqq.writes().len(), 1);
}

#[tokio::test]
async fn a_run_at_a_screen_waits_for_its_person_with_a_button_for_the_next_card() {
    let qqq = StandIn::start().await;
    let (served, card) = restocking(&qqq).await;
    let action = format!("/cards/{}/next", card.id);
    let mut browser = Browser::signed_in(&served, &served.ann).await;
    let waiting = browser.open("/cards").await;
    assert_reads(&waiting, &["Waiting for you", "Paused", "Open the next card"]);
    assert!(has_form(&waiting, &action));
    assert!(!browser.open(&format!("/actions/{}", card.id)).await.text.contains("Verify again"));
    qqq.writes();

    let pressed = send(browser.form(&action, &[])).await;

    let next = served.ann.person.cards().await.unwrap().pop().unwrap();
    assert_eq!(pressed.header("location"), format!("/cards/{}", next.id));
    let again = served.post(&format!("/v1{action}")).bearer_auth(&served.ann.person_token);
    assert_eq!(send(again).await.json()["id"], next.id);
    assert!(qqq.writes().is_empty() && !has_form(&browser.open("/cards").await, &action));
    served.ann.confirm(&next).await;
    assert_eq!(qqq.writes(), ["review {}"]);
    assert_reads(&browser.open("/cards").await, &["Nothing is waiting"]);
}

#[tokio::test]
async fn a_screen_that_needs_input_sends_its_person_to_the_assistant() {
    let qqq = StandIn::start().await;
    qqq.surprise(form_of("extra", &[required("count", "INTEGER")]), json!({}));
    let (served, card) = restocking(&qqq).await;
    let mut browser = Browser::signed_in(&served, &served.ann).await;

    let path = link(&browser.open("/cards").await, "See what it needs");

    let page = browser.open(&path).await;
    assert_reads(&page, &["Paused", "It needs your input."]);
    assert!(!has_form(&page, &format!("/cards/{}/next", card.id)));
}

#[tokio::test]
async fn a_change_that_was_verified_and_changed_since_is_no_problem() {
    let served = Served::start().await;
    let card = served.ann.confirm(&served.ann.propose(close(&["1", "2"])).await).await;
    served.desk.set(1, "state", json!("open"));
    served.desk.state().tickets.remove(&2);
    let mut browser = Browser::signed_in(&served, &served.ann).await;
    let record = format!("/actions/{}", card.id);

    assert_eq!(send(browser.form(&format!("{record}/verify"), &[])).await.status, 303);

    for path in ["/actions", &record, &format!("/cards/{}", card.id)] {
        let page = browser.open(path).await;
        assert_reads(&page, &["Verified then; changed since"]);
        assert!(!page.text.contains("problems") && !page.text.contains("ontradicted"), "{path}");
    }
    let status = served.ann.call("get_run_status", json!({"card": card.id})).await;
    assert_eq!(status.head()["outcome"], "done");
    assert_eq!(status.data().unwrap()["records"][0]["changed_since"], true);
}
