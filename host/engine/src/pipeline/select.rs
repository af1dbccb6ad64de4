//! Finds the records that a proposal names, as the person.

use std::collections::HashSet;

use countersign_core::arguments::Arguments;
use countersign_core::card::NotSent;
use countersign_core::catalog::{Process, Spelling, Takes};
use countersign_core::form::refuse_secrets;
use countersign_core::record::{Fetched, Record};
use countersign_core::refusal::{Code, Refusal};
use countersign_core::view::View;
use countersign_store::Proposal;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::{Map, Value};

use crate::connector::Wanted;
use crate::pipeline::context::CallContext;
use crate::pipeline::refusals::{connector_fault, not_found};

/// How many records are read at once. More would only queue in a small application.
pub(crate) const READS_AT_ONCE: usize = 4;

/// How a proposal names its records.
pub(crate) enum Selection {
    Nothing,
    Ids(Vec<String>),
    Filter(Arguments),
}

/// Reads `ids` or `filter` from the arguments of `run_process`.
pub(crate) fn parse(
    cx: &CallContext<'_>,
    process: &Process,
    given: &Map<String, Value>,
) -> Result<Selection, Refusal> {
    let invalid = |message: &'static str| Err(Refusal::new(Code::InvalidValue, message));
    let argument = |name| given.get(name).filter(|it| !is_empty(it));
    match (process.takes, argument("ids"), argument("filter")) {
        (Takes::None, None, None) => Ok(Selection::Nothing),
        (Takes::None, ..) => invalid("This process takes no record. Leave out `ids` and `filter`."),
        (_, None, None) => Err(Refusal::new(
            Code::NoRecords,
            "This process needs records. Give `ids`, or a `filter` with at least one key.",
        )),
        (_, Some(_), Some(_)) => invalid("Give either `ids` or `filter`, not both."),
        (_, Some(ids), None) => match serde_json::from_value::<Vec<String>>(ids.clone()) {
            Ok(ids) => check_count(cx, process, ids.len(), true).map(|()| Selection::Ids(ids)),
            Err(_) => invalid("`ids` must be a list of strings."),
        },
        (_, None, Some(Value::Object(filter))) => {
            let keys =
                cx.processes().filters(process)?.into_iter().map(|parameter| &parameter.input);
            let filter = Arguments::check(keys, filter, "filter")?;
            refuse_secrets(&filter, "filter", cx.redactor)?;
            cx.call_check().check_filter(process, &filter).map(|()| Selection::Filter(filter))
        }
        (_, None, Some(_)) => invalid("`filter` must be an object."),
    }
}

/// The selected records, each once, with the `wanted` fields.
pub(crate) async fn records(
    cx: &CallContext<'_>,
    process: &Process,
    selection: &Selection,
    wanted: &Wanted,
) -> Result<Vec<Record>, Refusal> {
    let mut records = match selection {
        Selection::Nothing => return Ok(Vec::new()),
        Selection::Filter(filter) => {
            cx.services.application.find(&cx.caller, process, filter, wanted).await?
        }
        Selection::Ids(ids) => {
            let canonical = ids.iter().map(|id| spelling(cx, process).canonical(id));
            let fetched = fetch_all(cx, process, canonical.collect(), wanted).await?;
            let found = fetched.into_iter().map(|fetched| match fetched {
                Fetched::Found(record) => Ok(record),
                Fetched::Gone | Fetched::OutOfReach => Err(not_found()),
            });
            let records: Vec<Record> = found.collect::<Result<_, _>>()?;
            // Authorisers saw `ids` as written, so retry with the application's spelling.
            let spelt: Vec<_> = records.iter().map(|record| record.id.clone()).collect();
            if spelt != *ids && !cx.services.authorisers.is_empty() {
                return Err(Refusal::misspelt_value("ids", spelt.into()));
            }
            records
        }
    };
    // Count before deduplicating: a connector may have stopped at the limit, duplicates included.
    check_count(cx, process, records.len(), true)?;
    let mut seen = HashSet::new();
    records.retain(|record| seen.insert(record.identity.clone()));
    if records.is_empty() {
        cx.recheck_credential().await?;
        return Err(Refusal::new(
            Code::NoRecords,
            "No record matches the filter, so there is nothing to propose.",
        ));
    }
    refuse_possible_repeats(cx, process, &records)?;
    check_count(cx, process, records.len(), false)?;
    Ok(records)
}

