//! One file for each benchmark.

mod hook;
mod import;
mod isolation;
mod languages;
mod listing;
mod read_memory;
mod scenario;

use crate::measure::Ratio;

type Benchmark = fn() -> anyhow::Result<Vec<Ratio>>;

pub const ALL: &[(&str, Benchmark)] = &[
    ("hook", hook::run),
    ("import", import::run),
    ("isolation", isolation::run),
    ("languages", languages::run),
    ("listing", listing::run),
    ("read_memory", read_memory::run),
    ("scenario", scenario::run),
];
