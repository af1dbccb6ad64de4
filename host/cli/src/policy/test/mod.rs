//! `countersign policy test`

mod junit;
mod mutate;
mod serve;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, bail};
use countersign_core::text::one_line;
use countersign_gateway::harness::{Harness, Policy, Report};
use countersign_gateway::tooling::{MutationReport, Suite, SuiteReport};
use serde::Serialize;
use serde_json::{Map, Value};

use crate::exit::Exit;
use crate::{logs, output};

#[derive(clap::Args)]
pub struct Args {
    /// A scenario, a folder of them, or a policy's or a set-up's folder with `scenarios` in it
    path: PathBuf,
    /// Run only the scenarios whose name contains this
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// Report as JSON
    #[arg(long)]
    json: bool,
    /// Also write the report as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Exit 1 unless every rule fired, apart from those of built-in policies
    #[arg(long)]
    coverage: bool,
    /// Loosen each setting in turn and take out each policy; exit 1 unless a scenario fails each time
    #[arg(long)]
    mutate: bool,
    /// Run this component in the place of the policy NAME, or of the one that is not built in
    #[arg(long, value_name = "[NAME=]PATH")]
    replace: Option<String>,
    /// One of that component's limits, as in memory_bytes=67108864
    #[arg(long, value_name = "KEY=N", requires = "replace", value_parser = limit)]
    limit: Vec<(String, u64)>,
    /// Keep compiled policies in this folder, for the next run [default: COUNTERSIGN_CACHE, or
    /// else your own cache folder]
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
    /// Compile every policy, and keep none
    #[arg(long, conflicts_with = "cache")]
    no_cache: bool,
    /// Keep one scenario open on a free loopback port: print its address and tokens as JSON, and
    /// take steps as JSON lines on stdin
    #[arg(long, conflicts_with_all = ["junit", "coverage", "mutate"])]
    serve: bool,
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    // Policy faults are not logged: they are in the report, and often expected.
    logs::start(if args.serve {
        "warn"
    } else {
        "off,countersign_sandbox=warn,countersign_gateway::harness::cache=warn"
    });
    // Written first, so that a killed run does not leave an earlier report in place.
    args.write_junit(|| junit::of_error("the run did not finish"))?;
    let ended = test(&args).await;
    if let Err(error) = &ended {
        // Ignore a failure to write the report, since the run's own error matters more.
        let _ = args.write_junit(|| junit::of_error(&format!("{error:#}")));
    }
    ended
}

async fn test(args: &Args) -> anyhow::Result<Exit> {
    let suite = args.suite()?;
    let harness = match &args.cache {
        Some(folder) => Harness::with_cache(folder)?,
        None if args.no_cache => Harness::without_cache()?,
        None => Harness::new()?,
    };
    if args.serve {
        let [scenario] = suite.scenarios() else {
            bail!("--serve takes one scenario, and there are {}", suite.scenarios().len());
        };
        return serve::run(&harness, scenario).await;
    }

    // Write errors are ignored here. If stdout is closed, printing the summary reports it.
    let progress = |report: &Report| drop((!args.json).then(|| print_scenario(report)));
    let report = suite.clone().run(&harness, progress).await?;
    let missed = if args.coverage { report.coverage.missed() } else { Vec::new() };
    if !args.json {
        print_summary(&report, &missed)?;
    }
    let mutated = match args.mutate {
        true => mutate::run(&suite, &report, &harness).await.map(Some),
        false => Ok(None),
    };
    if args.json {
        let mutation = mutated.as_ref().ok().and_then(Option::as_ref);
        output::json(&Json { report: &report, mutation })?;
    }
    let mutation = mutated?;
    mutation.iter().filter(|_| !args.json).try_for_each(mutate::print)?;
    args.write_junit(|| junit::of(&report, args.coverage.then_some(&missed), mutation.as_ref()))?;
    let has_passed =
        report.failed == 0 && missed.is_empty() && mutation.is_none_or(|it| it.survived == 0);
    Ok(if has_passed { Exit::Fine } else { Exit::Denied })
}

#[derive(Serialize)]
struct Json<'a> {
    #[serde(flatten)]
    report: &'a SuiteReport,
    #[serde(skip_serializing_if = "Option::is_none")]
    mutation: Option<&'a MutationReport>,
}

impl Args {
    fn write_junit(&self, report: impl FnOnce() -> String) -> anyhow::Result<()> {
        let Some(path) = &self.junit else { return Ok(()) };
        std::fs::write(path, report()).with_context(|| format!("cannot write {}", path.display()))
    }

    fn suite(&self) -> anyhow::Result<Suite> {
        let mut suite = Suite::load(&self.path)?;
        if self.replace.is_none() {
            suite.must_load_its_policy()?;
        }
        if self.mutate {
            suite.must_load_its_set_up()?;
        }
        if let Some(text) = &self.filter {
            suite = suite.filter(text)?;
        }
        let Some(replace) = &self.replace else { return Ok(suite) };
        let named = replace.split_once('=').filter(|_| !Path::new(replace).exists());
        let (name, path) =
            named.map_or((None, replace.as_str()), |(name, path)| (Some(name), path));
        let limits = self.limit.iter().map(|(key, value)| (key.clone(), Value::from(*value)));
        Ok(suite.replace(name, Policy::at(path).limits(Map::from_iter(limits).into()))?)
    }
}

fn limit(text: &str) -> Result<(String, u64), &'static str> {
    let pair = text.split_once('=');
    let pair = pair.and_then(|(key, it)| Some((key.into(), it.replace('_', "").parse().ok()?)));
    pair.ok_or("write a limit's name and a whole number, as in fuel=50000000")
}

fn print_scenario(report: &Report) -> io::Result<()> {
    let mark = if report.passed { "ok    " } else { "FAILED" };
    let steps = output::count(report.steps.len() as u64, "step", "steps");
    output::line(format!("{mark} {} ({steps})", report.name))
}

fn print_summary(report: &SuiteReport, missed: &[String]) -> io::Result<()> {
    let mut out = io::stdout().lock();
    writeln!(out)?;
    report.scenarios.iter().try_for_each(|failures| write!(out, "{failures}"))?;
    writeln!(out, "{}", report.coverage)?;
    write!(out, "{} passed, {} failed", report.passed, report.failed)?;
    match missed {
        [] => writeln!(out),
        _ => writeln!(out, "; never fired: {}", one_line(&missed.join(", "))),
    }
}
