//! What a signature agrees to. A challenge is a nonce, followed by the digest of a binding.

use std::collections::BTreeSet;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use countersign_core::card::{Confirmation, LeaveOut};
use countersign_core::digest::Digest;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::flaw::Flaw;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    Confirm,
    ConfirmAndStart,
    Approve,
    SignIn,
    /// A new passkey is made.
    Create,
    /// An existing passkey allows a new one.
    Enrol,
    Remove,
}

/// It goes into the audit chain, so it holds ids and digests, and no field's value.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Binding {
    pub purpose: Purpose,
    /// `None` for a sign-in, where the passkey says who the person is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub person: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub card: Option<String>,
    /// The id of the passkey to remove.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub passkey: Option<String>,
    /// The digest of the card, of the key to enrol, or of a secret of the browser that signs in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<Digest>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub leave_out: BTreeSet<LeaveOut>,
}

impl Binding {
    /// `person` confirms the `card` that has `digest`, with the choices in `confirmation`.
    pub fn confirm(person: &str, card: &str, digest: Digest, confirmation: &Confirmation) -> Self {
        let purpose =
            if confirmation.starts_job { Purpose::ConfirmAndStart } else { Purpose::Confirm };
        let leave_out = confirmation.leave_out.iter().cloned().collect();
        Self { purpose, leave_out, ..Self::approve(person, card, digest) }
    }

    pub fn approve(person: &str, card: &str, digest: Digest) -> Self {
        Self { card: Some(card.into()), digest: Some(digest), ..Self::by(person, Purpose::Approve) }
    }

    /// Only the `browser` that asked for the challenge can sign in with its answer.
    pub fn sign_in(browser: Digest) -> Self {
        Self { person: None, digest: Some(browser), ..Self::by("", Purpose::SignIn) }
    }

    pub fn create(person: &str) -> Self {
        Self::by(person, Purpose::Create)
    }

    /// `person` allows the key with this `digest`.
    pub fn enrol(person: &str, digest: Digest) -> Self {
        Self { digest: Some(digest), ..Self::by(person, Purpose::Enrol) }
    }

    pub fn remove(person: &str, passkey: &str) -> Self {
        Self { passkey: Some(passkey.into()), ..Self::by(person, Purpose::Remove) }
    }

    fn by(person: &str, purpose: Purpose) -> Self {
        let person = Some(person.into());
        Self { purpose, person, card: None, passkey: None, digest: None, leave_out: [].into() }
    }

    /// The SHA-256 of this binding, as compact JSON with sorted keys.
    pub fn hash(&self) -> Digest {
        Digest::of_json(&json!(self))
    }

    /// The challenge, in base64url.
    pub fn challenge(&self, nonce: &str) -> String {
        BASE64_URL_SAFE_NO_PAD.encode([nonce.as_bytes(), &self.hash().as_bytes()[..]].concat())
    }

    /// The nonce in `challenge`, if that was made for this binding.
    pub(crate) fn nonce_in(&self, challenge: &str) -> Result<String, Flaw> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(challenge).map_err(|_| Flaw::Challenge)?;
        let nonce = bytes.strip_suffix(self.hash().as_bytes()).ok_or(Flaw::Challenge)?;
        String::from_utf8(nonce.into()).map_err(|_| Flaw::Challenge)
    }
}
