//! Budgets: per-person usage limits over fixed time windows.

use std::collections::BTreeSet;

use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive};
use jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Number, Value};

use crate::number::exact;
use crate::policy::Subject;
use crate::refusal::{Code, Refusal};
use crate::text::spelt;

const MAX_WINDOW: SignedDuration = SignedDuration::from_hours(366 * 24);

/// The maximum for a limit or an amount, low enough that sums fit easily in 64 bits.
pub const MAX_AMOUNT: u64 = 1_000_000_000_000_000;

/// What a budget counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Measure {
    /// Tool calls that passed their checks.
    Calls,
    /// Turns, as the host reports them.
    Turns,
    /// Bytes that reads and searches return to the model.
    EvidenceBytes,
    /// Rows and groups beyond a list's first `list_rows`, for all of a person's profiles together.
    Rows,
    /// New cards.
    Cards,
    /// One process's records, for all of a person's profiles together.
    Records,
    /// One input of one process, added up over its records, for all of a person's profiles.
    Sum,
    /// What the host reserves for a model, in a whole unit of its own choosing.
    Cost,
}

impl Measure {
    /// The name in configuration, replies and the store.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Calls => "calls",
            Self::Turns => "turns",
            Self::EvidenceBytes => "evidence_bytes",
            Self::Rows => "rows",
            Self::Cards => "cards",
            Self::Records => "records",
            Self::Sum => "sum",
            Self::Cost => "cost",
        }
    }

    /// How many digits after the point it counts. Limits and amounts are in units of the last.
    fn scale(self) -> i64 {
        if self == Self::Sum { 4 } else { 0 }
    }

    /// A `limit` in this measure's units. `None` if it is negative, too precise or too large.
    #[doc(hidden)]
    pub fn limit_of(self, limit: &Number) -> Option<u64> {
        let limit = exact(limit)?;
        self.units(&limit).filter(|&units| units <= MAX_AMOUNT && self.amount(units) == limit)
    }

    /// `amount` in this measure's units, rounded up.
    fn units(self, amount: &BigDecimal) -> Option<u64> {
        amount.with_scale_round(self.scale(), RoundingMode::Up).into_bigint_and_scale().0.to_u64()
    }

    fn amount(self, units: u64) -> BigDecimal {
        BigDecimal::new(units.into(), self.scale()).normalized()
    }
}

/// A usage limit, counted separately for each person that it covers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Budget {
    pub name: String,
    pub measure: Measure,
    /// The maximum per window, as [`Measure::limit_of`] gives it.
    pub limit: u64,
    /// The window's length. Windows are consecutive, and aligned to the Unix epoch.
    pub window: SignedDuration,
    /// The process whose records it counts, or whose input it sums.
    pub process: Option<String>,
    /// A JSON Pointer to that input.
    pub input: Option<String>,
    /// The profiles that it covers, if not all.
    pub profiles: Option<BTreeSet<String>>,
    /// The roles that it covers, if not everyone.
    pub roles: Option<BTreeSet<String>>,
    /// The roles that it does not cover.
    pub unless_roles: BTreeSet<String>,
}

/// The state of one budget for one person.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Allowance {
    /// The budget's name.
    pub budget: String,
    /// What it counts.
    pub counts: Measure,
    /// The process whose records it counts, or whose input it sums.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub process: Option<String>,
    /// The input that it sums.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<String>,
    /// The maximum per window. For a sum, this and `remaining` are rounded down.
    pub limit: u64,
    /// The amount left in the current window.
    pub remaining: u64,
    /// When the next window begins.
    pub renews_at: Timestamp,
}

impl Budget {
    /// A budget for everyone, of no process.
    pub fn new(
        name: impl Into<String>,
        measure: Measure,
        limit: u64,
        window: SignedDuration,
    ) -> Self {
        let (name, (process, input, profiles, roles, unless_roles)) =
            (name.into(), Default::default());
        Self { name, measure, limit, window, process, input, profiles, roles, unless_roles }
    }

    /// The length of a window that is written as `10m`, `1h` or `30d`: a second to 366 days.
    pub fn window_of(written: &str) -> Option<SignedDuration> {
        let length = written.parse::<Span>().ok()?.to_duration(SpanRelativeTo::days_are_24_hours());
        length.ok().filter(|it| (SignedDuration::from_secs(1)..=MAX_WINDOW).contains(it))
    }

    /// What a change with these `inputs` adds to this sum for each of its records. A negative
    /// amount adds nothing, and frees nothing.
    pub fn amount_in(&self, inputs: &Value) -> Result<u64, Refusal> {
        let pointer = self.input.as_deref().unwrap_or_default();
        let given = inputs.pointer(pointer).and_then(spelt).and_then(|it| exact(&it.parse().ok()?));
        let Some(given) = given else {
            let problem = format!("must be a number, since the budget `{}` adds it up.", self.name);
            let path = format!("inputs{}", pointer.replace('/', "."));
            return Err(Refusal::about(Code::InvalidValue, &path, &problem));
        };
        let units = self.measure.units(&given.max(BigDecimal::from(0)));
        Ok(units.unwrap_or(u64::MAX).min(MAX_AMOUNT + 1))
    }

    /// The limit as it was written, with any decimals.
    pub fn limit_in_full(&self) -> String {
        self.measure.amount(self.limit).to_plain_string()
    }

    pub fn covers(&self, subject: &Subject) -> bool {
        self.profiles.as_ref().is_none_or(|profiles| profiles.contains(&subject.profile))
            && self.roles.as_ref().is_none_or(|roles| !roles.is_disjoint(&subject.facts.roles))
            && self.unless_roles.is_disjoint(&subject.facts.roles)
    }

    /// The start of the window that contains `now`, in Unix milliseconds.
    pub fn window_start(&self, now: Timestamp) -> i64 {
        let length = i64::try_from(self.window.as_millis()).unwrap_or(i64::MAX).max(1);
        now.as_millisecond() - now.as_millisecond().rem_euclid(length)
    }

    pub fn allowance(&self, spent: u64, now: Timestamp) -> Allowance {
        let whole = |units| self.measure.amount(units).to_u64().unwrap_or(0);
        Allowance {
            budget: self.name.clone(),
            counts: self.measure,
            process: self.process.clone(),
            input: self.input.clone(),
            limit: whole(self.limit),
            remaining: whole(self.limit.saturating_sub(spent)),
            renews_at: self.renewal(now),
        }
    }

    /// Builds the refusal for an `amount` that exceeds what is left.
    pub fn refuse(&self, amount: u64, now: Timestamp) -> Refusal {
        let (name, renews_at, counts) = (&self.name, self.renewal(now), self.measure.as_str());
        let [needed, limit] =
            [amount, self.limit].map(|it| self.measure.amount(it).to_plain_string());
        let lack = match amount {
            0 | 1 => "is spent".into(),
            _ if amount > MAX_AMOUNT => "can never hold what this needs, so ask for less".into(),
            _ if amount > self.limit => {
                format!("can never hold the {needed} that this needs, so ask for less")
            }
            _ => format!("has less left than the {needed} that this needs"),
        };
        let message =
            format!("The budget `{name}` ({counts}: {limit}) {lack}. It renews at {renews_at}.");
        Refusal::new(Code::BudgetSpent, message).with("budget", name).with("renews_at", renews_at)
    }

    fn renewal(&self, now: Timestamp) -> Timestamp {
        let start = Timestamp::from_millisecond(self.window_start(now)).unwrap_or(now);
        start.checked_add(self.window).unwrap_or(Timestamp::MAX)
    }
}
