//! A person's past actions.

use countersign_core::card::ActionSearch;
use countersign_store::Holder;
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::Error;
use crate::api::history::History;
use crate::api::person::Person;
use crate::api::summaries::CardSummary;
use crate::pipeline::action;
use crate::pipeline::action::{ACTIONS_AT_ONCE, Action, Actions};

impl Person {
    /// Lists the person's past (not pending) actions, starting after the one with id `before`.
    pub async fn actions(&self, before: Option<&str>) -> Result<Actions, Error> {
        self.search_actions(&ActionSearch::default(), before).await
    }

    /// Like [`Person::actions`], for those that `search` takes. One call looks through a bounded
    /// number of cards, so a page may be short or empty and still have a `next`.
    pub async fn search_actions(
        &self,
        search: &ActionSearch,
        before: Option<&str>,
    ) -> Result<Actions, Error> {
        let holder = self.holder().await?;
        let History { cards, next, .. } = self.history_of(&holder, search, before).await?;
        let each = Vec::from_iter(cards.into_iter().map(|it| self.record_of(&holder, it)));
        let actions: Vec<_> = stream::iter(each).buffered(ACTIONS_AT_ONCE).try_collect().await?;
        Ok(Actions { actions: actions.into_iter().flatten().collect(), next })
    }

    /// `None` if the card is damaged.
    async fn record_of(&self, holder: &Holder, it: CardSummary) -> Result<Option<Action>, Error> {
        let Some(card) = self.services.store.cards().whole(&it.card).await? else {
            return Ok(None);
        };
        let this = self.for_scope(&card.proposal.scope);
        let (services, holder) = (&this.services, &*this.own_holder(holder).await?);
        Ok(Some(match card.status == it.card.status && !it.has_moved_on {
            true => action::record_with(services, holder, card, it.run).await?,
            false => action::record_of(services, holder, card).await?,
        }))
    }

    /// The action record of the person's card `id`.
    pub async fn action(&self, id: &str) -> Result<Action, Error> {
        let this = &self.for_card(id).await?;
        let (holder, card) = this.find(id).await?;
        Ok(action::record_of(&this.services, &holder, card).await?)
    }

    /// Verifies card `id` again with fresh reads as the person, and adds the results to its record.
    pub async fn verify(&self, id: &str) -> Result<Action, Error> {
        let this = &self.for_card(id).await?;
        let attempt = || async {
            let check = this.admit_check(Some(id)).await?;
            let (holder, card) = this.find(id).await?;
            Ok(check.run(Box::pin(action::verify_again(&this.services, &holder, &card))).await?)
        };
        this.services.auth.retrying(attempt, Error::refusal_code).await?;
        this.action(id).await
    }
}
