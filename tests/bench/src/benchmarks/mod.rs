//! One file for each benchmark.

mod hook;
mod import;
mod isolation;
mod languages;
mod listing;
mod read_memory;
mod review;
mod scenario;

use crate::measure::Ratio;

type Benchmark = fn() -> anyhow::Result<Vec<Ratio>>;

pub const ALL: &[(&str, Benchmark)] = &[
    ("diff", review::run_diff),
    ("hook", hook::run),
    ("import", import::run),
    ("isolation", isolation::run),
    ("languages", languages::run),
    ("listing", listing::run),
    ("read_memory", read_memory::run),
    ("replay", review::run_replay),
    ("scenario", scenario::run),
];
