//! Checking the chain.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::audit::Audit;
use crate::audit::log::{Row, StoredEvidence};
use crate::audit::signatures::Signatures;
use crate::entry::{Entry, Event};
use crate::error::StoreError;
use crate::head::Head;

/// A progress callback, given the number of items done and the total.
pub type Progress<'a> = &'a (dyn Fn(u64, u64) + Sync);

/// What a check of the chain found.
#[derive(Debug, Serialize)]
pub struct Verified {
    /// The head before the first entry: empty, or the last entry that was pruned or not exported.
    pub start: Head,
    /// The last entry that verified.
    pub head: Head,
    /// How many entries' evidence was erased by the operator.
    pub erased: u64,
    /// How many passkey signatures were verified.
    pub signatures: u64,
    /// The first problem found.
    pub broken: Option<Break>,
    /// The latest rollback so far, unless a later entry accepts it.
    #[serde(skip)]
    pub unaccepted: Option<Break>,
    /// Whether the chain starts at entry 1, or contains the prune entry that set its start.
    #[serde(skip)]
    pub start_is_logged: bool,
    #[serde(skip)]
    signed: Signatures,
}

/// What is wrong with a chain.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[serde(tag = "kind", rename_all = "snake_case")]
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
    #[error("entry {seq} is from before its start, so that head cannot be checked against it")]
    BeforeStart { seq: i64 },
    #[error("the evidence of entry {seq} was edited")]
    EvidenceEdited { seq: i64 },
    #[error("the evidence of entry {seq} was removed, and no entry records its erasure")]
    EvidenceRemoved { seq: i64 },
    #[error("the passkey's signature in entry {seq} is not its person's, for what the entry says")]
    BadSignature { seq: i64 },
    #[error("the store was rolled back: entry {seq} records that it had once reached entry {last}")]
    RolledBack { seq: i64, last: i64 },
    #[error("entry {seq} records that the store is from a backup, so later entries may be lost")]
    Restored { seq: i64 },
}

impl Break {
    /// Reports a rewrite if `known` has the same number as `head` but a different hash.
    pub fn against(known: Option<Head>, head: Head) -> Option<Self> {
        let differs = known.is_some_and(|known| known.seq == head.seq && known != head);
        differs.then_some(Self::Rewritten { seq: head.seq })
    }

    /// Whether the operator can accept it.
    pub fn is_rollback(self) -> bool {
        matches!(self, Self::RolledBack { .. } | Self::Restored { .. })
    }
}

impl Audit<'_> {
    /// Checks every link and all evidence, and that the chain still passes through `earlier`.
    pub async fn verify(
        self,
        earlier: Option<Head>,
        progress: Progress<'_>,
    ) -> Result<Verified, StoreError> {
        self.db.check_mark().await?;
        loop {
            let verified = self.verify_from(self.start().await?, earlier, progress).await?;
            // Retry if a concurrent prune moved the start, since that looks like a removal.
            if self.start().await? == verified.start {
                return Ok(verified);
            }
        }
    }

    async fn verify_from(
        self,
        start: Head,
        earlier: Option<Head>,
        progress: Progress<'_>,
    ) -> Result<Verified, StoreError> {
        let (last, hash) = self.head().await?;
        let noted = Some(Head { seq: last, hash: hash.parse().unwrap_or_default() });
        let mut found = Verified::starting(start, earlier);
        let mut missing = BTreeSet::new();
        let mut rows = self.rows(if found.start_is_logged { i64::MIN } else { start.seq }, true);
        while found.broken.is_none() {
            let Some(row) = rows.next().await? else {
                let furthest = [earlier, noted].into_iter().flatten().max_by_key(|it| it.seq);
                found.broken = (!found.start_is_logged)
                    .then_some(Break::Removed { seq: start.seq })
                    .or(missing.first().map(|&seq| Break::EvidenceRemoved { seq }))
                    .or(found.cut_off(furthest))
                    .or(found.unaccepted);
                break;
            };
            let Some(next) = following(found.head, &row).filter(|next| next.seq == row.seq) else {
                found.broken = Some(self.diagnose(found.head, &row).await?);
                break;
            };
            found.broken = Break::against(earlier, next).or(Break::against(noted, next));
            let Ok(entry) = row.entry() else {
                found.broken.get_or_insert(Break::Edited { seq: row.seq });
                break;
            };
            match self.beside(&row, &entry) {
                StoredEvidence::Damaged => {
                    found.broken.get_or_insert(Break::EvidenceEdited { seq: row.seq });
                }
                StoredEvidence::Missing => drop(missing.insert(row.seq)),
                StoredEvidence::Nothing | StoredEvidence::Evidence(_) => {}
            }
            if found.broken.is_none() {
                found.erased += entry.erased.iter().filter(|it| missing.remove(it)).count() as u64;
                found.advance(next, &entry);
                progress(next.seq.abs_diff(start.seq), last.abs_diff(start.seq));
            }
        }
        Ok(found)
    }

    /// Why `row` is not the entry after `head`.
    async fn diagnose(self, head: Head, row: &Row) -> Result<Break, StoreError> {
        let seq = head.seq + 1;
        let (mut last, (expected_last, _)) = (head.seq, self.head().await?);
        let mut later = self.rows(head.seq, false);
        while let Some(other) = later.next().await? {
            last = other.seq;
            if following(head, &other).is_some() {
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

impl Verified {
    /// The initial state for a chain that continues from `start`.
    pub fn starting(start: Head, earlier: Option<Head>) -> Self {
        // The empty head precedes every start and proves nothing, so it is ignored.
        let too_early = earlier.filter(|it| it.seq < start.seq && *it != Head::default());
        let broken = too_early.map(|it| Break::BeforeStart { seq: it.seq });
        Self {
            start,
            head: start,
            erased: 0,
            signatures: 0,
            signed: Signatures::default(),
            broken: broken.or(Break::against(earlier, start)),
            unaccepted: None,
            start_is_logged: start == Head::default(),
        }
    }

    /// Advances past the verified `entry`, whose position is `head`, unless its signature is bad.
    pub fn advance(&mut self, head: Head, entry: &Entry) {
        let seq = head.seq;
        if !self.signed.admit(entry, self.start == Head::default()) {
            self.broken = Some(Break::BadSignature { seq });
            return;
        }
        self.signatures += u64::from(entry.assertion.is_some());
        self.head = head;
        self.start_is_logged |= entry.pruned == Some(self.start);
        self.unaccepted = match (entry.event, entry.reached) {
            (Event::Rollback, Some(reached)) => Some(Break::RolledBack { seq, last: reached.seq }),
            (Event::Rollback, None) => Some(Break::Restored { seq }),
            (Event::AcceptRollback, _) => None,
            _ => self.unaccepted,
        };
    }

    /// Reports truncation if the chain ends before `known`.
    pub fn cut_off(&self, known: Option<Head>) -> Option<Break> {
        let last = known?.seq;
        (last > self.head.seq).then(|| Break::CutOff { seq: self.head.seq + 1, last })
    }
}

/// The head after `row`, if its hash shows that it was appended to `head`. Ignores `row.seq`.
pub(crate) fn following(head: Head, row: &Row) -> Option<Head> {
    Some(head.then(&row.text)).filter(|next| row.hash.parse().ok() == Some(next.hash))
}
