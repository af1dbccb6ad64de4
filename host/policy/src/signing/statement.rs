//! What a signature says, and the message that is signed.

use std::collections::{BTreeMap, BTreeSet};

use countersign_core::digest::Digest;
use countersign_core::serial::SignedVersion;
use countersign_core::text::is_invisible;
use serde::Serialize;
use serde_json::json;

use super::SignatureError;

/// The largest number that TOML and the store can hold.
pub const MAX_SERIAL: u64 = i64::MAX as u64;
const MAX_NAME_CHARS: usize = 255;

/// The digests that a policy's signature covers. The audit log uses the same ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct SignedDigests {
    pub component: Digest,
    /// Independent of the settings' formatting and key order.
    pub settings: Digest,
}

/// The digest of each part of a set-up, by what a message calls that part.
pub type Parts = BTreeMap<String, Digest>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum Covered {
    Policy(SignedDigests),
    SetUp { parts: Parts },
}

/// All that a key vouches for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Statement {
    /// `None` in format 1.
    pub name: Option<String>,
    /// Zero in format 1.
    pub serial: u64,
    #[serde(flatten)]
    pub covered: Covered,
}

impl Statement {
    /// The first line separates the kinds and formats, so that none can pass for another.
    pub(super) fn message(&self) -> String {
        let (kind, digests) = match &self.covered {
            Covered::Policy(it) => ("policy", format!("{}\n{}", it.component, it.settings)),
            Covered::SetUp { parts } => ("set-up", Digest::of_json(&json!(parts)).to_string()),
        };
        match &self.name {
            Some(name) => {
                format!("countersign {kind} signature 2\n{name}\n{}\n{digests}\n", self.serial)
            }
            None => format!("countersign {kind} signature 1\n{digests}\n"),
        }
    }

    /// Why this cannot be written or read as a signature, if it cannot.
    pub(super) fn flaw(&self) -> Option<String> {
        let Some(name) = &self.name else {
            let is_format_1 = self.serial == 0 && matches!(self.covered, Covered::Policy(_));
            return (!is_format_1).then(|| "a signature needs a name".into());
        };
        let is_name = (1..=MAX_NAME_CHARS).contains(&name.chars().count())
            && !name.chars().any(|it| it.is_control() || is_invisible(it));
        if !is_name {
            return Some(format!("a signature's name is 1 to {MAX_NAME_CHARS} visible characters"));
        }
        (!(1..=MAX_SERIAL).contains(&self.serial))
            .then(|| format!("a signature's serial is from 1 to {MAX_SERIAL}"))
    }

    /// What a store remembers of it, once it is loaded in `place`.
    pub(crate) fn version(&self, place: String) -> SignedVersion {
        let (name, content) = (self.name.clone().unwrap_or_default(), Digest::of(self.message()));
        SignedVersion { place, name, serial: self.serial, content }
    }
}

impl Covered {
    /// How `actual` differs from this, which was signed.
    pub(super) fn difference(&self, actual: &Self) -> Option<SignatureError> {
        match (self, actual) {
            _ if self == actual => None,
            (Self::Policy(signed), Self::Policy(actual))
                if signed.component != actual.component =>
            {
                Some(SignatureError::OtherComponent { signed: signed.component })
            }
            (Self::Policy(signed), Self::Policy(_)) => {
                Some(SignatureError::OtherSettings { signed: signed.settings })
            }
            (Self::SetUp { parts: signed }, Self::SetUp { parts: actual }) => {
                let all = BTreeSet::from_iter(signed.keys().chain(actual.keys())).into_iter();
                let differing = all.filter(|part| signed.get(*part) != actual.get(*part));
                Some(SignatureError::OtherParts { differing: differing.cloned().collect() })
            }
            _ => Some(SignatureError::OtherKind),
        }
    }
}
