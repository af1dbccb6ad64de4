//! Finds the records that a proposal names, as the person.

use std::borrow::Cow;
use std::collections::HashSet;

use countersign_core::arguments::{Arguments, as_id, unquoted, without_nulls};
use countersign_core::card::{NotSent, PendingEffects};
use countersign_core::catalog::{Process, Spelling, Takes};
use countersign_core::form::refuse_secrets;
use countersign_core::limits::Limits;
use countersign_core::query::{Condition, Fields, Filters, Query};
use countersign_core::record::{Fetched, Record};
use countersign_core::refusal::{Code, Refusal};
use countersign_core::view::View;
use countersign_store::Part;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::{Map, Value, json};

use crate::connector::Wanted;
use crate::pipeline::context::CallContext;
use crate::pipeline::refusals::{connector_fault, ids_not_found, too_long};
use crate::pipeline::rows::{self, READS_AT_ONCE};

/// The keys with which a proposal selects records.
pub(crate) const KEYS: [&str; 4] = ["ids", "filter", "where", "except"];

/// How a proposal names its records.
#[derive(Default)]
pub(crate) struct Selection {
    pub(crate) base: Base,
    /// It has conditions, and nothing else.
    pub(crate) query: Query,
    pub(crate) except: Vec<String>,
}

/// The records that `where` and `except` narrow.
#[derive(Default)]
pub(crate) enum Base {
    #[default]
    Nothing,
    Ids(Vec<String>),
    Filter(Filters),
}

/// Reads [`KEYS`] from the arguments of `run_process`, and asks the policies about any search.
pub(crate) fn parse(
    cx: &CallContext<'_>,
    process: &Process,
    given: &Map<String, Value>,
) -> Result<Selection, Refusal> {
    let invalid = |message: &'static str| Err(Refusal::new(Code::InvalidValue, message));
    let Some(view) = records_view(cx, process)? else {
        return match KEYS.iter().any(|key| argument(given, key).is_some()) {
            true => invalid("This process takes no record. Leave out `ids` and `filter`."),
            false => Ok(Selection::default()),
        };
    };
    let fields = Fields::new(&view, None, cx.redactor);
    let conditions = Condition::parse_all(given.get("where").unwrap_or_default(), &fields)?;
    let query = Query { conditions, ..Query::default() };
    let keys = cx.processes().filters(process)?;
    let filter = match argument(given, "filter").as_deref() {
        Some(Value::Object(filter)) => {
            without_nulls(keys.iter().map(|it| &it.input), filter, |_| false)
        }
        Some(_) => return invalid("`filter` must be an object."),
        None => Map::new(),
    };
    let (ids, except) = (ids_under("ids", given)?, ids_under("except", given)?);
    require_as_read(cx, given, "ids", || json!(ids))?;
    require_as_read(cx, given, "where", || json!(query.conditions))?;
    let entity = &view.entity().name;
    let base = if !ids.is_empty() {
        if !filter.is_empty() {
            return invalid("Give either `ids` or `filter`, not both.");
        }
        check_count(cx, process, ids.len(), true)?;
        cx.call_check().check_filter(entity, &Arguments::default(), &query)?;
        Base::Ids(ids)
    } else if !filter.is_empty() || !(query.conditions.is_empty() || keys.is_empty()) {
        let filters =
            query.filters((&keys, &process.filters), filter.clone(), "filter", &fields)?;
        require_as_read(cx, given, "filter", || under_keys_of(&filter, &filters.arguments))?;
        refuse_secrets(&filters.arguments, "filter", cx.redactor)?;
        cx.call_check().check_filter(entity, &filters.arguments, &query)?;
        Base::Filter(filters)
    } else {
        let message = match keys.is_empty() {
            true => "This process needs records. Find them with a list, and give their `ids`.",
            false => "This process needs records. Give `ids`, or a `filter` with at least one key.",
        };
        return Err(Refusal::new(Code::NoRecords, message));
    };
    check_count(cx, process, except.len(), true)?;
    Ok(Selection { base, query, except })
}

