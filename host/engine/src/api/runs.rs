//! What pruning asks about runs.

use countersign_core::run::RunState;
use countersign_store::WaitingRun;

use crate::api::engine::Engine;
use crate::pipeline::identify::Freshness;

impl Engine {
    /// The state of `run`, as the application tells its person now. `None` if it does not.
    pub async fn run_state(
        &self,
        WaitingRun { id, person, course }: WaitingRun,
    ) -> Option<RunState> {
        let card = self.0.store.cards().card(&person, &id).await.ok()??;
        let services = self.all_services().find(|it| card.belongs_to(it.scope()))?;
        let holder = services.store.people().holder_with_id(&person, "retention").await.ok()??;
        let holder = services.auth.renewed(holder).await.ok()?;
        let caller = services.identify(&holder, Freshness::Recent).await.ok()?;
        let runs = services.application.runs(&course.process)?;
        let position = runs.observe(&caller, &course.process, &course.position).await.ok()?;
        Some(RunState::of(&position.stage))
    }
}
