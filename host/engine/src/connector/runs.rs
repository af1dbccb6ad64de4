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
    /// Sends one confirmed step, once, and says where the run then stands.
    ///
    /// It passes the screen that was on the card, and any that is empty, and halts at the first
    /// other. It waits 15 seconds at most for work in the background. A durable process becomes a
    /// job on hold, unless [`Approved::starts_job`].
    ///
    /// The error is the receipt of a step that was not accepted. Unless it was not sent, the run is over.
    async fn advance(&self, caller: &Caller, approved: Approved) -> Result<Position, Receipt>;

    /// Where the run that was last at `position` stands now, with its screen's list if it has one.
    /// It only reads.
    async fn observe(
        &self,
        caller: &Caller,
        process: &str,
        position: &Position,
    ) -> Result<Position, Refusal>;

    /// The step that would pass the screen at `position`, which is the first of `process`, with
    /// these `inputs`. It is called for the proposal and again at confirmation.
    ///
    /// The gateway gives it the run's records, and unless it declares effects, the last card's.
    async fn plan_screen(
        &self,
        caller: &Caller,
        process: &Process,
        position: &Position,
        inputs: &Arguments,
    ) -> Result<Step, Refusal>;

    /// Whether the application, asked now, shows that it keeps an assistant's job on hold.
    async fn holds_jobs(&self, caller: &Caller) -> Result<bool, Refusal>;
}
