//! What a person is told when a passkey is missing or not accepted.

use std::fmt::Display;

use countersign_core::refusal::{Code, Refusal};
use countersign_http::link;
use countersign_store::{Declined, PasskeyList};
use countersign_webauthn::Unsupported;
use url::Url;

pub(super) fn rejected(why: impl Display) -> Refusal {
    tracing::warn!(%why, "a passkey was not accepted");
    Refusal::new(Code::PasskeyRejected, format!("The passkey was not accepted: {why}."))
}

pub(super) fn declined(why: Declined) -> Refusal {
    match why {
        Declined::Code => {
            tracing::warn!("a passkey code was not accepted");
            let message = "That code is wrong, used or expired. Ask the operator for another.";
            Refusal::new(Code::PasskeyRejected, message)
        }
        Declined::UsedChallenge => Refusal::new(Code::ChallengeUsed, rejected(why).message),
        _ => rejected(why),
    }
}

pub(super) fn unsupported(public_url: &Url, why: Unsupported) -> Refusal {
    let message = format!(
        "Passkeys do not work at {}: {why}. The operator can set `public_url` to an https:// \
         address with a host name.",
        link(public_url, "")
    );
    Refusal::new(Code::PasskeyUnavailable, message)
}

pub(super) fn unsigned(public_url: &Url) -> Refusal {
    let message = format!(
        "This needs your passkey, and no signature came with it. Use the page at {}, with \
         JavaScript on.",
        link(public_url, "")
    );
    Refusal::new(Code::PasskeyRequired, message)
}

pub(super) fn none_usable(public_url: &Url, list: &PasskeyList) -> Refusal {
    let problem = match list.passkeys.iter().find_map(|it| it.host.as_ref()) {
        Some(host) => format!("yours was made for {host}, so it does not work at this address"),
        None if list.passkeys.is_empty() => "you have none".into(),
        None => "the gateway's record of yours is damaged".into(),
    };
    let message = format!(
        "This needs a passkey, and {problem}. Ask the operator for a one-time code for a new one."
    );
    Refusal::new(Code::PasskeyRequired, message)
        .with_link("Add it at", link(public_url, "/passkeys"))
}
