//! A list of cards costs the same however large they are.

use countersign_gateway::Person;
use rstest::rstest;
use serde_json::json;

use crate::desk::Mishap;
use crate::pages::{Browser, assert_reads};
use crate::pipeline::close_sales;
use crate::postgres::Engine;
use crate::rig::{Folder, Rig};
use crate::server::Served;
use crate::state::execute;

/// Asserts that the brief lists say what the whole cards do, and that neither is empty.
pub async fn assert_lists_agree(person: &Person) {
    let (whole, brief) = (person.cards().await.unwrap(), person.card_summaries().await.unwrap());
    let whole = whole.iter().map(|it| json!([it.id, it.shown.label, it.shown.records.len()]));
    let brief = Vec::from_iter(
        brief.iter().map(|it| json!([it.card.id, it.outline.label, it.outline.count])),
    );
    assert_eq!((Vec::from_iter(whole), brief.is_empty()), (brief, false));

    let whole = person.actions(None).await.unwrap().actions.into_iter().map(|it| {
        let each =
            it.records.iter().map(|it| (it.outcome.receipt.as_str(), it.outcome.verification));
        json!([it.id, it.status, it.conclusion, Vec::from_iter(each), it.run])
    });
    let brief =
        person.history(&Default::default(), None).await.unwrap().cards.into_iter().map(|it| {
            let each = it.outcomes.iter().map(|it| (it.receipt.as_str(), it.verification));
            json!([it.card.id, it.card.status, it.conclusion, Vec::from_iter(each), it.run])
        });
    let (brief, whole) = (Vec::from_iter(brief), Vec::from_iter(whole));
    assert_eq!((whole, brief.is_empty()), (brief, false));
}

#[rstest]
#[tokio::test]
async fn the_lists_of_cards_read_none_of_them_whole(
    #[values(Engine::Sqlite, Engine::Postgres)] engine: Engine,
) {
    const NOTE_BYTES: usize = 100_000;
    let served = Served::with(Folder::standard().on(engine)).await;
    for number in 0..6 {
        let note = format!("{number}{}", " x".repeat(NOTE_BYTES / 2));
        let edit = json!({"process": "edit_ticket", "ids": ["1"], "inputs": {"note": note}});
        let card = served.ann.propose(edit).await;
        match number {
            0 => drop(served.ann.confirm(&card).await),
            1 => drop(served.ann.person.reject(&card.id).await.unwrap()),
            _ => {}
        }
    }
    let mut browser = Browser::signed_in(&served, &served.ann).await;
    let mut decrypted_by_the_lists = async || {
        let before = served.gateway.decrypted_bytes();
        let (pending, past) = (browser.open("/cards").await, browser.open("/actions").await);
        assert_eq!(pending.text.matches("Edit a ticket").count(), 4);
        assert_reads(&past, &["Finished", "1 “Ticket 1”"]);
        assert_reads(&past, &["Rejected", "1 “Ticket 1”"]);
        (served.gateway.decrypted_bytes() - before) as usize
    };

    assert!(decrypted_by_the_lists().await < 8_000);

    // As in a store of an earlier release.
    execute(&served.folder, "DELETE FROM card_summaries").await;
    assert!(decrypted_by_the_lists().await > 6 * NOTE_BYTES);
    assert!(decrypted_by_the_lists().await < 8_000);
}

#[tokio::test]
async fn a_brief_list_tells_each_outcome_as_the_whole_card_does() {
    let rig = Rig::start().await;
    rig.desk.state().mishaps.insert(2, Mishap::AcceptsWithoutEffect);
    rig.desk.state().mishaps.insert(3, Mishap::CommitsAndHangsUp);
    rig.ann.confirm(&rig.ann.propose(close_sales()).await).await;
    rig.ann.propose(json!({"process": "delete_tickets", "ids": ["1", "4"]})).await;

    assert_lists_agree(&rig.ann.person).await;
}
