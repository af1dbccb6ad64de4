//! Enrolling and removing take the operator's code or a passkey.

use countersign_gateway::Code;
use countersign_gateway::passkey::Authority;
use serde_json::Value;

use super::{Device, assert_needs_passkey, assert_refused, code_for, confirm, enrol, enrolled};
use crate::cli::{CREDENTIAL, countersign, finish, home};
use crate::server::Served;

#[tokio::test]
async fn a_code_works_once_for_its_person_until_it_expires_or_is_replaced() {
    let served = Served::start().await;
    let (ann, mut device) = (&served.ann.person, Device::at(&served.gateway));
    assert_refused(ann.creation_challenge(None).await, Code::PasskeyRequired, "one-time code");
    let expired = code_for(&served, "ann").await;
    served.clock.advance(3600);
    assert_refused(ann.creation_challenge(Some(&expired)).await, Code::PasskeyRejected, "code");
    let (replaced, bobs) = (code_for(&served, "ann").await, code_for(&served, "bob").await);
    let code = code_for(&served, "ann").await;
    let new = device.create(&ann.creation_challenge(Some(&code)).await.unwrap());
    assert!(
        !served.folder.state_holds(&code) && !served.folder.state_holds(&code.replace('-', ""))
    );

    for wrong in [expired, replaced, bobs, String::new(), served.ann.person_token.clone()] {
        let refused = ann.enrol_passkey("Phone", &new, &Authority::Code(wrong)).await;
        assert_refused(refused, Code::PasskeyRejected, "wrong, used or expired");
    }
    let second =
        Device::at(&served.gateway).create(&ann.creation_challenge(Some(&code)).await.unwrap());
    let typed = Authority::Code(code.to_uppercase().replace('-', " "));
    assert_refused(ann.enrol_passkey("a\nb", &new, &typed).await, Code::InvalidValue, "name");
    ann.enrol_passkey("Phone", &new, &typed).await.unwrap();

    assert_refused(ann.enrol_passkey("Two", &second, &typed).await, Code::PasskeyRejected, "used");
    assert_eq!(ann.passkeys().await.unwrap().passkeys.len(), 1);
}

#[tokio::test]
async fn a_code_that_expires_during_the_ceremony_enrols_nothing() {
    let served = Served::start().await;
    let (ann, code) = (&served.ann.person, code_for(&served, "ann").await);
    served.clock.advance(3599);
    let new =
        Device::at(&served.gateway).create(&ann.creation_challenge(Some(&code)).await.unwrap());
    served.clock.advance(1);

    let refused = ann.enrol_passkey("Phone", &new, &Authority::Code(code)).await;

    assert_refused(refused, Code::PasskeyRejected, "wrong, used or expired");
}

#[tokio::test]
async fn a_passkey_allows_exactly_the_new_one_that_it_signed_for() {
    let (served, mut phone) = enrolled().await;
    let (ann, mut laptop) = (&served.ann.person, Device::at(&served.gateway));
    let options = ann.creation_challenge(None).await.unwrap();
    assert_eq!(options["excludeCredentials"].as_array().unwrap().len(), 1);
    let (new, other) = (laptop.create(&options), Device::at(&served.gateway).create(&options));
    let request = ann.enrolment_challenge(&new).await.unwrap();
    let by_itself = Authority::Passkey(laptop.sign(&request));
    let allowed = Authority::Passkey(phone.sign(&request));

    let refused = ann.enrol_passkey("Laptop", &new, &by_itself).await;
    assert_refused(refused, Code::PasskeyRejected, "not enrolled");
    let refused = ann.enrol_passkey("Laptop", &other, &allowed).await;
    assert_refused(refused, Code::PasskeyRejected, "for something else");
    assert_eq!(ann.enrol_passkey("Laptop", &new, &allowed).await.unwrap().passkeys.len(), 2);

    confirm(&served.ann, &served.card().await, &mut laptop).await;
    assert_eq!(served.desk.written_ids(), [1, 2, 3]);
}

