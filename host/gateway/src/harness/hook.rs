//! The `hook` step, which evaluates a coding agent's event.

use countersign_core::hook::{Event, Moment};
use countersign_engine::Error;
use countersign_hook::Judged;
use countersign_policy::PolicySet;

use super::Stage;
use super::outcome::StepResult;

impl Stage {
    /// Logs the event as the hook would, so its rule, fault and coverage come from the audit log.
    pub(super) async fn hook(&self, event: &Event) -> Result<StepResult, Error> {
        let judged = Judged::of(event.clone(), PolicySet::new(self.policies.clone()));
        let mut gave = StepResult::new();
        // A fault denies a tool, as it would in the hook.
        let faulted = if event.on == Moment::PreTool { "deny" } else { "no_objection" };
        let status = judged.verdict.as_ref().map_or(faulted, |it| it.stance().name());
        gave.insert("status".into(), status.into());
        let first = judged.verdict.iter().flat_map(|opinions| opinions.strongest()).next();
        gave.extend(first.map(|it| ("message".into(), it.message.plain().into())));

        let entry = judged.entry(format!("{} {}", event.agent, event.on.name()))?;
        self.gateway.engine.store().audit().record(entry).await?;
        Ok(gave)
    }
}
