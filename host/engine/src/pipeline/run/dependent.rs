//! Prepares a change that depends on an earlier one of its card, because that creates or changes its
//! records. It is judged again on the records as they then are.

use std::borrow::Cow;
use std::collections::HashMap;

use countersign_core::arguments::Arguments;
use countersign_core::card::{NotSent, Step};
use countersign_core::catalog::Process;
use countersign_core::record::{Fetched, Record};
use countersign_core::refusal::{Code, Refusal};
use countersign_store::{Change, Entry, Event, Part, StoreError};

use super::state::{ClearedChange, HeldBack, History, MAX_MESSAGE, Run};
use crate::consent::Consent;
use crate::pipeline::acting::Acting;
use crate::pipeline::change_check::Beside;
use crate::pipeline::context::CallContext;
use crate::pipeline::refusals::{changed, not_found};
use crate::pipeline::select::Selection;
use crate::pipeline::{change, change_check, plan, select};

/// `part` with its steps, and the ids of those of its records that must not be sent.
pub(super) async fn prepare<'a>(
    run: &Run,
    part: Part<'a>,
    cleared: &ClearedChange,
    history: &mut History,
) -> Result<(Part<'a>, HashMap<String, HeldBack>), StoreError> {
    // The related records that the card showed with a value which they did not get.
    let misshown = part.change.quoted.related.iter().filter(|it| {
        it.is_foreseen && history.failed.contains(&(it.entity.clone(), it.pin.id.clone()))
    });
    let misshown = Vec::from_iter(misshown);
    if part.change.pins.is_empty() && !misshown.is_empty() {
        return Ok((without_steps(run, part, history).await?, HashMap::new()));
    }
    if part.change.shown.created_by.is_some() {
        return Ok((on_new_records(run, part, history).await?, HashMap::new()));
    }
    let (mut blocked, mut changed) = (HashMap::new(), Vec::new());
    for pin in &part.change.pins {
        let record = (part.change.entity().to_owned(), pin.id.clone());
        if history.failed.contains(&record) || misshown.iter().any(|it| it.is_beside(Some(pin))) {
            blocked.insert(record.1, NotSent::EarlierFailed.into());
        } else if history.changed.contains(&record) {
            changed.push(record.1);
        }
    }
    if cleared.is_judged_by_fields && !changed.is_empty() {
        blocked.extend(recheck(run, &part, &changed, false).await?.held_back);
    }
    Ok((part, blocked))
}

/// Judges `step` again. `None` if it may be sent.
pub(super) async fn judge_again(
    run: &Run,
    part: &Part<'_>,
    step: &Step,
) -> Result<Option<HeldBack>, StoreError> {
    Ok(recheck(run, part, &step.records, false).await?.first_failure)
}

/// Holds back all of a `part` that has no pinned record.
async fn without_steps<'a>(
    run: &Run,
    mut part: Part<'a>,
    history: &mut History,
) -> Result<Part<'a>, StoreError> {
    let created = run.waiter.store(|| run.claim.created_for(&part)).await?.into_iter().flatten();
    history.failed.extend(created.map(|it| (part.change.entity().to_owned(), it.id)));
    run.receive(&part, &[], &part.places, &NotSent::EarlierFailed.into()).await?;
    part.change.to_mut().steps.clear();
    Ok(part)
}

/// Plans `part` for the records that were created for it. Each other place gets its receipt here.
async fn on_new_records<'a>(
    run: &Run,
    part: Part<'a>,
    history: &mut History,
) -> Result<Part<'a>, StoreError> {
    let record = |id: &String| (part.change.entity().to_owned(), id.clone());
    let (mut places, mut ids) = (Vec::new(), Vec::new());
    let created = run.waiter.store(|| run.claim.created_for(&part)).await?;
    for (&place, created) in part.places.iter().zip(created) {
        let reason =
            match created.map(|it| it.id).filter(|id| !history.failed.contains(&record(id))) {
                Some(id) if ids.contains(&id) => NotSent::AlreadySo,
                Some(id) => {
                    places.push(place);
                    ids.push(id);
                    continue;
                }
                None => NotSent::EarlierFailed,
            };
        run.receive(&part, &[], &[place], &reason.into()).await?;
    }
    if ids.is_empty() {
        return Ok(part);
    }
    let Rechecked { planned, held_back, .. } = recheck(run, &part, &ids, true).await?;
    let mut passed = Vec::new();
    for (place, id) in places.into_iter().zip(&ids) {
        let Some(reason) = held_back.get(id) else {
            passed.push(place);
            continue;
        };
        history.failed.insert(record(id));
        run.receive(&part, &[], &[place], &reason.clone().into()).await?;
    }
    Ok(match planned {
        Some(change) => Part { change: Cow::Owned(change), places: passed, ..part },
        None => part,
    })
}

struct Rechecked {
    /// The change with pins and steps for the records that passed, if those were asked for.
    planned: Option<Change>,
    /// The other records, by id.
    held_back: HashMap<String, HeldBack>,
    first_failure: Option<HeldBack>,
}

