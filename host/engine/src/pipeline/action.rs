//! The action record: a card's plan, decision, receipts and verifications, each kept apart.

use countersign_core::card::{CardStatus, Conclusion, NotSent, Outcome, Receipt, Shown};
use countersign_core::digest::Digest;
use countersign_core::refusal::{Code, Refusal};
use countersign_core::run::Stage;
use countersign_store::{Event, Holder, StoredCard};
use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use serde::Serialize;

use super::identify::Facts;
use super::progress::conclusion;
use super::verify::Postcondition;
use super::{Person, RunStatus, Shared, card};
use crate::Error;

/// How many past actions are listed at once.
const PAGE: usize = 50;
/// The most reads that one record's verification keeps.
const MAX_OBSERVATIONS: usize = 100;
const READS_AT_ONCE: usize = 8;

/// All that is known of one card. No part rewrites another.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Action {
    /// Its card's id.
    pub id: String,
    /// Its page. The link signs nobody in.
    pub url: String,
    /// Where its card stands.
    pub status: CardStatus,
    /// What it came to, once it is finished.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conclusion: Option<Conclusion>,
    /// What was proposed.
    pub plan: Planned,
    /// What its person said, once they have or it has expired.
    pub decision: Option<Decision>,
    /// Each record's receipt and verifications, those that went wrong first.
    pub records: Vec<Executed>,
    /// Where its run stands now, if it is a step of one and has been sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<RunStatus>,
}

/// A page of past actions, newest first.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Actions {
    /// The actions.
    pub actions: Vec<Action>,
    /// What to give as `before` for the next page, if there is one.
    pub next: Option<String>,
}

/// The plan of an [`Action`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Planned {
    /// When it was proposed.
    pub at: Timestamp,
    /// The assistant that proposed it.
    pub by: Actor,
    /// The digest that a confirmation names.
    pub digest: Digest,
    /// What its person was shown.
    pub shown: Shown,
}

/// The decision of an [`Action`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Decision {
    /// `confirmed`, `rejected` or `expired`.
    pub answer: &'static str,
    /// When.
    pub at: Timestamp,
    /// The person, or for an expiry the gateway.
    pub by: Actor,
    /// Why it did not run, though it was confirmed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<Refusal>,
}

/// What became of one record of an [`Action`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Executed {
    /// Its receipt and its verifications.
    #[serde(flatten)]
    pub outcome: Outcome,
    /// Whose word the receipt is: the application's, or where it gave none the gateway's.
    pub receipt_by: Actor,
}

/// Who did something.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "actor", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Actor {
    /// One of the person's assistants.
    #[non_exhaustive]
    Assistant {
        /// Its credential's label.
        label: String,
        /// That credential's profile.
        profile: String,
    },
    /// The person.
    #[non_exhaustive]
    Person {
        /// Their name.
        name: String,
        /// The id under which the audit log knows the token or sign-in that they used.
        #[serde(skip_serializing_if = "Option::is_none")]
        credential: Option<String>,
    },
    /// The application, asked as the person.
    Application,
    /// Countersign itself.
    Gateway,
}

impl Person {
    /// Their actions that no longer wait for them, from after the one whose id is `before`.
    pub async fn actions(&self, before: Option<&str>) -> Result<Actions, Error> {
        let (holder, before) = match before {
            Some(id) => self.find(id).await.map(|(holder, card)| (holder, Some(card)))?,
            None => (self.holder().await?, None),
        };
        let store = &self.gateway.store;
        let mut cards = store.past_cards(&holder.person, before.as_ref(), PAGE + 1).await?;
        let next = (cards.len() > PAGE).then(|| cards[PAGE - 1].id.clone());
        cards.truncate(PAGE);
        let each: Vec<_> = cards.into_iter().map(|it| self.gateway.action(&holder, it)).collect();
        let actions = stream::iter(each).buffered(READS_AT_ONCE).try_collect().await?;
        Ok(Actions { actions, next })
    }

    /// The record of their card `id`.
    pub async fn action(&self, id: &str) -> Result<Action, Error> {
        let (holder, card) = self.find(id).await?;
        Ok(self.gateway.action(&holder, card).await?)
    }

