//! Budgets: reading them, and reporting conversation turns and model costs.

use countersign_core::budget::{Allowance, Measure};
use countersign_core::refusal::Refusal;
use countersign_store::{Entry, Event};

use crate::api::assistant::Assistant;
use crate::pipeline::audited;
use crate::pipeline::context::CallContext;

impl Assistant {
    /// The current state of each budget that applies to this assistant.
    pub async fn budgets(&self) -> Result<Vec<Allowance>, Refusal> {
        let mut all = self.budgets_here().await?;
        Box::pin(self.add_budgets_of_all(&mut all)).await.map(|()| all)
    }

    pub(super) async fn budgets_here(&self) -> Result<Vec<Allowance>, Refusal> {
        self.detached(move |this| async move {
            let (holder, redactor) = this.identify().await?;
            let cx = CallContext::for_call(&this.services, &holder, &redactor);
            audited::unlogged(&this.services, &holder, cx).await?.spending().allowances().await
        })
        .await
    }

    /// Counts one turn of the conversation. Report it before it begins, and stop if it is refused.
    pub async fn report_turn(&self) -> Result<(), Refusal> {
        self.detached(move |this| async move {
            let (holder, redactor) = this.identify().await?;
            let count = async |cx: &CallContext<'_>, _: &mut Entry| {
                cx.spending().owe(Measure::Turns, 1);
                Ok(())
            };
            audited::run(&this.services, &holder, &redactor, Event::Turn, count).await
        })
        .await
    }

    /// Reserves the most that a call to a model could cost, and gives an id to settle it by. It
    /// stays charged unless it is settled. Call no model if this is refused.
    pub async fn reserve(&self, amount: u64) -> Result<String, Refusal> {
        self.detached(move |this| async move {
            let (holder, redactor) = this.identify().await?;
            let reserve = async |cx: &CallContext<'_>, entry: &mut Entry| {
                cx.spending().reserve(amount, entry).await
            };
            audited::run(&this.services, &holder, &redactor, Event::Reserve, reserve).await
        })
        .await
    }

    /// Replaces a `reservation` with the actual cost, `amount`. Allowed once, and within a day.
    pub async fn settle(&self, reservation: &str, amount: u64) -> Result<(), Refusal> {
        let id = reservation.to_owned();
        self.detached(move |this| async move {
            let (holder, redactor) = this.identify().await?;
            let settle = async |cx: &CallContext<'_>, entry: &mut Entry| {
                cx.spending().settle(&id, amount, entry).await
            };
            audited::run(&this.services, &holder, &redactor, Event::Settle, settle).await
        })
        .await
    }
}
