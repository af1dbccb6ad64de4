//! `update_plan`: creates, reads or replaces a plan.

use countersign_core::arguments::Arguments;
use countersign_core::conversation::Plan;
use countersign_core::refusal::{Code, Refusal};
use countersign_core::result::ToolResult;
use countersign_store::{Entry, Event};
use serde_json::{Value, json};

use crate::pipeline::context::CallContext;
use crate::pipeline::conversation::arguments::text;
use crate::pipeline::refusals::not_found;

pub(crate) async fn update_plan(
    cx: &CallContext<'_>,
    tool: &str,
    arguments: &Arguments,
    entry: &mut Entry,
) -> Result<ToolResult, Refusal> {
    let (id, revision, data) = match Plan::of(arguments)? {
        Some(plan) => keep_plan(cx, &plan, arguments).await?,
        None => {
            let id = text(arguments, "plan_id").unwrap_or_default();
            let (revision, plan) = find_plan(cx, id).await?;
            (id.into(), revision, plan)
        }
    };
    let head = json!({"status": "ok", "plan_id": id, "revision": revision});
    entry.about = Some(id);
    Ok(ToolResult::answer(tool, &head, data, cx.redactor))
}

/// Stores the plan. Returns its id, its new revision, and its counts of steps and issues.
async fn keep_plan(
    cx: &CallContext<'_>,
    plan: &Plan,
    arguments: &Arguments,
) -> Result<(String, i64, Value), Refusal> {
    let (store, person) = (&cx.services.store, &cx.holder.person);
    let ([steps, issues], entry) = (plan.counts(), cx.entry(Event::Plan));
    let counts = json!({"steps": steps, "issues": issues});
    let mut plan = json!(plan);
    cx.redactor.redact_all(&mut plan);

    let Some(expected) = arguments.get("expected_revision").and_then(Value::as_i64) else {
        let most = cx.services.settings.limits.plans.get();
        return Ok((
            store.conversations().create_plan(person, &plan, most, entry).await?,
            1,
            counts,
        ));
    };
    let id = text(arguments, "plan_id").unwrap_or_default();
    if store.conversations().replace_plan(person, id, expected, &plan, entry).await? {
        return Ok((id.into(), expected + 1, counts));
    }
    let (current, _) = find_plan(cx, id).await?;
    let problem = format!("is {expected}, but plan {id} is at revision {current}. Read it again.");
    let stale = Refusal::about(Code::StaleRevision, "expected_revision", &problem);
    Err(stale.with("plan_id", id).with("revision", current))
}

async fn find_plan(cx: &CallContext<'_>, id: &str) -> Result<(i64, Value), Refusal> {
    cx.services.store.conversations().plan(&cx.holder.person, id).await?.ok_or_else(not_found)
}
