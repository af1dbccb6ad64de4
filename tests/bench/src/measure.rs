//! Timing contenders against each other.
//!
//! A machine's speed drifts, so contenders take turns, and a ratio is taken within each round.

use std::time::Instant;

const WARM_UP_ROUNDS: usize = 5;

/// One way of doing a benchmark's work, by name.
pub type Contender<'a> = (&'static str, &'a mut dyn FnMut() -> anyhow::Result<()>);

/// One contender's microseconds for one operation, round by round, or else its memory.
#[derive(Clone)]
pub struct Timings {
    pub name: &'static str,
    pub micros: Vec<f64>,
    pub unit: &'static str,
}

impl Timings {
    /// Sizes in place of times, from bytes.
    pub fn of_bytes(name: &'static str, bytes: impl IntoIterator<Item = usize>) -> Self {
        Self { name, micros: bytes.into_iter().map(|it| it as f64 / 1024.0).collect(), unit: "KiB" }
    }
}

/// Runs each contender once a round, with another going first each time. A run does `operations` operations.
pub fn interleave<const N: usize>(
    rounds: usize,
    operations: usize,
    contenders: [Contender; N],
) -> anyhow::Result<[Timings; N]> {
    let mut timings =
        contenders.each_ref().map(|(name, _)| Timings { name, micros: Vec::new(), unit: "µs" });
    for round in 0..WARM_UP_ROUNDS + rounds {
        for turn in (0..N).map(|turn| (round + turn) % N) {
            let start = Instant::now();
            (contenders[turn].1)()?;
            let micros = start.elapsed().as_secs_f64() * 1e6;
            if round >= WARM_UP_ROUNDS {
                timings[turn].micros.push(micros / operations as f64);
            }
        }
    }
    Ok(timings)
}

/// The time of one contender over that of another.
pub struct Ratio {
    pub key: &'static str,
    pub over: Timings,
    pub under: Timings,
    /// The greatest median that meets the target, if there is a target.
    pub at_most: Option<f64>,
}

impl Ratio {
    pub fn spread(&self) -> Spread {
        Spread::of(
            self.over.micros.iter().zip(&self.under.micros).map(|(over, under)| over / under),
        )
    }

    pub fn is_met(&self) -> bool {
        self.at_most.is_none_or(|target| self.spread().median <= target)
    }
}

/// A median, between the 10th and the 90th percentile.
pub struct Spread {
    pub low: f64,
    pub median: f64,
    pub high: f64,
}

impl Spread {
    pub fn of(samples: impl IntoIterator<Item = f64>) -> Self {
        let mut sorted: Vec<_> = samples.into_iter().collect();
        sorted.sort_by(f64::total_cmp);
        let percentile = |percent: usize| sorted[(sorted.len() - 1) * percent / 100];
        Self { low: percentile(10), median: percentile(50), high: percentile(90) }
    }
}
