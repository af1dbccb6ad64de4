//! Erasure takes the values about a record or a person, and leaves the chain whole.

use countersign_gateway::tooling::{Erased, Erasure};
use countersign_gateway::{Code, Error};
use serde_json::json;

use super::replayed;
use super::verifying::verify;
use crate::pipeline::edit;
use crate::rig::{Folder, Rig};

async fn erase(rig: &Rig, whose: Erasure, trial: bool) -> Erased {
    rig.operator().await.erase(whose, trial, &|_, _| ()).await.unwrap()
}

fn ticket_one() -> Erasure {
    Erasure::Record { id: "1".into(), entity: Some("ticket".into()) }
}

#[tokio::test]
async fn erasing_a_record_takes_its_evidence_and_closed_cards_and_no_others() {
    let limit = "[[limits]]\nprocess = \"edit_ticket\"\ninput = \"/cost\"\nmax = 500";
    let rig = Rig::with(Folder::standard().and("standard.toml", limit)).await;
    let done = rig.ann.confirm(&rig.ann.propose(edit(r#"{"cost": 5}"#)).await).await;
    let pending = rig.ann.propose(edit(r#"{"cost": 6}"#)).await;
    assert_eq!(
        rig.ann.call("run_process", edit(r#"{"cost": 501}"#)).await.code(),
        Some(Code::PolicyRefused)
    );
    let other = rig
        .ann
        .confirm(&rig.ann.propose(json!({"process": "close_tickets", "ids": ["2"]})).await)
        .await;

    assert_eq!(erase(&rig, ticket_one(), true).await.entries, 4);
    assert_eq!(replayed(&rig).await.0.erased, 0);
    let erased = erase(&rig, ticket_one(), false).await;

    assert_eq!((erased.entries, erased.cards, erased.open_cards), (4, 1, vec![pending.id]));
    let (counts, findings) = replayed(&rig).await;
    assert_eq!((counts.erased, counts.same, &findings[0][1]), (4, 2, &json!({"result": "erased"})));
    let verified = verify(&rig, None).await;
    assert_eq!((verified.broken, verified.erased), (None, 4));
    assert!(matches!(rig.ann.person.card(&done.id).await, Err(Error::NotFound)));
    rig.ann.person.card(&other.id).await.unwrap();
    assert_eq!(erase(&rig, ticket_one(), false).await.entries, 0);
}

#[tokio::test]
async fn erasing_a_person_leaves_everyone_elses_evidence() {
    let rig = Rig::start().await;
    for user in [&rig.ann, &rig.bob, &rig.ann] {
        user.data("list_tickets", json!({})).await;
    }
    assert_eq!(erase(&rig, Erasure::Person("ann".into()), false).await.entries, 2);
    assert_eq!(replayed(&rig).await.0.same, 1);
    assert_eq!(verify(&rig, None).await.broken, None);
}
