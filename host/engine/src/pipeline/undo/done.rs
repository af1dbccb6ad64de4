//! What a closed card did, and whether its records are still as it left them.

use std::collections::{BTreeSet, HashMap};

use countersign_core::card::{Outcome, PendingEffects, Pin, Receipt, Step};
use countersign_core::record::{Fetched, Record};
use countersign_core::refusal::Refusal;
use countersign_store::{Change, Part, StoredCard};

use super::reversal::Why;
use crate::pipeline::context::CallContext;

pub(super) struct Done {
    /// By place.
    outcomes: Vec<Outcome>,
    effects: PendingEffects,
    /// Each record just after the card's last change to it, by entity and id.
    left: HashMap<(String, String), Pin>,
}

impl Done {
    pub(super) async fn by(cx: &CallContext<'_>, card: &StoredCard) -> Result<Self, Refusal> {
        let cards = cx.services.store.cards();
        let (outcomes, mut effects) = (cards.outcomes(card).await?, PendingEffects::default());
        for part in card.proposal.parts() {
            let was_made = |step: &&Step| {
                part.places_of(step)
                    .iter()
                    .filter_map(|&it| outcomes.get(it))
                    .any(|it| doubt(it).is_none())
            };
            effects.add(part.change.entity(), part.change.steps.iter().filter(was_made));
        }
        let mut left = HashMap::new();
        for place in 0..outcomes.len() {
            let pins = cards.delivery(&card.id, place).await?.into_iter().flat_map(|it| it.left);
            left.extend(pins.map(|(entity, pin)| ((entity, pin.id.clone()), pin)));
        }
        Ok(Self { outcomes, effects, left })
    }

    pub(super) fn has(&self, id: &str) -> bool {
        self.outcomes.iter().any(|outcome| outcome.id == id)
    }

    /// The outcome of each record of `part`, with its index there.
    pub(super) fn outcomes_of(&self, part: &Part<'_>) -> Vec<(usize, &Outcome)> {
        part.places.iter().filter_map(|&place| self.outcomes.get(place)).enumerate().collect()
    }

    /// The fields that [`Done::as_left`] needs.
    pub(super) fn fields_of(&self, entity: &str) -> BTreeSet<&str> {
        let pins = self.left.iter().filter(|((of, _), _)| of == entity);
        pins.flat_map(|(_, pin)| pin.watched()).collect()
    }

    /// The record `id`, if it has not changed since the card, in what `pin` watches or else at all.
    pub(super) fn as_left(
        &self,
        entity: &str,
        id: &str,
        pin: Option<&Pin>,
        now: Fetched,
    ) -> Result<Record, Why> {
        let left = self.left.get(&(entity.into(), id.into())).ok_or(Why::NotNoted)?;
        let is_watched = |field: &str| pin.is_none_or(|pin| pin.watched().any(|it| it == field));
        let record = left.clone().only(is_watched).check(now).ok();
        record.filter(|it| self.effects.hold_in(entity, it)).ok_or(Why::ChangedSince)
    }
}

/// Whether the record at `index` of `change` is known to have been changed.
pub(super) fn require_changed(change: &Change, index: usize, outcome: &Outcome) -> Result<(), Why> {
    let changes = change.shown.records.get(index).map_or(&[][..], |it| &it.changes);
    let is_known = change.shown.creates.is_none() && change.shown.created_by.is_none();
    let was_so = is_known && !changes.is_empty() && changes.iter().all(|it| it.before == it.after);
    doubt(outcome).or(was_so.then_some(Why::Unchanged)).map_or(Ok(()), Err)
}

fn doubt(outcome: &Outcome) -> Option<Why> {
    match outcome.receipt {
        Receipt::Accepted { .. } => outcome.is_contradicted().then_some(Why::InDoubt),
        Receipt::Unknown { .. } => Some(Why::InDoubt),
        _ => Some(Why::Unchanged),
    }
}