#[tokio::test]
async fn nobody_takes_over_anothers_credential_id_or_enrols_more_than_twenty() {
    let (served, anns) = enrolled().await;
    let (bob, operator) = (&served.bob.person, served.operator().await);
    let attempt = async |mut device: Device| {
        let code = operator.issue_passkey_code("bob", 1).await.unwrap().code;
        let code = secrecy::ExposeSecret::expose_secret(&code);
        let new = device.create(&bob.creation_challenge(Some(code)).await.unwrap());
        bob.enrol_passkey("Key", &new, &Authority::Code(code.into())).await
    };

    assert_refused(attempt(anns).await, Code::PasskeyRejected, "enrolled already");
    assert!(!bob.passkeys().await.unwrap().required);
    for _ in 0..19 {
        attempt(Device::at(&served.gateway)).await.unwrap();
    }
    let late = Device::at(&served.gateway).create(&bob.creation_challenge(None).await.unwrap());
    attempt(Device::at(&served.gateway)).await.unwrap();

    // No device is asked to make a passkey that could not be enrolled.
    assert_refused(bob.creation_challenge(None).await, Code::PasskeyRejected, "at most 20");
    let code = Authority::Code(code_for(&served, "bob").await);
    assert_refused(
        bob.enrol_passkey("Key", &late, &code).await,
        Code::PasskeyRejected,
        "at most 20",
    );
}

#[tokio::test]
async fn a_removal_is_signed_for_one_key_and_only_the_last_lets_the_token_confirm() {
    let (served, mut phone) = enrolled().await;
    served.clock.advance(1);
    let (ann, mut laptop) = (&served.ann.person, enrol(&served, &served.ann).await);
    let ids = Vec::from_iter(ann.passkeys().await.unwrap().passkeys.into_iter().map(|it| it.id));
    let request = ann.removal_challenge(&ids[0]).await.unwrap();
    let allowed = Authority::Passkey(laptop.sign(&request));
    let bobs = Authority::Code(code_for(&served, "bob").await);

    let refused = served.bob.person.remove_passkey(&ids[0], &bobs).await;
    assert_refused(refused, Code::NotFound, "no such passkey");
    assert_refused(ann.remove_passkey(&ids[0], &bobs).await, Code::PasskeyRejected, "code");
    let refused = ann.remove_passkey(&ids[1], &allowed).await;
    assert_refused(refused, Code::PasskeyRejected, "for something else");
    ann.remove_passkey(&ids[0], &allowed).await.unwrap();

    let by_removed = Authority::Passkey(phone.sign(&ann.removal_challenge(&ids[1]).await.unwrap()));
    let refused = ann.remove_passkey(&ids[1], &by_removed).await;
    assert_refused(refused, Code::PasskeyRejected, "not enrolled");
    assert_needs_passkey(&served, &served.ann, "no signature").await;

    ann.remove_passkey(&ids[1], &Authority::Code(code_for(&served, "ann").await)).await.unwrap();
    served.ann.confirm(&served.card().await).await;
    assert_eq!(served.desk.written_ids(), [1, 2, 3]);
}

#[tokio::test]
async fn the_operators_commands_report_and_are_logged() {
    let home = home().await;
    let run = async |line: &str| {
        let arguments = Vec::from_iter(line.split(' '));
        finish(countersign(&home, &arguments).spawn().unwrap(), CREDENTIAL).await
    };
    run("person add mira").await;

    let issued: Value = run("person passkey code mira --json").await.stdout.parse().unwrap();
    assert_eq!(issued["code"].as_str().unwrap().len(), 24);
    assert!(run("person passkey list mira").await.stdout.contains("has no passkey"));
    assert!(run("person passkey reset mira").await.stdout.contains("Deleted 0 passkeys"));
    run("person passkey code nobody").await.assert_failed(2, "nobody has the name");
    run("person passkey code mira --minutes 10081").await.assert_failed(2, "1 to 10080");
    run("person passkey reset mira --only 12").await.assert_failed(2, "has no passkey `12`");

    let log = run("audit list --json").await.stdout;
    for event in ["issue_passkey_code", "list_passkeys", "reset_passkeys"] {
        assert_eq!(log.matches(event).count(), 1, "{log}");
    }
    assert!(!log.contains(issued["code"].as_str().unwrap()));
}
