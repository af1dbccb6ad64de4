//! Which processes the assistant can run. Listing, describing, proposing and confirming all ask here.

use std::cell::Cell;

use countersign_core::action::{DESCRIBE_PROCESS, LIST_PROCESSES};
use countersign_core::arguments::{Arguments, schema};
use countersign_core::catalog::{FieldRef, Input, Kind, Parameter, Process, Takes};
use countersign_core::form::{Form, not_runnable};
use countersign_core::policy::{Reserved, Verdict};
use countersign_core::refusal::{Code, Refusal};
use countersign_core::result::{Head, ToolResult};
use countersign_store::Entry;
use serde_json::{Map, Value, json};

use super::tools::unknown_tool;
use super::turn::Turn;
use crate::connector::Runs;

/// The most processes in one list. A query finds the rest.
const MAX_LISTED: usize = 100;

/// A process that is not hidden, and why the assistant cannot run it, if it cannot.
type Standing<'a> = (&'a Process, Option<Refusal>);

impl Turn<'_> {
    pub(super) fn list_processes(&self, given: &Map<String, Value>) -> Result<ToolResult, Refusal> {
        let query = given.get("query").and_then(Value::as_str).unwrap_or_default().to_lowercase();
        let visible = self.visible(self.catalog.processes().collect())?;
        let (mut found, mut unlisted): (Vec<_>, Vec<_>) =
            visible.into_iter().partition(|(process, _)| matches(process, &query));
        let more = found.len() > MAX_LISTED;
        unlisted.extend(found.drain(MAX_LISTED.min(found.len())..));
        self.block_by_inputs(&mut found)?;
        // The same verdicts tell whether this tool is offered, so policies are not asked twice.
        if found.iter().all(|(_, blocked)| blocked.is_some()) && !self.any_can_run(unlisted)? {
            return Err(unknown_tool());
        }
        Arguments::check(&[Input::new("query", Kind::TEXT)], given, "")?;

        let rows = found.iter().map(|(process, blocked)| {
            let mut row = summary(process);
            row.insert("runnable".into(), blocked.is_none().into());
            if let Some(refusal) = blocked {
                let reason = refusal.data.get("reason").cloned();
                row.insert(
                    "reason".into(),
                    reason.unwrap_or_else(|| refusal.message.as_ref().into()),
                );
            }
            Value::from(row)
        });
        let list = Map::from_iter([("rows".into(), rows.collect()), ("more".into(), more.into())]);
        Ok(self.answer_list(LIST_PROCESSES, &Head::OK, (&list).into(), "rows").0)
    }

    pub(super) async fn describe_process(
        &self,
        given: &Map<String, Value>,
        entry: &mut Entry,
    ) -> Result<ToolResult, Refusal> {
        let name = only_argument("process", given)?;
        entry.process = self.catalog.process(name).map(|process| process.name.clone());
        let description = self.description(name).await?;
        Ok(ToolResult::answer(DESCRIBE_PROCESS, &Head::OK, description.into(), self.redactor))
    }

    /// The processes that match `query`, and that the assistant can run.
    pub(super) fn runnable_matching(&self, query: &str) -> Result<Vec<&Process>, Refusal> {
        let mut found = self.visible(self.catalog.processes().collect())?;
        found.retain(|(process, _)| matches(process, query));
        self.block_by_inputs(&mut found)?;
        Ok(found.into_iter().filter(|(_, blocked)| blocked.is_none()).map(|(it, _)| it).collect())
    }

    /// The whole contract of the process called `name`.
    pub(super) async fn description(&self, name: &str) -> Result<Map<String, Value>, Refusal> {
        let (process, form) = self.runnable(name)?;
        let mut description = summary(process);
        let opening = process.screens.first().map_or(&[][..], |screen| &screen.text);
        description.insert("text".into(), json!(opening));
        description.extend(self.describe_form(process, &form).await?);
        let pauses: Vec<_> = process.pauses().map(|screen| &screen.label).collect();
        description.extend((!pauses.is_empty()).then(|| ("pauses_at".into(), json!(pauses))));
        description.extend(process.durable.then(|| ("runs_as_job".into(), true.into())));
        let filters = self.filters(process)?;
        if !filters.is_empty() {
            let described = |parameter: &&Parameter| {
                let mut input = parameter.input.clone();
                input.help =
                    input.help.or_else(|| parameter.description.as_deref().map(Into::into));
                input
            };
            description.insert(
                "filter".into(),
                schema(&filters.iter().map(described).collect::<Vec<_>>()),
            );
        }
        description.insert("side_effects".into(), json!(process.side_effects));
        Ok(description)
    }

    /// The process called `name` and its form, if the assistant can run it for this person.
    pub(super) fn runnable(&self, name: &str) -> Result<(&Process, Form), Refusal> {
        let process = self.catalog.process(name).ok_or_else(unknown_process)?;
        Ok((process, self.form(process, self.admit(process)?)??))
    }

    /// The names that policies reserve for `process`, if they let the assistant run it.
    pub(super) fn admit(&self, process: &Process) -> Result<Reserved, Refusal> {
        let verdict = self.judge.processes(&[process])?.pop().ok_or_else(unknown_process)?;
        verdict.ruling().map(|ruling| self.judge.cite(ruling));
        if let (_, Some(refusal)) = standing(process, verdict).ok_or_else(unknown_process)? {
            return Err(refusal);
        }
        self.judge.reserved(&[process])?.pop().ok_or_else(unknown_process)
    }

    /// What drives `process` from screen to screen.
    pub(super) fn runs(&self, process: &Process) -> Result<&dyn Runs, Refusal> {
        self.gateway.application.runs(&process.name).ok_or_else(|| {
            not_runnable(process, "its connector cannot follow several screens or a job")
        })
    }

    /// Whether the four process tools are offered.
    pub(super) fn anything_is_runnable(&self) -> Result<bool, Refusal> {
        self.any_can_run(self.visible(self.catalog.processes().collect())?)
    }

    fn any_can_run(&self, mut allowed: Vec<Standing<'_>>) -> Result<bool, Refusal> {
        allowed.retain(|(_, blocked)| blocked.is_none());
        // The first will nearly always do, so the rest are not asked about unless it doesn't.
        let (first, rest) = allowed.split_at_mut_checked(1).unwrap_or_default();
        for some in [first].into_iter().chain(rest.chunks_mut(MAX_LISTED)) {
            self.block_by_inputs(some)?;
            if some.iter().any(|(_, blocked)| blocked.is_none()) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The filter keys of `process` that reveal nothing off the whitelist.
    pub(super) fn filters<'a>(&self, process: &'a Process) -> Result<Vec<&'a Parameter>, Refusal> {
        let Some(entity) = process.entity.as_ref().filter(|_| process.takes != Takes::None) else {
            return Ok(Vec::new());
        };
        let view = self.view(entity)?;
        let [open, closed] = self.open_and_closed(&view, &process.filters)?;
        // Without a key that it needs, the filter would select more than its author allows.
        Ok(if closed.iter().any(|it| it.input.required) { Vec::new() } else { open })
    }

    fn visible<'a>(&self, processes: Vec<&'a Process>) -> Result<Vec<Standing<'a>>, Refusal> {
        let verdicts = self.judge.processes(&processes)?;
        Ok(processes
            .into_iter()
            .zip(verdicts)
            .filter_map(|(it, verdict)| standing(it, verdict))
            .collect())
    }

    /// Marks each process that needs an input which the assistant cannot set.
    fn block_by_inputs(&self, standings: &mut [Standing<'_>]) -> Result<(), Refusal> {
        let in_doubt = |(process, blocked): &&mut Standing<'_>| {
            let mut inputs = process.screens.iter().flat_map(|screen| &screen.inputs);
            let lacks_driver = needs_runs(process) && self.runs(process).is_err();
            blocked.is_none() && (lacks_driver || inputs.any(|it| it.required))
        };
        let in_doubt: Vec<_> = standings.iter_mut().filter(in_doubt).collect();
        let reserved = self
            .judge
            .reserved(&in_doubt.iter().map(|(process, _)| *process).collect::<Vec<_>>())?;
        for ((process, blocked), reserved) in in_doubt.into_iter().zip(reserved) {
            *blocked = self.form(process, reserved)?.err();
        }
        Ok(())
    }

    /// The outer error is a failure to decide. The inner one is a decision that it cannot run.
    pub(super) fn form(
        &self,
        process: &Process,
        reserved: Reserved,
    ) -> Result<Result<Form, Refusal>, Refusal> {
        if needs_runs(process)
            && let Err(refusal) = self.runs(process)
        {
            return Ok(Err(refusal));
        }
        let failure = Cell::new(None);
        let is_clear = |set: &FieldRef| {
            let view = self.view(&set.entity).map_err(|refusal| failure.set(Some(refusal)));
            view.is_ok_and(|view| view.is_clear(&set.field))
        };
        let form = Form::new(process, reserved, &is_clear);
        failure.into_inner().map_or(Ok(form), Err)
    }
}

