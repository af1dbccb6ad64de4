//! Measuring contenders against each other.
//!
//! A machine's speed drifts, so contenders take turns, and a ratio is taken within each round.

use std::time::Instant;
use std::{io, mem, thread};

use anyhow::{Context, ensure};

/// One way of doing a benchmark's work, by name.
pub type Contender<'a> = (&'a str, &'a mut dyn FnMut() -> anyhow::Result<()>);

/// One contender's samples, round by round.
#[derive(Clone, PartialEq)]
pub struct Series {
    pub name: String,
    pub unit: Unit,
    pub samples: Vec<f64>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Unit {
    Micros,
    Bytes,
    PerSecond,
}

impl Series {
    pub fn new(name: &str, unit: Unit, samples: impl IntoIterator<Item = f64>) -> Self {
        Self { name: name.into(), unit, samples: samples.into_iter().collect() }
    }

    pub fn of_bytes(name: &str, bytes: impl IntoIterator<Item = usize>) -> Self {
        Self::new(name, Unit::Bytes, bytes.into_iter().map(|it| it as f64))
    }

    pub fn spread(&self) -> Spread {
        Spread::of(self.samples.iter().copied())
    }
}

/// Times each contender once a round. A run does `operations` operations, and a sample is of one.
pub fn interleave<const N: usize>(
    rounds: usize,
    operations: usize,
    mut contenders: [Contender; N],
) -> anyhow::Result<[Series; N]> {
    let micros: [_; N] = take_turns(rounds, |turn| {
        let start = Instant::now();
        (contenders[turn].1)()?;
        Ok(start.elapsed().as_secs_f64() * 1e6 / operations as f64)
    })?;
    Ok(std::array::from_fn(|n| Series::new(contenders[n].0, Unit::Micros, micros[n].clone())))
}

/// Samples each of `N` contenders once a round, with another going first each time. A few rounds
/// before those warm them up.
pub fn take_turns<Sample, const N: usize>(
    rounds: usize,
    mut sample: impl FnMut(usize) -> anyhow::Result<Sample>,
) -> anyhow::Result<[Vec<Sample>; N]> {
    let warm_up = (rounds / 10).clamp(1, 5);
    let mut samples = std::array::from_fn(|_| Vec::new());
    for round in 0..warm_up + rounds {
        for turn in (0..N).map(|turn| (round + turn) % N) {
            let sample = sample(turn)?;
            if round >= warm_up {
                samples[turn].push(sample);
            }
        }
    }
    Ok(samples)
}

/// A median, between the 10th and the 90th percentile. Of five samples, those are the extremes.
#[derive(Clone, Copy)]
pub struct Spread {
    pub low: f64,
    pub median: f64,
    pub high: f64,
}

impl Spread {
    pub fn of(samples: impl IntoIterator<Item = f64>) -> Self {
        let mut sorted: Vec<_> = samples.into_iter().collect();
        sorted.sort_by(f64::total_cmp);
        let (last, tenth) = (sorted.len() - 1, sorted.len() / 10);
        Self { low: sorted[tenth], median: sorted[last / 2], high: sorted[last - tenth] }
    }
}

impl Unit {
    pub fn name(self) -> &'static str {
        match self {
            Self::Micros => "microseconds",
            Self::Bytes => "bytes",
            Self::PerSecond => "per_second",
        }
    }

    /// `value` for a reader, as in `2.41 ms`.
    pub fn show(self, value: f64) -> String {
        let (step, names): (f64, &[_]) = match self {
            Self::Micros => (1000.0, &[" µs", " ms", " s"]),
            Self::Bytes => (1024.0, &[" B", " KiB", " MiB"]),
            Self::PerSecond => (1.0, &["/s"]),
        };
        let power = (1..names.len()).take_while(|&it| value >= step.powi(it as i32)).count();
        number(value / step.powi(power as i32)) + names[power]
    }
}

/// With three significant digits at least.
pub fn number(value: f64) -> String {
    match value {
        999.5.. => format!("{},{:03}", value.round() as u64 / 1000, value.round() as u64 % 1000),
        99.95.. => format!("{value:.0}"),
        9.995.. => format!("{value:.1}"),
        _ => format!("{value:.2}"),
    }
}

/// Keeps `work`, and the processes that it starts, on one core. Of a shared machine's cores, one can
/// be twice as fast as another for seconds at a time.
pub fn on_one_core<T: Send>(work: impl FnOnce() -> anyhow::Result<T> + Send) -> anyhow::Result<T> {
    let pinned = || {
        // SAFETY: all zeros is an empty set of cores, and its size is given.
        let status = unsafe {
            let mut cores: libc::cpu_set_t = mem::zeroed();
            libc::CPU_SET(libc::sched_getcpu().try_into()?, &mut cores);
            libc::sched_setaffinity(0, size_of_val(&cores), &cores)
        };
        ensure!(status == 0, "cannot keep to one core: {}", io::Error::last_os_error());
        work()
    };
    thread::scope(|scope| scope.spawn(pinned).join().ok().context("the benchmark panicked")?)
}
