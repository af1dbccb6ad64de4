//! A person's past cards in brief: searched, or still under way.
//!
//! Records and outcomes are stored encrypted, so the database narrows a search only by date.

use countersign_core::card::ActionSearch;
use countersign_store::{Holder, WaitingRun};
use jiff::{SignedDuration, Timestamp};

use crate::Error;
use crate::api::person::Person;
use crate::api::summaries::CardSummary;
use crate::pipeline::progress;

/// The number of past actions per page.
const PAGE: usize = 50;
/// The most cards that one search looks through.
const MAX_SEARCHED: usize = 1000;

/// A run is listed as waiting if it is this recent, among so many, and for so many at once.
const RUN_AGE: SignedDuration = SignedDuration::from_hours(30 * 24);
const MAX_RUNS_READ: usize = 200;
const MAX_RUNS_LISTED: usize = 20;

/// A page of past cards, newest first.
pub struct History {
    pub cards: Vec<CardSummary>,
    /// The `before` of the next page.
    pub next: Option<String>,
    /// When the last card that was looked at was proposed, if the search stopped at its bound.
    pub searched_to: Option<Timestamp>,
}

impl Person {
    /// Like [`Person::search_actions`], in brief.
    #[doc(hidden)]
    pub async fn history(
        &self,
        search: &ActionSearch,
        before: Option<&str>,
    ) -> Result<History, Error> {
        self.history_of(&self.holder().await?, search, before).await
    }

    pub(crate) async fn history_of(
        &self,
        holder: &Holder,
        search: &ActionSearch,
        before: Option<&str>,
    ) -> Result<History, Error> {
        let (store, mut cards) = (self.services.store.cards(), Vec::new());
        let (mut next, mut searched_to) = (before.map(String::from), None);
        for _ in 0..MAX_SEARCHED / PAGE {
            let past = store.past_cards(&holder.person, next.as_deref(), search.period(), PAGE);
            let past = past.await?.ok_or(Error::NotFound)?;
            searched_to = past.cards.last().map(|it| it.created_at).or(searched_to);
            next = past.next;
            cards.extend(self.summaries(holder, past.cards, search).await?);
            if cards.len() > PAGE {
                cards.truncate(PAGE);
                next = cards.last().map(|it| it.card.id.clone());
            }
            if cards.len() == PAGE || next.is_none() || !search.is_selective() {
                return Ok(History { cards, next, searched_to: None });
            }
        }
        Ok(History { cards, next, searched_to })
    }

    /// Their running cards, and the latest card of each run that waits and has no open card.
    #[doc(hidden)]
    pub async fn under_way(&self) -> Result<Vec<CardSummary>, Error> {
        let (services, holder) = (&self.services, self.holder().await?);
        let (store, person) = (services.store.cards(), &holder.person);
        let mut listed = store.running_cards(person).await?;
        let since = services.store.now().checked_sub(RUN_AGE).unwrap_or(Timestamp::MIN);
        let runs = store.waiting_runs_of(person, since, MAX_RUNS_READ).await?;
        for run in runs.iter().take(MAX_RUNS_LISTED) {
            let cards = store.listed_in_run(person, &run.id).await?;
            if cards.iter().all(|it| it.status.is_final()) {
                listed.extend(cards.into_iter().find(|it| it.status.has_run()));
            }
        }
        let mut cards = self.summaries(&holder, listed, &ActionSearch::default()).await?;
        // A run that has moved on is stored so, and is then not asked about at every visit.
        for moved in cards.iter().filter(|it| it.has_moved_on) {
            if let Some(card) = store.whole(&moved.card).await? {
                let this = self.for_scope(&card.proposal.scope);
                progress::run_status(&this.services, &*this.own_holder(&holder).await?, &card)
                    .await?;
            }
        }
        let waits =
            |it: &CardSummary| it.run.as_ref().is_some_and(|it| WaitingRun::waits_in(it.state));
        cards.retain(|it| !it.has_moved_on || waits(it));
        Ok(cards)
    }
}
