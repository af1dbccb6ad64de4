//! Spending, and the reservations that a card or a host later corrects.

use std::sync::Arc;
use std::time::Duration;

use countersign_core::budget::{Allowance, Budget, Measure};
use countersign_core::policy::Subject;
use countersign_core::refusal::Refusal;
use jiff::Timestamp;

use super::deadline::Sql;
use super::shortcut::{Parameter, bound};
use super::write::Write;
use super::{Entry, Store, StoreError, after, is_id, random_id};

/// How long after it was made a host can settle a reservation.
const SETTLED_WITHIN: Duration = Duration::from_secs(24 * 60 * 60);

/// Changes one row if there is room. A replica whose clock is behind adds to the newer window, and
/// never starts an old one again.
pub(super) const TAKE: &str = "INSERT INTO spending VALUES ($1, $2, $3, $4, $5)
    ON CONFLICT (person, budget, profile) DO UPDATE SET
        spent = excluded.spent
            + CASE WHEN excluded.since > spending.since THEN 0 ELSE spending.spent END,
        since = CASE WHEN excluded.since > spending.since THEN excluded.since ELSE spending.since END
    WHERE excluded.since > spending.since OR spending.spent + excluded.spent <= $6";

/// An amount to take from one person's share of one budget.
#[derive(Clone, Debug)]
pub struct Charge {
    budget: Arc<Budget>,
    person: String,
    profile: String,
    amount: u64,
    at: Timestamp,
}

impl Charge {
    pub fn new(budget: &Arc<Budget>, subject: &Subject, amount: u64, at: Timestamp) -> Self {
        let is_shared = budget.measure == Measure::Records;
        let profile = if is_shared { String::new() } else { subject.profile.clone() };
        Self { budget: Arc::clone(budget), person: subject.id.clone(), profile, amount, at }
    }

    /// A budget that comes to count something else starts from nothing.
    fn key(&self) -> String {
        format!("{} {}", self.budget.measure.as_str(), self.budget.name)
    }

    fn since(&self) -> i64 {
        self.budget.window_start(self.at)
    }

    /// Those of [`TAKE`]. `None` for more than a whole window holds, of which it could not tell.
    pub(super) fn parameters(&self) -> Option<[Parameter<'_>; 6]> {
        (self.amount <= self.budget.limit).then(|| {
            [
                Parameter::Text(self.key().into()),
                Parameter::Text(self.person.as_str().into()),
                Parameter::Text(self.profile.as_str().into()),
                Parameter::Integer(self.since()),
                Parameter::Integer(self.amount as i64),
                Parameter::Integer(self.budget.limit as i64),
            ]
        })
    }

    async fn take(&self, sql: Sql<'_>) -> Result<bool, StoreError> {
        let Some(parameters) = self.parameters() else { return Ok(false) };
        Ok(bound(TAKE, &parameters).execute(sql).await?.rows_affected() == 1)
    }
}

/// Takes all of `charges` or none. The inner error names the budget that has no room.
pub(super) async fn spend(
    mut sql: Sql<'_>,
    charges: &[Charge],
) -> Result<Result<(), Refusal>, StoreError> {
    for (index, charge) in charges.iter().enumerate() {
        if !charge.take(sql.lend()).await? {
            for taken in &charges[..index] {
                let share = (taken.key(), taken.person.clone(), taken.profile.clone());
                correct(sql.lend(), share, taken.since(), -(taken.amount as i64)).await?;
            }
            return Ok(Err(charge.budget.refuse(charge.amount, charge.at)));
        }
    }
    Ok(Ok(()))
}

/// A budget, a person and a profile.
type Share = (String, String, String);

/// Adds `change` to a share. What was taken in a past window is not given back in the next.
async fn correct(
    sql: Sql<'_>,
    (budget, person, profile): Share,
    since: i64,
    change: i64,
) -> Result<(), StoreError> {
    let update = sqlx::query(
        "UPDATE spending SET spent = spent + $1
         WHERE budget = $2 AND person = $3 AND profile = $4 AND (since = $5 OR $1 > 0)",
    );
    update.bind(change).bind(budget).bind(person).bind(profile).bind(since).execute(sql).await?;
    Ok(())
}

/// What came of settling a reservation.
pub enum Settled {
    /// Now, or earlier at the same amount.
    Done,
    /// Earlier, at this other amount.
    Otherwise(u64),
    Unknown,
}

impl Store {
    /// Takes `charges` for a call, whose own entry follows. It does not wait for the disk.
    pub async fn charge(&self, charges: &[Charge]) -> Result<(), Refusal> {
        self.writers.spend_alone(charges).await?
    }

