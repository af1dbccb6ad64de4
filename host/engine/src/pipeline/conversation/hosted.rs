//! Calling a host's own code, which may fail in any way.

use countersign_core::action::ActionKind;
use countersign_core::arguments::Arguments;
use countersign_core::refusal::{Code, Refusal};
use countersign_core::result::{Head, ToolResult};
use serde_json::json;

use crate::conversation::{ConversationTool, Invocation, Mounted, Provided, Provider};
use crate::pipeline::context::CallContext;
use crate::pipeline::conversation::confirmation;
use crate::pipeline::refusals::outcome_unknown;

/// Calls `provider`, and converts its result.
pub(crate) async fn hand_over(
    cx: &CallContext<'_>,
    mounted: &Mounted,
    provider: &dyn Provider,
    arguments: &Arguments,
    invocation: &Invocation,
) -> Result<ToolResult, Refusal> {
    let tool = mounted.tool.name.as_str();
    if mounted.role == Some(ConversationTool::RequestConfirmation) {
        confirmation::card_as_claimed(cx, arguments).await?;
    }
    match cx.services.call_host(provider.call(invocation)).await {
        Ok(Provided::Answer(data)) => Ok(ToolResult::answer(tool, &Head::OK, data, cx.redactor)),
        Ok(Provided::Wait(wait, data)) if Some(wait) == mounted.wait() => {
            let head = json!({"status": wait.status(), "wait": wait});
            Ok(ToolResult::answer(tool, &head, data, cx.redactor))
        }
        Ok(Provided::Wait(..)) => Err(fault(tool, "answered with a wait of the wrong kind")),
        Ok(Provided::Refused(refusal)) => Err(refusal),
        Ok(Provided::Unknown(message)) => Err(outcome_unknown().with("message", message)),
        Err(how) if mounted.tool.kind == ActionKind::Write => {
            tracing::error!(tool, "a provider {how}");
            Err(outcome_unknown())
        }
        Err(how) => Err(fault(tool, how)),
    }
}

fn fault(tool: &str, how: &str) -> Refusal {
    tracing::error!(tool, "a provider {how}");
    Refusal::new(Code::ProviderFault, format!("This tool's provider {how}."))
}
