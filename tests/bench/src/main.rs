//! Countersign's speed targets, each a ratio between contenders timed side by side.

mod benchmarks;
mod heap;
mod measure;
mod report;
mod workload;

use std::process::ExitCode;

use anyhow::bail;

const USAGE: &str = "usage: tests/bench/run [--json] [NAME...]";

/// Exits 1 when a target is missed, and 2 when a benchmark cannot be run.
fn main() -> ExitCode {
    match run() {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::from(1),
        Err(error) => {
            eprintln!("{error:#}");
            ExitCode::from(2)
        }
    }
}

fn run() -> anyhow::Result<bool> {
    let (json, names): (Vec<_>, Vec<_>) =
        std::env::args().skip(1).partition(|argument| argument == "--json");
    let known: Vec<_> = benchmarks::ALL.iter().map(|(name, _)| *name).collect();
    if names.iter().any(|name| !known.contains(&name.as_str())) {
        bail!("{USAGE}\nbenchmarks: {}", known.join(", "));
    }

    let mut ratios = Vec::new();
    for (name, benchmark) in benchmarks::ALL {
        if names.is_empty() || names.iter().any(|chosen| chosen == name) {
            eprintln!("measuring {name}");
            ratios.extend(benchmark()?);
        }
    }
    println!("{}", if json.is_empty() { report::table(&ratios) } else { report::json(&ratios) });
    Ok(ratios.iter().all(measure::Ratio::is_met))
}
