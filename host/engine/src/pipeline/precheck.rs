//! Looks at what has happened around a card, for its page. It decides nothing, and its work is bounded.

use std::time::Duration;

use countersign_core::card::{CardStatus, Drift, NotSent, PendingEffects, Pin, Precheck, Receipt};
use countersign_core::record::Fetched;
use countersign_core::refusal::{Code, Refusal};
use countersign_store::{Holder, ListedCard, Proposal, StoreError, StoredCard};
use futures_util::{StreamExt, stream};
use jiff::SignedDuration;
use serde_json::{Map, Value};

use crate::connector::Wanted;
use crate::pipeline::context::CallContext;
use crate::pipeline::rows::{self, READS_AT_ONCE};
use crate::pipeline::services::Services;

/// The most records that one look reads, and the longest that it waits for them.
const MAX_READS: usize = 50;
const PATIENCE: Duration = Duration::from_secs(5);

/// How long a like change counts as recent, and how many are listed.
const RECENT: SignedDuration = SignedDuration::from_hours(7 * 24);
const MAX_SIMILAR: usize = 5;

/// A pinned record, with the values that the person could see of it.
struct Target<'a> {
    entity: &'a str,
    pin: &'a Pin,
    seen: Option<&'a Map<String, Value>>,
    role: Role,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// The change with this index acts on it.
    Changed(usize),
    Quoted,
    LookedUp,
}

/// All of the precheck of `card`, as `holder`'s person may see it. They are its own person, or have
/// been admitted as its approver.
pub(crate) async fn of(
    services: &Services,
    holder: &Holder,
    card: &StoredCard,
) -> Result<Precheck, StoreError> {
    let mut found = from_store(services, holder, card).await?;
    let (mut remaining, is_own) = (card.remaining(), holder.person == card.person);
    if !is_own {
        keep_what_is_shown(remaining.to_mut());
    }
    let mut targets = targets(&remaining);
    if is_own && card.refusal.as_ref().is_some_and(|it| it.code == Code::Changed) {
        keep_the_cause(services, card, &mut targets).await?;
    } else if !card.status.is_pending() {
        targets.clear();
    }
    found.unchecked = targets.len();
    targets.truncate(if card.belongs_to(services.scope()) { MAX_READS } else { 0 });
    if !targets.is_empty() {
        let look = Box::pin(compare(services, (holder, is_own), &remaining, &targets, &mut found));
        let look = services.admission.bounded(&holder.person, look);
        // What could not be read stays `unchecked`. A confirmation reads it all again anyway.
        if let Ok(Err(refusal)) = tokio::time::timeout(PATIENCE, look).await {
            tracing::debug!(card = card.id, code = %refusal.code, "a card's records were not read");
        }
    }
    Ok(found)
}

/// The part of the precheck that asks the application nothing.
pub(crate) async fn from_store(
    services: &Services,
    holder: &Holder,
    card: &StoredCard,
) -> Result<Precheck, StoreError> {
    let (store, mut found) = (&services.store, Precheck::default());
    found.checked_at = store.now();
    if !card.status.is_pending() {
        return Ok(found);
    }
    found.writes_stopped = store.switches().are_writes_stopped().await?;
    let since = store.now().checked_sub(RECENT).unwrap_or_default();
    found.similar = store.cards().similar(card, &holder.person, since).await?;
    // An undo is meant to follow the card that it reverses.
    if let Some(undone) = &card.proposal.first.shown.undoes {
        found.similar.retain(|it| it.card.as_ref() != Some(&undone.card));
    }
    found.more_similar = found.similar.len() > MAX_SIMILAR;
    found.similar.truncate(MAX_SIMILAR);
    for similar in &mut found.similar {
        let Some(id) = similar.card.clone() else { continue };
        let (person, at) = (holder.person.clone(), similar.at);
        let listed =
            ListedCard { id, person, status: CardStatus::Finished, created_at: at, expires_at: at };
        let outline = store.cards().summary(&listed).await?.map(|it| it.outline);
        similar.sentence =
            outline.filter(|it| it.changes == 0).map(|it| it.sentence).unwrap_or_default();
    }
    Ok(found)
}

