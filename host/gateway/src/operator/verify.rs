//! Checking the chain.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use countersign_core::digest::Digest;
use serde::{Serialize, Serializer};

use super::{Operator, Progress};
use crate::Error;
use crate::store::{Beside, Row, link};

/// The end of the chain at some moment, written as `412:sha256:…`. Kept elsewhere, it later shows
/// that nothing up to it was rewritten or cut off.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Head {
    /// The last entry's number.
    pub seq: i64,
    /// Its hash.
    pub hash: Digest,
}

/// What a check of the chain found.
#[derive(Debug, Serialize)]
pub struct Verified {
    /// The last entry up to which the chain holds.
    pub head: Head,
    /// How many entries' evidence was erased by the operator.
    pub erased: u64,
    /// The first thing wrong.
    pub broken: Option<Break>,
}

/// What is wrong with a chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[allow(missing_docs, reason = "each message says what its variant means")]
pub enum Break {
    #[error("entry {seq} was edited")]
    Edited { seq: i64 },
    #[error("entry {seq} was removed")]
    Removed { seq: i64 },
    #[error("entry {seq} was reordered: it now stands at {found_at}")]
    Reordered { seq: i64, found_at: i64 },
    #[error("the log was cut off: entries {seq} to {last} are missing")]
    CutOff { seq: i64, last: i64 },
    #[error("the log was rewritten: entry {seq} does not have the hash that it once had")]
    Rewritten { seq: i64 },
    #[error("the evidence of entry {seq} was edited")]
    EvidenceEdited { seq: i64 },
    #[error("the evidence of entry {seq} was removed, and no entry records its erasure")]
    EvidenceRemoved { seq: i64 },
}

impl Operator {
    /// Checks every link and all evidence, and that the chain still passes through `earlier`.
    pub async fn verify(
        &self,
        earlier: Option<Head>,
        progress: Progress<'_>,
    ) -> Result<Verified, Error> {
        let (seq, hash) = self.store.head().await?;
        let known = [earlier, Some(Head { seq, hash: hash.parse().unwrap_or_default() })];
        let (mut head, mut erased, mut missing) = (Head::default(), 0, BTreeSet::new());
        let mut rows = self.store.rows(i64::MIN, true);
        let broken = loop {
            let Some(row) = rows.next().await? else {
                let last =
                    known.iter().flatten().map(|it| it.seq).max().filter(|last| *last > head.seq);
                let cut_off = last.map(|last| Break::CutOff { seq: head.seq + 1, last });
                break missing.first().map(|&seq| Break::EvidenceRemoved { seq }).or(cut_off);
            };
            let Some(next) = head.followed_by(&row).filter(|next| next.seq == row.seq) else {
                break Some(self.diagnose(head, &row).await?);
            };
            if known.iter().flatten().any(|it| it.seq == next.seq && *it != next) {
                break Some(Break::Rewritten { seq: next.seq });
            }
            let Ok(entry) = row.entry() else { break Some(Break::Edited { seq: row.seq }) };
            match self.store.beside(&row, &entry) {
                Beside::Damaged => break Some(Break::EvidenceEdited { seq: row.seq }),
                Beside::Missing => drop(missing.insert(row.seq)),
                Beside::Nothing | Beside::Evidence(_) => {}
            }
            erased += entry.erased.iter().filter(|seq| missing.remove(seq)).count() as u64;
            head = next;
            progress(head.seq.unsigned_abs(), seq.unsigned_abs());
        };
        Ok(Verified { head, erased, broken })
    }

    /// Why `row` is not the entry after `head`.
    async fn diagnose(&self, head: Head, row: &Row) -> Result<Break, Error> {
        let seq = head.seq + 1;
        let (mut last, (expected_last, _)) = (head.seq, self.store.head().await?);
        let mut later = self.store.rows(head.seq, false);
        while let Some(other) = later.next().await? {
            last = other.seq;
            if head.followed_by(&other).is_some() {
                return Ok(Break::Reordered { seq, found_at: other.seq });
            }
        }
        // A gap that was closed by renumbering leaves the log shorter than it should be.
        let renumbered = last < expected_last;
        Ok(if row.seq > seq || renumbered {
            Break::Removed { seq }
        } else {
            Break::Edited { seq: row.seq }
        })
    }
}

impl Head {
    /// The head after `row`, if it is what was appended to this one, wherever it stands now.
    fn followed_by(self, row: &Row) -> Option<Self> {
        let next = Self { seq: self.seq + 1, hash: link(&self.hash, self.seq + 1, &row.text) };
        (row.hash.parse().ok() == Some(next.hash)).then_some(next)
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
