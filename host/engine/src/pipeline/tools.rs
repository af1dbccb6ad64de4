//! The tools that a person's assistant is offered.

use countersign_core::action::{
    ActionKind, DESCRIBE_PROCESS, GET_RUN_STATUS, LIST_PROCESSES, PROCESS_TOOLS, RUN_PROCESS,
};
use countersign_core::arguments::schema_with;
use countersign_core::catalog::{Parameter, ReadTool};
use countersign_core::policy::Verdict;
use countersign_core::refusal::{Code, Refusal};
use countersign_core::switch::SwitchKind;
use countersign_core::view::View;
use serde_json::{Value, json};

use super::turn::Turn;
use crate::Tool;
use crate::conversation::ConversationTool;

/// A read tool that this person may call.
pub(super) struct Offered<'a> {
    pub(super) tool: &'a ReadTool,
    pub(super) view: View<'a>,
    /// Those that reveal nothing off the whitelist.
    pub(super) parameters: Vec<&'a Parameter>,
}

impl Turn<'_> {
    /// Everything that can be called, sorted by name.
    pub(super) fn tools(&self) -> Result<Vec<Tool>, Refusal> {
        let switched_on: Vec<_> =
            self.catalog.tools().filter(|tool| self.is_switched_on(tool)).collect();
        let mut tools = Vec::new();
        for (tool, verdict) in switched_on.iter().zip(self.judge.tools(&switched_on)?) {
            if verdict == Verdict::Allow
                && let Some(Offered { parameters, .. }) = self.narrow(tool)?
            {
                let described = parameters.iter().map(|it| (&it.input, it.description.as_deref()));
                tools.push(self.tool(&tool.name, &tool.description, schema_with(described)));
            }
        }
        let has_processes = self.anything_is_runnable()?;
        let mounted = self.offered(self.gateway.mounts.by_name.values())?;
        let has_cards = mounted.iter().any(|mounted| mounted.card.is_some());
        for (name, text, schema) in process_tools() {
            if has_processes || (has_cards && name == GET_RUN_STATUS) {
                tools.push(self.tool(name, text, schema));
            }
        }
        tools.extend(mounted.into_iter().map(|mounted| mounted.tool.clone()));
        tools.retain(|tool| self.in_profile(&tool.name));
        tools.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(tools)
    }

    /// The read tool called `name`, by the same tests as put it on the list.
    pub(super) fn offered_tool(&self, name: &str) -> Result<Offered<'_>, Refusal> {
        let tool = self
            .catalog
            .tool(name)
            .filter(|it| self.is_switched_on(it))
            .ok_or_else(unknown_tool)?;
        self.judge.abide_by(self.judge.tools(&[tool])?.pop(), unknown_tool)?;
        self.narrow(tool)?.ok_or_else(unknown_tool)
    }

    /// What a call to `name` could do.
    pub(super) fn kind_of(&self, name: &str) -> ActionKind {
        let mounted = self.gateway.mounts.by_name.get(name);
        mounted.map_or_else(|| ActionKind::of(name, &self.catalog), |it| it.tool.kind)
    }

    /// Whether the assistant's profile has the tool `name`.
    pub(super) fn in_profile(&self, name: &str) -> bool {
        let role = self.gateway.mounts.by_name.get(name).and_then(|mounted| mounted.role);
        self.profile.admits(name, self.kind_of(name), role == Some(ConversationTool::UpdatePlan))
    }

    fn is_switched_on(&self, tool: &ReadTool) -> bool {
        self.judge.is_on(SwitchKind::Tools, &tool.entity)
            && !PROCESS_TOOLS.contains(&tool.name.as_str())
    }

    /// `tool` without the parameters that the whitelist closes, unless it cannot do without one.
    fn narrow<'a>(&'a self, tool: &'a ReadTool) -> Result<Option<Offered<'a>>, Refusal> {
        let view = self.view(&tool.entity)?;
        let [parameters, closed] = self.open_and_closed(&view, &tool.parameters)?;
        let usable = closed.iter().all(|parameter| !parameter.input.required);
        Ok(usable.then_some(Offered { tool, view, parameters }))
    }

    fn tool(&self, name: &str, description: &str, input_schema: Value) -> Tool {
        let kind = self.kind_of(name);
        Tool { name: name.into(), description: description.into(), input_schema, kind }
    }
}

/// The one answer for a tool that is hidden, switched off or missing.
pub(super) fn unknown_tool() -> Refusal {
    Refusal::new(Code::UnknownTool, "No such tool is offered.")
}

fn process_tools() -> [(&'static str, &'static str, Value); 4] {
    let object = |properties: Value, required: &[&str]| json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false});
    let process =
        json!({"type": "string", "description": "The process's id, from list_processes."});
    [
        (
            LIST_PROCESSES,
            "Lists the processes, or kinds of change, that you can propose for the person.",
            object(
                json!({"query": {"type": "string", "description": "Words that must all appear."}}),
                &[],
            ),
        ),
        (
            DESCRIBE_PROCESS,
            "Gives a process's inputs, how many records it takes, and the filter that selects them.",
            object(json!({"process": process}), &["process"]),
        ),
        (
            RUN_PROCESS,
            "Proposes a change. It answers with a card and changes nothing. Give the person the \
             card's url: only they can confirm it. Then read the outcome with get_run_status. \
             Give `process` to begin, or `run` to propose the next card of a run that is halted.",
            object(
                json!({
                    "process": process,
                    "run": {
                        "type": "string",
                        "description": "A halted run's id, from get_run_status. It takes only inputs.",
                    },
                    "inputs": {
                        "type": "object",
                        "description": "Values for the inputs that describe_process gives. Ask the person for any that you lack.",
                    },
                    "ids": {
                        "type": "array",
                        "items": {"type": "string"},
                        "description": "The records to act on. Give either ids or filter.",
                    },
                    "filter": {
                        "type": "object",
                        "description": "Selects the records, by the filter keys that describe_process gives.",
                    },
                }),
                &[],
            ),
        ),
        (
            GET_RUN_STATUS,
            "Tells what became of a card: the person's answer, and each record's receipt and \
             verification, those that went wrong first. For a run, it tells whether it is \
             halted at a screen and what that needs, still working, a job, or over. It moves \
             nothing on.",
            object(
                json!({"card": {"type": "string", "description": "The card's id, from run_process."}}),
                &["card"],
            ),
        ),
    ]
}
