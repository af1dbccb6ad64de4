//! Retention: dropping the oldest entries, and leaving a chain that can still be checked.

use std::collections::{BTreeSet, HashMap};

use countersign_core::run::RunState;
use countersign_engine::Error;
use countersign_store::{Event, WaitingRun};
use jiff::Timestamp;
use serde::Serialize;

use super::verify::{following, moved};
use super::{Head, Operator, Progress};

/// What a pruning did, or would do.
#[derive(Debug, Serialize)]
pub struct Pruned {
    /// The number of entries deleted.
    pub entries: u64,
    /// The number of closed cards deleted.
    pub cards: u64,
    /// The last entry that has ever been pruned.
    pub start: Head,
    /// A card that is pending or running, at whose first entry the pruning stopped.
    pub open_card: Option<String>,
    /// A run that is halted, working or a job on hold, at whose first entry the pruning stopped.
    pub waiting_run: Option<String>,
}

impl Operator {
    /// Deletes the entries older than `before`, with their evidence and closed cards. `trial` is a
    /// dry run.
    ///
    /// Fails if the log does not verify, since pruning must not remove signs of tampering.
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
        let open = self.store.cards().open_cards().await?;
        // Read after the cards, so that a run that halts in between appears in at least one list.
        let (runs, mut run_of) = (self.store.cards().waiting_runs().await?, HashMap::new());
        for run in &runs {
            for card in self.store.cards().cards_of_run(&run.id).await? {
                run_of.insert(card, run);
            }
        }
        let (mut open_card, mut waiting_run) = (None, None);
        let (mut start, mut cards) = (verified.start, BTreeSet::new());
        let mut rows = self.store.audit().rows(start.seq, false);
        while let Some(row) = rows.next().await?.filter(|row| row.seq <= verified.head.seq) {
            let entry = row.entry()?;
            if entry.at >= before {
                break;
            }
            open_card = entry.card.clone().filter(|card| open.contains(card));
            if open_card.is_some() {
                break;
            }
            if let Some(run) = entry.card.as_ref().and_then(|card| run_of.remove(card))
                && self.still_waits(run).await
            {
                waiting_run = Some(run.id.clone());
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
            self.store.audit().start_after(start).await?;
            self.store.audit().sweep().await?;
        }
        let entries = start.seq.abs_diff(verified.start.seq);
        Ok(Pruned { entries, cards: cards.len() as u64, start, open_card, waiting_run })
    }

    /// Stops the waiting run `id`, so that it can be pruned.
    pub async fn abandon_run(&self, id: &str) -> Result<(), Error> {
        match self.store.cards().stop_run(id, "The operator gave this run up.").await? {
            true => Ok(()),
            false => Err(Error::Invalid(format!("no run with the id `{id}` is waiting"))),
        }
    }

    /// Jobs start and background work ends without the store being told, so this asks the
    /// application, as the run's person. If that fails, the run counts as waiting.
    async fn still_waits(&self, run: &WaitingRun) -> bool {
        let state_now = async {
            let (course, caller) = (&run.course, self.caller(&run.person).await.ok()?);
            let runs = self.gateway().ok()?.1.runs(&course.process)?;
            let position = runs.observe(&caller, &course.process, &course.position).await.ok()?;
            Some(RunState::of(&position.stage))
        };
        run.state() == RunState::Halted || state_now.await.is_none_or(WaitingRun::waits_in)
    }
}
