//! An action's record, and the list of past ones.

use askama::Template;
use axum::extract::Query;
use axum::extract::rejection::QueryRejection;
use axum::response::IntoResponse;
use countersign_core::card::{
    CardStatus, Conclusion, Observation, Outcome, Outline, Receipt, Verification,
};
use countersign_core::digest::Digest;
use countersign_engine::{Action, Actor, CardSummary, Decision, Executed, RunStatus};
use jiff::Timestamp;

use super::approval::Approvals;
use super::change::{self, Change};
use super::outcome::{Fate, tally};
use super::section::Input;
use super::session::Visit;
use super::summary::{Tone, run_in_words, title};
use super::then::Then;
use super::words::{Link, Stamp, Text};
use super::{Frame, Page, Posted, Segment, render};
use crate::rest::Before;

#[derive(Template)]
#[template(path = "actions.html")]
struct ActionsPage {
    frame: Frame,
    actions: Vec<Summary>,
    next: Option<String>,
}

#[derive(Template)]
#[template(path = "action.html")]
struct ActionPage {
    frame: Frame,
    action: Summary,
    planner: Text,
    digest: Digest,
    inputs: Vec<Input>,
    changes: Vec<Change>,
    /// A line for each change, if there are several.
    outline: Vec<Text>,
    decision: Option<Decided>,
    approval: Option<Approvals>,
    rows: Vec<Row>,
    can_verify: bool,
}

struct Summary {
    id: String,
    label: Text,
    /// As in "3 tasks".
    records: Option<(usize, Text)>,
    at: Stamp,
    tone: Tone,
    status: &'static str,
    tally: Option<String>,
    /// Its run's status, unless the run finished.
    run: Option<&'static str>,
    /// The state of the job that it made.
    job: Option<Text>,
}

struct Decided {
    answer: &'static str,
    at: Stamp,
    by: Text,
    refusal: Option<Text>,
}

struct Row {
    link: Link,
    change: Option<usize>,
    /// Based on the receipt alone, since this page lists verifications separately.
    fate: Fate,
    at: Option<Stamp>,
    by: Text,
    reads: Vec<Read>,
}

struct Read {
    tone: Tone,
    found: &'static str,
    source: Option<Text>,
    at: Stamp,
}

pub(super) async fn list(visit: Visit, query: Result<Query<Before>, QueryRejection>) -> Page {
    let person = visit.person(None).await?;
    let before = query.ok().and_then(|Query(it)| it.before);
    let page = person.action_summaries(before.as_deref()).await;
    let (actions, next) = page.map_err(|error| visit.failed(error))?;
    let actions = actions.iter().map(Summary::from).collect();
    Ok(render(&ActionsPage { frame: visit.frame(Some(&person)), actions, next }))
}

pub(super) async fn show(visit: Visit, Segment(id): Segment) -> Page {
    let person = visit.person(Then::new("action", &id)).await?;
    let action = person.action(&id).await.map_err(|error| visit.failed(error))?;
    let shown = &action.plan.shown;
    let was_sent = |it: &Executed| !matches!(it.outcome.receipt, Receipt::NotSent { .. });
    Ok(render(&ActionPage {
        frame: visit.frame(Some(&person)),
        action: (&action).into(),
        planner: name(&action.plan.by),
        digest: action.plan.digest,
        inputs: shown.inputs.iter().map(Input::from).collect(),
        changes: match &shown.changes[..] {
            [] => change::in_common(&shown.records),
            _ => Vec::new(),
        },
        outline: shown.text.iter().filter(|_| !shown.changes.is_empty()).map(Text::from).collect(),
        decision: action.decision.as_ref().map(Decided::from),
        approval: action
            .approval
            .as_ref()
            .map(|it| Approvals::new(it, action.status, Timestamp::now())),
        rows: action.records.iter().map(Row::from).collect(),
        can_verify: action.status.is_final() && action.records.iter().any(was_sent),
    }))
}

pub(super) async fn verify(visit: Visit, Segment(id): Segment, form: Posted) -> Page {
    let person = visit.person(Then::new("action", &id)).await?;
    visit.verify_csrf(form)?;
    let action = person.verify(&id).await.map_err(|error| visit.failed(error))?;
    Ok(visit.redirect(&format!("/actions/{}", action.id)).into_response())
}

impl From<&Action> for Summary {
    fn from(Action { id, status, conclusion, plan, records, run, .. }: &Action) -> Self {
        let outcomes = Vec::from_iter(records.iter().map(|record| &record.outcome));
        let outline = Outline::of(&plan.shown);
        Self::new((id, &outline, plan.at), (*status, *conclusion), &outcomes, run.as_ref())
    }
}

impl From<&CardSummary> for Summary {
    fn from(CardSummary { card, outline, conclusion, outcomes, run, .. }: &CardSummary) -> Self {
        let (plan, outcomes) = ((&*card.id, outline, card.created_at), Vec::from_iter(outcomes));
        Self::new(plan, (card.status, *conclusion), &outcomes, run.as_ref())
    }
}

impl Summary {
    fn new(
        (id, outline, at): (&str, &Outline, Timestamp),
        (status, conclusion): (CardStatus, Option<Conclusion>),
        outcomes: &[&Outcome],
        run: Option<&RunStatus>,
    ) -> Self {
        let (tone, status) = title(status, conclusion, outcomes.iter().copied());
        Self {
            id: id.into(),
            label: (&outline.label).into(),
            records: outline.kind.as_ref().map(|kind| (outline.count, kind.into())),
            at: Stamp(at),
            tally: (!outcomes.is_empty()).then(|| tally(outcomes.iter().copied())),
            run: run_in_words(conclusion),
            job: run.and_then(|run| Some((&run.job.as_ref()?.state).into())),
            tone,
            status,
        }
    }
}

impl From<&Decision> for Decided {
    fn from(decision: &Decision) -> Self {
        let refusal = decision.refusal.as_ref().map(|refusal| {
            let reason = refusal.data.get("reason").and_then(|reason| reason.as_str());
            reason.unwrap_or(&refusal.message).into()
        });
        Self { answer: decision.answer, at: Stamp(decision.at), by: name(&decision.by), refusal }
    }
}

impl From<&Executed> for Row {
    fn from(Executed { outcome, receipt_by, .. }: &Executed) -> Self {
        let mut receipt = outcome.clone();
        receipt.verification = Verification::NotAttempted;
        Self {
            link: Link::new(&outcome.id, outcome.url.as_deref()),
            change: outcome.change,
            fate: (&receipt).into(),
            at: outcome.receipt_at.map(Stamp),
            by: name(receipt_by),
            reads: outcome.observations.iter().map(Read::from).collect(),
        }
    }
}

impl From<&Observation> for Read {
    fn from(observation: &Observation) -> Self {
        let (tone, found) = match observation.verification {
            Verification::Verified => (Tone::Good, "Verified"),
            Verification::Contradicted => (Tone::Bad, "Contradicted"),
            Verification::Inconclusive => (Tone::Unsure, "Inconclusive"),
            Verification::NotAttempted => (Tone::Quiet, "Not attempted"),
        };
        let source = observation.source.as_deref().map(Text::from);
        Self { tone, found, source, at: Stamp(observation.at) }
    }
}

fn name(actor: &Actor) -> Text {
    match actor {
        Actor::Assistant { label, profile, .. } => {
            format!("your assistant “{label}” ({profile})").as_str().into()
        }
        Actor::Person { name, .. } | Actor::Approver { name, .. } => name.as_str().into(),
        Actor::Application => "the application".into(),
        _ => "Countersign".into(),
    }
}
