//! Approving and rejecting, and what is checked again.

use countersign_gateway::card::CardStatus::{self, *};
use countersign_gateway::{Code, Error};
use countersign_review::Selection;
use futures_util::future::try_join_all;
use rstest::rstest;
use serde_json::{Value, json};

use super::{AND_LEGAL, Office, approve, close, confirm, inbox};
use crate::audit::{listed, replayed};
use crate::desk::{Mishap, credential_of};
use crate::pages::Browser;
use crate::rig::User;
use crate::server::send;

#[tokio::test]
async fn an_approved_card_is_written_once_as_its_own_person_and_the_log_names_both() {
    let office = Office::start().await;
    let proposed = office.ann.call("run_process", close(&["1"])).await;
    assert_eq!(proposed.data().unwrap()["approval"]["roles"], json!(["finance"]));
    assert!(proposed.head()["next"].as_str().unwrap().contains("someone else must approve"));
    let card = office.waiting().await;

    let token = &office.bob.person_token;
    let cards = send(office.get("/v1/cards").bearer_auth(token)).await.json();
    let seen = &cards["cards"][0];
    assert_eq!(
        (&seen["status"], &seen["digest"]),
        (&json!("awaiting_approval"), &json!(card.digest))
    );
    assert_eq!(seen["approval"]["requested_by"], "ann");
    let post = |digest: Value| {
        let request = office.post(&format!("/v1/cards/{}/approve", card.id)).bearer_auth(token);
        send(request.json(&json!({"digest": digest})))
    };
    assert_eq!((post(json!("another")).await.status, office.writers()), (409, vec![]));
    let (first, second) = tokio::join!(post(json!(card.digest)), post(json!(card.digest)));
    assert_eq!((first.status, second.status), (200, 200));

    assert_eq!(office.ann.settled(&card).await.status, Finished);
    assert_eq!(office.writers(), [credential_of("ann")]);
    let told = office.ann.data("get_run_status", json!({"card": card.id})).await;
    assert_eq!(
        (&told["decision"]["by"]["name"], &told["approval"]["approved_by"][0]["name"]),
        (&json!("ann"), &json!("bob"))
    );
    let of_bob =
        listed(&office, Selection { person: Some("bob".into()), ..Selection::default() }).await;
    for event in ["approve", "intent", "receipt"] {
        let entries = Vec::from_iter(of_bob.iter().filter(|it| it["event"] == event));
        let names =
            Vec::from_iter(entries.iter().map(|it| (&it["person_name"], &it["approver_names"])));
        assert_eq!(names, [(&json!("ann"), &json!(["bob"]))], "{event}");
    }
    assert_eq!(replayed(&office).await.1, [Value::Null; 0]);
}

#[tokio::test]
async fn an_approvers_rejection_is_final_and_says_who_it_was() {
    let office = Office::start().await;
    let card = office.waiting().await;

    assert_eq!(office.bob.person.reject(&card.id).await.unwrap().status, Rejected);

    assert_eq!(approve(&office.bob, &card).await.unwrap().status, Rejected);
    let told = office.ann.data("get_run_status", json!({"card": card.id})).await;
    assert_eq!(told["decision"]["by"], json!({"actor": "approver", "name": "bob"}));
    assert_eq!((inbox(&office.bob).await, office.writers()), (vec![], vec![]));
}

#[tokio::test]
async fn confirming_again_is_no_approval_even_by_a_person_who_has_the_role() {
    let office = Office::start().await;
    office.give_roles("ann", &["finance"]);
    let card = office.waiting().await;

    assert_eq!(confirm(&office.ann, &card).await.unwrap().status, AwaitingApproval);
    let own = approve(&office.ann, &card).await;
    assert!(matches!(own, Err(Error::Refused(it)) if it.code == Code::NotAuthorised));
    assert!(matches!(confirm(&office.bob, &card).await, Err(Error::NotFound)));
    let by_assistant = office
        .post(&format!("/v1/cards/{}/approve", card.id))
        .bearer_auth(&office.bob.assistant_token);
    assert_eq!(send(by_assistant.json(&json!({"digest": card.digest}))).await.status, 401);
    assert_eq!((office.status(&card).await, office.writers()), (AwaitingApproval, vec![]));
}

#[rstest]
#[case::a_watched_field(|it: &Office| it.desk.set(1, "state", json!("escalated")), Code::Changed)]
#[case::the_persons_permission(|it: &Office| it.desk.change_facts("ann", |it| it.permissions.clear()), Code::UnknownProcess)]
#[case::the_persons_tenant(|it: &Office| it.desk.change_facts("ann", |it| it.tenant = None), Code::Changed)]
#[case::the_persons_credential(|it: &Office| it.desk.state().expired.push(credential_of("ann")), Code::CredentialRejected)]
#[tokio::test]
async fn everything_is_checked_again_at_approval(#[case] change: fn(&Office), #[case] code: Code) {
    let office = Office::start().await;
    let card = office.waiting().await;
    change(&office);

    assert_eq!(office.approved(&office.bob, &card).await.refusal.unwrap().code, code);
    assert_eq!(office.writers(), [""; 0]);
}

#[tokio::test]
async fn a_card_that_cannot_be_checked_goes_on_waiting() {
    let office = Office::start().await;
    let (card, operator) = (office.waiting().await, office.operator().await);

    operator.stop_writes(true).await.unwrap();
    assert!(
        matches!(approve(&office.bob, &card).await, Err(Error::Refused(it)) if it.code == Code::WritesStopped)
    );
    operator.stop_writes(false).await.unwrap();
    office.desk.state().down = true;
    assert!(matches!(approve(&office.bob, &card).await, Err(Error::Refused(_))));
    assert_eq!(inbox(&office.ann).await, [card.id.as_str()]);
    office.desk.state().down = false;

    assert_eq!((office.status(&card).await, office.writers()), (AwaitingApproval, vec![]));
    assert_eq!(office.approved(&office.bob, &card).await.status, Finished);
}

