//! Erasure takes the values about a record or a person, and leaves the chain whole.

use std::sync::Arc;

use countersign_gateway::application::{Catalog, Entity, Field, ReadTool};
use countersign_gateway::{Code, Error, ToolCall};
use countersign_review::{Erased, Erasure};
use serde_json::json;

use super::replayed;
use super::verifying::{eight_entries, verify};
use crate::pipeline::edit;
use crate::rig::{Folder, Rig};
use crate::state::execute;

async fn erase(rig: &Rig, whose: Erasure, trial: bool) -> Erased {
    rig.operator().await.erase(whose, trial, &|_, _| ()).await.unwrap()
}

fn ticket_one() -> Erasure {
    Erasure::Record { id: "1".into(), entity: Some("ticket".into()), application: None }
}

/// The desk, with customers too. Their ids are those of the tickets.
async fn with_customers() -> Rig {
    let folder = Folder::standard().and("standard.toml", "[fields.customer]\ntitle = 'show'");
    folder.replace("countersign.toml", r#"["ticket"]"#, r#"["ticket", "customer"]"#);
    let rig = Rig::with(folder).await;
    let desk = Arc::clone(&rig.desk.state().catalog);
    let customer = Entity::new("customer", vec![Field::new("title", "text")]);
    let mut read = ReadTool::new("read_customer", "Reads a customer.", "customer");
    read.parameters.clone_from(&desk.tool("read_ticket").unwrap().parameters);
    rig.desk.state().catalog = Arc::new(Catalog::new(
        desk.entities().cloned().chain([customer]).collect(),
        desk.tools().cloned().chain([read]).collect(),
        desk.processes().cloned().collect(),
    ));
    rig
}

#[tokio::test]
async fn erasing_a_record_leaves_whatever_only_shares_its_id() {
    let rig = with_customers().await;
    let read = |tool| vec![ToolCall::new(tool, json!({"id": "1"}))];
    let of_ticket = rig.ann.assistant.batch(read("read_ticket"), None).await.unwrap();
    let retitle = json!({"process": "edit_ticket", "ids": ["2"], "inputs": {"title": "1"}});
    let card = rig.ann.confirm(&rig.ann.propose(retitle).await).await;
    let customer =
        || Erasure::Record { id: "1".into(), entity: Some("customer".into()), application: None };
    let counts = |it: &Erased| (it.entries, it.cards, it.conversation_items);

    let untouched = erase(&rig, customer(), false).await;
    assert_eq!(counts(&untouched), (0, 0, 0));
    assert!(untouched.not_searched.iter().any(|place| place.contains("other records")));

    let of_customer = rig.ann.assistant.batch(read("read_customer"), None).await.unwrap();
    let either = Erasure::Record { id: "1".into(), entity: None, application: None };
    let error = rig.operator().await.erase(either, false, &|_, _| ()).await.unwrap_err();
    assert!(error.to_string().ends_with("--entity: customer, ticket"), "{error}");
    assert_eq!(counts(&erase(&rig, customer(), false).await), (1, 0, 1));

    assert!(rig.ann.assistant.past_batch(&of_customer.id).await.is_err());
    rig.ann.assistant.past_batch(&of_ticket.id).await.unwrap();
    rig.ann.person.card(&card.id).await.unwrap();
    assert_eq!(replayed(&rig).await.0.erased, 1);
}

#[tokio::test]
async fn erasing_a_created_record_takes_the_inputs_that_it_was_made_from() {
    let rig = Rig::start().await;
    let open = json!({"process": "open_ticket", "inputs": {"title": "A private matter"}});
    let card = rig.ann.confirm(&rig.ann.propose(open).await).await;
    let status = vec![ToolCall::new("get_run_status", json!({"card": card.id}))];
    let batch = rig.ann.assistant.batch(status, None).await.unwrap();
    let created =
        Erasure::Record { id: card.records[0].id.clone(), entity: None, application: None };

    let erased = erase(&rig, created, false).await;

    // The evidence of the proposal and of the confirmation.
    assert_eq!((erased.entries, erased.cards), (2, 1));
    assert!(rig.ann.assistant.past_batch(&batch.id).await.is_err());
    assert_eq!(verify(&rig, None).await.broken, None);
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
    assert_eq!(counts.unexamined(), None);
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

#[tokio::test]
async fn a_replay_passes_over_what_was_erased_and_fails_on_what_was_removed() {
    let rig = eight_entries().await;
    erase(&rig, ticket_one(), false).await;
    let (counts, _) = replayed(&rig).await;
    assert_eq!((counts.same, counts.erased, counts.unexamined()), (4, 2, None));

    execute(&rig.folder, "DELETE FROM audit_evidence WHERE seq = 5").await;
    let (counts, _) = replayed(&rig).await;
    assert_eq!((counts.same, counts.erased, counts.unreplayable), (3, 2, 1));
    assert!(counts.unexamined().is_some());
}
