//! The action record: a card's plan, decision, receipts and verifications, each kept apart.

use countersign_core::card::{
    Approval, CardStatus, Conclusion, LeftOut, Outcome, PendingEffects, Receipt, Shown, Step,
};
use countersign_core::digest::Digest;
use countersign_core::refusal::{Code, Refusal};
use countersign_core::run::RunState;
use countersign_store::{Event, Holder, Part, StoredCard, WaitingRun};
use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use serde::Serialize;

use crate::pipeline::approval::view;
use crate::pipeline::identify::Freshness;
use crate::pipeline::progress;
use crate::pipeline::progress::{RunStatus, conclusion};
use crate::pipeline::refusals::not_served;
use crate::pipeline::services::Services;
use crate::pipeline::verify::Postcondition;

/// The maximum number of verifications stored per record.
const MAX_OBSERVATIONS: usize = 100;
pub(crate) const ACTIONS_AT_ONCE: usize = 8;

/// The full history of one card. Later parts never overwrite earlier ones.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Action {
    /// Its card's id.
    pub id: String,
    /// The URL of its page. The link carries no credential.
    pub url: String,
    /// The name of its application, where the gateway has several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub application: Option<String>,
    /// Its card's status.
    pub status: CardStatus,
    /// The overall result, once the card is finished.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conclusion: Option<Conclusion>,
    /// What was proposed.
    pub plan: Planned,
    /// The person's decision, once they have made it or the card has expired.
    pub decision: Option<Decision>,
    /// What it needed besides that decision, and who approved or rejected it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval: Option<Approval>,
    /// What the person left out, and what went with it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<LeftOut>,
    /// Each record's receipt and verifications, those that went wrong first.
    pub records: Vec<Executed>,
    /// The current status of its run, if the card is a step of one and has been sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<RunStatus>,
    /// Whether there is an effect that a fresh read could verify now.
    pub can_verify: bool,
    /// Whether it changed a record by a process that has a reverse. Only then can it be undone.
    pub reversible: bool,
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
    /// The assistant that proposed it, or the person.
    pub by: Actor,
    /// The digest that a confirmation must supply.
    pub digest: Digest,
    /// What its person was shown.
    pub shown: Shown,
}

/// The decision of an [`Action`].
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Decision {
    /// `confirmed`, `rejected`, `withdrawn` or `expired`.
    pub answer: &'static str,
    /// When it was decided, or expired.
    pub at: Timestamp,
    /// The person, an approver who rejected it, the assistant that withdrew it, or for an expiry the
    /// gateway.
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
    /// Who supplied the receipt: the application, or the gateway if there was no answer.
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
    /// Another person, who was asked to approve.
    #[non_exhaustive]
    Approver {
        /// Their name.
        name: String,
    },
    /// The application, asked as the person.
    Application,
    /// Countersign itself.
    Gateway,
}

/// Builds the action record of `card`, with its run's current status.
pub(crate) async fn record_of(
    services: &Services,
    holder: &Holder,
    card: StoredCard,
) -> Result<Action, Refusal> {
    let run = progress::run_status(services, holder, &card).await?;
    record_with(services, holder, card, run).await
}

/// Like [`record_of`], for a caller that already has the `run` status.
pub(crate) async fn record_with(
    services: &Services,
    holder: &Holder,
    card: StoredCard,
    run: Option<RunStatus>,
) -> Result<Action, Refusal> {
    let approval = view::of(services, &card).await?;
    let decision = decision(holder, &card, approval.as_ref());
    let mut outcomes = services.store.cards().outcomes(&card).await?;
    let parts = card.parts();
    let can_verify = card.belongs_to(services.scope())
        && verifiable(&card, &parts, &outcomes, run.as_ref().map(|it| it.state)).is_ok();
    drop(parts);
    outcomes.sort_by_key(Outcome::concern);
    let executed = |mut outcome: Outcome| {
        // A card that never ran has no receipt times, so use the time of its decision.
        if matches!(outcome.receipt, Receipt::NotSent { reason } if reason.is_of_the_card()) {
            outcome.receipt_at = outcome.receipt_at.or(decision.as_ref().map(|it| it.at));
        }
        let receipt_by = match outcome.receipt {
            Receipt::Accepted { .. } | Receipt::Refused { .. } => Actor::Application,
            Receipt::NotSent { .. } | Receipt::Unknown { .. } => Actor::Gateway,
        };
        Executed { outcome, receipt_by }
    };
    let by = match card.proposal.by_person {
        true => Actor::Person { name: holder.name.clone(), credential: None },
        false => proposer(&card),
    };
    let (digest, shown) = (card.digest(), card.proposal.shown().into_owned());
    Ok(Action {
        url: services.url_of("actions", &card.id),
        application: services.name_of(&card.proposal.scope),
        left_out: card.left_out(),
        id: card.id,
        status: card.status,
        conclusion: conclusion(card.status, &outcomes, run.as_ref()),
        plan: Planned { at: card.created_at, by, digest, shown },
        can_verify,
        reversible: card.status.is_final() && outcomes.iter().any(Outcome::is_reversible),
        records: outcomes.into_iter().map(executed).collect(),
        decision,
        approval,
        run,
    })
}