#[tokio::test]
async fn a_confirmation_outlives_its_browser_session_and_a_restart() {
    let office = Office::start().await;
    let card = office.ann.propose(close(&["1"])).await;
    let (browser, digest) =
        (Browser::signed_in(&office, &office.ann).await, card.digest.to_string());
    send(browser.form(&format!("/cards/{}/confirm", card.id), &[("digest", &digest)])).await;
    assert_eq!(send(browser.form("/sign-out", &[])).await.status, 303);
    office.clock.advance(23 * 60 * 60);

    let bob = office.bob.on(&office.replica().await.unwrap()).await;

    assert_eq!(office.approved(&bob, &card).await.status, Finished);
    assert_eq!(office.writers(), [credential_of("ann")]);
}

#[rstest]
#[case::rotated("rotate", Refused)]
#[case::added_again("add", Refused)]
#[case::removed("remove", Expired)]
#[tokio::test]
async fn a_confirmation_ends_with_its_persons_tokens(
    #[case] how: &str,
    #[case] status: CardStatus,
) {
    let office = Office::start().await;
    let (card, operator) = (office.waiting().await, office.operator().await);
    match how {
        "rotate" => drop(operator.rotate_person("ann").await.unwrap()),
        "add" => drop(User::add(&office.gateway, "ann", &credential_of("ann")).await),
        _ => drop(operator.remove_person("ann").await.unwrap()),
    }

    assert_eq!(approve(&office.bob, &card).await.unwrap().status, status);
    assert_eq!(office.writers(), [""; 0]);
}

#[tokio::test]
async fn each_role_must_be_covered_and_one_approver_may_cover_several() {
    let office = Office::with(AND_LEGAL).await;
    let (lea, both) =
        (office.hire("lea", &["legal"]).await, office.hire("max", &["finance", "legal"]).await);
    let (first, second) = (office.waiting().await, office.waiting_with(close(&["2"])).await);

    for _ in 0..2 {
        assert_eq!(
            approve(&office.bob, &first).await.unwrap().approval.unwrap().waiting_for,
            ["legal"]
        );
    }
    assert_eq!((inbox(&office.bob).await, office.writers()), (vec![second.id.clone()], vec![]));
    assert_eq!(office.approved(&lea, &first).await.approval.unwrap().approved_by.len(), 2);
    assert_eq!(office.approved(&both, &second).await.status, Finished);
    assert_eq!(office.desk.written_ids(), [1, 2]);
}

#[tokio::test]
async fn two_approvers_at_once_on_two_gateways_run_a_card_once() {
    let office = Office::with(AND_LEGAL).await;
    let lea = office.hire("lea", &["legal"]).await.on(&office.replica().await.unwrap()).await;
    let card = office.waiting().await;

    try_join_all([&office.bob, &lea].map(|it| approve(it, &card))).await.unwrap();

    assert_ne!(office.status(&card).await, AwaitingApproval);
    assert_eq!(office.ann.settled(&card).await.status, Finished);
    assert_eq!(office.writers(), [credential_of("ann")]);
}

#[rstest]
#[tokio::test]
async fn an_earlier_approval_lapses_with_its_approvers_role_or_tokens(
    #[values(true, false)] is_rotated: bool,
) {
    let office = Office::with(AND_LEGAL).await;
    let (lea, card) = (office.hire("lea", &["legal"]).await, office.waiting().await);
    approve(&office.bob, &card).await.unwrap();
    match is_rotated {
        true => drop(office.operator().await.rotate_person("bob").await.unwrap()),
        false => office.give_roles("bob", &[]),
    }

    let approval = approve(&lea, &card).await.unwrap().approval.unwrap();

    assert_eq!(approval.waiting_for, ["finance"]);
    assert_eq!(Vec::from_iter(approval.approved_by.iter().map(|it| &it.name)), ["lea"]);
    assert_eq!(office.writers(), [""; 0]);
}

#[tokio::test]
async fn an_approver_learns_the_outcome_without_the_applications_words() {
    let office = Office::start().await;
    office.desk.state().mishaps.insert(1, Mishap::Refuses("Only for the eyes of Ann".into()));
    let card = office.waiting().await;
    assert!(json!(office.approved(&office.bob, &card).await).to_string().contains("eyes of Ann"));

    let seen = office.bob.person.card(&card.id).await.unwrap();

    assert_eq!(seen.records[0].receipt.as_str(), "refused");
    assert!(!json!(seen).to_string().contains("eyes of Ann"));
    assert!(matches!(office.bob.person.action(&card.id).await, Err(Error::NotFound)));
}

#[tokio::test]
async fn an_approver_is_not_told_why_the_persons_own_check_could_not_be_made() {
    let office = Office::start().await;
    let card = office.waiting().await;
    office.desk.state().unreadable = Some(("ann", "1"));

    let Err(Error::Refused(refusal)) = approve(&office.bob, &card).await else { panic!() };

    assert_eq!(refusal.code, Code::ApplicationUnavailable);
    assert!(!json!(refusal).to_string().contains("shelf"), "{refusal:?}");
    assert_eq!((office.status(&card).await, office.writers()), (AwaitingApproval, vec![]));
}
