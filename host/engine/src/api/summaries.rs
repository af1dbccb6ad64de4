//! The lists on a person's pages, which read no card whole.

use countersign_core::card::{
    ActionSearch, CardStatus, Conclusion, NamedOutcome, Outcome, Outline, outcome_word,
};
use countersign_store::{Holder, ListedCard};
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::Error;
use crate::api::person::Person;
use crate::pipeline::action::ACTIONS_AT_ONCE;
use crate::pipeline::progress::{self, RunStatus};

/// How many of its records a line names.
const MAX_NAMED: usize = 3;

/// One line of a list of cards.
pub struct CardSummary {
    pub card: ListedCard,
    pub application: Option<String>,
    pub outline: Outline,
    pub assistant: String,
    pub conclusion: Option<Conclusion>,
    /// Receipts and verifications, without their records' ids.
    pub outcomes: Vec<Outcome>,
    /// The first few records of a card that is not pending.
    pub named: Vec<NamedOutcome>,
    /// The card that it reverses, and whether it was to reverse all that could be.
    pub undoes: Option<(String, bool)>,
    pub by_person: bool,
    pub run: Option<RunStatus>,
    /// Whether the stored run is behind `run`.
    pub(crate) has_moved_on: bool,
}

impl Person {
    /// Like [`Person::cards`], in brief.
    #[doc(hidden)]
    pub async fn card_summaries(&self) -> Result<Vec<CardSummary>, Error> {
        let holder = self.holder().await?;
        let cards = self.services.store.cards().pending_cards(&holder.person).await?;
        self.summaries(&holder, cards, &ActionSearch::default()).await
    }

    /// Those of `cards` that `search` takes.
    pub(crate) async fn summaries(
        &self,
        holder: &Holder,
        cards: Vec<ListedCard>,
        search: &ActionSearch,
    ) -> Result<Vec<CardSummary>, Error> {
        let each = Vec::from_iter(cards.into_iter().map(|card| self.summary(holder, card, search)));
        let all: Vec<_> = stream::iter(each).buffered(ACTIONS_AT_ONCE).try_collect().await?;
        Ok(all.into_iter().flatten().collect())
    }

    /// `None` if the card or its run is damaged, or `search` does not take it.
    async fn summary(
        &self,
        holder: &Holder,
        card: ListedCard,
        search: &ActionSearch,
    ) -> Result<Option<CardSummary>, Error> {
        let Some(mut summary) = self.services.store.cards().summary(&card).await? else {
            return Ok(None);
        };
        let this = self.for_scope(&summary.scope);
        let (services, mut run, mut has_moved_on) = (&this.services, None, false);
        let index = summary.index.take().unwrap_or_default();
        let application = services.name_of(&summary.scope);
        let may_match =
            || search.takes_application(application.as_deref()) && index.matches(search, None);
        if search.is_selective() && !may_match() {
            return Ok(None);
        }
        if matches!(card.status, CardStatus::Finished | CardStatus::Interrupted) {
            let holder = &*this.own_holder(holder).await?;
            let redactor = services.redactor(holder).await?;
            let found =
                progress::observed(services, holder, (&summary.scope, &summary.run), &redactor)
                    .await;
            let Some(found) = services.store.unless_damaged(found)? else { return Ok(None) };
            has_moved_on = found.as_ref().is_some_and(|(_, has_moved_on)| *has_moved_on);
            run = found.map(|(run, _)| RunStatus::new(&run, &[], &redactor));
        }
        let mut outcomes = services.store.cards().bare_outcomes(&card, &summary).await?;
        let conclusion = progress::conclusion(card.status, &outcomes, run.as_ref());
        let word = outcome_word(card.status, conclusion, &Vec::from_iter(&outcomes));
        let is_taken =
            search.takes_outcome(card.status, word) && index.matches(search, Some(&outcomes));
        if search.is_selective() && !is_taken {
            return Ok(None);
        }
        let named = index.name(&outcomes, search, MAX_NAMED);
        outcomes.sort_by_key(Outcome::concern);
        Ok(Some(CardSummary {
            card,
            application,
            outline: summary.outline,
            assistant: summary.assistant,
            conclusion,
            outcomes,
            named,
            undoes: index.undoes,
            by_person: summary.by_person,
            run,
            has_moved_on,
        }))
    }
}
