//! A card of which the person confirms only a part.

use countersign_gateway::card::CardStatus;
use serde_json::json;

use super::{Office, approve, close, inbox};
use crate::cards::leaving_out::{confirm_without, record, try_without};
use crate::pages::{Browser, assert_reads, ticked};
use crate::pipeline::edit;
use crate::rig::Folder;

#[tokio::test]
async fn the_approver_sees_and_approves_exactly_the_remainder() {
    let office = Office::start().await;
    let open = json!({"process": "open_ticket", "inputs": {"title": "Not for Bob"}});
    // Only Ann sees ticket 5.
    let proposal = json!({"changes": [open, close(&["1", "2", "5"])]});
    let card = office.ann.propose(proposal.clone()).await;
    let choice = json!([{"change": 1}, {"change": 2, "id": "5"}]);

    let waiting = try_without(&office.ann, &card, choice).await.unwrap();
    let repeated = try_without(&office.ann, &card, json!([])).await.unwrap();

    assert_eq!((waiting.status, waiting.left_out.len()), (CardStatus::AwaitingApproval, 2));
    assert_eq!(repeated.left_out, waiting.left_out);
    let again = office.ann.data("run_process", proposal).await;
    assert_eq!(again["left_out_by_person"], json!(waiting.left_out));
    assert_eq!(inbox(&office.bob).await, [card.id.as_str()]);
    let page =
        Browser::signed_in(&office, &office.ann).await.open(&format!("/cards/{}", card.id)).await;
    assert_reads(&page, &["You left out", "Open a ticket", "Close tickets", "5"]);
    assert!(ticked(&page).is_empty());
    assert_reads(&page, &["Ticket 2", "Ticket 5 5 Left out"]);
    assert_eq!(page.text.matches(">Left out<").count(), 1);

    let bob = office.bob.on(&office.replica().await.unwrap()).await;
    let before = bob.person.card(&card.id).await.unwrap();
    office.approved(&bob, &before).await;
    assert_eq!((office.desk.written().len(), office.desk.written_ids()), (2, vec![1, 2]));
    for seen in [before, bob.person.card(&card.id).await.unwrap()] {
        assert_eq!(Vec::from_iter(seen.shown.records.iter().map(|it| &it.id)), ["1", "2"]);
        let text = json!(seen).to_string();
        for hidden in ["Not for Bob", "Ticket 5", "\"5\"", "left_out", "3 tickets"] {
            assert!(!text.contains(hidden), "{text}");
        }
    }
}

#[tokio::test]
async fn what_a_card_needs_is_judged_on_the_remainder() {
    let rule =
        "[[approvals]]\nprocess = 'edit_ticket'\ninput = '/cost'\nabove = 200\nrole = 'finance'";
    let office = Office::of(Folder::standard().and("standard.toml", rule)).await;
    let cost = |id, cost| json!({"process": "edit_ticket", "ids": [id], "inputs": {"cost": cost}});
    let small = office.ann.propose(json!({"changes": [cost("1", 150), cost("2", 150)]})).await;
    let large =
        office.ann.propose(json!({"changes": [edit(r#"{"title": "A"}"#), cost("3", 201)]})).await;
    let page =
        Browser::signed_in(&office, &office.ann).await.open(&format!("/cards/{}", small.id)).await;
    assert_reads(
        &page,
        &["This needs a second person", "needs no second person, it is sent at once"],
    );

    let large = try_without(&office.ann, &large, record("1")).await.unwrap();
    let small = confirm_without(&office.ann, &small, json!([{"change": 2}])).await;

    assert_eq!((small.status, large.status), (CardStatus::Finished, CardStatus::AwaitingApproval));
    assert_eq!(office.desk.written_ids(), [1]);
    approve(&office.bob, &large).await.unwrap();
    office.ann.settled(&large).await;
    assert_eq!(office.desk.written_ids(), [1, 3]);
}

#[tokio::test]
async fn the_remainder_has_the_connectors_sentence_and_its_person_sees_what_is_left_out() {
    let office = Office::start().await;
    let sentence = "Close {records} in {record.queue}, {count} in all";
    office.desk.change_process("close_tickets", |it| it.sentence = sentence.parse().ok());
    let mut ann = Browser::signed_in(&office, &office.ann).await;
    let mut bob = Browser::signed_in(&office, &office.bob).await;

    for (ids, remains) in [
        (&["1", "2"][..], "Close ticket 1 in sales, 1 in all"),
        (&["1", "2", "3"][..], "Close 2 tickets in sales, 2 in all"),
    ] {
        let card = office.ann.propose(close(ids)).await;
        try_without(&office.ann, &card, record("2")).await.unwrap();

        let path = format!("/cards/{}", card.id);
        assert_reads(&bob.open(&path).await, &[remains]);
        let hers = ann.open(&path).await;
        assert_reads(&hers, &["Ticket 2 2 Left out"]);
        assert_eq!(hers.text.matches(">Left out<").count(), 1);
    }
}