/// Two ids that differ only in spelling may be one record, which a card would then change twice.
fn refuse_possible_repeats(
    cx: &CallContext<'_>,
    process: &Process,
    records: &[Record],
) -> Result<(), Refusal> {
    // A record with a separate immutable identity has already been deduplicated.
    let records: Vec<_> = records.iter().filter(|it| it.identity == it.id).collect();
    let mut plain: Vec<_> = records.iter().map(|record| record.id.clone()).collect();
    spelling(cx, process).make_plain(&mut plain);
    let mut seen = HashSet::new();
    match records.iter().zip(&plain).find(|(_, id)| !seen.insert(*id)) {
        Some((record, _)) => {
            let message = "Two of the ids differ only in spelling, and may be one record.";
            Err(Refusal::new(Code::InvalidValue, message).with("id", &record.id))
        }
        None => Ok(()),
    }
}

fn spelling(cx: &CallContext<'_>, process: &Process) -> Spelling {
    let entity = process.entity.as_ref().and_then(|name| cx.catalog.entity(name));
    entity.map(|entity| entity.spelling.clone()).unwrap_or_default()
}

/// Reads each of `ids` afresh, and answers in their order.
pub(crate) async fn fetch_all(
    cx: &CallContext<'_>,
    process: &Process,
    ids: Vec<String>,
    wanted: &Wanted,
) -> Result<Vec<Fetched>, Refusal> {
    let fetch = |id: String| async move {
        let entity = process
            .entity
            .as_ref()
            .ok_or_else(|| connector_fault("gives a process records but no entity"))?;
        cx.services.application.fetch(&cx.caller, entity, &id, wanted).await
    };
    stream::iter(ids).map(fetch).buffered(READS_AT_ONCE).try_collect().await
}

pub(crate) fn check_count(
    cx: &CallContext<'_>,
    process: &Process,
    count: usize,
    may_repeat: bool,
) -> Result<(), Refusal> {
    let most = cx.services.settings.limits.card_records.get();
    let message = if count > most {
        format!("A card holds at most {most} records, and this selects more. Narrow the selection.")
    } else if count > 1 && process.takes == Takes::One && !may_repeat {
        "This process takes one record, and this selects several. Narrow the selection.".into()
    } else {
        return Ok(());
    };
    Err(Refusal::new(Code::TooManyRecords, message))
}

/// The entity of the records that `process` takes, as this person may see it.
pub(crate) fn records_view<'a>(
    cx: &'a CallContext<'_>,
    process: &Process,
) -> Result<Option<View<'a>>, Refusal> {
    let entity = process.entity.as_ref().filter(|_| process.takes != Takes::None);
    entity.map(|entity| cx.view(entity)).transpose()
}

/// What must be read of each record: all that is shown, watched, or given to policies.
pub(crate) fn wanted_for(cx: &CallContext<'_>, process: &Process) -> Result<Wanted, Refusal> {
    let wanted = Wanted::rows(cx.services.settings.limits.card_records.get() + 1);
    let Some(view) = records_view(cx, process)? else { return Ok(wanted) };
    Ok(wanted.and_shown(&view).and(&view.entity().name, always_watched(process, &view)))
}

/// Rereads the pinned records. Returns the unchanged ones, and the index and reason for the rest.
pub(crate) async fn read_again(
    cx: &CallContext<'_>,
    process: &Process,
    proposal: &Proposal,
) -> Result<(Vec<Record>, Vec<(usize, NotSent)>), Refusal> {
    let watched = proposal.pins.iter().flat_map(|pin| pin.watched());
    let wanted =
        wanted_for(cx, process)?.and(proposal.entity.as_deref().unwrap_or_default(), watched);
    let ids = proposal.pins.iter().map(|pin| pin.id.clone()).collect();
    let fetched = fetch_all(cx, process, ids, &wanted).await?;
    let (mut records, mut drifted) = (Vec::new(), Vec::new());
    for (place, (pin, fetched)) in proposal.pins.iter().zip(fetched).enumerate() {
        match pin.check(fetched) {
            Ok(record) => records.push(record),
            Err(reason) => drifted.push((place, reason)),
        }
    }
    Ok((records, drifted))
}

/// Clients often send null or an empty value for an optional argument, instead of omitting it.
pub(crate) fn is_empty(argument: &Value) -> bool {
    argument.is_null()
        || *argument == Value::Array(vec![])
        || *argument == Value::Object(Map::new())
}

/// The fields whose change invalidates any card of `process`, since a verdict may depend on them.
pub(crate) fn always_watched<'a>(
    process: &'a Process,
    view: &View<'a>,
) -> impl Iterator<Item = &'a str> {
    process.watched.iter().chain(view.policy_fields().map(|field| &field.name)).map(String::as_str)
}
