//! A position in the audit chain.

use std::fmt;
use std::str::FromStr;

use countersign_core::digest::Digest;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// The chain's last entry at some moment, written as `412:sha256:…`. A head saved elsewhere later
/// proves that nothing up to it was rewritten or truncated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Head {
    pub seq: i64,
    pub hash: Digest,
}

impl Head {
    /// The head once the entry whose text is `entry` has been appended.
    pub fn then(self, entry: &str) -> Self {
        let seq = self.seq.saturating_add(1);
        Self { seq, hash: link(&self.hash, seq, entry) }
    }
}

impl fmt::Display for Head {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}", self.seq, self.hash)
    }
}

impl FromStr for Head {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text.trim().split_once(':');
        let head = parts.and_then(|(seq, hash)| {
            Some(Self { seq: seq.parse().ok()?, hash: hash.parse().ok()? })
        });
        head.filter(|head| head.seq >= 0)
            .ok_or("a head is as `audit verify` prints it: NUMBER:sha256:DIGITS")
    }
}

impl Serialize for Head {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Head {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

/// The hash of entry number `seq`, which follows the one whose hash is `previous`.
pub(crate) fn link(previous: &Digest, seq: i64, json: &str) -> Digest {
    Digest::of_parts([previous.as_bytes(), &seq.to_be_bytes()[..], json.as_bytes()])
}
