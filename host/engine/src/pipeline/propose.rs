//! `run_process`: it makes a card, and changes nothing in the application.

use std::collections::BTreeSet;

use countersign_core::budget::Measure;
use countersign_core::card::PendingEffects;
use countersign_core::refusal::{Code, Refusal};
use countersign_core::result::ToolResult;
use countersign_store::{
    CardLimits, Change, Continuation, Entry, Event, Part, Proposal, Proposed, StoredCard, Touched,
};
use serde_json::{Map, Value};

use crate::pipeline::announce::announce;
use crate::pipeline::change::text_argument;
use crate::pipeline::change_check::Beside;
use crate::pipeline::context::CallContext;
use crate::pipeline::halt::{Halt, not_halted};
use crate::pipeline::refusals::writes_stopped;
use crate::pipeline::select::{Selection, argument};
use crate::pipeline::whole_card::WholeCard;
use crate::pipeline::{
    change, change_check, changes, disclosure, face, halt, plan, progress, related, select, undo,
    withdraw,
};
use crate::tool::ToolCall;

pub(crate) async fn run_process(
    cx: &CallContext<'_>,
    call: &ToolCall,
    given: &Map<String, Value>,
    entry: &mut Entry,
) -> Result<ToolResult, Refusal> {
    let replaced = match text_argument("replaces", given)? {
        Some(id) => Some(withdraw::own_card(cx, id).await?),
        None => None,
    };
    let proposal = if let Some(changes) = argument(given, "changes") {
        refuse_others(given, "changes", &[])?;
        let named =
            changes.as_array().into_iter().flatten().filter_map(|it| it["process"].as_str());
        let known = BTreeSet::from_iter(named.filter(|name| cx.catalog.process(name).is_some()));
        entry.processes = known.into_iter().map(Into::into).collect();
        of_changes(cx, changes::make_all(cx, call, &changes).await?)?
    } else if let Some(card) = text_argument("undo", given)? {
        refuse_others(given, "undo", &["ids", "except"])?;
        of_changes(cx, undo::reverse_of(cx, call, card, given).await?)?
    } else if let Some(run) = text_argument("run", given)? {
        next_card(cx, run, given, entry).await?
    } else {
        let name = text_argument("process", given)?.and_then(|name| cx.catalog.process(name));
        entry.process = name.map(|process| process.name.clone());
        let (process, form) = change::process_in(cx, given)?;
        let card = &mut WholeCard::single();
        let change = change::on_selected(cx, (process, &form), given, card).await?;
        let needs = card.requirements(cx).await?.pop().unwrap_or_default();
        of_one(cx, Change { needs, ..change })
    };
    let proposal = Proposal { by_person: call.by_person, ..proposal };
    let card = store_card(cx, proposal, replaced.as_ref()).await?;
    let replaced = replaced.as_ref().map(|it| &*it.id);
    announce(cx, &card, replaced, entry).await
}

/// Refuses any argument that would be ignored beside `key`, which takes `replaces` and `others`.
fn refuse_others(given: &Map<String, Value>, key: &str, others: &[&str]) -> Result<(), Refusal> {
    let is_taken = |it: &str| it == key || it == "replaces" || others.contains(&it);
    let is_stray = |it: &&String| !is_taken(it) && argument(given, it).is_some();
    match given.keys().find(is_stray) {
        Some(stray) => {
            let problem = format!("does not go with `{key}`. Leave one of them out.");
            Err(Refusal::about(Code::InvalidValue, stray, &problem))
        }
        None => Ok(()),
    }
}

pub(crate) fn of_one(cx: &CallContext<'_>, first: Change) -> Proposal {
    let (assistant, tenant) = (cx.holder.token.clone(), cx.caller.identity.facts.tenant.clone());
    let (later, related, sums) = (Vec::new(), related::pins(cx), Vec::new());
    Proposal {
        assistant,
        by_person: false,
        tenant,
        scope: cx.services.scope().clone(),
        account: cx.judge.subject().account.clone(),
        first,
        later,
        related,
        sums,
        continues: None,
        host_call: None,
        salt: None,
    }
}

fn of_changes(cx: &CallContext<'_>, changes: Vec<Change>) -> Result<Proposal, Refusal> {
    let mut changes = changes.into_iter();
    let first =
        changes.next().ok_or_else(|| Refusal::new(Code::NoRecords, "There is no change."))?;
    Ok(Proposal { later: changes.collect(), ..of_one(cx, first) })
}

