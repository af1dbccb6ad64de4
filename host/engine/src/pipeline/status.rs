//! `get_run_status`: reports on a card and its run, and never advances the run.

use std::collections::BTreeMap;
use std::time::Duration;

use countersign_core::action::GET_RUN_STATUS;
use countersign_core::arguments::{Arguments, without_nulls};
use countersign_core::card::{CardStatus, outcome_word};
use countersign_core::catalog::{Input, Kind};
use countersign_core::refusal::Refusal;
use countersign_core::result::{Head, ToolResult, without_null_members};
use countersign_core::run::{Page, RunState, Stage};
use countersign_store::{Entry, StoredRun};
use serde_json::{Map, Value, json};

use crate::pipeline::action::{Actor, Decision, Executed, Planned};
use crate::pipeline::approval::view;
use crate::pipeline::context::CallContext;
use crate::pipeline::process_tools::MAX_WAIT;
use crate::pipeline::progress::RunStatus;
use crate::pipeline::services::Services;
use crate::pipeline::{action, card, choices, halt, leftovers, progress, result};

/// On a card of more records than this, those that went right are given in brief.
const MAX_IN_FULL: usize = 12;
const BRIEF: [&str; 6] = ["id", "change", "receipt", "reason", "verification", "result"];

const LEFT_OUT: &str = "The person left out what is under `left_out`, so that was not done. Do not \
    propose it again unless they ask.";

/// How often a waiting call looks at its card, which another replica may be running.
const POLL_INTERVAL: Duration = Duration::from_millis(200);

/// The card's id, and how long to wait for it to close.
pub(crate) fn arguments(given: &Map<String, Value>) -> Result<(String, Duration), Refusal> {
    let inputs = [
        Input::new("card", Kind::TEXT).required(),
        Input::new("wait", Kind::Integer { min: Some(0.into()), max: None }),
    ];
    let given = Arguments::check(&inputs, &without_nulls(&inputs, given, |_| false), "")?;
    let seconds = given.get("wait").map_or(0, |it| it.as_u64().unwrap_or(MAX_WAIT).min(MAX_WAIT));
    let card = given.get("card").and_then(Value::as_str).unwrap_or_default();
    Ok((card.into(), Duration::from_secs(seconds)))
}