    /// Takes `charges` until they are settled under the id that this gives.
    pub async fn reserve(&self, charges: &[Charge]) -> Result<String, Refusal> {
        let (id, now) = (random_id()?, self.now());
        let mut write = self.write().await?;
        write.forget("reservations", now).await?;
        spend(write.sql(), charges).await??;
        write.note_reserved(&id, charges, after(now, SETTLED_WITHIN)).await?;
        write.commit().await?;
        Ok(id)
    }

    /// Corrects the cost that `subject` reserved under `id` to `amount`, even past its limit.
    pub async fn settle(
        &self,
        subject: &Subject,
        id: &str,
        amount: u64,
    ) -> Result<Settled, StoreError> {
        if !is_id(id) {
            return Ok(Settled::Unknown);
        }
        let mut write = self.write().await?;
        let select = sqlx::query_scalar::<_, Option<i64>>(
            "SELECT settled FROM reservations
             WHERE id = $1 AND person = $2 AND profile = $3 AND forget_at > $4",
        );
        let select = select.bind(id).bind(&subject.id).bind(&subject.profile);
        match select.bind(self.now().as_millisecond()).fetch_optional(write.sql()).await? {
            None => return Ok(Settled::Unknown),
            Some(Some(earlier)) if earlier as u64 != amount => {
                return Ok(Settled::Otherwise(earlier as u64));
            }
            Some(_) => write.settle(id, amount as i64).await?,
        }
        write.commit().await?;
        Ok(Settled::Done)
    }

    /// Gives back what the card `id` reserved for records that were never sent, now that it is over.
    pub(super) async fn release_unsent(
        &self,
        write: &mut Write<'_>,
        id: &str,
    ) -> Result<(), StoreError> {
        let reserved = sqlx::query("SELECT id FROM reservations WHERE id = $1").bind(id);
        if reserved.fetch_optional(write.sql()).await?.is_some() {
            let sent = self.count_sent(write, id).await?;
            write.settle(id, sent as i64).await?;
            let delete = sqlx::query("DELETE FROM reservations WHERE id = $1");
            delete.bind(id).execute(write.sql()).await?;
        }
        Ok(())
    }

    /// Where the budget of each of `shares` stands. Their amounts are not looked at.
    pub async fn allowances(&self, shares: &[Charge]) -> Result<Vec<Allowance>, StoreError> {
        let Some(Charge { person, .. }) = shares.first() else { return Ok(Vec::new()) };
        if shares.iter().any(|share| share.budget.measure == Measure::Records) {
            self.lapse_cards().await?;
        }
        let select = "SELECT budget, profile, since, spent FROM spending WHERE person = $1";
        let rows: Vec<(String, String, i64, i64)> =
            sqlx::query_as(select).bind(person).fetch_all(&self.readers).await?;
        let standing = |share: &Charge| {
            let current = rows.iter().find(|(budget, profile, since, _)| {
                *budget == share.key() && *profile == share.profile && *since >= share.since()
            });
            share.budget.allowance(current.map_or(0, |row| row.3.max(0) as u64), share.at)
        };
        Ok(shares.iter().map(standing).collect())
    }

    /// Appends `entry` and takes `charges` in one commit, or does neither.
    pub async fn record_charged(
        &self,
        entry: Entry,
        charges: Vec<Charge>,
    ) -> Result<Result<(), Refusal>, StoreError> {
        self.journal.append(self.prepare(entry)?, charges).await
    }
}

impl Write<'_> {
    /// Notes that `charges`, which were taken, may be corrected under `id`.
    pub(super) async fn note_reserved(
        &mut self,
        id: &str,
        charges: &[Charge],
        forget_at: i64,
    ) -> Result<(), StoreError> {
        for charge in charges {
            sqlx::query("INSERT INTO reservations VALUES ($1, $2, $3, $4, $5, $6, NULL, $7)")
                .bind(id)
                .bind(charge.key())
                .bind(&charge.person)
                .bind(&charge.profile)
                .bind(charge.since())
                .bind(charge.amount as i64)
                .bind(forget_at)
                .execute(self.sql())
                .await?;
        }
        Ok(())
    }

    async fn settle(&mut self, id: &str, amount: i64) -> Result<(), StoreError> {
        let settle = sqlx::query_as(
            "UPDATE reservations SET settled = $1 WHERE id = $2 AND settled IS NULL
             RETURNING budget, person, profile, since, amount",
        );
        let rows: Vec<(String, String, String, i64, i64)> =
            settle.bind(amount).bind(id).fetch_all(self.sql()).await?;
        for (budget, person, profile, since, reserved) in rows {
            correct(self.sql(), (budget, person, profile), since, amount - reserved).await?;
        }
        Ok(())
    }
}
