//! Retention: dropping the oldest entries, and leaving a chain that can still be checked.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Serialize;

use super::verify::{following, moved};
use super::{Head, Operator, Progress};
use crate::Error;
use crate::store::Event;

/// What a pruning did, or would do.
#[derive(Debug, Serialize)]
pub struct Pruned {
    /// How many entries went.
    pub entries: u64,
    /// How many closed cards went with them.
    pub cards: u64,
    /// The last entry that has ever been pruned.
    pub start: Head,
    /// A card that is pending or running, at whose first entry the pruning stopped.
    pub open_card: Option<String>,
}

impl Operator {
    /// Deletes the entries from `before` a time, with their evidence and their closed cards. A
    /// `trial` only counts them.
    ///
    /// A log that is not whole is left as it is: pruning must not remove the signs of tampering.
    pub async fn prune(
        &self,
        before: Timestamp,
        trial: bool,
        progress: Progress<'_>,
    ) -> Result<Pruned, Error> {
        let verified = self.verify(None, progress).await?;
        if let Some(broken) = verified.broken {
            let message = format!("nothing was pruned, because the log is not whole: {broken}");
            return Err(Error::Invalid(message));
        }
        let open = self.store.open_cards().await?;
        let (mut start, mut open_card, mut cards) = (verified.start, None, BTreeSet::new());
        let mut rows = self.store.rows(start.seq, false);
        while let Some(row) = rows.next().await?.filter(|row| row.seq <= verified.head.seq) {
            let entry = row.entry()?;
            if entry.at >= before {
                break;
            }
            open_card = entry.card.clone().filter(|card| open.contains(card));
            if open_card.is_some() {
                break;
            }
            match entry.event {
                Event::Propose => cards.extend(entry.card),
                Event::Erase => drop(entry.card.map(|card| cards.remove(&card))),
                _ => {}
            }
            start = following(start, &row).ok_or_else(moved)?;
        }
        if !trial {
            self.store.start_after(start).await?;
            self.store.sweep().await?;
        }
        let entries = start.seq.abs_diff(verified.start.seq);
        Ok(Pruned { entries, cards: cards.len() as u64, start, open_card })
    }
}