/// Authorisers saw the argument `key` as it was written. If it was `read` as something else, such as
/// a number from a text, the call is made again with that.
pub(crate) fn require_as_read(
    cx: &CallContext<'_>,
    given: &Map<String, Value>,
    key: &str,
    read: impl FnOnce() -> Value,
) -> Result<(), Refusal> {
    let is_seen = !cx.services.authorisers.is_empty() && argument(given, key).is_some();
    match is_seen.then(read).filter(|read| given.get(key) != Some(read)) {
        Some(read) => Err(Refusal::misspelt_value(key, read)),
        None => Ok(()),
    }
}

/// Those of the `checked` values that were `given`, and so no defaults.
pub(crate) fn under_keys_of(given: &Map<String, Value>, checked: &Arguments) -> Value {
    given.keys().filter_map(|key| Some((key, checked.get(key)?.clone()))).collect()
}

/// The selected records, each once.
pub(crate) async fn records(
    cx: &CallContext<'_>,
    process: &Process,
    Selection { base, query, except }: &Selection,
) -> Result<Vec<Record>, Refusal> {
    let Some(view) = records_view(cx, process)? else { return Ok(Vec::new()) };
    let (mut wanted, limits) = (wanted_for(cx, process)?, &cx.services.settings.limits);
    let records = match base {
        Base::Nothing => return Ok(Vec::new()),
        Base::Ids(ids) => {
            let records = with_ids(cx, process, ids, &wanted).await?;
            // Authorisers saw `ids` as written, so retry with the application's spelling.
            let spelt: Vec<_> = records.iter().map(|record| record.id.clone()).collect();
            if spelt != *ids && !cx.services.authorisers.is_empty() {
                return Err(Refusal::misspelt_value("ids", spelt.into()));
            }
            records
        }
        Base::Filter(Filters { arguments, has_every_condition }) => {
            wanted.rows = match has_every_condition {
                true => wanted.rows + except.len(),
                false => limits.scan_rows.get() + 1,
            };
            let found = rows::find(cx, process, arguments, &wanted).await?;
            // Counted first: a connector may have stopped at the limit, duplicates included.
            if found.len() >= wanted.rows {
                return Err(if *has_every_condition { too_many(limits) } else { too_long(limits) });
            }
            found
        }
    };
    let mut seen = left_out(cx, process, except, &records).await?;
    let mut records = query.apply(records, &Fields::new(&view, None, cx.redactor))?;
    records.retain(|record| seen.insert(record.identity.clone()));
    if records.is_empty() {
        cx.recheck_credential().await?;
        return Err(Refusal::new(
            Code::NoRecords,
            "No record matches the filter, so there is nothing to propose.",
        ));
    }
    check_count(cx, process, records.len(), false)?;
    Ok(records)
}

/// The record with each of `ids`. A refusal names those that are missing or hidden, alike.
async fn with_ids(
    cx: &CallContext<'_>,
    process: &Process,
    ids: &[String],
    wanted: &Wanted,
) -> Result<Vec<Record>, Refusal> {
    let canonical = ids.iter().map(|id| spelling(cx, process).canonical(id));
    let (mut records, mut missing) = (Vec::new(), Vec::new());
    for (id, fetched) in ids.iter().zip(fetch_all(cx, process, canonical.collect(), wanted).await?)
    {
        match fetched {
            Fetched::Found(record) => records.push(record),
            Fetched::Gone | Fetched::OutOfReach => missing.push(id),
        }
    }
    if missing.is_empty() { Ok(records) } else { Err(ids_not_found(&missing)) }
}

/// The identities of the records with the ids `except`. An id that `selected` lacks is looked up,
/// since a misspelt one would otherwise leave its record on the card.
async fn left_out(
    cx: &CallContext<'_>,
    process: &Process,
    except: &[String],
    selected: &[Record],
) -> Result<HashSet<String>, Refusal> {
    let mut others = except.to_vec();
    others.retain(|id| selected.iter().all(|record| record.id != *id));
    let others = with_ids(cx, process, &others, &Wanted::rows(1)).await?;
    let mut plain: Vec<_> =
        except.iter().chain(selected.iter().map(|it| &it.id)).cloned().collect();
    spelling(cx, process).make_plain(&mut plain);
    let (except, ids) = plain.split_at(except.len());
    let named = selected.iter().zip(ids).filter(|(_, id)| except.contains(id)).map(|(it, _)| it);
    Ok(named.chain(&others).map(|record| record.identity.clone()).collect())
}

