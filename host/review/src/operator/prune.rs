//! Pruning by command.

use countersign_core::run::RunState;
use countersign_engine::Error;
use countersign_store::WaitingRun;
use jiff::Timestamp;

use super::{Operator, Progress, Pruned};

impl Operator {
    /// Deletes the entries older than `before`, with their evidence and closed cards. `trial` is a
    /// dry run.
    ///
    /// Fails if the log does not verify, since pruning must not remove signs of tampering.
    pub async fn prune(
        &self,
        before: Timestamp,
        trial: bool,
        progress: Progress<'_>,
    ) -> Result<Pruned, Error> {
        let audit = self.store.audit();
        let pruned = audit.prune(before, trial, progress, |run| self.run_state(run)).await;
        self.store.refill_reserve().await;
        let pruned = pruned?;
        if !trial {
            audit.purge_deleted().await?;
        }
        Ok(pruned)
    }

    /// Stops the waiting run `id`, so that it can be pruned.
    pub async fn abandon_run(&self, id: &str) -> Result<(), Error> {
        match self.store.cards().stop_run(id, "The operator gave this run up.").await? {
            true => Ok(()),
            false => Err(Error::Invalid(format!("no run with the id `{id}` is waiting"))),
        }
    }

    /// The state of `run`, as its application tells its person now. `None` if it does not.
    async fn run_state(&self, WaitingRun { id, person, course }: WaitingRun) -> Option<RunState> {
        let own = match &self.applications[..] {
            [] => self,
            several => {
                let scope = self.store.cards().card(&person, &id).await.ok()??.proposal.scope;
                several.iter().find(|it| it.store.scope().id == scope.id)?
            }
        };
        let caller = own.caller(&person).await.ok()?;
        let runs = own.gateway().ok()?.1.runs(&course.process)?;
        let position = runs.observe(&caller, &course.process, &course.position).await.ok()?;
        Some(RunState::of(&position.stage))
    }
}
