//! One file for each benchmark.

mod import;
mod isolation;
mod listing;
mod read_memory;

use crate::measure::Ratio;

type Benchmark = fn() -> anyhow::Result<Vec<Ratio>>;

pub const ALL: &[(&str, Benchmark)] = &[
    ("import", import::run),
    ("isolation", isolation::run),
    ("listing", listing::run),
    ("read_memory", read_memory::run),
];
