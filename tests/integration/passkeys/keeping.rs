//! Nothing but a removal or the operator's word lets a token confirm again.

use countersign_gateway::Code;
use countersign_store::KeySource;
use rstest::rstest;
use secrecy::ExposeSecret;

use super::{assert_needs_passkey, assert_refused, code_for, confirm, enrol, enrolled, signed};
use crate::audit::{back_up, restore, verify};
use crate::desk::credential_of;
use crate::pages::Browser;
use crate::rig::User;
use crate::server::Served;
use crate::state::execute;

#[rstest]
#[case("UPDATE passkeys SET passkey = substr(passkey, 2)", "damaged")]
#[case("UPDATE passkeys SET counter = -7", "damaged")]
#[case("UPDATE passkeys SET person = '2'", "you have none")]
#[case("DELETE FROM passkeys", "you have none")]
#[tokio::test]
async fn a_damaged_passkey_signs_nothing_and_is_still_required(
    #[case] damage: &str,
    #[case] words: &str,
) {
    let (served, mut device) = enrolled().await;
    let card = served.card().await;
    let given = signed(&served.ann, &card, &mut device).await;

    execute(&served.folder, damage).await;

    let refused = served.ann.person.confirm_with(&card.id, &given).await;
    assert_refused(refused, Code::PasskeyRejected, "not enrolled");
    assert_needs_passkey(&served, &served.ann, words).await;
    confirm(&served.ann, &card, &mut enrol(&served, &served.ann).await).await;
    assert_eq!(served.desk.written_ids(), [1, 2, 3]);
}

#[tokio::test]
async fn a_passkey_is_required_even_if_the_note_of_that_is_lost() {
    let (served, _) = enrolled().await;
    execute(&served.folder, "DELETE FROM passkey_people").await;
    assert_needs_passkey(&served, &served.ann, "no signature").await;
}

#[tokio::test]
async fn a_new_address_does_not_lift_the_requirement_and_says_what_is_wrong() {
    let (served, _) = enrolled().await;
    for (address, words) in [
        ("https://moved.example", "does not work at this address"),
        ("https://10.0.0.1", "no passkeys at an IP address"),
        ("http://intranet.example", "no passkeys over plain HTTP"),
    ] {
        served.gateway.set_served_at(address.parse().unwrap());
        assert_needs_passkey(&served, &served.ann, words).await;
    }
    let code = code_for(&served, "bob").await;
    let refused = served.bob.person.creation_challenge(Some(&code)).await;
    assert_refused(refused, Code::PasskeyUnavailable, "set `public_url`");
}

#[tokio::test]
async fn new_tokens_and_being_removed_and_added_again_do_not_lift_the_requirement() {
    let (served, _) = enrolled().await;
    let (operator, credential) = (served.operator().await, credential_of("ann"));

    let new = operator.rotate_person("ann").await.unwrap();
    let (assistant, person) = (new.assistants[0].1.expose_secret(), new.person.as_ref().unwrap());
    let ann = User::with_tokens(&served.gateway, assistant, person.expose_secret()).await;
    assert_needs_passkey(&served, &ann, "no signature").await;

    let ann = User::add(&served.gateway, "ann", &credential).await;
    assert_needs_passkey(&served, &ann, "no signature").await;

    operator.remove_person("ann").await.unwrap();
    let ann = User::add(&served.gateway, "ann", &credential).await;
    assert_needs_passkey(&served, &ann, "you have none").await;
}

#[tokio::test]
async fn a_reset_ends_the_keys_and_sessions_and_lets_a_token_confirm_only_if_told_to() {
    let (served, mut device) = enrolled().await;
    let (card, operator) = (served.card().await, served.operator().await);
    let given = signed(&served.ann, &card, &mut device).await;
    let mut browser = Browser::signed_in(&served, &served.ann).await;
    served.clock.advance(1);
    enrol(&served, &served.ann).await;
    let lost = operator.passkeys("ann").await.unwrap().passkeys.remove(0).id;

    let (deleted, left) = operator.reset_passkeys("ann", Some(&lost), false).await.unwrap();
    assert_eq!((deleted, left.passkeys.len()), (1, 1));
    let refused = served.ann.person.confirm_with(&card.id, &given).await;
    assert_refused(refused, Code::PasskeyRejected, "not enrolled");
    assert_eq!(browser.open("/cards").await.header("location"), "/sign-in");

    operator.reset_passkeys("ann", None, false).await.unwrap();
    assert_needs_passkey(&served, &served.ann, "you have none").await;

    operator.reset_passkeys("ann", None, true).await.unwrap();
    served.ann.confirm(&card).await;
    assert_eq!(served.desk.written_ids(), [1, 2, 3]);
}

#[tokio::test]
async fn a_rollback_loses_no_enrolment_or_reset_and_revives_no_code() {
    let served = Served::start().await;
    enrol(&served, &served.bob).await;
    let code = code_for(&served, "ann").await;
    back_up(&served.folder).await;
    let mut device = enrol(&served, &served.ann).await;
    served.operator().await.reset_passkeys("bob", None, false).await.unwrap();

    restore(&served.folder).await;

    assert_needs_passkey(&served, &served.ann, "no signature").await;
    assert_needs_passkey(&served, &served.bob, "you have none").await;
    let refused = served.ann.person.creation_challenge(Some(&code)).await;
    assert_refused(refused, Code::PasskeyRejected, "code");
    confirm(&served.ann, &served.card().await, &mut device).await;
    served.operator().await.accept_rollback(&|_, _| ()).await.unwrap();
    assert_eq!((verify(&served, None).await.broken, served.desk.written().len()), (None, 3));
}

#[tokio::test]
async fn a_passkey_works_after_the_stores_key_is_rotated() {
    let (served, mut device) = enrolled().await;
    let address = served.gateway.public_url();
    served.operator().await.rotate_key(KeySource::Folder).await.unwrap();

    let gateway = served.replica().await.unwrap();
    gateway.set_served_at(address);
    let ann = served.ann.on(&gateway).await;
    confirm(&ann, &ann.propose(crate::pipeline::close_sales()).await, &mut device).await;

    assert_eq!(served.desk.written_ids(), [1, 2, 3]);
}
