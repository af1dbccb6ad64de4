//! What a closed card surely did not do, and can be proposed again.

use countersign_core::card::{Outcome, Receipt};
use countersign_core::result::without_null_members;
use countersign_store::{Change, StoreError, StoredCard};
use serde_json::{Value, json};

use crate::pipeline::services::Services;

pub(crate) const NEXT: &str = "The changes under `propose_again` were not made. If the person still \
    wants them, call run_process with each `process`, its `ids` or `created_by`, and the same inputs.";

/// Only this many of a person's newest cards have leftovers, since each later one must be read.
const MAX_CARDS: usize = 20;

/// One item for each change with records that were refused or not sent, and that no later card has
/// taken up.
pub(crate) async fn of(services: &Services, card: &StoredCard) -> Result<Vec<Value>, StoreError> {
    let proposal = &card.proposal;
    let is_plain = proposal.continues.is_none() && proposal.host_call.is_none();
    if !(is_plain && card.status.is_final() && card.status.has_run()) {
        return Ok(Vec::new());
    }
    let outcomes = services.store.cards().outcomes(card).await?;
    if !outcomes.iter().any(Outcome::can_be_proposed_again) {
        return Ok(Vec::new());
    }
    let Some(later) = later_changes(services, card).await? else { return Ok(Vec::new()) };

    // Each item, with the index of its change.
    let mut items = Vec::<(usize, Value)>::new();
    for part in proposal.parts() {
        let (change, process) = (&part.change, &part.change.shown.process);
        // A run's earlier screens may have done part of the work before it was refused.
        let is_run = services.application.runs(process).is_some();
        let own = part.places.iter().filter_map(|&place| outcomes.get(place));
        let left = own.filter(|it| {
            it.can_be_proposed_again() && !(is_run && matches!(it.receipt, Receipt::Refused { .. }))
        });
        let (records, new): (Vec<_>, Vec<_>) = left.partition(|it| it.url.is_some());
        let alike = || later.iter().filter(|it| it.shown.process == *process);
        let is_taken_up = |id: &String| alike().flat_map(|it| &it.pins).any(|pin| pin.id == *id);
        let ids = Vec::from_iter(records.iter().map(|it| &it.id).filter(|id| !is_taken_up(id)));
        let item = |key, value| {
            let members = [
                ("change", json!(part.number)),
                ("process", json!(services.scope().qualified(process))),
                (key, value),
            ];
            (part.index, without_null_members(members).into())
        };
        if !ids.is_empty() {
            items.push(item("ids", json!(ids)));
        }
        if new.is_empty() || alike().any(|it| it.pins.is_empty() && it.inputs == change.inputs) {
            continue;
        }
        let creator = change.shown.created_by;
        let listed = creator.map(|number| items.iter().position(|(index, _)| index + 1 == number));
        if listed != Some(None) {
            items.push(item("created_by", json!(listed.flatten().map(|at| at + 1))));
        }
    }
    Ok(items.into_iter().map(|(_, item)| item).collect())
}

/// The changes of the person's cards that have run since `card`. `None` if some may be missed.
async fn later_changes(
    services: &Services,
    card: &StoredCard,
) -> Result<Option<Vec<Change>>, StoreError> {
    let cards = services.store.cards();
    let page = cards.past_cards(&card.person, None, i64::MIN..i64::MAX, MAX_CARDS).await?;
    let Some(page) = page.filter(|it| it.cards.iter().any(|it| it.id == card.id)) else {
        return Ok(None);
    };
    // One that had expired by then cannot have been confirmed later.
    let may_be_later = |expires_at| Some(expires_at) >= card.decided_at;
    let mut changes = Vec::new();
    for listed in page.cards.iter().filter(|it| it.id != card.id) {
        if listed.status.has_run() && may_be_later(listed.expires_at) {
            let Some(other) = cards.whole(listed).await? else { return Ok(None) };
            if other.decided_at >= card.decided_at && other.belongs_to(&card.proposal.scope) {
                changes.extend(other.proposal.changes().cloned());
            }
        }
    }
    Ok(Some(changes))
}