/// The ids under `key`. A number is an id too, and so is one id that is not in a list.
pub(crate) fn ids_under(key: &str, given: &Map<String, Value>) -> Result<Vec<String>, Refusal> {
    let Some(ids) = argument(given, key) else { return Ok(Vec::new()) };
    let ids = ids.as_array().map_or(std::slice::from_ref(&*ids), Vec::as_slice);
    let ids: Option<_> = ids.iter().map(as_id).collect();
    ids.ok_or_else(|| Refusal::about(Code::InvalidValue, key, "must be a list of strings."))
}

pub(crate) fn spelling(cx: &CallContext<'_>, process: &Process) -> Spelling {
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
        rows::fetch(cx, entity, &id, wanted).await
    };
    stream::iter(ids).map(fetch).buffered(READS_AT_ONCE).try_collect().await
}

pub(crate) fn check_count(
    cx: &CallContext<'_>,
    process: &Process,
    count: usize,
    may_repeat: bool,
) -> Result<(), Refusal> {
    let limits = &cx.services.settings.limits;
    if count > limits.card_records.get() {
        return Err(too_many(limits));
    }
    if count > 1 && process.takes == Takes::One && !may_repeat {
        let message =
            "This process takes one record, and this selects several. Narrow the selection.";
        return Err(Refusal::new(Code::TooManyRecords, message));
    }
    Ok(())
}

pub(crate) fn too_many(limits: &Limits) -> Refusal {
    let most = limits.card_records;
    let message = format!(
        "A card holds at most {most} records, and this selects more. Narrow the selection."
    );
    Refusal::new(Code::TooManyRecords, message)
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
    let entity = &view.entity().name;
    let defaults = process.filters.iter().filter(|it| it.checked && it.input.default.is_some());
    Ok(rows::for_judging(cx, entity, wanted)
        .and_shown(&view)
        .and(entity, defaults.flat_map(|it| &it.covers).map(String::as_str))
        .and(entity, always_watched(process, &view)))
}

/// Rereads the pinned records, as they will be after the card's `earlier` changes. Returns the
/// unchanged ones, and the place and reason for the rest.
pub(crate) async fn read_again(
    cx: &CallContext<'_>,
    process: &Process,
    part: &Part<'_>,
    earlier: &PendingEffects,
) -> Result<(Vec<Record>, Vec<(usize, NotSent)>), Refusal> {
    let (entity, pins) = (part.change.entity(), &part.change.pins);
    let wanted = wanted_for(cx, process)?.and(entity, pins.iter().flat_map(|pin| pin.fields()));
    let ids = pins.iter().map(|pin| pin.id.clone()).collect();
    let fetched = fetch_all(cx, process, ids, &wanted).await?;
    let (mut records, mut drifted) = (Vec::new(), Vec::new());
    for ((place, pin), mut fetched) in part.pins().zip(fetched) {
        if let Fetched::Found(record) = &mut fetched {
            earlier.apply(entity, record);
        }
        match pin.check_as_shown(fetched) {
            Ok(record) => records.push(record),
            Err(reason) => drifted.push((place, reason)),
        }
    }
    Ok((records, drifted))
}

/// The list or object under `key`. Clients often send null or an empty value for an optional
/// argument, instead of omitting it.
pub(crate) fn argument<'a>(given: &'a Map<String, Value>, key: &str) -> Option<Cow<'a, Value>> {
    given.get(key).map(unquoted).filter(|argument| match &**argument {
        Value::Null => false,
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(members) => !members.is_empty(),
        _ => true,
    })
}

/// The fields whose change invalidates any card of `process`, since a verdict may depend on them.
pub(crate) fn always_watched<'a>(
    process: &'a Process,
    view: &View<'a>,
) -> impl Iterator<Item = &'a str> {
    process
        .watched
        .iter()
        .chain(view.entity().policy_fields().map(|field| &field.name))
        .map(String::as_str)
}
