//! Each check of a signature, and of a new passkey.

use countersign_gateway::Code;
use countersign_gateway::card::Confirmation;
use countersign_gateway::passkey::{Assertion, Authority, Registration};
use rstest::rstest;
use serde_json::json;

use super::device::{Draft, HAS_CREDENTIAL, PRESENT, VERIFIED, encode};
use super::{Device, assert_refused, code_for, confirm, enrol, enrol_device, enrolled, signed};
use crate::conversation::close;
use crate::server::Served;

type Spoilt<T> = (fn(&mut T), &'static str);

/// What spoils either ceremony.
const DRAFTS: [Spoilt<Draft>; 11] = [
    (|it| it.client["type"] = json!("payment.get"), "another kind of ceremony"),
    (|it| it.client["origin"] = json!("https://elsewhere.example"), "at another address"),
    (|it| it.client["origin"] = json!(format!("http://{}:1", it.rp_id)), "at another address"),
    (|it| it.client["crossOrigin"] = json!(true), "in a frame"),
    (|it| it.client["topOrigin"] = json!("https://elsewhere.example"), "in a frame"),
    (|it| it.client["challenge"] = json!(encode([7; 64])), "for something else"),
    (|it| it.client["filler"] = json!("x".repeat(2048)), "longer than 2048 bytes"),
    (|it| it.rp_id = "localhost".into(), "another host name"),
    (|it| it.flags &= !PRESENT, "were present"),
    (|it| it.flags &= !VERIFIED, "did not verify you"),
    (|it| it.flags |= 16, "`authenticatorData` is malformed"),
];

#[rstest]
#[tokio::test]
async fn each_algorithm_confirms_and_no_other_key_of_it_does(#[values(-7, -8, -257)] cose: i64) {
    let served = Served::start().await;
    let mut device = enrol_device(&served, &served.ann, Device::using(cose, &served.gateway)).await;
    let (card, mut other) = (served.card().await, Device::using(cose, &served.gateway));
    (other.id, other.counter) = (device.id.clone(), 100);

    let forged = signed(&served.ann, &card, &mut other).await;
    let refused = served.ann.person.confirm_with(&card.id, &forged).await;
    assert_refused(refused, Code::PasskeyRejected, "signature is wrong");
    served.assert_untouched(&card).await;

    confirm(&served.ann, &card, &mut device).await;
    assert_eq!(served.desk.written_ids(), [1, 2, 3]);
}

#[tokio::test]
async fn a_signature_that_fails_any_check_confirms_nothing() {
    let (served, mut device) = enrolled().await;
    let (card, ann) = (served.card().await, &served.ann.person);
    let unsigned = Confirmation::new(card.digest.to_string());
    let options = ann.confirmation_challenge(&card.id, &unsigned).await.unwrap();
    let confirm_with = async |assertion| {
        let mut confirmation = unsigned.clone();
        confirmation.passkey = Some(assertion);
        ann.confirm_with(&card.id, &confirmation).await
    };
    let afterwards: [Spoilt<Assertion>; 8] = [
        (|it| it.id = encode("unknown"), "not enrolled"),
        (|it| it.response.user_handle = Some(encode("someone else")), "not enrolled"),
        (|it| it.response.signature = encode([1; 70]), "signature is wrong"),
        (|it| it.response.signature = encode([1; 1025]), "longer than 1024 bytes"),
        (|it| it.response.client_data_json = encode("[]"), "`clientDataJSON` is malformed"),
        (|it| it.response.authenticator_data = "*".into(), "`authenticatorData` is malformed"),
        (|it| it.response.authenticator_data.truncate(48), "`authenticatorData` is malformed"),
        (|it| it.response.authenticator_data = encode([1; 4097]), "longer than 4096 bytes"),
    ];

    for (spoil, words) in DRAFTS {
        let refused = confirm_with(device.sign_with(&options, spoil)).await;
        assert_refused(refused, Code::PasskeyRejected, words);
    }
    for (spoil, words) in afterwards {
        let mut assertion = device.sign(&options);
        spoil(&mut assertion);
        assert_refused(confirm_with(assertion).await, Code::PasskeyRejected, words);
    }
    let bobs = enrol(&served, &served.bob).await.sign(&options);
    assert_refused(confirm_with(bobs).await, Code::PasskeyRejected, "not enrolled");
    served.assert_untouched(&card).await;

    confirm_with(device.sign(&options)).await.unwrap();
    served.ann.settled(&card).await;
    assert_eq!(served.desk.written_ids(), [1, 2, 3]);
}

#[tokio::test]
async fn a_new_passkey_that_fails_any_check_is_not_enrolled() {
    let served = Served::start().await;
    let (ann, code) = (&served.ann.person, code_for(&served, "ann").await);
    let options = ann.creation_challenge(Some(&code)).await.unwrap();
    let (mut device, code) = (Device::at(&served.gateway), Authority::Code(code));
    let no_credential: Spoilt<Draft> = (|it| it.flags &= !HAS_CREDENTIAL, "is malformed");
    let afterwards: [Spoilt<Registration>; 6] = [
        (|it| it.id = encode("another"), "`id` is malformed"),
        (|it| it.id = encode([1; 1024]), "longer than 1023 bytes"),
        (|it| it.response.public_key_algorithm = -65535, "not ES256, EdDSA or RS256"),
        (|it| it.response.public_key_algorithm = -8, "`publicKey` is malformed"),
        (|it| it.response.public_key = encode([4; 91]), "`publicKey` is malformed"),
        (|it| it.response.public_key = encode([4; 1101]), "longer than 1100 bytes"),
    ];

    for (spoil, words) in DRAFTS.into_iter().chain([no_credential]) {
        let new = device.create_with(&options, spoil);
        assert_refused(ann.enrol_passkey("Key", &new, &code).await, Code::PasskeyRejected, words);
    }
    for (spoil, words) in afterwards {
        let mut new = device.create(&options);
        spoil(&mut new);
        assert_refused(ann.enrol_passkey("Key", &new, &code).await, Code::PasskeyRejected, words);
    }
    assert!(!ann.passkeys().await.unwrap().required);

    device.id = vec![1; 1023];
    let list = ann.enrol_passkey("Key", &device.create(&options), &code).await.unwrap();
    assert_eq!((list.required, list.passkeys.len()), (true, 1));
}

#[tokio::test]
async fn a_counter_must_rise_unless_it_has_always_been_zero() {
    let (served, mut device) = enrolled().await;
    confirm(&served.ann, &served.ann.propose(close(&["1"])).await, &mut device).await;
    let card = served.ann.propose(close(&["2"])).await;

    for counter in [device.counter - 1, 1, 0] {
        device.counter = counter;
        let copied = signed(&served.ann, &card, &mut device).await;
        let refused = served.ann.person.confirm_with(&card.id, &copied).await;
        assert_refused(refused, Code::PasskeyRejected, "may have been copied");
    }
    assert_eq!(served.desk.written_ids(), [1]);

    let mut synced = Device::at(&served.gateway);
    synced.counter = 0;
    let mut synced = enrol_device(&served, &served.ann, synced).await;
    confirm(&served.ann, &card, &mut synced).await;
    confirm(&served.ann, &served.ann.propose(close(&["3"])).await, &mut synced).await;
    assert_eq!(served.desk.written_ids(), [1, 2, 3]);
}
