//! `run_process`: it makes a card, and changes nothing in the application.

use std::collections::HashMap;

use countersign_core::arguments::Arguments;
use countersign_core::budget::Measure;
use countersign_core::card::{Conclusion, Effect, Manner, Pin, Shown, Step};
use countersign_core::catalog::Process;
use countersign_core::conversation::{ConversationTool, Operation};
use countersign_core::form::Form;
use countersign_core::record::Record;
use countersign_core::refusal::{Code, Refusal};
use countersign_core::result::{Head, ToolResult};
use countersign_store::{
    CardLimits, Continuation, Entry, Event, Proposal, Proposed, StoredCard, Touched,
};
use serde_json::{Map, Value, json};

use crate::pipeline::context::CallContext;
use crate::pipeline::halt::{Halt, not_halted};
use crate::pipeline::refusals::not_found;
use crate::pipeline::select::{Selection, always_watched, is_empty};
use crate::pipeline::writes::fields_set;
use crate::pipeline::{action, choices, halt, plan, progress, select, writes};

pub(crate) async fn run_process(
    cx: &CallContext<'_>,
    given: &Map<String, Value>,
    entry: &mut Entry,
) -> Result<ToolResult, Refusal> {
    let proposal = match text_argument("run", given)? {
        Some(run) => next_card(cx, run, given, entry).await?,
        None => first_card(cx, given, entry).await?,
    };
    Ok(announce(cx, &store_card(cx, proposal).await?, entry))
}

async fn first_card(
    cx: &CallContext<'_>,
    given: &Map<String, Value>,
    entry: &mut Entry,
) -> Result<Proposal, Refusal> {
    let name = text_argument("process", given)?.ok_or_else(|| {
        Refusal::new(Code::MissingInput, "`process` is required. Call list_processes.")
    })?;
    entry.process = cx.catalog.process(name).map(|process| process.name.clone());
    let (process, form) = cx.processes().runnable(name)?;
    let (inputs, shown) = fill(cx, process, &form, given).await?;
    let selection = select::parse(cx, process, given)?;

    let mut records =
        select::records(cx, process, &selection, &select::wanted_for(cx, process)?).await?;
    if matches!(selection, Selection::Filter(_)) {
        writes::read_what_lists_omit(cx, process, &inputs, &mut records).await?;
    }
    let steps = plan::steps(cx, process, &inputs, &records, None).await?;
    build_proposal(cx, process, inputs, &selection, &records, steps, shown)
}

/// The proposal for `run_process {run, inputs}`. `id` may be that of any card in the run.
async fn next_card(
    cx: &CallContext<'_>,
    id: &str,
    given: &Map<String, Value>,
    entry: &mut Entry,
) -> Result<Proposal, Refusal> {
    let card =
        cx.services.store.cards().card(&cx.holder.person, id).await?.ok_or_else(not_found)?;
    let name = &card.proposal.shown.process;
    entry.process = Some(name.clone());
    let selects = ["ids", "filter"].iter().filter_map(|it| given.get(*it)).any(|it| !is_empty(it));
    if selects || text_argument("process", given)?.is_some_and(|given| given != name) {
        let message = "A run keeps its process and its records. With `run`, give only `inputs`.";
        return Err(Refusal::new(Code::InvalidValue, message));
    }
    let (process, _) = cx.processes().runnable(name)?;
    let run = progress::current_run(cx.services, cx.holder, &card, cx.redactor).await?;
    let halt = halt::read_screen(cx, process, run.ok_or_else(|| not_halted(None))?).await?;

    let (inputs, mut shown) = fill(cx, &halt.process, &halt.form, given).await?;
    let records = halt::records_of(cx, &halt).await?;
    let steps = plan::steps(cx, &halt.process, &inputs, &records, Some(&halt)).await?;
    let Halt { run, process, screen, entities, .. } = halt;
    entry.touched.extend(screen.list.iter().map(|list| Touched {
        entity: list.entity.clone(),
        ids: list.rows.iter().map(|row| row.id.clone()).collect(),
        fields: list.fields.clone(),
    }));
    shown.waiting_at(screen);
    Ok(Proposal {
        continues: Some(Continuation { run: run.id, version: run.version, entities }),
        ..build_proposal(cx, &process, inputs, &Selection::Nothing, &records, steps, shown)?
    })
}

