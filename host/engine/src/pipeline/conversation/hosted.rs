//! Calling a host's own code, which may fail in any way.

use std::panic::AssertUnwindSafe;

use countersign_core::action::ActionKind;
use countersign_core::arguments::Arguments;
use countersign_core::refusal::{Code, Refusal};
use countersign_core::result::{Head, ToolResult};
use countersign_store::HostCall;
use futures_util::FutureExt;
use serde_json::{Map, Value, json};

use crate::conversation::{ConversationTool, Invocation, Mounted, Provided, Provider};
use crate::pipeline::turn::Turn;
use crate::pipeline::{Shared, ToolCall, once};

impl Turn<'_> {
    /// The invocation of `call`, with its checked `arguments`, if every authoriser allows it.
    pub(crate) async fn authorise(
        &self,
        call: &ToolCall,
        given: &Map<String, Value>,
        arguments: &Map<String, Value>,
    ) -> Result<Invocation, Refusal> {
        let said = HostCall {
            task: call.task.clone(),
            call_id: call.id.clone(),
            round: call.round,
            fingerprint: self.repeat(call, given).fingerprint,
        };
        self.ask_authorisers(&call.tool, said, arguments).await
    }

    /// The same for a call of `tool`, of which its host `said` this.
    pub(super) async fn ask_authorisers(
        &self,
        tool: &str,
        said: HostCall,
        arguments: &Map<String, Value>,
    ) -> Result<Invocation, Refusal> {
        let subject = self.judge.subject();
        let invocation = Invocation {
            tenant: subject.facts.tenant.clone(),
            person: subject.id.clone(),
            assistant: subject.assistant.clone(),
            profile: subject.profile.clone(),
            task: said.task,
            call_id: said.call_id,
            round: said.round,
            tool: tool.into(),
            kind: self.kind_of(tool),
            arguments: arguments.clone(),
            fingerprint: said.fingerprint,
            budgets: self.allowances().await?,
        };
        for authoriser in &self.gateway.authorisers {
            let reason = match self.gateway.contained(authoriser.authorise(&invocation)).await {
                Ok(Ok(())) => continue,
                Ok(Err(denial)) => self.redactor.redact(&denial.to_string()).into_owned(),
                Err(how) => format!("the authoriser {how}"),
            };
            tracing::info!(tool = invocation.tool, reason, "a call was not authorised");
            return Err(Refusal::new(Code::NotAuthorised, "This call is not authorised."));
        }
        Ok(invocation)
    }

    /// Has `provider` answer in the gateway's place.
    pub(crate) async fn hand_over(
        &self,
        mounted: &Mounted,
        provider: &dyn Provider,
        arguments: &Arguments,
        invocation: &Invocation,
    ) -> Result<ToolResult, Refusal> {
        let tool = mounted.tool.name.as_str();
        if mounted.role == Some(ConversationTool::RequestConfirmation) {
            self.card_as_claimed(arguments).await?;
        }
        match self.gateway.contained(provider.call(invocation)).await {
            Ok(Provided::Answer(data)) => {
                Ok(ToolResult::answer(tool, &Head::OK, data, self.redactor))
            }
            Ok(Provided::Wait(wait, data)) if Some(wait) == mounted.wait() => {
                let head = json!({"status": wait.status(), "wait": wait});
                Ok(ToolResult::answer(tool, &head, data, self.redactor))
            }
            Ok(Provided::Wait(..)) => Err(fault(tool, "answered with a wait of the wrong kind")),
            Ok(Provided::Refused(refusal)) => Err(refusal),
            Ok(Provided::Unknown(message)) => Err(once::unknown().with("message", message)),
            Err(how) if mounted.tool.kind == ActionKind::Write => {
                tracing::error!(tool, "a provider {how}");
                Err(once::unknown())
            }
            Err(how) => Err(fault(tool, how)),
        }
    }
}

impl Shared {
    /// What `work` gives, or how it failed to.
    pub(super) async fn contained<T>(
        &self,
        work: impl Future<Output = T>,
    ) -> Result<T, &'static str> {
        let patience = self.settings.limits.reply_time();
        match tokio::time::timeout(patience, AssertUnwindSafe(work).catch_unwind()).await {
            Ok(finished) => finished.map_err(|_| "failed before it had answered"),
            Err(_) => Err("did not answer in time"),
        }
    }
}

fn fault(tool: &str, how: &str) -> Refusal {
    tracing::error!(tool, "a provider {how}");
    Refusal::new(Code::ProviderFault, format!("This tool's provider {how}."))
}
