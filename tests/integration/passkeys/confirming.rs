//! What a signature is bound to, and that it is used once.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use async_trait::async_trait;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use countersign_gateway::card::{CardStatus, Confirmation, LeaveOut};
use countersign_gateway::conversation::{
    Authoriser, Denial, HostTool, Invocation, Provided, Provider,
};
use countersign_gateway::{ActionKind, Code};
use futures_util::future::join_all;
use rstest::rstest;
use serde_json::json;
use tokio::sync::Notify;

use super::device::encode;
use super::{assert_needs_passkey, assert_refused, confirm, enrol, enrolled, replica, signed};
use crate::conversation::close;
use crate::server::Served;

#[tokio::test]
async fn once_a_person_has_a_passkey_their_token_rejects_but_does_not_confirm() {
    let (served, _) = enrolled().await;

    assert_needs_passkey(&served, &served.ann, "no signature came with it").await;

    let card = served.card().await;
    assert_eq!(served.ann.person.reject(&card.id).await.unwrap().status, CardStatus::Rejected);
    served.bob.confirm(&served.bob.propose(close(&["1"])).await).await;
    assert_eq!(served.desk.written_ids(), [1]);
}

#[tokio::test]
async fn a_signature_holds_only_for_its_card_its_choices_and_its_purpose() {
    let (served, mut device) = enrolled().await;
    let (card, ann) = (served.card().await, &served.ann.person);
    let whole = Confirmation::new(card.digest.to_string());
    let (mut started, mut partly) = (whole.clone(), whole.clone());
    started.starts_job = true;
    partly.leave_out = vec![LeaveOut { change: 1, id: Some("2".into()) }];
    let other = served.ann.propose(close(&["4"])).await;
    let key = ann.passkeys().await.unwrap().passkeys.remove(0).id;

    for (options, mut given) in [
        (ann.confirmation_challenge(&card.id, &started).await, whole.clone()),
        (ann.confirmation_challenge(&card.id, &partly).await, whole.clone()),
        (ann.confirmation_challenge(&card.id, &whole).await, partly.clone()),
        (
            ann.confirmation_challenge(&other.id, &Confirmation::new(other.digest.to_string()))
                .await,
            whole.clone(),
        ),
        (ann.removal_challenge(&key).await, whole.clone()),
    ] {
        given.passkey = Some(device.sign(&options.unwrap()));
        let refused = ann.confirm_with(&card.id, &given).await;
        assert_refused(refused, Code::PasskeyRejected, "for something else");
    }
    served.assert_untouched(&card).await;
}

#[tokio::test]
async fn a_challenge_lasts_five_minutes_and_cannot_be_prolonged() {
    let (served, mut device) = enrolled().await;
    let (card, ann) = (served.card().await, &served.ann.person);
    let mut given = Confirmation::new(card.digest.to_string());
    let old = ann.confirmation_challenge(&card.id, &given).await.unwrap();
    served.clock.advance(1);
    let fresh = signed(&served.ann, &card, &mut device).await;
    served.clock.advance(299);
    let mut challenge = BASE64_URL_SAFE_NO_PAD.decode(old["challenge"].as_str().unwrap()).unwrap();
    challenge[0] = b'9';
    let prolonged = json!({"rpId": old["rpId"], "challenge": encode(challenge)});

    for options in [old, prolonged] {
        given.passkey = Some(device.sign(&options));
        assert_refused(ann.confirm_with(&card.id, &given).await, Code::PasskeyRejected, "expired");
    }
    served.assert_untouched(&card).await;

    assert!(ann.confirm_with(&card.id, &fresh).await.unwrap().status.has_run());
}

