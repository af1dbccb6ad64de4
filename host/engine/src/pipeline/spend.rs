//! Budgets: which apply to a turn, and what a host reports against them.

use countersign_core::budget::{Allowance, Budget, MAX_AMOUNT, Measure};
use countersign_core::refusal::{Code, Refusal};
use countersign_core::sync::lock;
use countersign_store::{Charge, Entry, Event, Settled};

use super::Assistant;
use super::turn::Turn;

impl Assistant {
    /// Where each budget that applies to this assistant stands.
    pub async fn budgets(&self) -> Result<Vec<Allowance>, Refusal> {
        let this = self.clone();
        self.outliving_the_caller(async move {
            let (holder, redactor) = this.identify().await?;
            Turn::recent(&this.gateway, &holder, &redactor).await?.allowances().await
        })
        .await
    }

    /// Counts one turn of the conversation. Report it before it begins, and stop if it is refused.
    pub async fn report_turn(&self) -> Result<(), Refusal> {
        let this = self.clone();
        self.outliving_the_caller(async move {
            let (holder, redactor) = this.identify().await?;
            let count = async |turn: &Turn<'_>, _: &mut Entry| {
                turn.owe(Measure::Turns, 1);
                Ok(())
            };
            this.gateway.audited(&holder, &redactor, Event::Turn, count).await
        })
        .await
    }

    /// Reserves the most that a call to a model could cost, and gives an id to settle it by. It
    /// stays charged unless it is settled. Call no model if this is refused.
    pub async fn reserve(&self, amount: u64) -> Result<String, Refusal> {
        let this = self.clone();
        self.outliving_the_caller(async move {
            let (holder, redactor) = this.identify().await?;
            let reserve =
                async |turn: &Turn<'_>, entry: &mut Entry| turn.reserve(amount, entry).await;
            this.gateway.audited(&holder, &redactor, Event::Reserve, reserve).await
        })
        .await
    }

    /// Replaces a `reservation` with the `amount` that the call did cost, once and within a day.
    pub async fn settle(&self, reservation: &str, amount: u64) -> Result<(), Refusal> {
        let (this, id) = (self.clone(), reservation.to_owned());
        self.outliving_the_caller(async move {
            let (holder, redactor) = this.identify().await?;
            let settle =
                async |turn: &Turn<'_>, entry: &mut Entry| turn.settle(&id, amount, entry).await;
            this.gateway.audited(&holder, &redactor, Event::Settle, settle).await
        })
        .await
    }
}

impl Turn<'_> {
    /// `amount`, from each budget of `measure` that applies.
    pub(super) fn charges(&self, measure: Measure, amount: u64) -> Vec<Charge> {
        self.charges_where(amount, |budget| budget.measure == measure)
    }

    /// `count` records, from each budget of `process` that applies.
    pub(super) fn charges_for_records(&self, process: &str, count: usize) -> Vec<Charge> {
        self.charges_where(count as u64, |budget| budget.process.as_deref() == Some(process))
    }

    /// Has `amount` taken together with the turn's audit entry. Without room, there is no answer.
    pub(super) fn owe(&self, measure: Measure, amount: u64) {
        lock(&self.owed).extend(self.charges(measure, amount));
    }

    pub(super) async fn allowances(&self) -> Result<Vec<Allowance>, Refusal> {
        Ok(self.gateway.store.allowances(&self.charges_where(0, |_| true)).await?)
    }

    async fn reserve(&self, amount: u64, entry: &mut Entry) -> Result<String, Refusal> {
        entry.amount = Some(within_bounds(amount, 1)?);
        let charges = self.charges(Measure::Cost, amount);
        if charges.is_empty() {
            let message = "No budget of cost applies to this person, so none can be reserved.";
            return Err(Refusal::new(Code::NoBudget, message));
        }
        let id = self.gateway.store.reserve(&charges).await?;
        Ok(entry.about.insert(id).clone())
    }

    async fn settle(&self, id: &str, amount: u64, entry: &mut Entry) -> Result<(), Refusal> {
        entry.amount = Some(within_bounds(amount, 0)?);
        let settled = self.gateway.store.settle(self.judge.subject(), id, amount).await?;
        entry.about = (!matches!(settled, Settled::Unknown)).then(|| id.into());
        match settled {
            Settled::Done => Ok(()),
            Settled::Unknown => Err(Refusal::new(Code::NotFound, "There is no such reservation.")),
            Settled::Otherwise(earlier) => {
                Err(Refusal::new(Code::Changed, format!("It was already settled, at {earlier}.")))
            }
        }
    }

    fn charges_where(&self, amount: u64, counts: impl Fn(&Budget) -> bool) -> Vec<Charge> {
        let (budgets, subject) = (self.gateway.settings.budgets.iter(), self.judge.subject());
        let applying = budgets.filter(|budget| counts(budget) && budget.covers(subject));
        applying.map(|it| Charge::new(it, subject, amount, self.gateway.store.now())).collect()
    }
}

fn within_bounds(amount: u64, least: u64) -> Result<u64, Refusal> {
    let problem = || format!("must be from {least} to {MAX_AMOUNT}.");
    Some(amount)
        .filter(|it| (least..=MAX_AMOUNT).contains(it))
        .ok_or_else(|| Refusal::about(Code::InvalidValue, "amount", &problem()))
}
