//! What a connector adds to follow a process through its screens, or into a job.

use async_trait::async_trait;
use countersign_core::arguments::Arguments;
use countersign_core::card::{Receipt, Step};
use countersign_core::catalog::Process;
use countersign_core::refusal::Refusal;
use countersign_core::run::Position;

use super::Caller;
use crate::consent::Approved;

/// Drives processes that have several screens, work in the background, or are durable jobs.
///
/// [`Application::plan`](super::Application::plan) gives a run's first card its one step, and
/// [`Runs::plan_screen`] each later card's. The gateway keeps the run between cards.
#[async_trait]
pub trait Runs: Send + Sync {
    /// Sends one confirmed step, once, and returns the run's new position.
    ///
    /// It submits the screen that was on the card, skips empty screens, and halts at the next one.
    /// It waits at most 15 seconds for background work. A durable process becomes a job on hold,
    /// unless [`Approved::starts_job`].
    ///
    /// The error is the receipt of a step that was not accepted. Unless unsent, it ends the run.
    async fn advance(&self, caller: &Caller, approved: Approved) -> Result<Position, Receipt>;

    /// Reads the current position of the run last seen at `position`, including its screen's list
    /// if there is one. It changes nothing.
    async fn observe(
        &self,
        caller: &Caller,
        process: &str,
        position: &Position,
    ) -> Result<Position, Refusal>;

    /// The step that would submit `inputs` to the screen at `position`, which is the first screen
    /// of `process`. It is called for the proposal and again at confirmation.
    ///
    /// The gateway adds the run's records to the step and, if it has no effects, the last card's.
    async fn plan_screen(
        &self,
        caller: &Caller,
        process: &Process,
        position: &Position,
        inputs: &Arguments,
    ) -> Result<Step, Refusal>;

    /// Asks the application whether it keeps jobs that an assistant creates on hold.
    async fn holds_jobs(&self, caller: &Caller) -> Result<bool, Refusal>;
}
