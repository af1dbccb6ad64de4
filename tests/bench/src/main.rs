//! Countersign's speed targets, each a ratio between contenders measured side by side.

mod benchmarks;
mod chart;
mod heap;
mod load;
mod measure;
mod programs;
mod publish;
mod report;
mod site;
mod workload;

use std::process::ExitCode;
use std::time::Instant;

use anyhow::bail;

use self::report::Report;

const USAGE: &str = "usage: tests/bench/run [--json] [--publish] [NAME...]";

/// Exits 1 when a target is missed, and 2 when a benchmark cannot be run.
fn main() -> ExitCode {
    run().unwrap_or_else(|error| {
        eprintln!("{error:#}");
        ExitCode::from(2)
    })
}

fn run() -> anyhow::Result<ExitCode> {
    let mut names: Vec<_> = std::env::args().skip(1).collect();
    let mut flag = |flag: &str| names.extract_if(.., |it| it == flag).count() > 0;
    let (json, publish) = (flag("--json"), flag("--publish"));
    let known: Vec<_> = benchmarks::ALL.iter().map(|(name, _)| *name).collect();
    if names.iter().any(|name| !known.contains(&name.as_str())) {
        bail!("{USAGE}\nbenchmarks: {}", known.join(", "));
    }

    let (mut reports, mut failed) = (Vec::new(), Vec::new());
    for &(name, benchmark) in benchmarks::ALL {
        if !names.is_empty() && !names.iter().any(|chosen| chosen == name) {
            continue;
        }
        eprintln!("\n== {name}");
        let (mut report, start) = (Report::default(), Instant::now());
        match benchmark(&mut report) {
            Ok(()) if report.is_empty() => {}
            Ok(()) => {
                eprintln!("measured in {:.0?}", start.elapsed());
                if !json {
                    print!("{}", report.table());
                }
                reports.push((name, report));
            }
            // The others' minutes are not lost with it.
            Err(error) => {
                eprintln!("{error:#}");
                failed.push(name);
            }
        }
    }

    if json {
        println!("{}", report::json(reports.iter().map(|(_, report)| report)));
    }
    if publish {
        publish::write(&reports)?;
    }
    if !failed.is_empty() {
        bail!("could not be run: {}", failed.join(", "));
    }
    Ok(ExitCode::from(u8::from(!reports.iter().all(|(_, report)| report.is_met()))))
}