/// Judges `part` on the records `ids` under the policies now in force, and logs that.
async fn recheck(
    run: &Run,
    part: &Part<'_>,
    ids: &[String],
    plans: bool,
) -> Result<Rechecked, StoreError> {
    let (holder, card) = (run.consent.holder(), run.claim.card());
    let mut entry = part.about(card.about(holder.entry(Event::Recheck)));
    let mut refused = Vec::new();
    let position = card.parts().iter().take_while(|it| it.index < part.index).count();
    let planned = loop {
        let Acting { holder, redactor, .. } = &*run.waiter.acting();
        let cx = CallContext::for_confirmation(&run.services, holder, &card.proposal, redactor);
        let (planned, cx) = match cx.await {
            Ok(cx) => {
                let beside = Beside::Changes(&run.whole_card, position);
                let change = (&*part.change, beside);
                (decide(&cx, &run.consent, change, (ids, plans), &mut refused).await, Some(cx))
            }
            Err(refusal) => (Err(refusal), None),
        };
        let fault = refused.iter().map(|it| &it.1).find(|it| it.is_transient());
        if let Some(error) = planned.as_ref().err().or(fault).cloned()
            && run.waiter.wait_out(&error).await
        {
            refused.clear();
            continue;
        }
        if let Some(cx) = cx {
            entry = cx.attest(entry)?;
        }
        break planned;
    };
    let first = planned.as_ref().err().or(refused.first().map(|(_, refusal)| refusal));
    let first_failure = first.map(|refusal| held_back(run, refusal));
    let outcome = Some(first.map_or("ok".into(), |it| it.code.to_string()));
    let entry = Entry { outcome, ..entry };
    run.waiter.store(|| run.services.store.audit().record(entry.clone())).await?;

    let all = planned.as_ref().err().into_iter().flat_map(|it| ids.iter().map(move |id| (id, it)));
    let each = all.chain(refused.iter().map(|(id, refusal)| (id, refusal)));
    let held_back = each.map(|(id, refusal)| (id.clone(), held_back(run, refusal))).collect();
    Ok(Rechecked { planned: planned.ok().flatten(), held_back, first_failure })
}

/// Adds each record that is missing or refused by itself to `refused`, and judges the rest together.
async fn decide(
    cx: &CallContext<'_>,
    consent: &Consent,
    (change, beside): (&Change, Beside<'_>),
    (ids, plans): (&[String], bool),
    refused: &mut Vec<(String, Refusal)>,
) -> Result<Option<Change>, Refusal> {
    let (process, form) = cx.processes().still_runnable(&change.shown.process)?;
    let inputs = form.refill(&change.inputs, cx.redactor)?;
    if *inputs.as_map() != change.inputs || process.entity != change.entity {
        return Err(changed("The process's definition"));
    }
    let wanted = select::wanted_for(cx, process)?;
    let change_to = (process, &inputs);
    let mut records = Vec::new();
    for (id, fetched) in
        ids.iter().zip(select::fetch_all(cx, process, ids.to_vec(), &wanted).await?)
    {
        let judged = match fetched {
            Fetched::Found(record) => {
                let alone = std::slice::from_ref(&record);
                judge(cx, consent, change_to, alone, beside).await.map(|()| record)
            }
            Fetched::Gone | Fetched::OutOfReach => Err(not_found()),
        };
        match judged {
            Ok(record) => records.push(record),
            Err(refusal) => refused.push((id.clone(), refusal)),
        }
    }
    // One record has been judged already. A change that takes none has not.
    if (records.is_empty() && !ids.is_empty()) || (records.len() == 1 && !plans) {
        return Ok(None);
    }
    if !plans {
        return judge(cx, consent, change_to, &records, beside).await.map(|()| None);
    }
    let steps = plan::steps(cx, process, &inputs, &records, beside).await?;
    if records.len() > 1 {
        require_met(cx, consent, change_to, &records, beside).await?;
    }
    let mut shown = change.shown.clone();
    shown.records.clear();
    let built = change::build(cx, process, inputs, &Selection::default(), &records, steps, shown)?;
    if built.shown.deletes && !change.shown.deletes {
        let message = "It would delete the record, which the card did not say.";
        return Err(Refusal::new(Code::CannotBeShown, message));
    }
    Ok(Some(built))
}

async fn judge(
    cx: &CallContext<'_>,
    consent: &Consent,
    (process, inputs): (&Process, &Arguments),
    records: &[Record],
    beside: Beside<'_>,
) -> Result<(), Refusal> {
    change_check::judge(cx, process, inputs, records, beside).await?;
    require_met(cx, consent, (process, inputs), records, beside).await
}

/// Refuses a change that now needs more than its card did. Otherwise an earlier change could bring
/// a record under a rule, and a later one escape it.
async fn require_met(
    cx: &CallContext<'_>,
    consent: &Consent,
    (process, inputs): (&Process, &Arguments),
    records: &[Record],
    beside: Beside<'_>,
) -> Result<(), Refusal> {
    let needs = change_check::requirements_of(cx, process, inputs, records, beside).await?;
    let message =
        "It now needs an approval or a passkey that its card did not. It takes a new card.";
    consent.meets(&needs).then_some(()).ok_or_else(|| Refusal::new(Code::NotAuthorised, message))
}

fn held_back(run: &Run, refusal: &Refusal) -> HeldBack {
    use Code::{ApplicationUnavailable, CredentialRejected, NotConnected, NotFound};
    if matches!(refusal.code, ApplicationUnavailable | CredentialRejected | NotConnected | NotFound)
        || refusal.is_transient()
    {
        return run.failed_read(refusal);
    }
    let reason = refusal.data.get("reason").and_then(|it| it.as_str()).unwrap_or(&refusal.message);
    let cause = Some(run.waiter.acting().redactor.excerpt(&reason.into(), MAX_MESSAGE));
    HeldBack { reason: NotSent::FailedCheck, cause }
}
