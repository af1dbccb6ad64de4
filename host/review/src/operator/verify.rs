//! Checking the chain.

use std::collections::BTreeSet;

use countersign_engine::Error;
use countersign_store::{Entry, Event, Row, StoredEvidence};
use serde::Serialize;

use super::{Head, Operator, Progress};

/// What a check of the chain found.
#[derive(Debug, Serialize)]
pub struct Verified {
    /// The head before the first entry: empty, or the last entry that was pruned or not exported.
    pub start: Head,
    /// The last entry that verified.
    pub head: Head,
    /// How many entries' evidence was erased by the operator.
    pub erased: u64,
    /// The first problem found.
    pub broken: Option<Break>,
    /// The latest rollback so far, unless a later entry accepts it.
    #[serde(skip)]
    pub(super) unaccepted: Option<Break>,
    /// Whether the chain starts at entry 1, or contains the prune entry that set its start.
    #[serde(skip)]
    pub(super) start_is_logged: bool,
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
    #[error("the store was rolled back: entry {seq} records that it had once reached entry {last}")]
    RolledBack { seq: i64, last: i64 },
    #[error("entry {seq} records that the store is from a backup, so later entries may be lost")]
    Restored { seq: i64 },
}

impl Break {
    /// Whether the operator can accept it, with [`Operator::accept_rollback`].
    pub fn is_rollback(self) -> bool {
        matches!(self, Self::RolledBack { .. } | Self::Restored { .. })
    }
}

impl Operator {
    /// Checks every link and all evidence, and that the chain still passes through `earlier`.
    pub async fn verify(
        &self,
        earlier: Option<Head>,
        progress: Progress<'_>,
    ) -> Result<Verified, Error> {
        self.store.update_mark().await?;
        loop {
            let verified =
                self.verify_from(self.store.audit().start().await?, earlier, progress).await?;
            // Retry if a concurrent prune moved the start, since that looks like a removal.
            if self.store.audit().start().await? == verified.start {
                return Ok(verified);
            }
        }
    }

    /// Logs that the operator accepts a rollback, and returns it. No other break can be accepted.
    pub async fn accept_rollback(&self, progress: Progress<'_>) -> Result<Break, Error> {
        match self.verify(None, progress).await?.broken {
            Some(rollback) if rollback.is_rollback() => {
                self.store.audit().accept_rollback().await?;
                Ok(rollback)
            }
            Some(broken) => Err(Error::Invalid(format!(
                "only a rollback can be accepted, and the log is not whole: {broken}"
            ))),
            None => Err(Error::Invalid("the log has no rollback to accept".into())),
        }
    }

    async fn verify_from(
        &self,
        start: Head,
        earlier: Option<Head>,
        progress: Progress<'_>,
    ) -> Result<Verified, Error> {
        let (last, hash) = self.store.audit().head().await?;
        let noted = Some(Head { seq: last, hash: hash.parse().unwrap_or_default() });
        let mut found = Verified::starting(start, earlier);
        let mut missing = BTreeSet::new();
        let mut rows =
            self.store.audit().rows(if found.start_is_logged { i64::MIN } else { start.seq }, true);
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
            found.broken = against(earlier, next).or(against(noted, next));
            let Ok(entry) = row.entry() else {
                found.broken.get_or_insert(Break::Edited { seq: row.seq });
                break;
            };
            match self.store.audit().beside(&row, &entry) {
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
    async fn diagnose(&self, head: Head, row: &Row) -> Result<Break, Error> {
        let seq = head.seq + 1;
        let (mut last, (expected_last, _)) = (head.seq, self.store.audit().head().await?);
        let mut later = self.store.audit().rows(head.seq, false);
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
    pub(super) fn starting(start: Head, earlier: Option<Head>) -> Self {
        // The empty head precedes every start and proves nothing, so it is ignored.
        let too_early = earlier.filter(|it| it.seq < start.seq && *it != Head::default());
        let broken = too_early.map(|it| Break::BeforeStart { seq: it.seq });
        Self {
            start,
            head: start,
            erased: 0,
            broken: broken.or(against(earlier, start)),
            unaccepted: None,
            start_is_logged: start == Head::default(),
        }
    }

    /// Advances past the verified `entry`, whose position is `head`.
    pub(super) fn advance(&mut self, head: Head, entry: &Entry) {
        let seq = head.seq;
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
    pub(super) fn cut_off(&self, known: Option<Head>) -> Option<Break> {
        let last = known?.seq;
        (last > self.head.seq).then(|| Break::CutOff { seq: self.head.seq + 1, last })
    }
}

/// Reports a rewrite if `known` has the same number as `head` but a different hash.
pub(super) fn against(known: Option<Head>, head: Head) -> Option<Break> {
    let differs = known.is_some_and(|known| known.seq == head.seq && known != head);
    differs.then_some(Break::Rewritten { seq: head.seq })
}

/// The head after `row`, if its hash shows that it was appended to `head`. Ignores `row.seq`.
pub(super) fn following(head: Head, row: &Row) -> Option<Head> {
    Some(head.then(&row.text)).filter(|next| row.hash.parse().ok() == Some(next.hash))
}

pub(super) fn moved() -> Error {
    Error::Invalid("the log was pruned meanwhile; run this again".into())
}
