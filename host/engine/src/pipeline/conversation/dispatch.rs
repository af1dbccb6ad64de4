//! Dispatches to the built-in implementations of the conversation tools.

use countersign_core::arguments::Arguments;
use countersign_core::refusal::Refusal;
use countersign_core::result::ToolResult;
use countersign_store::Entry;
use serde_json::{Map, Value};

use crate::conversation::{ConversationTool, Mounted};
use crate::pipeline::context::CallContext;
use crate::pipeline::conversation::{ask, capabilities, confirmation, guidance, plans};
use crate::pipeline::refusals::unknown_tool;
use crate::pipeline::repeats;
use crate::tool::ToolCall;

pub(crate) async fn converse(
    cx: &CallContext<'_>,
    mounted: &Mounted,
    arguments: &Arguments,
    call: &ToolCall,
    given: &Map<String, Value>,
    entry: &mut Entry,
) -> Result<ToolResult, Refusal> {
    use ConversationTool::*;
    let tool = mounted.tool.name.as_str();
    match mounted.role.ok_or_else(unknown_tool)? {
        AskUser => {
            ask::ask_user(cx, tool, arguments, &repeats::key_of(cx, call, given), entry).await
        }
        DiscoverCapabilities => capabilities::discover_capabilities(cx, tool, arguments).await,
        SearchResources => guidance::search_resources(cx, tool, arguments, entry).await,
        ReadResource => guidance::read_resource(cx, tool, arguments, entry).await,
        ReadSkill => guidance::read_skill(cx, tool, arguments, entry).await,
        UpdatePlan => plans::update_plan(cx, tool, arguments, entry).await,
        RequestConfirmation => confirmation::request_confirmation(cx, tool, arguments, entry).await,
        _ => Err(unknown_tool()),
    }
}
