//! The conversation tools and a host's own: their checks, and the gateway's own answers to them.

mod ask;
mod capabilities;
mod confirmation;
mod cursor;
mod guidance;
mod host_card;
mod hosted;
mod plans;

use countersign_core::arguments::{ASK, Arguments};
use countersign_core::evidence::Named;
use countersign_core::policy::{Call, Verdict};
use countersign_core::refusal::Refusal;
use countersign_core::result::ToolResult;
use countersign_store::Entry;
use serde_json::{Map, Value};

pub use self::ask::{Question, QuestionStatus};
pub(super) use self::host_card::ConfirmedCall;
use super::ToolCall;
use super::tools::unknown_tool;
use super::turn::Turn;
use crate::conversation::{ConversationTool, Mounted};

impl Turn<'_> {
    /// Those of `tools` that the profile has and the policies allow.
    pub(super) fn offered<'m>(
        &self,
        tools: impl IntoIterator<Item = &'m Mounted>,
    ) -> Result<Vec<&'m Mounted>, Refusal> {
        let tools: Vec<_> = tools.into_iter().filter(|it| self.in_profile(&it.tool.name)).collect();
        let verdicts = self.judge.named(tools.iter().map(|it| named(it)).collect())?;
        let allowed = tools.into_iter().zip(verdicts).filter(|(_, it)| *it == Verdict::Allow);
        Ok(allowed.map(|(mounted, _)| mounted).collect())
    }

    pub(super) fn check_mounted(
        &self,
        mounted: &Mounted,
        given: &Map<String, Value>,
    ) -> Result<Arguments, Refusal> {
        self.judge.allow(named(mounted), unknown_tool)?;
        let arguments = Arguments::check(&mounted.inputs, given, "").map_err(|mut refusal| {
            // A question, a query or a plan is the model's own to write.
            if let (Some(_), Some(message)) = (mounted.role, refusal.message.strip_suffix(ASK)) {
                refusal.message = message.trim_end().to_owned().into();
            }
            refusal
        })?;
        mounted.role.iter().try_for_each(|role| role.check(&arguments))?;
        let call = Call {
            kind: "tool".into(),
            name: mounted.tool.name.clone(),
            entity: None,
            arguments: arguments.as_map().clone(),
            records: Vec::new(),
        };
        self.check_call(call, &mounted.inputs, true).map(|()| arguments)
    }

    /// The gateway's own answer to one of the seven.
    pub(super) async fn converse(
        &self,
        mounted: &Mounted,
        arguments: &Arguments,
        call: &ToolCall,
        given: &Map<String, Value>,
        entry: &mut Entry,
    ) -> Result<ToolResult, Refusal> {
        use ConversationTool::*;
        let tool = mounted.tool.name.as_str();
        match mounted.role.ok_or_else(unknown_tool)? {
            AskUser => self.ask_user(tool, arguments, &self.repeat(call, given), entry).await,
            DiscoverCapabilities => self.discover_capabilities(tool, arguments).await,
            SearchResources => self.search_resources(tool, arguments, entry).await,
            ReadResource => self.read_resource(tool, arguments, entry).await,
            ReadSkill => self.read_skill(tool, arguments, entry).await,
            UpdatePlan => self.update_plan(tool, arguments, entry).await,
            RequestConfirmation => self.request_confirmation(tool, arguments, entry).await,
            _ => Err(unknown_tool()),
        }
    }
}

fn named(mounted: &Mounted) -> Named {
    Named::Tool(mounted.tool.name.clone(), mounted.tool.kind)
}

/// The text under `name`, unless it was left out or is empty.
fn text<'a>(arguments: &'a Arguments, name: &str) -> Option<&'a str> {
    arguments.get(name).and_then(Value::as_str).filter(|text| !text.is_empty())
}
