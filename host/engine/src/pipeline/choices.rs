//! An input's possible values, listed and checked as the person.

use countersign_core::arguments::{Arguments, as_id, schema};
use countersign_core::catalog::{Input, Process};
use countersign_core::conceal::Concealer;
use countersign_core::form::Form;
use countersign_core::number::same_value;
use countersign_core::record::Fetched;
use countersign_core::refusal::{Code, Refusal};
use countersign_core::run::Choice;
use countersign_core::text::Untrusted;
use countersign_core::view::View;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::{Map, Value, json};

use crate::connector::Wanted;
use crate::pipeline::context::CallContext;
use crate::pipeline::rows::{self, READS_AT_ONCE};

/// The maximum number of choices listed for one input. Unlisted ones are still accepted.
const MAX_CHOICES: usize = 25;

/// Describes `form` for the assistant: its input schema, and the choices for each input.
pub(crate) async fn describe_form(
    cx: &CallContext<'_>,
    process: &Process,
    form: &Form,
) -> Result<Map<String, Value>, Refusal> {
    let mut possible = Map::new();
    for input in form.inputs().iter().filter(|input| input.has_choices) {
        // As with a nested list, list no records of an entity that has no visible field.
        if source_of(cx, input)?.is_some_and(|view| view.fields().next().is_none()) {
            continue;
        }
        let all = possible_values(cx, process, input, None).await?;
        let more = all.len() > MAX_CHOICES;
        let describe = |choice: Choice| async move {
            Ok::<_, Refusal>(match label_of(cx, input, &choice).await? {
                Some(label) => json!({"value": choice.value, "label": label}),
                None => json!({"value": choice.value}),
            })
        };
        let first = stream::iter(all).take(MAX_CHOICES).map(describe).buffered(READS_AT_ONCE);
        let first: Vec<_> = first.try_collect().await?;
        possible.insert(input.name.clone(), json!({"values": first, "more": more}));
    }
    let mut description = Map::from_iter([
        ("inputs".into(), schema(form.inputs())),
        ("cannot_be_set".into(), form.cannot_be_set().into()),
    ]);
    if !possible.is_empty() {
        description.insert("possible_values".into(), possible.into());
    }
    Ok(description)
}

/// Refuses a value that is not among its input's choices. Returns the labels of the chosen values.
pub(crate) async fn check_choices<'f>(
    cx: &CallContext<'_>,
    process: &Process,
    form: &'f Form,
    inputs: &Arguments,
) -> Result<Vec<(&'f str, Untrusted)>, Refusal> {
    let mut labels = Vec::new();
    for input in form.sent().iter().filter(|input| input.has_choices) {
        let Some(value) = inputs.get(&input.name).filter(|it| !it.is_null()) else { continue };
        let found = possible_values(cx, process, input, Some(value)).await?;
        let choice = found.into_iter().find(|it| same_value(&it.value, value));
        let choice = choice.ok_or_else(|| {
            let path = format!("inputs.{}", input.name);
            Refusal::about(Code::InvalidValue, &path, "is not one of its possible values.")
        })?;
        labels.extend(label_of(cx, input, &choice).await?.map(|it| (input.name.as_str(), it)));
    }
    Ok(labels)
}

/// The application's choices for `input`, without the ids of hidden records.
async fn possible_values(
    cx: &CallContext<'_>,
    process: &Process,
    input: &Input,
    value: Option<&Value>,
) -> Result<Vec<Choice>, Refusal> {
    let mut all = cx.services.application.choices(&cx.caller, process, input, value).await?;
    let entity = input.id_of.as_deref().unwrap_or_default();
    if !rows::is_filtered(cx, entity)? {
        return Ok(all);
    }
    all.retain(|choice| value.is_none_or(|value| same_value(&choice.value, value)));
    let if_kept = |choice: Choice| async move {
        let id = as_id(&choice.value).unwrap_or_default();
        let fetched = rows::fetch(cx, entity, &id, &Wanted::rows(1)).await?;
        Ok::<_, Refusal>(matches!(fetched, Fetched::Found(_)).then_some(choice))
    };
    let kept: Vec<_> = stream::iter(all).map(if_kept).buffered(READS_AT_ONCE).try_collect().await?;
    Ok(kept.into_iter().flatten().collect())
}

/// The label of `choice`. A record's label keeps only the values that the whitelist shows.
async fn label_of(
    cx: &CallContext<'_>,
    input: &Input,
    choice: &Choice,
) -> Result<Option<Untrusted>, Refusal> {
    let Some(entity) = &input.id_of else { return Ok(Some(choice.label.clone())) };
    let view = source_of(cx, input)?.filter(|view| view.fields().next().is_some());
    let Some((view, id)) = view.zip(as_id(&choice.value)) else { return Ok(None) };
    let wanted = Wanted::rows(1).and_shown(&view);
    let fetched = cx.services.application.fetch(&cx.caller, entity, &id, &wanted).await?;
    let Fetched::Found(record) = fetched else { return Ok(None) };
    let mut concealer = Concealer::new(cx.redactor);
    let shown = view.fields().map(|field| field.name.as_str());
    concealer.add_record(entity, &record, shown.filter(|field| view.is_clear(field)));
    Ok(Some(concealer.keep_shown(&choice.label)))
}

/// The entity whose records are the possible values of `input`, if the catalog has it.
fn source_of<'a>(cx: &'a CallContext<'_>, input: &Input) -> Result<Option<View<'a>>, Refusal> {
    let entity = input.id_of.as_ref().and_then(|name| cx.catalog.entity(name));
    entity.map(|entity| cx.judge.view(entity)).transpose()
}
