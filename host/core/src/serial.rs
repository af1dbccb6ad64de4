//! The rule that keeps an old signature, or another's, from being loaded again.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::digest::Digest;

/// The place of a set-up's own signature.
pub const SET_UP: &str = "set-up";

/// Which signed version of a set-up or a policy is in one place.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SignedVersion {
    /// `set-up`, or `policy NAME` with the name that the configuration gives it.
    pub place: String,
    /// The name in the signature. It is empty if `serial` is zero.
    pub name: String,
    /// Zero for a signature of format 1, and for a set-up whose policies are signed one by one.
    pub serial: u64,
    /// The digest of the signed message.
    pub content: Digest,
}

/// A version that may not follow the one that a store remembers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Superseded {
    pub offered: SignedVersion,
    pub known: SignedVersion,
}

impl SignedVersion {
    /// Why a store that remembers `known` may not load this as one of `offered`, if it may not.
    pub fn superseded_by(&self, known: &[Self], offered: &[Self]) -> Option<Superseded> {
        let obstacle = match known.iter().find(|it| it.place == self.place) {
            Some(last) if last == self => None,
            Some(last) => (last.name != self.name || last.serial >= self.serial).then_some(last),
            None => known.iter().find(|it| it.name == self.name && self.may_precede(it)),
        };
        let obstacle = obstacle.or_else(|| known.iter().find(|it| self.displaces(it, offered)));
        obstacle.map(|known| Superseded { offered: self.clone(), known: known.clone() })
    }

    /// Whether `other` may be a later version of this policy, and its place is no longer `offered`.
    /// Renaming a policy in the configuration does not make its old signature new.
    pub fn displaces(&self, other: &Self, offered: &[Self]) -> bool {
        self.may_precede(other) && offered.iter().all(|it| it.place != other.place)
    }

    /// Format 1 has no name, so it may be an earlier version of any policy.
    fn may_precede(&self, other: &Self) -> bool {
        let are_policies = self.place != SET_UP && other.place != SET_UP;
        are_policies && self.serial < other.serial && (self.serial == 0 || self.name == other.name)
    }
}

impl fmt::Display for Superseded {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let SignedVersion { place, name, serial, .. } = &self.offered;
        let (last, highest) = (&self.known.name, self.known.serial);
        let problem = if *serial == 0 {
            "has no signature with a serial, so it counts as older than".into()
        } else if name != last {
            format!("is signed as `{name}`, in the place of")
        } else if *serial < highest {
            format!("has serial {serial}, which is older than")
        } else {
            "has the same serial as, but other content than,".into()
        };
        write!(
            formatter,
            "the {place} {problem} `{last}` serial {highest}, which this store has loaded"
        )
    }
}
