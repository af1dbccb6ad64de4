//! The benchmarks.
//!
//! To add one, write a function that measures with [`crate::measure`] and fills in a [`Report`], name
//! it below, and give it a place in `docs/performance.md`. `scenario.rs` is a short example.

mod ageing;
mod card;
mod conversation;
mod decisions;
mod gateway;
mod hook;
mod import;
mod languages;
mod listing;
mod read_memory;
mod review;
mod row_filter;
mod scenario;
mod whole_list;

use crate::report::Report;

type Benchmark = fn(&mut Report) -> anyhow::Result<()>;

pub const ALL: &[(&str, Benchmark)] = &[
    ("decisions", decisions::run),
    ("isolation", decisions::run_isolation),
    ("gateway", gateway::run),
    ("start", gateway::run_start),
    ("budgets", conversation::run_budgets),
    ("memory", ageing::run_memory),
    ("full_store", ageing::run_full_store),
    ("card_sqlite", card::run_sqlite),
    ("card_postgres", card::run_postgres),
    ("hook", hook::run),
    ("import", import::run),
    ("read_memory", read_memory::run),
    ("whole_list", whole_list::run),
    ("row_filter", row_filter::run),
    ("scenario", scenario::run),
    ("second_run", scenario::run_second),
    ("listing", listing::run),
    ("search", conversation::run_search),
    ("plan", conversation::run_plan),
    ("diff", review::run_diff),
    ("replay", review::run_replay),
    ("languages", languages::run),
];
