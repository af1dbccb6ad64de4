//! The `window` of a limit: a sum over a person's cards, which the gateway keeps as a budget.

use bigdecimal::{BigDecimal, RoundingMode, ToPrimitive};

use super::hours::{Hours, first_minute};
use crate::search::{Undecided, Work};

/// A budget counts in units of this many decimal places.
const PLACES: i64 = 4;
const ONE: u64 = 10_000;

/// How many old windows are tried. They may each lie differently among the new ones.
const MAX_TRIES: usize = 60;

/// The most different calls in a counterexample.
const MAX_SPENDINGS: usize = 200;

/// Windows follow each other without a gap, from the start of 1970.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Window {
    /// In units.
    pub limit: u64,
    pub minutes: i64,
}

impl Window {
    /// Whether keeping to this keeps to `old`, even by spending all of each window that it touches.
    pub(super) fn implies(self, old: Self) -> bool {
        let (mut common, mut rest) = (self.minutes, old.minutes);
        while rest != 0 {
            (common, rest) = (rest, common % rest);
        }
        // An old window begins at most this far into one of these.
        let span = (self.minutes - common + old.minutes).unsigned_abs();
        self.limit.saturating_mul(span.div_ceil(self.minutes.unsigned_abs())) <= old.limit
    }
}

/// `times` calls in one minute, each of `units`.
pub(super) struct Spending {
    pub minute: i64,
    pub units: u64,
    pub times: u64,
}

/// All that the new bounds say about spending one input.
pub(super) struct Allowance<'a> {
    pub windows: Vec<Window>,
    /// The most units in one call.
    pub most: u64,
    pub hours: Vec<&'a Hours>,
}

impl Allowance<'_> {
    /// Calls that it allows and that exceed `old`, found by spending all that it can, at once.
    pub(super) fn overspend(
        &self,
        old: Window,
        from: i64,
        work: &Work,
    ) -> Result<Vec<Spending>, Undecided> {
        const UNCLEAR: Undecided = "only several limits together may keep the sum in its window";
        let next_open = |from| first_minute(&self.hours, None, from, work)?.ok_or(UNCLEAR);
        let mut from = from;
        for _ in (0..MAX_TRIES).take_while(|_| self.most > 0) {
            let mut minute = next_open(from)?;
            let end = (minute / old.minutes + 1) * old.minutes;
            let (mut spendings, mut total) = (Vec::<Spending>::new(), 0);
            while minute < end && spendings.len() < MAX_SPENDINGS {
                work.spend(1 + self.windows.len() * spendings.len())?;
                let left = |window: &Window| {
                    let is_within =
                        |it: &&Spending| it.minute / window.minutes == minute / window.minutes;
                    let spent = spendings.iter().filter(is_within).map(|it| it.units * it.times);
                    window.limit.saturating_sub(spent.sum())
                };
                let taken = self.windows.iter().map(left).fold(old.limit + ONE - total, u64::min);
                let spent = self.windows.iter().filter(|it| left(it) == taken);
                let renewal = spent.map(|it| (minute / it.minutes + 1) * it.minutes).max();
                let calls = [(self.most, taken / self.most), (taken % self.most, 1)].into_iter();
                let calls = calls.filter(|(units, times)| *units > 0 && *times > 0);
                spendings.extend(calls.map(|(units, times)| Spending { minute, units, times }));
                total += taken;
                if total > old.limit {
                    return Ok(spendings);
                }
                minute = next_open(renewal.unwrap_or(end))?;
            }
            from = end;
        }
        Err(UNCLEAR)
    }
}

/// `amount` in units, rounded down, and within what a `u64` holds.
pub(super) fn units(amount: &BigDecimal) -> u64 {
    let units = amount.clone().max(0.into()) * BigDecimal::from(ONE);
    units.with_scale_round(0, RoundingMode::Floor).to_u64().unwrap_or(u64::MAX)
}

pub(super) fn amount(units: u64) -> BigDecimal {
    BigDecimal::new(units.into(), PLACES).normalized()
}
