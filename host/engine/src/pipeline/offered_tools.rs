//! Decides which tools an assistant is offered, from its profile, the switches and the policies.

use countersign_core::action::{
    ActionKind, DESCRIBE_PROCESS, GET_RUN_STATUS, LIST_PROCESSES, RUN_PROCESS,
};
use countersign_core::arguments::schema_with;
use countersign_core::catalog::{Parameter, ReadTool};
use countersign_core::evidence::Named;
use countersign_core::offer::{Candidate, Offer};
use countersign_core::policy::Verdict;
use countersign_core::profile::Profile;
use countersign_core::refusal::Refusal;
use countersign_core::view::View;
use serde_json::{Value, json};

use crate::conversation::{ConversationTool, Mounted, Mounts};
use crate::pipeline::judge::Judge;
use crate::pipeline::offered_processes::OfferedProcesses;
use crate::pipeline::refusals::unknown_tool;
use crate::tool::Tool;

/// A read tool that this person may call.
pub(crate) struct Offered<'a> {
    pub(crate) tool: &'a ReadTool,
    pub(crate) view: View<'a>,
    /// The parameters that reveal no field outside the whitelist.
    pub(crate) parameters: Vec<&'a Parameter>,
}

#[derive(Clone, Copy)]
pub(crate) struct OfferedTools<'a> {
    pub(crate) judge: &'a Judge,
    pub(crate) processes: OfferedProcesses<'a>,
    pub(crate) mounts: &'a Mounts,
    pub(crate) profile: &'a Profile,
}

impl<'a> OfferedTools<'a> {
    /// Everything that can be called, sorted by name.
    pub(crate) fn list(self) -> Result<Vec<Tool>, Refusal> {
        let switched_on: Vec<_> =
            self.judge.catalog().tools().filter(|tool| self.is_switched_on(tool)).collect();
        let mut tools = Vec::new();
        for (tool, verdict) in switched_on.iter().zip(self.judge.tools(&switched_on)?) {
            if verdict == Verdict::Allow
                && let Some(Offered { parameters, .. }) = self.narrow(tool)?
            {
                let described = parameters.iter().map(|it| (&it.input, it.description.as_deref()));
                tools.push(self.tool(&tool.name, &tool.description, schema_with(described)));
            }
        }
        let has_processes = self.processes.anything_is_runnable()?;
        let mounted = self.offered(self.mounts.by_name.values())?;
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

    /// The read tool called `name`, if it passes the same checks as in [`Self::list`].
    pub(crate) fn offered_tool(self, name: &str) -> Result<Offered<'a>, Refusal> {
        let tool = self
            .judge
            .catalog()
            .tool(name)
            .filter(|it| self.is_switched_on(it))
            .ok_or_else(unknown_tool)?;
        self.judge.enforce(self.judge.tools(&[tool])?.pop(), unknown_tool)?;
        self.narrow(tool)?.ok_or_else(unknown_tool)
    }

    pub(crate) fn kind_of(self, name: &str) -> ActionKind {
        let mounted = self.mounts.by_name.get(name);
        mounted.map_or_else(|| ActionKind::of(name, self.judge.catalog()), |it| it.tool.kind)
    }

    pub(crate) fn in_profile(self, name: &str) -> bool {
        let role = self.mounts.by_name.get(name).and_then(|mounted| mounted.role);
        self.profile.admits(name, self.kind_of(name), role == Some(ConversationTool::UpdatePlan))
    }

    fn tool(self, name: &str, description: &str, input_schema: Value) -> Tool {
        let kind = self.kind_of(name);
        Tool { name: name.into(), description: description.into(), input_schema, kind }
    }

    /// Those of `tools` that the profile has and the policies allow.
    pub(crate) fn offered<'m>(
        self,
        tools: impl IntoIterator<Item = &'m Mounted>,
    ) -> Result<Vec<&'m Mounted>, Refusal> {
        let tools: Vec<_> = tools.into_iter().filter(|it| self.in_profile(&it.tool.name)).collect();
        let verdicts = self.judge.named(tools.iter().map(|it| named(it)).collect())?;
        let allowed = tools.into_iter().zip(verdicts).filter(|(_, it)| *it == Verdict::Allow);
        Ok(allowed.map(|(mounted, _)| mounted).collect())
    }

    /// Whether the assistant is offered a host tool that needs a card.
    pub(crate) fn offers_host_cards(self) -> Result<bool, Refusal> {
        Ok(!self.offered(self.mounts.with_cards())?.is_empty())
    }

    /// Whether a call of `tool` answers with a card.
    pub(crate) fn makes_a_card(self, tool: &str) -> bool {
        let mounted = self.mounts.by_name.get(tool);
        tool == RUN_PROCESS || mounted.is_some_and(|mounted| mounted.card.is_some())
    }

    fn is_switched_on(self, tool: &ReadTool) -> bool {
        self.judge.offering().is_switched_on(&tool.name, &tool.entity)
    }

    /// `tool` without the parameters that the whitelist excludes. `None` if one is required.
    fn narrow(self, tool: &'a ReadTool) -> Result<Option<Offered<'a>>, Refusal> {
        let view = self.judge.view_of(&tool.entity)?;
        Ok(match self.judge.offer(Candidate::Tool(tool), Verdict::Allow)? {
            Offer::Tool(parameters) => Some(Offered { tool, view, parameters }),
            _ => None,
        })
    }
}

pub(crate) fn named(mounted: &Mounted) -> Named {
    Named::Tool(mounted.tool.name.clone(), mounted.tool.kind)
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
