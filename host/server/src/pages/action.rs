//! An action's record.

use askama::Template;
use axum::response::IntoResponse;
use countersign_core::card::{Observation, Verification};
use countersign_core::digest::Digest;
use countersign_engine::{Action, Actor, Decision, Executed};
use jiff::Timestamp;

use super::account::Account;
use super::approval::Approvals;
use super::change::{self, Change};
use super::outcome::Fate;
use super::section::Input;
use super::sentence::Sentence;
use super::session::Visit;
use super::summary::{Tone, run_in_words, title};
use super::under_way::NextStep;
use super::words::{Link, Stamp, Text};
use super::{Frame, Page, Posted, Segment, render};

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
    /// Whether it can be undone, or why not. `None` if it has no reverse.
    undo: Option<Result<(), Text>>,
    next: Option<NextStep>,
}

struct Summary {
    id: String,
    application: Option<String>,
    label: Text,
    /// A card of several changes has none of its own.
    sentence: Option<Sentence>,
    /// As in "3 tasks".
    records: Option<(usize, Text)>,
    at: Stamp,
    tone: Tone,
    status: &'static str,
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

pub(super) async fn show(visit: Visit, Segment(id): Segment) -> Page {
    let person = visit.person_at("action", &id).await?;
    let action = person.action(&id).await.map_err(|error| visit.failed(error))?;
    let shown = &action.plan.shown;
    let account = Account::of_card(action.application.as_deref(), shown);
    let mut undo = None;
    if action.reversible {
        // If the trial cannot be made just now, the button stays, and pressing it gives the cause.
        let reason = person.undo_offer(&id).await.ok().and_then(|offer| offer.reason);
        undo = Some(reason.map_or(Ok(()), |reason| Err(reason.as_str().into())));
    }
    Ok(render(&ActionPage {
        frame: visit.frame(Some(&person)),
        action: (&action).into(),
        planner: name(&action.plan.by),
        digest: action.plan.digest,
        inputs: Input::all(shown),
        changes: match &shown.changes[..] {
            [] => change::in_common(&shown.records),
            _ => Vec::new(),
        },
        outline: shown.text.iter().filter(|_| !shown.changes.is_empty()).map(Text::from).collect(),
        decision: action.decision.as_ref().map(|it| Decided::new(it, &account)),
        approval: action
            .approval
            .as_ref()
            .map(|it| Approvals::new(it, action.status, Timestamp::now())),
        rows: action.records.iter().map(Row::from).collect(),
        can_verify: action.can_verify,
        undo,
        next: NextStep::of(&action.id, action.run.as_ref()),
    }))
}

pub(super) async fn verify(visit: Visit, Segment(id): Segment, form: Posted) -> Page {
    let person = visit.person_at("action", &id).await?;
    visit.verify_csrf(form)?;
    let action = person.verify(&id).await.map_err(|error| visit.failed(error))?;
    Ok(visit.redirect(&format!("/actions/{}", action.id)).into_response())
}

pub(super) async fn undo(visit: Visit, Segment(id): Segment, form: Posted) -> Page {
    let person = visit.person_at("action", &id).await?;
    visit.verify_csrf(form)?;
    let card = person.undo(&id).await.map_err(|error| visit.failed(error))?;
    Ok(visit.redirect(&format!("/cards/{}", card.id)).into_response())
}

impl From<&Action> for Summary {
    fn from(
        Action { id, application, status, conclusion, plan, records, run, .. }: &Action,
    ) -> Self {
        let (tone, status) = title(*status, *conclusion, records.iter().map(|it| &it.outcome));
        Self {
            id: id.clone(),
            application: application.clone(),
            label: (&plan.shown.label).into(),
            sentence: Sentence::of(&plan.shown.sentence).filter(|_| plan.shown.changes.is_empty()),
            records: plan.shown.kind.as_ref().map(|kind| (plan.shown.records.len(), kind.into())),
            at: Stamp(plan.at),
            run: run_in_words(*conclusion),
            job: run.as_ref().and_then(|run| Some((&run.job.as_ref()?.state).into())),
            tone,
            status,
        }
    }
}

impl Decided {
    fn new(decision: &Decision, account: &Account) -> Self {
        let refusal = decision.refusal.as_ref().map(|refusal| {
            let reason = refusal.data.get("reason").and_then(|reason| reason.as_str());
            reason.unwrap_or(&account.explain(refusal)).into()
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
            reads: outcome
                .observations
                .iter()
                .enumerate()
                .map(|(at, it)| Read::new(it, &outcome.observations[..at]))
                .collect(),
        }
    }
}

impl Read {
    fn new(observation: &Observation, earlier: &[Observation]) -> Self {
        let mut own = earlier.iter().filter(|it| it.observer == observation.observer);
        let was_verified = own.any(|it| it.verification == Verification::Verified);
        let (tone, found) = match observation.verification {
            Verification::Contradicted if was_verified => (Tone::Quiet, "Changed since"),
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