/// The proposal for `run_process {run, inputs}`. `id` may be that of any card in the run.
async fn next_card(
    cx: &CallContext<'_>,
    id: &str,
    given: &Map<String, Value>,
    entry: &mut Entry,
) -> Result<Proposal, Refusal> {
    let card = cx.card(id).await?;
    let name = &card.proposal.first.shown.process;
    entry.process = Some(name.clone());
    let selects = select::KEYS.iter().any(|key| argument(given, key).is_some());
    if selects || text_argument("process", given)?.is_some_and(|given| given != name) {
        let message = "A run keeps its process and its records. With `run`, give only `inputs`.";
        return Err(Refusal::new(Code::InvalidValue, message));
    }
    let (process, _) = cx.processes().runnable(name)?;
    let run = progress::current_run(cx.services, cx.holder, &card, cx.redactor).await?;
    let halt = halt::read_screen(cx, process, run.ok_or_else(|| not_halted(None))?).await?;

    let (inputs, mut shown) = change::fill(cx, &halt.process, &halt.form, given).await?;
    let records = halt::records_of(cx, &halt).await?;
    cx.attempt.note_found(process.entity.as_deref().unwrap_or_default(), &records);
    let steps = plan::steps(cx, &halt.process, &inputs, &records, Beside::Run(&halt)).await?;
    let needs =
        change_check::requirements_of(cx, &halt.process, &inputs, &records, Beside::Run(&halt))
            .await?;
    let Halt { run, process, screen, entities, .. } = halt;
    entry.touched.extend(screen.list.iter().map(|list| Touched {
        entity: list.entity.clone(),
        ids: list.rows.iter().map(|row| row.id.clone()).collect(),
        fields: list.fields.clone(),
    }));
    shown.waiting_at(screen);
    let change =
        change::build(cx, &process, inputs.clone(), &Selection::default(), &records, steps, shown)?;
    let mut change =
        face::add(cx, (&process, &inputs), &records, &PendingEffects::default(), change).await?;
    change.needs = needs;
    disclosure::add_screen(cx, &mut change, &entities)?;
    let continues = Some(Continuation { run: run.id, version: run.version, entities });
    Ok(Proposal { continues, ..of_one(cx, change) })
}

/// Stores the card of `proposal`, and withdraws the card that it `replaces`.
pub(crate) async fn store_card(
    cx: &CallContext<'_>,
    mut proposal: Proposal,
    replaces: Option<&StoredCard>,
) -> Result<StoredCard, Refusal> {
    if cx.services.store.switches().are_writes_stopped().await? {
        return Err(writes_stopped());
    }
    proposal.sums = cx.spending().sums_of(&proposal.processes());
    let (store, limits) = (&cx.services.store, &cx.services.settings.limits);
    let touched = proposal.parts().flat_map(|part| shown_of(cx, &part)).collect();
    let entry = cx.attest(Entry { touched, ..cx.holder.entry(Event::Propose) })?;
    let for_records = |process: &str| {
        let changes = proposal.changes().filter(|change| change.shown.process == process);
        cx.spending().charges_for_records(process, changes.map(Change::size).sum())
    };
    let for_sums = |change: &Change| {
        let later = cx
            .catalog
            .process(&change.shown.process)
            .into_iter()
            .flat_map(|it| it.screens.iter().skip(1));
        let is_for_later =
            |name: &str| later.clone().flat_map(|it| &it.inputs).any(|it| it.name == name);
        cx.spending().charges_for_sums(change, |pointer| {
            proposal.continues.is_none() && !pointer.split('/').nth(1).is_some_and(is_for_later)
        })
    };
    let most = limits.pending_cards.get();
    let terms = CardLimits {
        lifetime: limits.card_lifetime(),
        max_pending: most,
        for_card: cx.spending().charges(Measure::Cards, 1),
        // A run's records are counted at its first card.
        for_records: match proposal.continues {
            None => proposal.processes().into_iter().map(for_records).collect(),
            Some(_) => Vec::new(),
        },
        for_sums: proposal.changes().map(for_sums).collect::<Result<_, _>>()?,
    };
    let replaces = replaces.map(|card| (card, cx.entry(Event::Withdraw)));
    match store.cards().propose(&cx.holder.person, proposal, terms, replaces, entry).await? {
        Proposed::Card(card) => Ok(*card),
        Proposed::OverBudget(refusal) => Err(refusal),
        Proposed::TooLate => Err(withdraw::too_late()),
        Proposed::ReplacedBefore => Err(Refusal::new(
            Code::Changed,
            "The card in `replaces` was withdrawn or replaced before, so no new card was made. \
             Give the card that replaced it, or leave `replaces` out.",
        )),
        Proposed::TooMany => Err(Refusal::new(
            Code::TooManyCards,
            format!(
                "The person has {most} pending cards, which is the limit. They must answer some first."
            ),
        )),
    }
}

/// The records and fields that the card shows for `part`.
fn shown_of(cx: &CallContext<'_>, part: &Part<'_>) -> Vec<Touched> {
    let records = part.change.shown.records.iter();
    let title = (cx.catalog.entity(part.change.entity()))
        .and_then(|it| it.title.clone())
        .filter(|_| records.clone().any(|it| it.title.is_some()));
    let changed = records.flat_map(|record| &record.changes).map(|change| change.field.clone());
    let quoted = &part.change.quoted;
    let fields = title.into_iter().chain(changed).chain(quoted.fields.iter().cloned());
    let related = quoted.related.iter().map(|it| Touched {
        entity: it.entity.clone(),
        ids: vec![cx.redactor.redact(&it.pin.id).into()],
        fields: it.seen.keys().cloned().collect(),
    });
    part.touched(&part.places, fields).into_iter().chain(related).collect()
}