pub(crate) async fn verify_again(
    services: &Services,
    holder: &Holder,
    card: &StoredCard,
) -> Result<(), Refusal> {
    if !card.belongs_to(services.scope()) {
        return Err(not_served());
    }
    let redactor = services.redactor(holder).await?;
    let run = progress::follow(services, holder, card, &redactor).await?;
    let state = run.map(|run| RunState::of(&run.course.position.stage));
    let (cards, parts) = (services.store.cards(), card.parts());
    let outcomes = cards.outcomes(card).await?;
    let places = verifiable(card, &parts, &outcomes, state)?;
    let caller = services.identify(holder, Freshness::Fresh).await?;
    let mut checks = Vec::new();
    for (part, step, place, receipt) in places {
        let due = Postcondition::of(services, &caller, &redactor, part, step, place, receipt);
        checks.extend(due.map(|due| async move {
            let entry = holder.entry(Event::Verification);
            cards.observe(card, part, place, due.observe().await, entry).await
        }));
    }
    Ok(stream::iter(checks).buffered(ACTIONS_AT_ONCE).try_collect().await?)
}

/// A record that a read could verify: its change, its step, its place and its receipt.
type Verifiable<'a> = (&'a Part<'a>, &'a Step, usize, &'a Receipt);

/// The records of `card` that can be verified now, or why there are none.
fn verifiable<'a>(
    card: &StoredCard,
    parts: &'a [Part<'a>],
    outcomes: &'a [Outcome],
    run: Option<RunState>,
) -> Result<Vec<Verifiable<'a>>, Refusal> {
    let not_now = |why| Err(Refusal::new(Code::InvalidValue, why));
    if !card.status.is_final() || run.is_some_and(WaitingRun::waits_in) {
        return not_now("This action is not over, so there is nothing to verify yet.");
    }
    if outcomes.iter().any(|outcome| outcome.observations.len() >= MAX_OBSERVATIONS) {
        return not_now("This action has been verified as often as one can be.");
    }
    let mut places = Vec::new();
    for part in parts {
        let (entity, mut later) = (part.change.entity(), PendingEffects::default());
        for it in parts.iter().filter(|it| it.index > part.index) {
            later.add(it.change.entity(), &it.change.steps);
        }
        for step in &part.change.steps {
            for place in part.places_of(step) {
                // A read cannot show an effect that a later change of the same card has overwritten.
                let later = part.pin(place).map_or(&[][..], |pin| later.on(entity, &pin.id));
                let mut writes = step.effects.iter().filter(|it| it.field().is_some());
                if writes.any(|effect| later.iter().any(|it| effect.is_overwritten_by(it))) {
                    continue;
                }
                let receipt = outcomes.get(place).map(|outcome| &outcome.receipt);
                let receipt = receipt.filter(|it| Postcondition::is_due(step, it));
                places.extend(receipt.map(|receipt| (part, step, place, receipt)));
            }
        }
    }
    if places.is_empty() {
        return not_now("This action sent nothing whose effect is declared.");
    }
    Ok(places)
}

fn proposer(card: &StoredCard) -> Actor {
    let assistant = &card.proposal.assistant;
    Actor::Assistant { label: assistant.label.clone(), profile: assistant.profile.clone() }
}

fn decision(holder: &Holder, card: &StoredCard, approval: Option<&Approval>) -> Option<Decision> {
    let person = |credential| Actor::Person { name: holder.name.clone(), credential };
    let rejecter = approval.and_then(|it| it.rejected_by.as_ref());
    let rejecter = rejecter.map(|it| Actor::Approver { name: it.name.clone() });
    let (answer, at, by) = match card.status {
        CardStatus::Expired => ("expired", card.expires_at, Actor::Gateway),
        CardStatus::Withdrawn => ("withdrawn", card.decided_at?, proposer(card)),
        CardStatus::Rejected => (
            "rejected",
            card.decided_at?,
            rejecter.unwrap_or_else(|| person(card.decided_by.clone())),
        ),
        _ => match card.approval.as_ref().map(|it| &it.confirmed) {
            Some(it) => ("confirmed", it.at, person(Some(it.token.id.clone()))),
            None => ("confirmed", card.decided_at?, person(card.decided_by.clone())),
        },
    };
    Some(Decision { answer, at, by, refusal: card.refusal.clone() })
}