#[tokio::test]
async fn a_signature_whose_check_failed_cannot_be_replayed_on_any_replica() {
    let (served, mut device) = enrolled().await;
    let (card, elsewhere) = (served.card().await, served.ann.on(&replica(&served).await).await);
    let given = signed(&served.ann, &card, &mut device).await;
    served.desk.state().down = true;
    let failed = served.ann.person.confirm_with(&card.id, &given).await;
    assert_refused(failed, Code::ApplicationUnavailable, "still pending");
    served.desk.state().down = false;

    let replays = [&served.ann, &elsewhere].map(|it| it.person.confirm_with(&card.id, &given));
    for replay in join_all(replays).await {
        assert_refused(replay, Code::ChallengeUsed, "has been used");
    }
    served.assert_untouched(&card).await;

    confirm(&elsewhere, &card, &mut device).await;
    assert_eq!(served.desk.written_ids(), [1, 2, 3]);
}

#[tokio::test]
async fn a_double_click_gives_the_card_and_writes_once() {
    let (served, mut device) = enrolled().await;
    let (card, ann) = (served.card().await, &served.ann.person);
    let given = signed(&served.ann, &card, &mut device).await;

    for click in join_all([(); 3].map(|()| ann.confirm_with(&card.id, &given))).await {
        assert!(click.unwrap().status.has_run());
    }
    served.ann.settled(&card).await;

    let elsewhere = served.ann.on(&replica(&served).await).await;
    let late = elsewhere.person.confirm_with(&card.id, &given).await.unwrap();
    assert_eq!((late.status, served.desk.written_ids()), (CardStatus::Finished, vec![1, 2, 3]));
}

/// A host's tool whose check at confirmation waits for the test.
#[derive(Default)]
struct Gate {
    is_shut: AtomicBool,
    reached: Notify,
    opened: Notify,
    calls: AtomicUsize,
}

#[async_trait]
impl Authoriser for Gate {
    async fn authorise(&self, _: &Invocation) -> Result<(), Denial> {
        if self.is_shut.load(Ordering::SeqCst) {
            self.reached.notify_one();
            self.opened.notified().await;
        }
        Ok(())
    }
}

#[async_trait]
impl Provider for Gate {
    async fn call(&self, _: &Invocation) -> Provided {
        self.calls.fetch_add(1, Ordering::SeqCst);
        Provided::Answer(json!({}))
    }
}

#[rstest]
#[case::enrolled_meanwhile(false, Code::PasskeyRequired)]
#[case::reset_meanwhile(true, Code::PasskeyRejected)]
#[tokio::test]
async fn a_change_of_passkeys_during_the_check_stops_the_confirmation(
    #[case] is_signed: bool,
    #[case] code: Code,
) {
    let (served, gate) = (Served::start().await, Arc::<Gate>::default());
    let builder = served.folder.builder().unwrap().application(served.desk.clone());
    let tool = HostTool::new("ring", "Rings the bell.", ActionKind::Write, vec![]);
    let builder = builder.clock(served.clock.clone()).tool(tool, gate.clone());
    let host = builder.authoriser(gate.clone()).open().await.unwrap();
    host.set_served_at(served.gateway.public_url());
    let ann = served.ann.on(&host).await;
    let proposed = ann.call("ring", json!({})).await;
    let card = ann.person.card(proposed.head()["card"].as_str().unwrap()).await.unwrap();
    let given = match is_signed {
        true => signed(&ann, &card, &mut enrol(&served, &served.ann).await).await,
        false => Confirmation::new(card.digest.to_string()),
    };
    gate.is_shut.store(true, Ordering::SeqCst);

    let meanwhile = async {
        gate.reached.notified().await;
        match is_signed {
            true => drop(served.operator().await.reset_passkeys("ann", None, false).await.unwrap()),
            false => drop(enrol(&served, &served.ann).await),
        }
        gate.opened.notify_one();
    };
    let (confirmed, ()) = tokio::join!(ann.person.confirm_with(&card.id, &given), meanwhile);

    assert_refused(confirmed, code, "passkey");
    served.assert_untouched(&card).await;
    assert_eq!(gate.calls.load(Ordering::SeqCst), 0);
}