    /// Reads again, as them, whatever their card `id` sent, and adds what is seen to its record.
    pub async fn verify(&self, id: &str) -> Result<Action, Error> {
        let (holder, card) = self.find(id).await?;
        self.gateway.verify_again(&holder, &card).await?;
        self.action(id).await
    }
}

impl Shared {
    /// The record of `card`, with its run as it stands now.
    pub(super) async fn action(
        &self,
        holder: &Holder,
        card: StoredCard,
    ) -> Result<Action, Refusal> {
        let run = self.run_status(holder, &card).await?;
        self.action_with(holder, card, run).await
    }

    /// The same, where its `run` has just been read.
    pub(super) async fn action_with(
        &self,
        holder: &Holder,
        card: StoredCard,
        run: Option<RunStatus>,
    ) -> Result<Action, Refusal> {
        let decision = decision(holder, &card);
        let mut outcomes = self.store.outcomes(&card).await?;
        outcomes.sort_by_key(Outcome::concern);
        let executed = |mut outcome: Outcome| {
            // A card that never ran has no receipts of its own: its decision is what held it back.
            if let Receipt::NotSent {
                reason: NotSent::CardRejected | NotSent::CardExpired | NotSent::CardRefused,
            } = outcome.receipt
            {
                outcome.receipt_at = outcome.receipt_at.or(decision.as_ref().map(|it| it.at));
            }
            let receipt_by = match outcome.receipt {
                Receipt::Accepted { .. } | Receipt::Refused { .. } => Actor::Application,
                Receipt::NotSent { .. } | Receipt::Unknown { .. } => Actor::Gateway,
            };
            Executed { outcome, receipt_by }
        };
        let (digest, assistant) = (card::digest(&card), card.proposal.assistant);
        let by = Actor::Assistant { label: assistant.label, profile: assistant.profile };
        Ok(Action {
            url: self.url_of("actions", &card.id),
            id: card.id,
            status: card.status,
            conclusion: conclusion(card.status, &outcomes, run.as_ref()),
            plan: Planned { at: card.created_at, by, digest, shown: card.proposal.shown },
            records: outcomes.into_iter().map(executed).collect(),
            decision,
            run,
        })
    }

    async fn verify_again(&self, holder: &Holder, card: &StoredCard) -> Result<(), Refusal> {
        let not_now = |why| Err(Refusal::new(Code::InvalidValue, why));
        let redactor = self.redactor(holder).await?;
        let run = self.follow(holder, card, &redactor).await?;
        let stage = run.as_ref().map(|run| &run.course.position.stage);
        if !card.status.is_final() || matches!(stage, Some(Stage::Halted(_) | Stage::Working(_))) {
            return not_now("This action is not over, so there is nothing to verify yet.");
        }
        let outcomes = self.store.outcomes(card).await?;
        if outcomes.iter().any(|outcome| outcome.observations.len() >= MAX_OBSERVATIONS) {
            return not_now("This action has been verified as often as one can be.");
        }
        let (caller, proposal) = (self.identify(holder, Facts::Fresh).await?, &card.proposal);
        let mut checks = Vec::new();
        for step in &proposal.steps {
            for place in proposal.places(step) {
                let due = outcomes.get(place).and_then(|outcome| {
                    let receipt = &outcome.receipt;
                    Postcondition::of(self, &caller, &redactor, proposal, step, place, receipt)
                });
                checks.extend(due.map(|due| async move {
                    let entry = holder.entry(Event::Verification);
                    self.store.observe(card, place, due.observe().await, entry).await
                }));
            }
        }
        if checks.is_empty() {
            return not_now("This action sent nothing whose effect is declared.");
        }
        Ok(stream::iter(checks).buffered(READS_AT_ONCE).try_collect().await?)
    }
}

fn decision(holder: &Holder, card: &StoredCard) -> Option<Decision> {
    let person = Actor::Person { name: holder.name.clone(), credential: card.decided_by.clone() };
    let (answer, at, by) = match card.status {
        CardStatus::Expired => ("expired", card.expires_at, Actor::Gateway),
        CardStatus::Rejected => ("rejected", card.decided_at?, person),
        _ => ("confirmed", card.decided_at?, person),
    };
    Some(Decision { answer, at, by, refusal: card.refusal.clone() })
}
