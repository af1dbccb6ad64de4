//! Reads the status of a card's run. Reading never advances the run.

use countersign_core::card::{CardStatus, Conclusion, Outcome, ShownScreen};
use countersign_core::redact::Redactor;
use countersign_core::refusal::Refusal;
use countersign_core::run::{Job, Position, RunState, Stage, Tone};
use countersign_core::scope::Scope;
use countersign_core::text::Untrusted;
use countersign_core::view::View;
use countersign_store::{Event, Holder, RunRecord, StoreError, StoredCard, StoredRun};
use serde::Serialize;

use crate::pipeline::conceal;
use crate::pipeline::identify::Freshness;
use crate::pipeline::services::Services;

/// The status of a run.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RunStatus {
    /// Its id, which is that of its first card.
    pub id: String,
    /// What it is doing.
    pub state: RunState,
    /// The screen at which it waits or ended. The screen's list appears only on the next card.
    pub screen: Option<ShownScreen>,
    /// The application's progress message, or why the run stopped.
    pub message: Option<Untrusted>,
    /// The job that it became.
    pub job: Option<Job>,
    /// Whether the screen at which it waits needs an input that has no default.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub needs_input: bool,
}

impl RunStatus {
    pub(crate) fn new(run: &StoredRun, views: &[View<'_>], redactor: &Redactor) -> Self {
        let stage = &run.course.position.stage;
        let (id, state) = (run.id.clone(), RunState::of(stage));
        let needs_input = matches!(stage, Stage::Halted(page)
            if page.screen.inputs.iter().any(|it| it.required && it.default.is_none()));
        let mut status = Self { id, state, screen: None, message: None, job: None, needs_input };
        match stage {
            Stage::Halted(page) | Stage::Finished(Some(page)) => {
                status.screen = Some(ShownScreen::new(page, views, redactor));
            }
            Stage::Working(progress) => status.message = progress.clone(),
            Stage::Stopped(reason) => status.message = Some(reason.clone()),
            Stage::Job(job) => status.job = Some(job.clone()),
            _ => {}
        }
        status
    }
}

/// The overall result of a card, if its `status` is finished.
pub(crate) fn conclusion(
    status: CardStatus,
    outcomes: &[Outcome],
    run: Option<&RunStatus>,
) -> Option<Conclusion> {
    let mut lines = run.iter().flat_map(|run| &run.screen).flat_map(|screen| &screen.lines);
    let has_errors = lines.any(|line| line.tone == Tone::Error);
    (status == CardStatus::Finished)
        .then(|| Conclusion::of(outcomes, run.map(|run| run.state), has_errors))
}

/// The status of the run that `card` advanced, for the person's view.
pub(crate) async fn run_status(
    services: &Services,
    holder: &Holder,
    card: &StoredCard,
) -> Result<Option<RunStatus>, Refusal> {
    let redactor = services.redactor(holder).await?;
    let run = follow(services, holder, card, &redactor).await?;
    Ok(run.map(|run| RunStatus::new(&run, &[], &redactor)))
}

/// The run that `card` advanced, if any. Background work and jobs are read from the application.
pub(crate) async fn follow(
    services: &Services,
    holder: &Holder,
    card: &StoredCard,
    redactor: &Redactor,
) -> Result<Option<StoredRun>, StoreError> {
    if matches!(card.status, CardStatus::Finished | CardStatus::Interrupted) {
        current_run(services, holder, card, redactor).await
    } else {
        Ok(None)
    }
}

/// The run that `card` belongs to, whatever became of the card.
pub(crate) async fn current_run(
    services: &Services,
    holder: &Holder,
    card: &StoredCard,
    redactor: &Redactor,
) -> Result<Option<StoredRun>, StoreError> {
    let Some((run, has_moved_on)) =
        observed(services, holder, (&card.proposal.scope, card.run()), redactor).await?
    else {
        return Ok(None);
    };
    if has_moved_on {
        services.store.cards().catch_up(card, &run, holder.entry(Event::Run)).await?;
        return services.store.cards().run(&holder.person, card.run()).await;
    }
    Ok(Some(run))
}

/// The run `id` as it is now, and whether its background step or its job's hold has ended since it
/// was stored.
pub(crate) async fn observed(
    services: &Services,
    holder: &Holder,
    (scope, id): (&Scope, &str),
    redactor: &Redactor,
) -> Result<Option<(StoredRun, bool)>, StoreError> {
    let Some(mut run) = services.store.cards().run(&holder.person, id).await? else {
        return Ok(None);
    };
    let was_working = matches!(run.course.position.stage, Stage::Working(_));
    let is_served = scope.id == services.scope().id;
    if run.stepping
        || !is_served
        || !(was_working || matches!(run.course.position.stage, Stage::Job(_)))
    {
        return Ok(Some((run, false)));
    }
    let look = Box::pin(observe_run(services, holder, &run.course, redactor));
    let was = RunState::of(&run.course.position.stage);
    match services.in_time(services.admission.bounded(&holder.person, look)).await.flatten() {
        Ok(position) => run.course.position = position,
        Err(error) => {
            let cause = redactor.redact(&error.message);
            tracing::warn!(run = run.id, code = %error.code, %cause, "a run could not be read");
            mark_unknown(&mut run.course.position.stage);
            return Ok(Some((run, false)));
        }
    }
    let has_moved_on = was != RunState::Job && was != RunState::of(&run.course.position.stage);
    Ok(Some((run, has_moved_on)))
}

async fn observe_run(
    services: &Services,
    holder: &Holder,
    course: &RunRecord,
    redactor: &Redactor,
) -> Result<Position, Refusal> {
    conceal::observed(
        services,
        &services.identify(holder, Freshness::Recent).await?,
        course,
        redactor,
    )
    .await
}

/// Marks the progress as unknown, so that a stale status is not shown as current.
fn mark_unknown(stage: &mut Stage) {
    match stage {
        Stage::Job(job) => {
            (job.state, job.on_hold) = ("unknown: it could not be read just now".into(), false);
        }
        _ => *stage = Stage::Working(Some("Its progress could not be read just now.".into())),
    }
}
