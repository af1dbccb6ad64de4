//! Checks one change against a card's limits and the policies, with whatever those look up.

use std::collections::BTreeSet;

use countersign_core::arguments::Arguments;
use countersign_core::catalog::{Input, Process};
use countersign_core::policy::{Call, CardChange, OtherChanges, PinnedFields, Requirements};
use countersign_core::record::Record;
use countersign_core::refusal::{Code, Refusal};
use countersign_core::view::View;
use countersign_policy::PolicySet;
use serde_json::{Map, Value, json};

use crate::pipeline::context::CallContext;
use crate::pipeline::halt::Halt;
use crate::pipeline::judge::{Ask, Lack};
use crate::pipeline::related::Asker;
use crate::pipeline::{related, rows, select};

/// How many times a card's limit on inputs its changes' look-ups of each other may come to.
const EVIDENCE_PER_CARD: usize = 8;

/// What else is on the card of a change that is being judged.
#[derive(Clone, Copy)]
pub(crate) enum Beside<'a> {
    Nothing,
    /// It is the next card of a run, which waits here.
    Run(&'a Halt),
    /// Other changes, not all known yet. `WholeCard::judge` must follow.
    ChangesToCome,
    /// These changes, among which it has this index.
    Changes(&'a [CardChange], usize),
}

/// Checks the call against a card's limits and the policies.
pub(crate) async fn judge(
    cx: &CallContext<'_>,
    process: &Process,
    inputs: &Arguments,
    records: &[Record],
    beside: Beside<'_>,
) -> Result<(), Refusal> {
    check_size(cx, size(inputs, records))?;
    if records.iter().any(|record| cx.redactor.finds(&record.id)) {
        let message = "A record's id looks like a secret, so no card can say which record it is.";
        return Err(Refusal::new(Code::CannotBeShown, message));
    }
    rows::require_named(cx, process.inputs(), inputs).await?;
    let call = with_earlier_screens(policy_call(cx, process, inputs, records)?, beside);
    check(cx, process, call, beside).await
}

/// What the policies require of a card with this `call`, which has passed their check.
pub(crate) async fn requirements(
    cx: &CallContext<'_>,
    inputs: &[Input],
    call: Call,
    beside: Beside<'_>,
) -> Result<Requirements, Refusal> {
    let mut call = with_earlier_screens(call, beside);
    supply(cx, &mut call, beside, PolicySet::approval).await?;
    cx.call_check().requirements(call, inputs)
}

/// Like [`requirements`], for a change that has passed [`judge`].
pub(crate) async fn requirements_of(
    cx: &CallContext<'_>,
    process: &Process,
    inputs: &Arguments,
    records: &[Record],
    beside: Beside<'_>,
) -> Result<Requirements, Refusal> {
    requirements(cx, process.inputs(), policy_call(cx, process, inputs, records)?, beside).await
}

/// A rule may be about a value that an earlier screen took.
fn with_earlier_screens(mut call: Call, beside: Beside<'_>) -> Call {
    if let Beside::Run(halt) = beside {
        let later = std::mem::replace(&mut call.arguments, halt.run.course.inputs.clone());
        call.arguments.extend(later);
    }
    call
}

/// The call as policies see it.
pub(crate) fn policy_call(
    cx: &CallContext<'_>,
    process: &Process,
    inputs: &Arguments,
    records: &[Record],
) -> Result<Call, Refusal> {
    let view = select::records_view(cx, process)?;
    let pinned =
        view.iter().flat_map(|view| records.iter().map(|it| PinnedFields::of(view.entity(), it)));
    Ok(Call {
        kind: "process".into(),
        name: process.name.clone(),
        entity: process.entity.clone(),
        arguments: inputs.as_map().clone(),
        records: pinned.collect(),
        related: related::of_call(
            process,
            inputs,
            (view.as_ref().map(View::entity), records),
            is_new,
        ),
        others: OtherChanges::default(),
    })
}

/// A stand-in for the record `index` that the card's change `number` will create.
pub(crate) fn new_record(number: usize, index: usize, fields: Map<String, Value>) -> Record {
    Record::new(format!("new {number}.{index}"), "", fields)
}

fn is_new(record: &Record) -> bool {
    record.id.starts_with("new ") && record.url.is_empty()
}

/// Asks the policies about a `call` of `process`, with whatever they look up.
pub(crate) async fn check(
    cx: &CallContext<'_>,
    process: &Process,
    mut call: Call,
    beside: Beside<'_>,
) -> Result<(), Refusal> {
    supply(cx, &mut call, beside, PolicySet::call_check).await?;
    ask(cx, process, call)
}

/// Like [`check`], for a call that has passed but for the policies that look up the other changes.
pub(crate) async fn check_if_compared(
    cx: &CallContext<'_>,
    process: &Process,
    mut call: Call,
    beside: Beside<'_>,
) -> Result<(), Refusal> {
    supply(cx, &mut call, beside, PolicySet::call_check).await?;
    if call.others == OtherChanges::Later { Ok(()) } else { ask(cx, process, call) }
}

fn ask(cx: &CallContext<'_>, process: &Process, call: Call) -> Result<(), Refusal> {
    let own = select::records_view(cx, process)?.map(|view| &view.entity().name);
    let read = call.related.values().flatten().filter(|it| it.fields.is_some());
    let mut sees_all = true;
    for entity in BTreeSet::from_iter(read.map(|it| &it.entity).chain(own)) {
        let view = cx.view(entity)?;
        sees_all &= view.entity().policy_fields().all(|it| view.is_clear(&it.name));
    }
    cx.call_check().check_call(call, process.inputs(), sees_all)
}

/// Gives `call` what the policies look up, and no more: reads cost time, and evidence space.
async fn supply<T>(
    cx: &CallContext<'_>,
    call: &mut Call,
    beside: Beside<'_>,
    ask: Ask<T>,
) -> Result<(), Refusal> {
    if matches!(beside, Beside::ChangesToCome | Beside::Changes(..)) {
        call.others = OtherChanges::Later;
    }
    let mut unreadable = Vec::new();
    loop {
        let has_unread = call.related.values().flatten().any(|it| it.fields.is_none());
        let others = match beside {
            Beside::Changes(all, own) if call.others == OtherChanges::Later => Some((all, own)),
            _ => None,
        };
        if !has_unread && others.is_none() {
            return Ok(());
        }
        let is_open = |lack: &Lack| match lack {
            Lack::Related(name) => !unreadable.contains(name),
            Lack::OtherChanges => others.is_some(),
            Lack::Nothing => false,
        };
        match (
            cx.judge.lacks(call, ask).into_iter().enumerate().find(|(_, it)| is_open(it)),
            others,
        ) {
            (Some((0, Lack::Related(name))), _) => {
                related::read(cx, call, &name, Asker::InForce).await?
            }
            (Some((_, Lack::Related(name))), _) => {
                let read = related::read(cx, call, &name, Asker::Monitored).await;
                unreadable.extend(read.is_err().then_some(name));
            }
            (Some(_), Some((all, own))) => call.others = others_of(cx, all, own)?,
            _ => return Ok(()),
        }
    }
}

/// Each change's evidence then repeats the others, so their size is bounded.
fn others_of(
    cx: &CallContext<'_>,
    all: &[CardChange],
    own: usize,
) -> Result<OtherChanges, Refusal> {
    let most = cx.services.settings.limits.card_bytes.get().saturating_mul(EVIDENCE_PER_CARD);
    if json!(all).to_string().len().saturating_mul(all.len()) > most {
        let message = "A rule compares the card's changes, and these are too many or too large for \
                       that. Propose fewer at once.";
        return Err(Refusal::new(Code::ArgumentsTooLarge, message));
    }
    let others = all.iter().enumerate().filter(|(index, _)| *index != own);
    Ok(OtherChanges::Known(others.map(|(_, change)| change.clone()).collect()))
}

/// Each record's request and effect may repeat the inputs, in memory and in the store.
pub(crate) fn size(inputs: &Arguments, records: &[Record]) -> usize {
    json!(inputs.as_map()).to_string().len().saturating_mul(records.len().max(1))
}

pub(crate) fn check_size(cx: &CallContext<'_>, size: usize) -> Result<(), Refusal> {
    let most = cx.services.settings.limits.card_bytes.get();
    if size <= most {
        return Ok(());
    }
    let message = format!(
        "The inputs, counted once for each record, are larger than a card's limit of {most} bytes."
    );
    Err(Refusal::new(Code::ArgumentsTooLarge, message))
}
