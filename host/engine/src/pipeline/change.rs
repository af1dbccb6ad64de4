//! Makes one change of a card: checks its inputs, finds its records, and plans its requests.

use std::collections::HashMap;

use countersign_core::arguments::Arguments;
use countersign_core::card::{Effect, Manner, Pin, Shown, Step};
use countersign_core::catalog::Process;
use countersign_core::form::Form;
use countersign_core::query::{Condition, Filters};
use countersign_core::record::Record;
use countersign_core::refusal::{Code, Refusal};
use countersign_store::{Change, Touched};
use serde_json::{Map, Value};

use crate::pipeline::context::CallContext;
use crate::pipeline::select::{Base, Selection, always_watched};
use crate::pipeline::whole_card::WholeCard;
use crate::pipeline::writes::fields_set;
use crate::pipeline::{choices, disclosure, face, plan, select, writes};

/// The process that `given` names, and its form, if the assistant can run it.
pub(crate) fn process_in<'a>(
    cx: &'a CallContext<'_>,
    given: &Map<String, Value>,
) -> Result<(&'a Process, Form), Refusal> {
    let name = text_argument("process", given)?.ok_or_else(|| {
        Refusal::new(Code::MissingInput, "`process` is required. Call list_processes.")
    })?;
    cx.processes().runnable(name)
}

/// The change that `given` asks for, as the next one of `card`.
pub(crate) async fn on_selected<'a>(
    cx: &CallContext<'_>,
    (process, form): (&'a Process, &Form),
    given: &Map<String, Value>,
    card: &mut WholeCard<'a>,
) -> Result<Change, Refusal> {
    let (inputs, shown) = fill(cx, process, form, given).await?;
    let selection = select::parse(cx, process, given)?;
    let mut records = select::records(cx, process, &selection).await?;
    let entity = process.entity.as_deref().unwrap_or_default();
    cx.attempt.note_found(entity, &records);
    if matches!(selection.base, Base::Filter(_)) {
        writes::read_what_lists_omit(cx, process, &inputs, &mut records).await?;
    }
    records.iter_mut().for_each(|record| card.effects.apply(entity, record));
    let steps = plan::steps(cx, process, &inputs, &records, card.beside()).await?;
    let earlier = card.effects.clone();
    card.add(cx, process, &inputs, &records, &steps)?;
    let change = build(cx, process, inputs.clone(), &selection, &records, steps, shown)?;
    face::add(cx, (process, &inputs), &records, &earlier, change).await
}

/// Like [`on_selected`], for the records that `creator`, the card's change `number`, will create.
/// It is judged on what is known of them, and planned once they exist.
pub(crate) async fn on_created<'a>(
    cx: &CallContext<'_>,
    (process, form): (&'a Process, &Form),
    given: &Map<String, Value>,
    (number, creator): (usize, &Change),
    card: &mut WholeCard<'a>,
) -> Result<Change, Refusal> {
    if select::KEYS.iter().any(|key| select::argument(given, key).is_some()) {
        let problem = "names the records, so leave out `ids`, `filter`, `where` and `except`.";
        return Err(Refusal::about(Code::InvalidValue, "created_by", problem));
    }
    let (inputs, mut shown) = fill(cx, process, form, given).await?;
    let planned = card.add_on_new(cx, process, &inputs, (number, creator)).await?;
    if let Some(view) = select::records_view(cx, process)? {
        let planned: Vec<_> = planned.iter().map(|(record, step)| (record, step)).collect();
        shown.acting_on_new((process, number), &planned, &view, cx.redactor);
    }
    let (kind, creates) = (shown.kind.clone(), process.creates.as_ref());
    let mut change =
        build(cx, process, inputs.clone(), &Selection::default(), &[], Vec::new(), shown)?;
    change.shown.kind = kind;
    change.shown.creates = creates.and_then(|it| Some(cx.catalog.entity(it)?.label.clone()));
    face::add(cx, (process, &inputs), &[], &card.effects, change).await
}

/// Validates the inputs of `run_process`. Returns the final inputs, and the card's initial content.
pub(crate) async fn fill(
    cx: &CallContext<'_>,
    process: &Process,
    form: &Form,
    given: &Map<String, Value>,
) -> Result<(Arguments, Shown), Refusal> {
    let (arguments, given) = (given, select::argument(given, "inputs"));
    let given = match given.as_deref() {
        Some(Value::Object(inputs)) => inputs,
        None => &Map::new(),
        Some(_) => return Err(Refusal::new(Code::InvalidValue, "`inputs` must be an object.")),
    };
    let inputs = form.fill(given, cx.redactor)?;
    select::require_as_read(cx, arguments, "inputs", || select::under_keys_of(given, &inputs))?;
    let mut shown = Shown::new(process, &inputs, given, cx.redactor);
    shown.shared_account = cx.services.account.is_shared();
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
pub(crate) fn build(
    cx: &CallContext<'_>,
    process: &Process,
    inputs: Arguments,
    selection: &Selection,
    records: &[Record],
    steps: Vec<Step>,
    mut shown: Shown,
) -> Result<Change, Refusal> {
    let mut named = Touched::named(process.inputs(), inputs.as_map());
    // Pin the filtered fields too: the person agreed only to records that match the filter.
    let tested = selection.query.conditions.iter().map(Condition::field);
    let mut filtered: Vec<_> = tested.filter(|field| *field != "id").collect();
    // The default of a filter on a hidden field is watched, but showing it would show that field.
    let mut unseen = Vec::new();
    if let Base::Filter(Filters { arguments: filter, .. }) = &selection.base {
        let open = cx.processes().filters(process)?;
        shown.selected_by(&open, filter, cx.redactor);
        named.extend(Touched::named(process.filters.iter().map(|it| &it.input), filter.as_map()));
        let used =
            process.filters.iter().filter(|it| it.checked && filter.get(&it.input.name).is_some());
        for parameter in used {
            let fields = if open.contains(&parameter) { &mut filtered } else { &mut unseen };
            fields.extend(parameter.covers.iter().map(String::as_str));
        }
    }
    shown.narrowed_by(&selection.query.conditions, &selection.except, cx.redactor);
    let entity = process.entity.clone();
    if let Some(entity) = entity.clone().filter(|_| !selection.except.is_empty()) {
        let ids = selection.except.iter().map(|id| cx.redactor.redact(id).into()).collect();
        named.push(Touched { entity, ids, fields: Vec::new() });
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
            let changed = changed.chain(set.iter().copied()).chain(unseen.iter().copied());
            Pin::new(record, always_watched(process, &view).chain(changed))
                .selected_by(record, filtered.iter().copied())
        }));
    }
    shown.creates = steps.iter().flat_map(|step| &step.effects).find_map(|effect| match effect {
        Effect::Create { entity, .. } => Some(cx.catalog.entity(entity)?.label.clone()),
        _ => None,
    });
    let (inputs, repeatable) = (inputs.as_map().clone(), process.repeatable);
    let (quoted, needs, discloses) = Default::default();
    let mut change =
        Change { entity, inputs, pins, named, steps, repeatable, shown, quoted, needs, discloses };
    change.discloses = Some(disclosure::of(cx, process, &change)?);
    Ok(change)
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
