//! Decides which tools an assistant is offered, from its profile, the switches and the policies.

use countersign_core::action::{
    ActionKind, GET_RUN_STATUS, OWN_TOOLS, READ_MORE, RUN_PROCESS, WITHDRAW_CARD,
};
use countersign_core::arguments::{schema_with, set_closed};
use countersign_core::catalog::{Parameter, ReadTool};
use countersign_core::evidence::Named;
use countersign_core::offer::{Candidate, Offer};
use countersign_core::policy::Verdict;
use countersign_core::profile::Profile;
use countersign_core::query::{self, Fields};
use countersign_core::redact::Redactor;
use countersign_core::refusal::Refusal;
use countersign_core::result::ENVELOPE_RULE;
use countersign_core::scope::Scope;
use countersign_core::text::is_tool_name;
use countersign_core::view::View;
use serde_json::{Value, json};

use crate::Settings;
use crate::conversation::{ConversationTool, Mounted, Mounts};
use crate::pipeline::judge::Judge;
use crate::pipeline::offered_processes::OfferedProcesses;
use crate::pipeline::refusals::unknown_tool;
use crate::pipeline::{process_tools, typed_tools};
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
    pub(crate) scope: &'a Scope,
    pub(crate) processes: OfferedProcesses<'a>,
    pub(crate) mounts: &'a Mounts,
    pub(crate) profile: &'a Profile,
    pub(crate) settings: &'a Settings,
    pub(crate) redactor: &'a Redactor,
}

impl<'a> OfferedTools<'a> {
    /// Everything that can be called, sorted by name.
    pub(crate) fn list(self) -> Result<Vec<Tool>, Refusal> {
        let mut tools: Vec<_> = self.read_tools()?.iter().map(|it| self.define(it)).collect();
        let has_reads = !tools.is_empty();
        let has_processes = self.processes.anything_is_runnable()?;
        let mounted = self.offered(self.mounts.by_name.values())?;
        let has_cards = mounted.iter().any(|mounted| mounted.card.is_some());
        for (name, text, schema) in process_tools::definitions(self.settings.typed_tools) {
            if has_processes || (has_cards && [GET_RUN_STATUS, WITHDRAW_CARD].contains(&name)) {
                tools.push(self.tool(name, text, schema));
            }
        }
        tools.extend(mounted.into_iter().map(|mounted| mounted.tool.clone()));
        tools.retain(|tool| self.in_profile(&tool.name));
        tools.extend(has_reads.then(|| self.read_more()));
        if self.settings.typed_tools && self.in_profile(RUN_PROCESS) {
            let typed =
                typed_tools::definitions(self.processes, self.settings.is_catalog_reviewed)?;
            tools.extend(typed.into_iter().filter(|tool| !self.is_taken(&tool.name)));
        }
        let common = self.mounts.of(ConversationTool::RequestConfirmation).map(|it| &it.tool.name);
        for tool in &mut tools {
            if !OWN_TOOLS.contains(&tool.name.as_str()) && common != Some(&tool.name) {
                tool.name = self.scope.qualified(&tool.name).into();
            }
            tool.description = format!("{} {ENVELOPE_RULE}", tool.description);
            set_closed(&mut tool.input_schema, self.settings.typed_tools);
        }
        // A client may refuse the whole list for one name that is too long.
        tools.retain(|tool| self.scope.name.is_none() || is_tool_name(&tool.name));
        tools.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(tools)
    }

    /// The connector's read tools that can be called.
    pub(crate) fn read_tools(self) -> Result<Vec<Offered<'a>>, Refusal> {
        let switched_on: Vec<_> =
            self.judge.catalog().tools().filter(|tool| self.is_switched_on(tool)).collect();
        let mut offered = Vec::new();
        for (tool, verdict) in switched_on.iter().zip(self.judge.tools(&switched_on)?) {
            if verdict == Verdict::Allow && self.in_profile(&tool.name) {
                offered.extend(self.narrow(tool)?);
            }
        }
        Ok(offered)
    }

    /// Whether the connector or the host has a tool called `name`.
    pub(crate) fn is_taken(self, name: &str) -> bool {
        self.judge.catalog().tool(name).is_some() || self.mounts.by_name.contains_key(name)
    }

    fn define(self, Offered { tool, view, parameters }: &Offered<'_>) -> Tool {
        let described = parameters.iter().map(|it| (&it.input, it.description.as_deref()));
        let mut schema = schema_with(described);
        if let Some(properties) = schema["properties"].as_object_mut().filter(|_| tool.is_list()) {
            let fields = Fields::new(view, tool.fields.as_deref(), self.redactor);
            for (key, property) in query::properties(&fields, &self.settings.limits) {
                properties.entry(key).or_insert(property);
            }
        }
        self.tool(&tool.name, &tool.description, schema)
    }

    fn read_more(self) -> Tool {
        let text = "Continues a list, a nested list or a text that was cut. Give a reply's \
                    `cursor`, or one of a record's `cursors`, exactly as it came.";
        let properties = json!({"cursor": {"type": "string"}});
        let schema = json!({"type": "object", "properties": properties, "required": ["cursor"]});
        self.tool(READ_MORE, text, schema)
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
