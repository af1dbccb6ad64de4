//! Summarises a finished card. Every page and reply uses this one summary.

use serde::Serialize;

use super::{CardStatus, NotSent, Outcome, Receipt, Verification};
use crate::run::RunState;

/// The overall result of a finished card. Its status only says that nothing more will be sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Conclusion {
    /// Every request was accepted, and no read casts doubt on one.
    Accepted,
    /// Nothing needed to be sent.
    AlreadySo,
    /// Some of it may have been done, and some record needs a look.
    Problems,
    /// The application refused every request that it was sent.
    Refused,
    /// No request reached the application.
    NotSent,
    /// Its run waits at a screen for another card.
    Halted,
    /// Its run goes on in the background.
    Working,
    /// Its job waits for the person to start it.
    JobOnHold,
    /// Its job is not on hold, or could not be read. The job's own state says more.
    Job,
    /// Its run cannot go on.
    Stopped,
}

impl Conclusion {
    /// Derives the conclusion. `run_has_errors` says whether the run's summary reports errors.
    #[doc(hidden)]
    pub fn of(outcomes: &[Outcome], run: Option<RunState>, run_has_errors: bool) -> Self {
        let receipts = || outcomes.iter().map(|outcome| &outcome.receipt);
        let mut sent = receipts().filter(|it| !matches!(it, Receipt::NotSent { .. })).peekable();
        if receipts().all(|receipt| *receipt == NotSent::AlreadySo.into()) {
            return Self::AlreadySo;
        }
        if sent.peek().is_none() {
            return Self::NotSent;
        }
        match run {
            Some(RunState::Halted) => Self::Halted,
            Some(RunState::Working) => Self::Working,
            Some(RunState::JobOnHold) => Self::JobOnHold,
            Some(RunState::Job) => Self::Job,
            Some(RunState::Stopped) => Self::Stopped,
            _ if sent.all(|receipt| matches!(receipt, Receipt::Refused { .. })) => Self::Refused,
            _ if run_has_errors || outcomes.iter().any(Outcome::went_wrong) => Self::Problems,
            _ => Self::Accepted,
        }
    }
}

/// What became of a card, in the one word that a model reads first: `done`, `partly_done`,
/// `not_done`, `unknown` or `waiting`.
pub fn outcome_word(
    status: CardStatus,
    conclusion: Option<Conclusion>,
    outcomes: &[&Outcome],
) -> &'static str {
    use Conclusion::{Accepted, AlreadySo, Halted, Job, JobOnHold, Working};
    let is_in_doubt = |it: &&Outcome| match it.receipt {
        Receipt::Unknown { .. } => true,
        Receipt::Accepted { .. } => it.verification == Verification::Inconclusive,
        _ => false,
    };
    let has_effect = |it: &&Outcome| match &it.receipt {
        Receipt::Accepted { created } => created.is_some() || !it.is_contradicted(),
        _ => it.verification == Verification::Verified || it.changed_since,
    };
    match conclusion {
        _ if !status.is_final() => "waiting",
        Some(Halted | Working | JobOnHold) => "waiting",
        Some(Accepted | AlreadySo) => "done",
        Some(Job) => "unknown",
        _ if outcomes.iter().any(is_in_doubt) => "unknown",
        _ if outcomes.iter().any(has_effect) => "partly_done",
        _ => "not_done",
    }
}