/// Unpins what the card does not show. An approver need not be able to read that, and may not learn it.
fn keep_what_is_shown(proposal: &mut Proposal) {
    proposal.related.clear();
    for change in std::iter::once(&mut proposal.first).chain(&mut proposal.later) {
        let own = change.discloses.iter().flatten();
        let own = own.filter(|it| it.ids.is_empty() && it.entity == change.entity());
        let shown = Vec::from_iter(own.flat_map(|it| &it.fields).map(|(field, _)| field.clone()));
        for pin in &mut change.pins {
            *pin = pin.clone().only(|field| shown.iter().any(|it| it == field));
        }
    }
}

/// The changes' own records in the card's order, and then the related ones.
fn targets(proposal: &Proposal) -> Vec<Target<'_>> {
    let (mut targets, mut related) = (Vec::new(), Vec::new());
    for (index, change) in proposal.changes().enumerate() {
        for pin in &change.pins {
            let seen = change.quoted.seen.get(&pin.id);
            targets.push(Target { entity: change.entity(), pin, seen, role: Role::Changed(index) });
        }
        for it in &change.quoted.related {
            let (entity, seen) = (it.entity.as_str(), Some(&it.seen));
            related.push(Target { entity, pin: &it.pin, seen, role: Role::Quoted });
        }
    }
    for (entity, pin) in &proposal.related {
        related.push(Target { entity, pin, seen: None, role: Role::LookedUp });
    }
    targets.extend(related);
    targets
}

/// Of a refused card's own records, keeps only those for which it was refused.
async fn keep_the_cause(
    services: &Services,
    card: &StoredCard,
    targets: &mut Vec<Target<'_>>,
) -> Result<(), StoreError> {
    let outcomes = services.store.cards().outcomes(card).await?;
    let is_cause =
        |it: &Receipt| matches!(it, Receipt::NotSent { reason } if *reason != NotSent::CardRefused);
    let causes =
        Vec::from_iter(outcomes.iter().filter(|it| is_cause(&it.receipt)).map(|it| &it.id));
    targets.retain(|it| !matches!(it.role, Role::Changed(_)) || causes.contains(&&it.pin.id));
    Ok(())
}

/// Reads each of `targets` as `holder`'s person, and notes in `found` how it differs.
async fn compare(
    services: &Services,
    (holder, is_own): (&Holder, bool),
    proposal: &Proposal,
    targets: &[Target<'_>],
    found: &mut Precheck,
) -> Result<(), Refusal> {
    let redactor = services.redactor(holder).await?;
    let cx = match is_own {
        true => CallContext::for_confirmation(services, holder, proposal, &redactor).await?,
        false => CallContext::for_call(services, holder, &redactor).await?,
    };
    if cx.caller.identity.facts.tenant != proposal.tenant {
        // The same ids now name another tenant's records.
        found.similar.clear();
        return Ok(());
    }
    let wanted = Vec::from_iter(targets.iter().map(|it| {
        rows::for_judging(&cx, it.entity, Wanted::rows(1)).and(it.entity, it.pin.fields())
    }));
    let reads = targets.iter().zip(&wanted);
    let reads =
        Vec::from_iter(reads.map(|(it, wanted)| rows::fetch(&cx, it.entity, &it.pin.id, wanted)));
    let mut reads = stream::iter(reads).buffered(READS_AT_ONCE);
    let (mut earlier, mut applied) = (PendingEffects::default(), 0);
    for target in targets {
        let Some(mut fetched) = reads.next().await.transpose()? else { break };
        if let Role::Changed(index) = target.role {
            for change in proposal.changes().take(index).skip(applied) {
                earlier.add(change.entity(), &change.steps);
            }
            applied = index;
            match &mut fetched {
                Fetched::Found(record) => earlier.apply(target.entity, record),
                _ => forget(found, &target.pin.id),
            }
        }
        let drift = match target.role {
            Role::LookedUp => target.pin.check(fetched).err().map(|_| Drift::behind_a_rule()),
            _ => Drift::of((target.pin, target.seen), fetched, &cx.view(target.entity)?, &redactor),
        };
        found.changed.extend(drift.filter(|it| !found.changed.contains(it)));
        found.unchecked -= 1;
    }
    Ok(())
}

/// Drops what others did to the record `id`, which the person can no longer see.
fn forget(found: &mut Precheck, id: &str) {
    found.similar.retain_mut(|similar| {
        similar.ids.retain(|it| similar.card.is_some() || it != id);
        similar.card.is_some() || !similar.ids.is_empty()
    });
}
