//! Options for a browser, in WebAuthn's JSON forms.

use countersign_store::CHALLENGE_LIFETIME;
use countersign_webauthn::{ALGORITHMS, PublicKey, RelyingParty};
use serde_json::{Value, json};

const TIMEOUT_MILLISECONDS: u64 = CHALLENGE_LIFETIME.as_secs() * 1000;

/// With no `keys`, the browser offers every passkey that it has for the host name.
pub(super) fn request(party: &RelyingParty, challenge: String, keys: &[PublicKey]) -> Value {
    json!({
        "challenge": challenge,
        "rpId": party.id,
        "allowCredentials": descriptors(keys),
        "userVerification": "required",
        "timeout": TIMEOUT_MILLISECONDS,
    })
}

/// A device that has one of the `known` keys makes no other, which would overwrite it.
pub(super) fn creation(
    party: &RelyingParty,
    challenge: String,
    handle: String,
    name: &str,
    known: &[PublicKey],
) -> Value {
    json!({
        "challenge": challenge,
        "rp": {"id": party.id, "name": "Countersign"},
        "user": {"id": handle, "name": name, "displayName": name},
        "pubKeyCredParams": ALGORITHMS.map(|it| json!({"type": "public-key", "alg": it})),
        "excludeCredentials": descriptors(known),
        "authenticatorSelection": {
            "residentKey": "required",
            "requireResidentKey": true,
            "userVerification": "required",
        },
        "attestation": "none",
        "timeout": TIMEOUT_MILLISECONDS,
    })
}

fn descriptors(keys: &[PublicKey]) -> Vec<Value> {
    keys.iter().map(|key| json!({"type": "public-key", "id": key.credential})).collect()
}
