//! Charges, reserves and settles the budgets that apply to one call.

use std::sync::{Arc, Mutex};

use countersign_core::budget::{Allowance, Budget, MAX_AMOUNT, Measure};
use countersign_core::policy::Subject;
use countersign_core::refusal::{Code, Refusal};
use countersign_core::sync::lock;
use countersign_store::{Change, Charge, Entry, Settled, Store, StoredCard};
use serde_json::Value;

#[derive(Clone, Copy)]
pub(crate) struct Spending<'a> {
    /// Those of the configuration, and those of the policies' settings.
    pub(crate) budgets: [&'a [Arc<Budget>]; 2],
    pub(crate) subject: &'a Subject,
    pub(crate) store: &'a Store,
    /// Charges to apply together with the call's audit entry.
    pub(crate) owed: &'a Mutex<Vec<Charge>>,
}

impl<'a> Spending<'a> {
    /// A charge of `amount` for each applicable budget of `measure`.
    pub(crate) fn charges(self, measure: Measure, amount: u64) -> Vec<Charge> {
        self.charges_where(amount, |budget| budget.measure == measure)
    }

    /// A charge of `count` records for each applicable budget of `process`.
    pub(crate) fn charges_for_records(self, process: &str, count: usize) -> Vec<Charge> {
        self.charges_where(count as u64, |budget| {
            budget.measure == Measure::Records && budget.process.as_deref() == Some(process)
        })
    }

    /// A charge for each applicable sum of `change`'s process. An input of a run is counted on the
    /// card that gives it, so a card may lack those that are not `expected` of it.
    pub(crate) fn charges_for_sums(
        self,
        change: &Change,
        expected: impl Fn(&str) -> bool,
    ) -> Result<Vec<Charge>, Refusal> {
        let inputs = Value::Object(change.inputs.clone());
        let is_due = |budget: &&Arc<Budget>| {
            budget.process.as_ref() == Some(&change.shown.process)
                && budget
                    .input
                    .as_ref()
                    .is_some_and(|it| inputs.pointer(it).is_some() || expected(it))
        };
        let charge = |budget: &Arc<Budget>| {
            let amount = budget.amount_in(&inputs)?.saturating_mul(change.size() as u64);
            Ok(Charge::new(budget, self.subject, amount, self.store.now()))
        };
        // Limits of one name share one sum, which is charged once and held to the lowest.
        let mut due = Vec::from_iter(self.applying().filter(is_due));
        due.sort_by(|one, other| (&one.name, one.limit).cmp(&(&other.name, other.limit)));
        due.dedup_by(|one, other| one.name == other.name);
        due.into_iter().map(charge).collect()
    }

    /// The name and limit of each sum that applies to one of `processes`.
    pub(crate) fn sums_of(self, processes: &[&str]) -> Vec<(String, u64)> {
        let is_of_it = |process: &String| processes.contains(&process.as_str());
        let sums =
            self.applying().filter(|it| it.input.is_some() && it.process.iter().any(is_of_it));
        sums.map(|budget| (budget.name.clone(), budget.limit)).collect()
    }

    /// Whether `card` was charged to each sum that applies now, under no higher a limit.
    pub(crate) fn has_counted(self, card: &StoredCard) -> bool {
        let is_counted = |(name, limit): &(String, u64)| {
            card.proposal.sums.iter().any(|then| then.0 == *name && then.1 <= *limit)
        };
        let parts = card.parts();
        let processes = Vec::from_iter(parts.iter().map(|it| it.change.shown.process.as_str()));
        self.sums_of(&processes).iter().all(is_counted)
    }

    /// Charges `amount` when the call is logged. If that exceeds a budget, the answer is withheld.
    pub(crate) fn owe(self, measure: Measure, amount: u64) {
        lock(self.owed).extend(self.charges(measure, amount));
    }

    pub(crate) async fn allowances(self) -> Result<Vec<Allowance>, Refusal> {
        Ok(self.store.budgets().allowances(&self.charges_where(0, |_| true)).await?)
    }

    pub(crate) async fn reserve(self, amount: u64, entry: &mut Entry) -> Result<String, Refusal> {
        entry.amount = Some(within_bounds(amount, 1)?);
        let charges = self.charges(Measure::Cost, amount);
        if charges.is_empty() {
            let message = "No budget of cost applies to this person, so none can be reserved.";
            return Err(Refusal::new(Code::NoBudget, message));
        }
        let id = self.store.budgets().reserve(&charges).await?;
        Ok(entry.about.insert(id).clone())
    }

    pub(crate) async fn settle(
        self,
        id: &str,
        amount: u64,
        entry: &mut Entry,
    ) -> Result<(), Refusal> {
        entry.amount = Some(within_bounds(amount, 0)?);
        let settled = self.store.budgets().settle(self.subject, id, amount).await?;
        entry.about = (!matches!(settled, Settled::Unknown)).then(|| id.into());
        match settled {
            Settled::Done => Ok(()),
            Settled::Unknown => Err(Refusal::new(Code::NotFound, "There is no such reservation.")),
            Settled::Otherwise(earlier) => {
                Err(Refusal::new(Code::Changed, format!("It was already settled, at {earlier}.")))
            }
        }
    }

    fn charges_where(self, amount: u64, counts: impl Fn(&Budget) -> bool) -> Vec<Charge> {
        let counting = self.applying().filter(|budget| counts(budget));
        counting.map(|it| Charge::new(it, self.subject, amount, self.store.now())).collect()
    }

    /// Budgets with one name share their spending, so only the lowest of them is charged.
    fn applying(self) -> impl Iterator<Item = &'a Arc<Budget>> {
        let mut lowest = Vec::<&Arc<Budget>>::new();
        for budget in self.budgets.into_iter().flatten().filter(|it| it.covers(self.subject)) {
            match lowest.iter_mut().find(|it| it.name == budget.name) {
                Some(known) if budget.limit < known.limit => *known = budget,
                Some(_) => {}
                None => lowest.push(budget),
            }
        }
        lowest.into_iter()
    }
}

fn within_bounds(amount: u64, least: u64) -> Result<u64, Refusal> {
    let problem = || format!("must be from {least} to {MAX_AMOUNT}.");
    Some(amount)
        .filter(|it| (least..=MAX_AMOUNT).contains(it))
        .ok_or_else(|| Refusal::about(Code::InvalidValue, "amount", &problem()))
}
