//! `update_plan`: it creates a plan, reads it, or replaces it whole.

use countersign_core::arguments::Arguments;
use countersign_core::conversation::Plan;
use countersign_core::refusal::{Code, Refusal};
use countersign_core::result::ToolResult;
use countersign_store::{Entry, Event};
use serde_json::{Value, json};

use super::text;
use crate::pipeline::turn::{Turn, not_found};

impl Turn<'_> {
    pub(super) async fn update_plan(
        &self,
        tool: &str,
        arguments: &Arguments,
        entry: &mut Entry,
    ) -> Result<ToolResult, Refusal> {
        let (id, revision, data) = match Plan::of(arguments)? {
            Some(plan) => self.keep_plan(&plan, arguments).await?,
            None => {
                let id = text(arguments, "plan_id").unwrap_or_default();
                let (revision, plan) = self.find_plan(id).await?;
                (id.into(), revision, plan)
            }
        };
        let head = json!({"status": "ok", "plan_id": id, "revision": revision});
        entry.about = Some(id);
        Ok(ToolResult::answer(tool, &head, data, self.redactor))
    }

    /// The plan's id, its new revision, and how much it holds.
    async fn keep_plan(
        &self,
        plan: &Plan,
        arguments: &Arguments,
    ) -> Result<(String, i64, Value), Refusal> {
        let (store, person) = (&self.gateway.store, &self.holder.person);
        let ([steps, issues], entry) = (plan.counts(), self.entry(Event::Plan));
        let counts = json!({"steps": steps, "issues": issues});
        let mut plan = json!(plan);
        self.redactor.redact_all(&mut plan);

        let Some(expected) = arguments.get("expected_revision").and_then(Value::as_i64) else {
            let most = self.gateway.settings.limits.plans.get();
            return Ok((store.create_plan(person, &plan, most, entry).await?, 1, counts));
        };
        let id = text(arguments, "plan_id").unwrap_or_default();
        if store.replace_plan(person, id, expected, &plan, entry).await? {
            return Ok((id.into(), expected + 1, counts));
        }
        let (current, _) = self.find_plan(id).await?;
        let problem =
            format!("is {expected}, but plan {id} is at revision {current}. Read it again.");
        let stale = Refusal::about(Code::StaleRevision, "expected_revision", &problem);
        Err(stale.with("plan_id", id).with("revision", current))
    }

    async fn find_plan(&self, id: &str) -> Result<(i64, Value), Refusal> {
        self.gateway.store.plan(&self.holder.person, id).await?.ok_or_else(not_found)
    }
}
