//! One file for each benchmark.

mod isolation;

use crate::measure::Ratio;

type Benchmark = fn() -> anyhow::Result<Vec<Ratio>>;

pub const ALL: &[(&str, Benchmark)] = &[("isolation", isolation::run)];
