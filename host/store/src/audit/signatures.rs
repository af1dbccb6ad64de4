//! Checking the passkey signatures in the log. It needs nothing but the entries.

use std::collections::{BTreeSet, HashSet};

use countersign_core::digest::Digest;
use countersign_webauthn::{Purpose, Signed};

use crate::entry::{Entry, Event};

/// The keys that the entries so far have enrolled, each with its person.
#[derive(Debug, Default)]
pub(crate) struct Signatures {
    enrolled: BTreeSet<(Option<String>, Digest)>,
    nonces: HashSet<Digest>,
}

impl Signatures {
    /// Whether `entry` has no signature, or a valid one for exactly what it records. In a log that
    /// `is_from_start`, an earlier entry must also have enrolled the key for the same person.
    pub(crate) fn admit(&mut self, entry: &Entry, is_from_start: bool) -> bool {
        if let Some(signed) = &entry.assertion {
            let is_theirs = self.enrolled.contains(&(entry.person.clone(), signed.key.digest()));
            let Ok(answered) = signed.verify() else { return false };
            // A confirmation whose checks are retried is logged twice, and takes effect once.
            let takes_effect =
                entry.card.is_none() || matches!(entry.outcome.as_deref(), Some("ok" | "start"));
            let is_repeat = takes_effect && !self.nonces.insert(Digest::of(answered.nonce));
            if is_repeat || !is_for(signed, entry) || (is_from_start && !is_theirs) {
                return false;
            }
        }
        if let Some(key) = entry.public_key.as_ref().filter(|_| entry.event == Event::EnrolPasskey)
        {
            self.enrolled.insert((entry.person.clone(), key.digest()));
        }
        true
    }
}

fn is_for(Signed { binding, .. }: &Signed, entry: &Entry) -> bool {
    let outcome = entry.outcome.as_deref();
    let is_its_purpose = match (binding.purpose, entry.event) {
        (Purpose::SignIn, Event::SignIn) => return true,
        (Purpose::Confirm, Event::Confirm) => outcome != Some("start"),
        (Purpose::ConfirmAndStart, Event::Confirm) => outcome != Some("ok"),
        (Purpose::Enrol, Event::EnrolPasskey) => {
            binding.digest == entry.public_key.as_ref().map(|key| key.digest())
        }
        (Purpose::Remove, Event::RemovePasskey) => binding.passkey == entry.about,
        _ => false,
    };
    is_its_purpose && (&binding.person, &binding.card) == (&entry.person, &entry.card)
}
