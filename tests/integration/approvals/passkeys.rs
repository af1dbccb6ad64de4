//! Approvals with passkeys.

use countersign_gateway::card::CardStatus::*;
use countersign_gateway::passkey::Assertion;
use countersign_gateway::{Card, Code};
use serde_json::json;

use super::{Office, RULE, approve, close};
use crate::passkeys::{Device, assert_refused, enrol, signed};
use crate::server::send;

async fn approval(office: &Office, card: &Card, device: &mut Device) -> Assertion {
    device.sign(
        &office.bob.person.approval_challenge(&card.id, &card.digest.to_string()).await.unwrap(),
    )
}

/// Ann's card, which she has confirmed with a passkey.
async fn confirmed_with_passkey(office: &Office) -> Card {
    let (mut device, card) =
        (enrol(office, &office.ann).await, office.ann.propose(close(&["1"])).await);
    office
        .ann
        .person
        .confirm_with(&card.id, &signed(&office.ann, &card, &mut device).await)
        .await
        .unwrap()
}

#[tokio::test]
async fn an_approver_who_has_a_passkey_must_sign_this_very_card() {
    let office = Office::start().await;
    let (card, other) = (office.waiting().await, office.waiting_with(close(&["2"])).await);
    let (mut device, digest) = (enrol(&office, &office.bob).await, card.digest.to_string());

    assert_refused(approve(&office.bob, &card).await, Code::PasskeyRequired, "");
    let wrong = approval(&office, &other, &mut device).await;
    assert_refused(
        office.bob.person.approve_with(&card.id, &digest, Some(&wrong)).await,
        Code::PasskeyRejected,
        "",
    );
    assert_eq!(office.writers(), [""; 0]);

    let body = json!({"digest": digest, "passkey": approval(&office, &card, &mut device).await});
    let post = || {
        send(
            office
                .post(&format!("/v1/cards/{}/approve", card.id))
                .bearer_auth(&office.bob.person_token)
                .json(&body),
        )
    };
    assert_eq!((post().await.status, post().await.status), (200, 200));
    assert_eq!(
        (office.ann.settled(&card).await.status, office.desk.written_ids()),
        (Finished, vec![1])
    );
}

#[tokio::test]
async fn a_rule_takes_both_peoples_passkeys_and_the_log_verifies_each() {
    let office = Office::with("passkey = true").await;
    let card = confirmed_with_passkey(&office).await;
    assert_refused(approve(&office.bob, &card).await, Code::PasskeyRequired, "");

    let signature = approval(&office, &card, &mut enrol(&office, &office.bob).await).await;
    office
        .bob
        .person
        .approve_with(&card.id, &card.digest.to_string(), Some(&signature))
        .await
        .unwrap();

    assert_eq!(office.ann.settled(&card).await.status, Finished);
    let verified = office.operator().await.verify(None, &|_, _| ()).await.unwrap();
    assert_eq!((verified.broken.is_none(), verified.signatures), (true, 2));
}

#[tokio::test]
async fn a_passkey_that_is_required_only_after_the_confirmation_refuses_the_card() {
    let office = Office::start().await;
    let card = office.waiting().await;
    office.change_settings(RULE, &format!("{RULE}\npasskey = true")).await;

    let signature = approval(&office, &card, &mut enrol(&office, &office.bob).await).await;
    let card = office
        .bob
        .person
        .approve_with(&card.id, &card.digest.to_string(), Some(&signature))
        .await
        .unwrap();

    assert_eq!((card.status, office.writers()), (Refused, vec![]));
}

#[tokio::test]
async fn a_confirmation_ends_with_the_passkey_that_signed_it() {
    let office = Office::start().await;
    let card = confirmed_with_passkey(&office).await;

    office.operator().await.reset_passkeys("ann", None, false).await.unwrap();

    assert_eq!(
        (approve(&office.bob, &card).await.unwrap().status, office.writers()),
        (Refused, vec![])
    );
}
