//! Retention: dropping the oldest entries, and leaving a chain that can still be checked.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::time::Duration;

use countersign_core::run::RunState;
use jiff::Timestamp;
use serde::Serialize;

use crate::audit::Audit;
use crate::audit::verify::{Progress, following};
use crate::cards::Cards;
use crate::cards::waiting::WaitingRun;
use crate::columns::after;
use crate::entry::{Entry, Event};
use crate::error::{Error, StoreError};
use crate::head::Head;

/// How often the store is pruned on schedule. Each time, the whole log is verified.
const INTERVAL: Duration = Duration::from_secs(24 * 60 * 60);
/// How long after a replica began, another tries if it did not succeed.
const RETRY_AFTER: Duration = Duration::from_secs(60 * 60);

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
    /// A card that changed at or after the cut-off, or whose run did, at whose first entry the
    /// pruning stopped.
    pub recent_card: Option<String>,
}

impl Audit<'_> {
    /// Deletes the entries older than `before`, with their evidence and closed cards. `trial` is a
    /// dry run.
    ///
    /// Fails if the log does not verify, since pruning must not remove signs of tampering.
    ///
    /// Jobs start and background work ends without the store being told, so `state_now` asks the
    /// application about such a run. If it cannot say, the run counts as waiting.
    pub async fn prune<State: Future<Output = Option<RunState>>>(
        self,
        before: Timestamp,
        trial: bool,
        progress: Progress<'_>,
        state_now: impl Fn(WaitingRun) -> State,
    ) -> Result<Pruned, Error> {
        // Entries are timed to the millisecond, so one from just after `before` could look older.
        let before = Timestamp::from_millisecond(before.as_millisecond()).unwrap_or(before);
        let stored = Cards { db: self.db };
        // A full disk must still be pruned.
        if let Err(error) = stored.expire_cards().await {
            tracing::warn!(%error, "overdue cards were not closed");
        }
        let verified = self.verify(None, progress).await?;
        if let Some(broken) = verified.broken {
            let message = format!("nothing was pruned, because the log is not whole: {broken}");
            return Err(Error::Invalid(message));
        }
        let open = stored.open_cards().await?;
        // Read after the cards, so that a run that halts in between appears in at least one list.
        let (runs, mut run_of) = (stored.waiting_runs().await?, HashMap::new());
        for run in &runs {
            for card in stored.cards_of_run(&run.id).await? {
                run_of.insert(card, run);
            }
        }
        // Read last, so that it has the cards that closed meanwhile.
        let recent = self.cards_changed_since(before, verified.start).await?;
        let (mut open_card, mut waiting_run, mut recent_card) = (None, None, None);
        let (mut start, mut cards) = (verified.start, BTreeSet::new());
        let mut rows = self.rows(start.seq, false);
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
                && (run.state() == RunState::Halted
                    || state_now(run.clone()).await.is_none_or(WaitingRun::waits_in))
            {
                waiting_run = Some(run.id.clone());
                break;
            }
            // Deleting an entry deletes its card, which an erasure could not find without it.
            if let Some(card) = entry.card.as_ref().filter(|it| !cards.contains(*it))
                && !recent.is_empty()
                && stored.cards_in_run_of(card).await?.iter().any(|it| recent.contains(it))
            {
                recent_card = entry.card;
                break;
            }
            match entry.event {
                Event::Propose => cards.extend(entry.card),
                Event::Erase => drop(entry.card.map(|card| cards.remove(&card))),
                _ => {}
            }
            start = following(start, &row).ok_or_else(Error::pruned_meanwhile)?;
        }
        if !trial {
            self.delete_through(start).await?;
        }
        let entries = start.seq.abs_diff(verified.start.seq);
        let cards = cards.len() as u64;
        Ok(Pruned { entries, cards, start, open_card, waiting_run, recent_card })
    }

    async fn cards_changed_since(
        self,
        time: Timestamp,
        start: Head,
    ) -> Result<HashSet<String>, StoreError> {
        let (mut rows, mut cards) = (self.rows(start.seq, false), HashSet::new());
        while let Some(row) = rows.next().await? {
            let entry = row.entry()?;
            if entry.at >= time && changes_its_card(&entry) {
                cards.extend(entry.card);
            }
        }
        Ok(cards)
    }

    /// Prunes what is older than `age`, unless that is not due or another replica is doing it.
    pub async fn prune_if_due<State: Future<Output = Option<RunState>>>(
        self,
        age: Duration,
        state_now: impl Fn(WaitingRun) -> State,
    ) -> Result<Option<Pruned>, Error> {
        if !self.take_turn().await? {
            return Ok(None);
        }
        let before = self.db.now().checked_sub(age).unwrap_or(Timestamp::MIN);
        let pruned = self.prune(before, false, &|_, _| (), state_now).await?;
        self.postpone(INTERVAL, None).await?;
        Ok(Some(pruned))
    }

    async fn take_turn(self) -> Result<bool, StoreError> {
        let select = sqlx::query_scalar("SELECT prune_due_at FROM store");
        let (due_at, now) = (select.fetch_one(&self.db.readers).await?, self.db.now());
        // A later time than any replica would set is from a clock that was wrong.
        if (now.as_millisecond() + 1..=after(now, INTERVAL + RETRY_AFTER)).contains(&due_at) {
            return Ok(false);
        }
        self.db.folder.make_room_to_prune();
        self.postpone(RETRY_AFTER, Some(due_at)).await
    }

    /// Makes pruning due after `time`. False if it was not due at the `expected` time.
    async fn postpone(self, time: Duration, expected: Option<i64>) -> Result<bool, StoreError> {
        // This logs nothing, and so does without the mark, which a full disk may have no room for.
        let mut write = self.db.writers.begin_unsynced().await?;
        let update = sqlx::query(
            "UPDATE store SET prune_due_at = $1 WHERE prune_due_at = COALESCE($2, prune_due_at)",
        );
        let update = update.bind(after(self.db.now(), time)).bind(expected);
        let is_postponed = update.execute(write.sql()).await?.rows_affected() == 1;
        write.commit().await.map(|()| is_postponed)
    }
}

/// Whether `entry` adds something to its card that must be kept as long as the entry is.
fn changes_its_card(entry: &Entry) -> bool {
    match entry.event {
        // Otherwise each look at an old card would hold up all pruning for another period.
        Event::Call | Event::Show | Event::Erase => false,
        // A plain expiry is logged whenever it is noticed, which may be by this pruning.
        Event::Expire => entry.outcome.is_some(),
        // A run that no person moved was given up, so that it can be pruned.
        Event::Run => entry.credential.is_some(),
        _ => true,
    }
}
