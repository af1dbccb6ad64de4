//! What a card's page says.

use countersign_gateway::Card;
use serde_json::{Value, json};

use super::{Browser, assert_reads};
use crate::desk::{Mishap, SENTINEL};
use crate::rig::eventually;
use crate::server::{Reply, Served};

async fn page(served: &Served, card: &Card) -> Reply {
    Browser::signed_in(served, &served.ann).await.open(&format!("/cards/{}", card.id)).await
}

async fn proposed(served: &Served, arguments: Value) -> Reply {
    page(served, &served.ann.propose(arguments).await).await
}

fn edit(inputs: Value) -> Value {
    json!({"process": "edit_ticket", "ids": ["1"], "inputs": inputs})
}

#[tokio::test]
async fn what_will_change_is_said_once_and_each_record_is_named_before_the_buttons() {
    let served = Served::start().await;
    served.desk.set(2, "state", "closed".into());

    let page = page(&served, &served.card().await).await;

    let summary = [
        "Close tickets: 3 tickets",
        "Closed tickets leave the queue.",
        "state: open → closed",
        "Ticket 1 1 Ticket 2 2 Already so Ticket 3",
        "queue is sales",
        "1 of 3, already as asked",
        "Each customer gets an e-mail.",
        "one request after another",
        "Your assistant “default”",
        "Confirm Reject Expires in 14 minutes",
    ];
    assert_reads(&page, &summary);
    assert!(page.text.contains(r#"href="http://desk.test/tickets/3""#));
    assert!(!page.text.contains(SENTINEL) && !page.text.contains("not checked"));
}

#[tokio::test]
async fn records_that_differ_are_not_summed_up_as_alike() {
    let served = Served::start().await;
    served.desk.set(3, "state", "held".into());
    let page = page(&served, &served.card().await).await;
    assert_reads(&page, &["state: various → closed", "state: held → closed", "Confirm"]);
}

#[tokio::test]
async fn a_deletion_and_an_unchecked_filter_are_pointed_out() {
    let served = Served::start().await;
    served.desk.change_process("delete_tickets", |process| process.filters[1].checked = false);

    let selection = json!({"process": "delete_tickets", "filter": {"queue": "sales"}});
    let page = proposed(&served, selection).await;

    assert_reads(&page, &["This deletes 3 tickets.", "sales not checked", "Confirm deletion"]);
}

#[tokio::test]
async fn no_two_values_look_alike_and_none_is_cut() {
    let served = Served::start().await;
    let long = "word ".repeat(3000) + "end";

    for (inputs, reads) in [
        (r#"{"note": null}"#, "noteno value"),
        (r#"{"note": "no value"}"#, "note“no value”"),
        (r#"{"note": ""}"#, "noteempty text"),
        (r#"{"note": " "}"#, "note“ ”"),
        (r#"{"note": "5"}"#, "note“5”"),
        (r#"{"note": "“5”"}"#, "note““5””"),
        (r#"{"reference": {"number": 5}}"#, "reference › number5"),
        (r#"{"cost": 19.90}"#, "cost: 100 → 19.90"),
        (r#"{"notify": false}"#, "notifyfalse The ticket"),
        ("{}", "notifytrue default"),
        (&json!({"note": long}).to_string(), &long),
    ] {
        let page = proposed(&served, edit(serde_json::from_str(inputs).unwrap())).await;
        assert_reads(&page, &[reads, "Confirm"]);
        assert_eq!(page.text.contains("<bdi>note</bdi>"), inputs.contains("note"));
    }
}

#[tokio::test]
async fn outside_text_stays_text_wherever_it_stands() {
    const MARKUP: &str = "</title></bdi><img src=x>\"\u{202E}\u{1b}[2J";
    let served = Served::start().await;
    served.desk.set(1, "title", MARKUP.into());
    served.desk.state().mishaps.insert(1, Mishap::Refuses(MARKUP.into()));
    served.desk.change_process("edit_ticket", |process| {
        process.label = MARKUP.into();
        process.description = Some(MARKUP.into());
        process.side_effects = vec![MARKUP.into()];
        process.screens[0].inputs.iter_mut().for_each(|input| input.label = MARKUP.into());
    });
    let card = served.ann.propose(edit(json!({"title": format!("new {MARKUP}")}))).await;

    let list = Browser::signed_in(&served, &served.ann).await.open("/cards").await;
    let pending = page(&served, &card).await;
    served.ann.confirm(&card).await;
    let finished = page(&served, &card).await;

    let isolated = "<bdi>&#60;/title&#62;&#60;/bdi&#62;&#60;img src=x&#62;&#34;\
                    ⟨U+202E⟩⟨U+001B⟩[2J</bdi>";
    for page in [&list, &pending, &finished] {
        assert!(page.text.contains(isolated), "{}", page.text);
        assert!(!page.text.contains("<img src=x") && !page.text.contains(['\u{202E}', '\u{1b}']));
    }
    assert!(finished.text.contains(&format!("{isolated}</blockquote>")));
    assert_eq!(served.desk.written()[0]["set"]["title"], format!("new {MARKUP}"));
}

#[tokio::test]
async fn a_receipt_and_a_fresh_read_are_told_apart() {
    let served = Served::start().await;
    let mishaps = [(1, Mishap::CommitsAndHangsUp), (2, Mishap::AcceptsWithoutEffect)];
    served.desk.state().mishaps.extend(mishaps);
    served.desk.change_process("close_tickets", |process| process.repeatable = false);

    let page = page(&served, &served.ann.confirm(&served.card().await).await).await;

    assert_reads(&page, &["Finished, with problems", "could do it a second time"]);
    assert_reads(&page, &["Ticket 1 1 Outcome unknown", "It hung up.", "Verified", "Ticket 2"]);
    assert_reads(&page, &["Ticket 2 2 Accepted but contradicted", "does not show the change"]);
}

#[tokio::test]
async fn an_interrupted_card_says_what_was_not_sent() {
    let served = Served::start().await;
    let card = served.card().await;
    served.desk.hold_writes();
    served.ann.person.confirm(&card.id, &card.digest.to_string()).await.unwrap();
    eventually(async || served.desk.written().pop()).await;
    served.clock.advance(3600);

    let page = page(&served, &card).await;

    assert_reads(&page, &["Interrupted 2 not sent, 1 outcome unknown.", "needs a new card"]);
    assert_eq!(served.desk.written_ids(), [1]);
}

#[tokio::test]
async fn a_created_record_is_linked() {
    let served = Served::start().await;
    let card =
        served.ann.propose(json!({"process": "open_ticket", "inputs": {"title": "Hi"}})).await;
    assert_reads(&page(&served, &card).await, &["Open a ticket", "titleHi", "One ticket"]);

    let page = page(&served, &served.ann.confirm(&card).await).await;

    assert_reads(&page, &["Finished 1 accepted."]);
    assert!(page.text.contains(r#"href="http://desk.test/tickets/6""#));
}

#[tokio::test]
async fn several_changes_are_numbered_each_with_its_own_records() {
    let served = Served::start().await;
    let changes = json!([
        {"process": "open_ticket", "inputs": {"title": "<b>New</b>"}},
        {"process": "close_tickets", "created_by": 1},
        {"process": "delete_tickets", "filter": {"queue": "sales"}, "except": ["1"]},
    ]);

    let page = proposed(&served, json!({"changes": changes})).await;

    let phrases = [
        "This deletes 2",
        "1 Open a ticket",
        "2 Close tickets",
        "What change 1 creates",
        "3 Delete tickets",
        "queue is sales",
        "Ticket 2",
        "Ticket 3",
        "in this order",
        "Confirm 3 changes, with deletion",
    ];
    assert_reads(&page, &phrases);
    assert!(!page.text.contains("<b>New"));
}