/// The text under `name`, which must be the only key of `given`.
pub(super) fn only_argument<'a>(
    name: &str,
    given: &'a Map<String, Value>,
) -> Result<&'a str, Refusal> {
    Arguments::check(&[Input::new(name, Kind::TEXT).required()], given, "")?;
    Ok(given.get(name).and_then(Value::as_str).unwrap_or_default())
}

fn unknown_process() -> Refusal {
    Refusal::new(Code::UnknownProcess, "No such process is offered. Call list_processes.")
}

fn needs_runs(process: &Process) -> bool {
    process.screens.len() > 1 || process.durable
}

fn standing(process: &Process, verdict: Verdict) -> Option<Standing<'_>> {
    match verdict {
        Verdict::Allow => Some((process, None)),
        Verdict::Hide(_) => None,
        Verdict::Refuse(ruling, message) => {
            let mut refusal = not_runnable(process, "a policy does not allow it");
            refusal.data.extend(Refusal::by_policy(&ruling, Some(&message)).data);
            Some((process, Some(refusal)))
        }
    }
}

fn matches(process: &Process, query: &str) -> bool {
    let description = process.description.as_ref().map(|it| it.plain()).unwrap_or_default();
    let entity = process.entity.as_deref().unwrap_or_default();
    let text =
        format!("{} {} {entity} {description}", process.name, process.label.plain()).to_lowercase();
    query.split_whitespace().all(|word| text.contains(word))
}

fn summary(process: &Process) -> Map<String, Value> {
    let members = [
        ("id", json!(process.name)),
        ("label", json!(process.label)),
        ("description", json!(process.description)),
        ("entity", json!(process.entity)),
        ("records", json!(process.takes)),
        ("url", json!(process.url)),
    ];
    members.into_iter().filter(|(_, it)| !it.is_null()).map(|(key, it)| (key.into(), it)).collect()
}