/// Validates the inputs of `run_process`. Returns the final inputs, and the card's initial content.
pub(crate) async fn fill(
    cx: &CallContext<'_>,
    process: &Process,
    form: &Form,
    given: &Map<String, Value>,
) -> Result<(Arguments, Shown), Refusal> {
    let given = match given.get("inputs") {
        Some(Value::Object(inputs)) => inputs,
        None | Some(Value::Null) => &Map::new(),
        Some(_) => return Err(Refusal::new(Code::InvalidValue, "`inputs` must be an object.")),
    };
    let inputs = form.fill(given, cx.redactor)?;
    let mut shown = Shown::new(process, &inputs, given, cx.redactor);
    for (name, meaning) in choices::check_choices(cx, process, form, &inputs).await? {
        shown.explain(name, &meaning, cx.redactor);
    }
    if process.durable {
        shown.manner = Manner::HeldJob;
    } else if cx.processes().runs(process).is_ok() {
        shown.manner = Manner::ScreenByScreen;
    }
    Ok((inputs, shown))
}

/// Pins the records, and completes what the person will be shown.
pub(crate) fn build_proposal(
    cx: &CallContext<'_>,
    process: &Process,
    inputs: Arguments,
    selection: &Selection,
    records: &[Record],
    steps: Vec<Step>,
    mut shown: Shown,
) -> Result<Proposal, Refusal> {
    let mut named = Touched::named(process.inputs(), inputs.as_map());
    // Pin the filtered fields too: the person agreed only to records that match the filter.
    let mut filtered = Vec::new();
    if let Selection::Filter(filter) = selection {
        shown.selected_by(process, filter, cx.redactor);
        named.extend(Touched::named(process.filters.iter().map(|it| &it.input), filter.as_map()));
        let used =
            process.filters.iter().filter(|it| it.checked && filter.get(&it.input.name).is_some());
        filtered.extend(used.flat_map(|parameter| &parameter.covers).map(String::as_str));
    }
    // A source of choices may not be an entity.
    named.retain(|it| cx.catalog.entity(&it.entity).is_some());
    let mut pins = Vec::new();
    if let Some(view) = select::records_view(cx, process)? {
        let step_of: HashMap<&String, &Step> =
            steps.iter().flat_map(|step| step.records.iter().map(move |id| (id, step))).collect();
        let planned: Vec<_> =
            records.iter().filter_map(|it| Some((it, *step_of.get(&it.id)?))).collect();
        shown.acting_on(process, &planned, &view, cx.redactor);
        let set = fields_set(process, &inputs);
        pins.extend(planned.iter().map(|(record, step)| {
            let changed = step.effects.iter().filter_map(Effect::field);
            let changed = changed.chain(set.iter().copied());
            Pin::new(record, always_watched(process, &view).chain(changed))
                .selected_by(record, filtered.iter().copied())
        }));
    }
    shown.creates = steps.iter().flat_map(|step| &step.effects).find_map(|effect| match effect {
        Effect::Create { entity, .. } => Some(cx.catalog.entity(entity)?.label.clone()),
        _ => None,
    });
    Ok(Proposal {
        assistant: cx.holder.token.clone(),
        tenant: cx.caller.identity.facts.tenant.clone(),
        entity: process.entity.clone(),
        inputs: inputs.as_map().clone(),
        pins,
        named,
        steps,
        repeatable: process.repeatable,
        shown,
        continues: None,
        host_call: None,
    })
}

