//! Passkeys, with a software authenticator.

mod confirming;
mod device;
mod enrolling;
mod keeping;
mod logging;
mod serving;
mod verifying;

use countersign_gateway::card::Confirmation;
use countersign_gateway::passkey::Authority;
use countersign_gateway::{Card, Code, Error, Gateway};
use secrecy::ExposeSecret;

pub use self::device::Device;
use crate::rig::{Rig, User};
use crate::server::Served;

/// A gateway on which Ann has a passkey.
async fn enrolled() -> (Served, Device) {
    let served = Served::start().await;
    let device = enrol(&served, &served.ann).await;
    (served, device)
}

async fn code_for(rig: &Rig, name: &str) -> String {
    rig.operator().await.issue_passkey_code(name, 60).await.unwrap().code.expose_secret().into()
}

/// Gives `user` a new passkey, by the operator's code.
pub async fn enrol(rig: &Rig, user: &User) -> Device {
    enrol_device(rig, user, Device::at(&rig.gateway)).await
}

async fn enrol_device(rig: &Rig, user: &User, mut device: Device) -> Device {
    let code = code_for(rig, user.person.name()).await;
    let new = device.create(&user.person.creation_challenge(Some(&code)).await.unwrap());
    user.person.enrol_passkey("Phone", &new, &Authority::Code(code)).await.unwrap();
    device
}

/// `user`'s confirmation of all of `card`, signed by `device`.
pub async fn signed(user: &User, card: &Card, device: &mut Device) -> Confirmation {
    let mut confirmation = Confirmation::new(card.digest.to_string());
    let options = user.person.confirmation_challenge(&card.id, &confirmation).await.unwrap();
    confirmation.passkey = Some(device.sign(&options));
    confirmation
}

/// Confirms `card` with `device`, and waits for its end.
async fn confirm(user: &User, card: &Card, device: &mut Device) -> Card {
    user.person.confirm_with(&card.id, &signed(user, card, device).await).await.unwrap();
    user.settled(card).await
}

/// A further gateway on the same store, behind the same address.
async fn replica(served: &Served) -> Gateway {
    let replica = served.replica().await.unwrap();
    replica.set_served_at(served.gateway.public_url());
    replica
}

#[track_caller]
pub fn assert_refused<T: std::fmt::Debug>(result: Result<T, Error>, code: Code, words: &str) {
    let Err(Error::Refused(refusal)) = &result else { panic!("not refused: {result:?}") };
    assert!(refusal.code == code && refusal.message.contains(words), "{refusal:?}");
}

/// Asserts that `user`'s token alone confirms no new card, for a reason that has these `words`.
async fn assert_needs_passkey(rig: &Rig, user: &User, words: &str) {
    let card = user.propose(crate::pipeline::close_sales()).await;
    let confirmed = user.person.confirm(&card.id, &card.digest.to_string()).await;
    assert_refused(confirmed, Code::PasskeyRequired, words);
    assert!(rig.desk.written().is_empty());
}
