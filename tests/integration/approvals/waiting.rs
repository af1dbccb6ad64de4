//! A card that awaits approval is pending, in every way that a card can be.

use countersign_gateway::Code;
use countersign_gateway::card::CardStatus::*;
use rstest::rstest;
use serde_json::json;

use super::{Office, RULE, approve, close, inbox};
use crate::rig::Folder;

async fn configured(more: &str) -> Office {
    Office::of(Folder::standard().and("standard.toml", RULE).and("countersign.toml", more)).await
}

#[rstest]
#[case("", 24 * 60 * 60)]
#[case("[limits]\napproval_seconds = 60", 60)]
#[tokio::test]
async fn the_wait_has_its_own_lifetime_from_the_confirmation(
    #[case] limits: &str,
    #[case] seconds: u64,
) {
    let office = configured(limits).await;
    office.ann.propose(close(&["1"])).await;
    office.clock.advance(800);
    let card = office.waiting().await;

    office.clock.advance(seconds - 1);
    assert_eq!(inbox(&office.bob).await, [card.id.as_str()]);
    office.clock.advance(1);

    assert_eq!(approve(&office.bob, &card).await.unwrap().status, Expired);
    assert_eq!((inbox(&office.bob).await, office.writers()), (vec![], vec![]));
}

#[tokio::test]
async fn it_is_the_twin_of_a_repeated_proposal_and_counts_as_pending() {
    let office = configured("[limits]\npending_cards = 1").await;
    let card = office.waiting().await;

    let again = office.ann.call("run_process", close(&["1"])).await;
    assert_eq!(
        (&again.head()["card"], &again.head()["status"]),
        (&json!(card.id), &json!("awaiting_approval"))
    );
    assert_eq!(
        office.ann.call("run_process", close(&["2"])).await.code(),
        Some(Code::TooManyCards)
    );
    let told = office.ann.call("get_run_status", json!({"card": card.id})).await;
    assert_eq!(
        (&told.head()["outcome"], &told.data().unwrap()["expires_at"]),
        (&json!("waiting"), &json!(card.expires_at))
    );
    assert_eq!(
        office.ann.call("run_process", json!({"undo": card.id})).await.code(),
        Some(Code::InvalidValue)
    );
    assert!(office.ann.person.actions(None).await.unwrap().actions.is_empty());
}

#[rstest]
#[tokio::test]
async fn its_person_or_assistant_can_take_it_back_which_frees_its_budget(
    #[values("reject", "withdraw", "replace")] how: &str,
) {
    let budget = "[budgets.closed]\ncounts = 'records'\nprocess = 'close_tickets'\nlimit = 1\nwindow = '24h'";
    let office = configured(budget).await;
    let card = office.waiting().await;
    assert_eq!(office.ann.call("run_process", close(&["2"])).await.code(), Some(Code::BudgetSpent));

    match how {
        "reject" => drop(office.ann.person.reject(&card.id).await.unwrap()),
        "withdraw" => drop(office.ann.data("withdraw_card", json!({"card": card.id})).await),
        _ => drop(
            office
                .ann
                .propose(json!({"process": "close_tickets", "ids": ["2"], "replaces": card.id}))
                .await,
        ),
    }

    let status = if how == "reject" { Rejected } else { Withdrawn };
    assert_eq!(
        (approve(&office.bob, &card).await.unwrap().status, office.writers()),
        (status, vec![])
    );
    office.ann.propose(close(&["2"])).await;
}

#[tokio::test]
async fn a_wait_for_its_status_lasts_until_it_has_run() {
    let office = Office::start().await;
    let card = office.waiting().await;
    let wait = office.ann.call("get_run_status", json!({"card": card.id, "wait": 50}));

    let (told, _) = tokio::join!(wait, office.approved(&office.bob, &card));

    assert_eq!(told.head()["outcome"], "done");
}