pub(crate) async fn store_card(
    cx: &CallContext<'_>,
    proposal: Proposal,
) -> Result<StoredCard, Refusal> {
    let (store, limits) = (&cx.services.store, &cx.services.settings.limits);
    let entity = proposal.entity.as_ref().and_then(|entity| cx.catalog.entity(entity));
    let records = proposal.shown.records.iter();
    let title = entity
        .and_then(|it| it.title.clone())
        .filter(|_| records.clone().any(|it| it.title.is_some()));
    let changed = records.flat_map(|record| &record.changes).map(|change| change.field.clone());
    let touched = proposal.touched(0..proposal.pins.len(), title.into_iter().chain(changed));

    let entry = cx.attest(Entry { touched, ..cx.holder.entry(Event::Propose) })?;
    let most = limits.pending_cards.get();
    let terms = CardLimits {
        lifetime: limits.card_lifetime(),
        max_pending: most,
        for_card: cx.spending().charges(Measure::Cards, 1),
        // A run's records are counted at its first card.
        for_records: match proposal.continues {
            None => cx
                .spending()
                .charges_for_records(&proposal.shown.process, proposal.pins.len().max(1)),
            Some(_) => Vec::new(),
        },
    };
    match store.cards().propose(&cx.holder.person, proposal, terms, entry).await? {
        Proposed::Card(card) => Ok(*card),
        Proposed::OverBudget(refusal) => Err(refusal),
        Proposed::TooMany => Err(Refusal::new(
            Code::TooManyCards,
            format!(
                "The person has {most} pending cards, which is the limit. They must answer some first."
            ),
        )),
    }
}

/// The tool result for a newly proposed `card`.
pub(crate) fn announce(cx: &CallContext<'_>, card: &StoredCard, entry: &mut Entry) -> ToolResult {
    announcement(cx, card, None, entry)
}

/// Like [`announce`], for a repeated call. The card may have finished by then.
pub(crate) async fn announce_again(
    cx: &CallContext<'_>,
    card: &StoredCard,
    entry: &mut Entry,
) -> Result<ToolResult, Refusal> {
    let conclusion = action::record_of(cx.services, cx.holder, card.clone()).await?.conclusion;
    Ok(announcement(cx, card, conclusion, entry))
}

fn announcement(
    cx: &CallContext<'_>,
    card: &StoredCard,
    conclusion: Option<Conclusion>,
    entry: &mut Entry,
) -> ToolResult {
    entry.card = Some(card.id.clone());
    let url = cx.services.card_url(&card.id);
    let head = Head { status: card.status.as_str(), card: Some(&card.id), url: Some(&url) };
    let Proposal { shown, pins, .. } = &card.proposal;
    let mut data = json!({"process": shown.label, "records": pins.len()});
    if let Some(conclusion) = conclusion {
        data["conclusion"] = json!(conclusion);
    }
    if let Some(screen) = &shown.screen {
        data["screen"] = json!(screen.label);
    }
    if cx.services.mounts.of(ConversationTool::RequestConfirmation).is_some() {
        let Operation { targets, impacts } = operation(cx, card);
        (data["targets"], data["impacts"]) = (json!(targets), json!(impacts));
    }
    ToolResult::answer(card.proposal.tool(), &head, data, cx.redactor)
}

/// Summarises `card`. Record versions are keyed hashes, since a watched field may be hidden.
pub(crate) fn operation(cx: &CallContext<'_>, card: &StoredCard) -> Operation {
    let version = |pin| format!("{:.12}", cx.services.store.tag(&json!([card.id, pin])));
    Operation::of(&card.proposal.shown, card.proposal.pins.iter().map(version))
}

/// The text under `name`. Null and empty text count as left out.
pub(crate) fn text_argument<'a>(
    name: &str,
    given: &'a Map<String, Value>,
) -> Result<Option<&'a str>, Refusal> {
    match given.get(name) {
        Some(Value::String(text)) => Ok(Some(text.as_str()).filter(|text| !text.is_empty())),
        None | Some(Value::Null) => Ok(None),
        Some(_) => Err(Refusal::about(Code::InvalidValue, name, "must be text.")),
    }
}
