//! `list_processes` and `describe_process`.

use countersign_core::action::{DESCRIBE_PROCESS, LIST_PROCESSES};
use countersign_core::arguments::{Arguments, schema, without_nulls};
use countersign_core::catalog::{Input, Kind, Parameter, Process};
use countersign_core::refusal::Refusal;
use countersign_core::result::{Head, ToolResult, without_null_members};
use countersign_store::Entry;
use serde_json::{Map, Value, json};

use crate::pipeline::choices;
use crate::pipeline::context::CallContext;
use crate::pipeline::offered_processes::MAX_LISTED;
use crate::pipeline::process_search::search;
use crate::pipeline::refusals::unknown_tool;

pub(crate) fn list_processes(
    cx: &CallContext<'_>,
    given: &Map<String, Value>,
) -> Result<ToolResult, Refusal> {
    let inputs = [Input::new("query", Kind::TEXT)];
    let checked = Arguments::check(&inputs, &without_nulls(&inputs, given, |_| false), "");
    let query = checked.as_ref().ok().and_then(|it| it.get("query")?.as_str());
    let visible = cx.processes().visible(cx.catalog.processes().collect())?;
    let (mut found, mut unlisted) =
        search(visible, &local_words(cx, query.unwrap_or_default()), |it| it.0);
    let unmatched = unlisted.len();
    let more = found.len() > MAX_LISTED;
    unlisted.extend(found.drain(MAX_LISTED.min(found.len())..));
    cx.processes().block_by_inputs(&mut found)?;
    // The same verdicts tell whether this tool is offered, so policies are not asked twice.
    if found.iter().all(|(_, blocked)| blocked.is_some())
        && !cx.processes().any_can_run(unlisted)?
    {
        return Err(unknown_tool());
    }
    checked?;

    let rows = found.iter().map(|(process, blocked)| {
        let mut row = summary(cx, process);
        row.insert("runnable".into(), blocked.is_none().into());
        if let Some(refusal) = blocked {
            let reason = refusal.data.get("reason").cloned();
            row.insert("reason".into(), reason.unwrap_or_else(|| refusal.message.as_ref().into()));
        }
        Value::from(row)
    });
    let mut list = Map::from_iter([("rows".into(), rows.collect()), ("more".into(), more.into())]);
    // An empty list alone would read as "nothing can be done".
    list.extend(found.is_empty().then(|| ("others_without_query".into(), unmatched.into())));
    Ok(cx.answer_list(LIST_PROCESSES, &Head::OK, list.into(), "rows"))
}

/// `query` without the application's name, which all of its processes would match.
fn local_words(cx: &CallContext<'_>, query: &str) -> String {
    let scope = cx.services.scope();
    let is_name = |word: &&str| scope.name.as_ref().is_some_and(|it| word.eq_ignore_ascii_case(it));
    let words = query.split_whitespace().filter(|word| !is_name(word));
    Vec::from_iter(words.map(|word| scope.local(word).unwrap_or(word))).join(" ")
}

pub(crate) async fn describe_process(
    cx: &CallContext<'_>,
    given: &Map<String, Value>,
    entry: &mut Entry,
) -> Result<ToolResult, Refusal> {
    let name = only_argument("process", given)?;
    entry.process = cx.catalog.process(name).map(|process| process.name.clone());
    let description = describe(cx, name).await?;
    Ok(ToolResult::answer(DESCRIBE_PROCESS, &Head::OK, description.into(), cx.redactor))
}

/// The full description of the process called `name`, including its input schema.
pub(crate) async fn describe(
    cx: &CallContext<'_>,
    name: &str,
) -> Result<Map<String, Value>, Refusal> {
    let (process, form) = cx.processes().runnable(name)?;
    let mut description = summary(cx, process);
    let opening = process.screens.first().map_or(&[][..], |screen| &screen.text);
    description.insert("text".into(), json!(opening));
    description.extend(choices::describe_form(cx, process, &form).await?);
    let pauses: Vec<_> = process.pauses().map(|screen| &screen.label).collect();
    description.extend((!pauses.is_empty()).then(|| ("pauses_at".into(), json!(pauses))));
    description.extend(process.durable.then(|| ("runs_as_job".into(), true.into())));
    let filters = cx.processes().filters(process)?;
    if !filters.is_empty() {
        let described = |parameter: &&Parameter| {
            let mut input = parameter.input.clone();
            input.help = input.help.or_else(|| parameter.description.as_deref().map(Into::into));
            input
        };
        description
            .insert("filter".into(), schema(&filters.iter().map(described).collect::<Vec<_>>()));
    }
    description.insert("side_effects".into(), json!(process.side_effects));
    Ok(description)
}

/// The text under `name`, which must be the only key of `given`.
pub(crate) fn only_argument<'a>(
    name: &str,
    given: &'a Map<String, Value>,
) -> Result<&'a str, Refusal> {
    Arguments::check(&[Input::new(name, Kind::TEXT).required()], given, "")?;
    Ok(given.get(name).and_then(Value::as_str).unwrap_or_default())
}

fn summary(cx: &CallContext<'_>, process: &Process) -> Map<String, Value> {
    let members = [
        ("id", json!(cx.services.scope().qualified(&process.name))),
        ("label", json!(process.label)),
        ("description", json!(process.description)),
        ("entity", json!(process.entity)),
        ("records", json!(process.takes)),
        ("url", json!(process.url)),
    ];
    without_null_members(members)
}
