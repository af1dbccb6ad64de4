//! Plans a card's requests from its final inputs and records.
//!
//! The proposal and the confirmation both come through here, so neither can skip a check.

use countersign_core::arguments::Arguments;
use countersign_core::card::{Effect, Step};
use countersign_core::catalog::Process;
use countersign_core::form::not_runnable;
use countersign_core::policy::Call;
use countersign_core::record::Record;
use countersign_core::refusal::{Code, Refusal};
use countersign_core::view::View;

use crate::pipeline::context::CallContext;
use crate::pipeline::halt::Halt;
use crate::pipeline::refusals::connector_fault;
use crate::pipeline::{conceal, halt, select, writes};

/// Checks the call against the policies, and then has the connector plan it.
pub(crate) async fn steps(
    cx: &CallContext<'_>,
    process: &Process,
    inputs: &Arguments,
    records: &[Record],
    halt: Option<&Halt>,
) -> Result<Vec<Step>, Refusal> {
    fits_a_card(cx, inputs, records)?;
    let view = select::records_view(cx, process)?;
    let pinned = view.iter().flat_map(|view| records.iter().map(|it| view.for_policies(it)));
    // A rule may be about a value that an earlier screen took.
    let mut arguments = halt.map(|it| it.run.course.inputs.clone()).unwrap_or_default();
    arguments.extend(inputs.as_map().clone());
    let call = Call {
        kind: "process".into(),
        name: process.name.clone(),
        entity: process.entity.clone(),
        arguments,
        records: pinned.collect(),
    };
    let sees_all =
        view.as_ref().is_none_or(|view| view.policy_fields().all(|it| view.is_clear(&it.name)));
    cx.call_check().check_call(call, process.inputs(), sees_all)?;

    let planned = match halt {
        Some(halt) => halt::plan_screen(cx, halt, inputs).await.map(|step| vec![step]),
        None => plan_opening(cx, process, inputs, records).await,
    };
    let mut steps = match planned {
        Ok(steps) => steps,
        Err(refusal) => {
            return Err(conceal::concealed(cx, refusal, process, inputs, records).await?);
        }
    };
    if !covers_each_once(&steps, records) {
        return Err(connector_fault("planned requests for other records than those on the card"));
    }
    writes::complete_writes(cx, process, inputs, records, &mut steps)?;
    for effect in steps.iter().flat_map(|step| &step.effects) {
        if !can_show(cx, effect, view.as_ref())? {
            return Err(not_runnable(process, "it sets a field that the assistant is not shown"));
        }
    }
    Ok(steps)
}

async fn plan_opening(
    cx: &CallContext<'_>,
    process: &Process,
    inputs: &Arguments,
    records: &[Record],
) -> Result<Vec<Step>, Refusal> {
    let application = &cx.services.application;
    if process.durable && !cx.processes().runs(process)?.holds_jobs(&cx.caller).await? {
        let cause = "it runs as a job, and the application cannot be shown to hold one";
        return Err(not_runnable(process, cause));
    }
    let steps = application.plan(&cx.caller, process, inputs, records).await?;
    if steps.len() > 1 && application.runs(&process.name).is_some() {
        return Err(connector_fault("planned several steps for one card of a run"));
    }
    Ok(steps)
}

fn fits_a_card(
    cx: &CallContext<'_>,
    inputs: &Arguments,
    records: &[Record],
) -> Result<(), Refusal> {
    // Each record's request and effect may repeat the inputs, in memory and in the store.
    let most = cx.services.settings.limits.card_bytes.get();
    if serde_json::json!(inputs.as_map()).to_string().len().saturating_mul(records.len().max(1))
        > most
    {
        let message = format!(
            "The inputs, counted once for each record, are larger than a card's limit of {most} bytes."
        );
        return Err(Refusal::new(Code::ArgumentsTooLarge, message));
    }
    if records.iter().any(|record| cx.redactor.finds(&record.id)) {
        let message = "A record's id looks like a secret, so no card can say which record it is.";
        return Err(Refusal::new(Code::CannotBeShown, message));
    }
    Ok(())
}

fn can_show(
    cx: &CallContext<'_>,
    effect: &Effect,
    records: Option<&View<'_>>,
) -> Result<bool, Refusal> {
    if let Effect::Create { entity, fields } = effect {
        let view = cx.view(entity)?;
        return Ok(fields.keys().all(|field| view.is_clear(field)));
    }
    Ok(records.is_some_and(|view| effect.field().is_none_or(|field| view.is_clear(field))))
}

/// Whether every record is in exactly one step, and no step acts outside the card's records.
fn covers_each_once(steps: &[Step], records: &[Record]) -> bool {
    let mut planned: Vec<&String> = steps.iter().flat_map(|step| &step.records).collect();
    let mut pinned: Vec<&String> = records.iter().map(|record| &record.id).collect();
    planned.sort();
    pinned.sort();
    pinned.dedup();
    let no_stray = if records.is_empty() {
        steps.len() == 1
    } else {
        steps.iter().all(|it| !it.records.is_empty())
    };
    no_stray && planned == pinned && pinned.len() == records.len()
}