/// Waits until the card `id` is closed or cannot be read. It holds nothing meanwhile.
pub(crate) async fn until_closed(services: &Services, id: &str) {
    while services
        .store
        .cards()
        .status(id)
        .await
        .is_ok_and(|it| it.is_some_and(|it| !it.is_final()))
    {
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

pub(crate) async fn get_run_status(
    cx: &CallContext<'_>,
    given: &Map<String, Value>,
    entry: &mut Entry,
) -> Result<ToolResult, Refusal> {
    let (id, _) = arguments(given)?;
    let stored = cx.card(&id).await?;
    *entry = stored.about(entry.clone());
    let run = progress::follow(cx.services, cx.holder, &stored, cx.redactor).await?;
    let (expires_at, decided_at) = (stored.expires_at, stored.decided_at);
    let (refusal, waits_for) =
        (stored.refusal.clone(), card::waits_for(cx.services, &stored).await?);
    let again = Some(leftovers::of(cx.services, &stored).await?).filter(|it| !it.is_empty());
    let run_status = run.as_ref().map(|run| RunStatus::new(run, &[], cx.redactor));
    let changes = stored.proposal.changes().filter(|_| stored.proposal.host_call.is_none());
    let processes: Vec<_> = changes.map(|change| change.shown.process.clone()).collect();
    let mut card = action::record_with(cx.services, cx.holder, stored, run_status).await?;
    for Executed { outcome, .. } in &mut card.records {
        if let Some(process) = processes.get(outcome.change.unwrap_or(1) - 1) {
            result::narrow(cx, process, outcome)?;
        }
    }
    // Omit the card's content, which may include a field since removed from the whitelist.
    let Planned { at, by, shown, .. } = &card.plan;
    let process = cx.services.scope().qualified(&shown.process);
    let plan = json!({"at": at, "by": by, "process": process, "records": shown.records.len()});

    let mut receipts = BTreeMap::<&str, usize>::new();
    for record in &card.records {
        *receipts.entry(record.outcome.receipt.as_str()).or_default() += 1;
    }
    let members = [
        ("process", json!(card.plan.shown.label)),
        ("conclusion", json!(card.conclusion)),
        ("waits_for", json!(waits_for)),
        ("url", json!(card.url)),
        ("proposed_at", json!(card.plan.at)),
        (
            "expires_at",
            json!(
                (card.status.is_pending() || card.status == CardStatus::Expired)
                    .then_some(expires_at)
            ),
        ),
        ("decided_at", json!(decided_at)),
        ("refusal", json!(refusal)),
        ("plan", plan),
        ("decision", json!(card.decision.clone().map(without_credential))),
        ("approval", json!(card.approval)),
        ("left_out", json!(Some(&card.left_out).filter(|it| !it.is_empty()))),
        ("receipts", json!(receipts)),
        ("propose_again", json!(again)),
        ("records", card.records.iter().map(|it| report(it, card.records.len())).collect()),
    ];
    let (mut data, mut status) = (without_null_members(members), card.status.as_str());
    if let Some(run) = run {
        // Report the run's state: "finished" would wrongly suggest that the change is complete.
        if card.status == CardStatus::Finished {
            status = RunState::of(&run.course.position.stage).as_str();
        }
        data.extend(run_report(cx, &run).await?);
    }
    let url = cx.services.card_url(&card.id);
    let outcomes: Vec<_> = card.records.iter().map(|it| &it.outcome).collect();
    let outcome = Some(outcome_word(card.status, card.conclusion, &outcomes));
    let next =
        again.map(|_| leftovers::NEXT).or(view::next_step(card.status, card.approval.as_ref()));
    let next = next.or((!card.left_out.is_empty()).then_some(LEFT_OUT));
    let head = Head { outcome, status, card: Some(&card.id), url: Some(&url), next };
    Ok(cx.answer_list(GET_RUN_STATUS, &head, data.into(), "records"))
}

/// One of a card's `count` records.
fn report(record: &Executed, count: usize) -> Value {
    let mut report = json!(record);
    let is_brief = count > MAX_IN_FULL && !record.outcome.went_wrong();
    if let Some(members) = report.as_object_mut().filter(|_| is_brief) {
        members.retain(|key, _| BRIEF.contains(&key.as_str()));
    }
    report
}

/// The id of the token with which the person answered is theirs to see, and of no use to a model.
fn without_credential(mut decision: Decision) -> Decision {
    if let Actor::Person { credential, .. } = &mut decision.by {
        *credential = None;
    }
    decision
}

/// The status of `run`. If it is halted, adds the next card's form, or why there can be none.
async fn run_report(cx: &CallContext<'_>, run: &StoredRun) -> Result<Map<String, Value>, Refusal> {
    let stage = &run.course.position.stage;
    let views = match stage {
        Stage::Halted(page) | Stage::Finished(Some(page)) => halt::views_of(cx, page, &run.course)?,
        _ => Vec::new(),
    };
    let RunStatus { id, state, screen, message, job, .. } =
        RunStatus::new(run, &views, cx.redactor);
    let mut report = Map::from_iter([("run".into(), id.into()), ("state".into(), json!(state))]);
    report.extend(screen.map(|screen| ("screen".into(), json!(screen))));
    report.extend(message.map(|message| ("message".into(), json!(message))));
    report.extend(job.map(|job| ("job".into(), json!(job))));
    if let Stage::Halted(page) = stage {
        match next_form(cx, &run.course.process, page).await {
            Ok(form) => report.extend(form),
            Err(refusal) => drop(report.insert("cannot_go_on".into(), json!(refusal))),
        }
    }
    Ok(report)
}

async fn next_form(
    cx: &CallContext<'_>,
    process: &str,
    page: &Page,
) -> Result<Map<String, Value>, Refusal> {
    let (process, form) =
        halt::admit_screen(cx, cx.processes().runnable(process)?.0, &page.screen).await?;
    choices::describe_form(cx, &process, &form).await
}
