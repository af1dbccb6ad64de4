//! What a scenario costs in the harness, against starting a gateway anew for it, and what the
//! cache of compiled policies saves `policy test`.

use std::path::Path;
use std::process::Command;

use anyhow::ensure;
use countersign_gateway::harness::{Harness, Scenario};

use crate::measure::interleave;
use crate::programs::{countersign, in_repository, output};
use crate::report::{Report, Target};

/// Five steps under two policies: a refusal, two cards, a confirmed write and a read.
const SCENARIO: &str = "../../examples/refund-policy/scenarios/limit.toml";
/// The examples that have scenarios.
const EXAMPLES: [&str; 4] =
    ["examples/refund-policy", "examples/git-policy", "examples/prefect", "examples/ci/shop"];
const ROUNDS: usize = 21;

pub fn run(report: &mut Report) -> anyhow::Result<()> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(SCENARIO);
    let runtime = tokio::runtime::Runtime::new()?;
    let folder = tempfile::tempdir()?;
    let cache = folder.path().join("cache");
    let play = |harness: &Harness| {
        let report = runtime.block_on(harness.run(&Scenario::load(&path)?))?;
        ensure!(report.passed && report.steps.len() == 5, "the scenario has changed\n{report}");
        Ok(())
    };

    let shared = Harness::without_cache()?;
    let [compiled, anew, cached] = interleave(
        ROUNDS,
        1,
        [
            ("With its policies compiled", &mut || play(&shared)),
            ("With a gateway started anew", &mut || play(&Harness::without_cache()?)),
            ("Anew, with a cache on disk", &mut || play(&Harness::with_cache(&cache)?)),
        ],
    )?;
    report.ratio("scenario_over_restart", &compiled, &anew, Target::AtMost(0.2));
    report.ratio("scenario_over_cached_restart", &compiled, &cached, Target::None);
    Ok(())
}

pub fn run_second(report: &mut Report) -> anyhow::Result<()> {
    let (binary, folder) = (countersign()?, tempfile::tempdir()?);
    // With no flag and no variable, as a developer runs it, but in a cache home of its own.
    let test = |cache_home: &Path| -> anyhow::Result<()> {
        for example in EXAMPLES {
            let mut command = Command::new(&binary);
            command.args(["policy", "test"]).arg(in_repository(example));
            output(command.env_remove("COUNTERSIGN_CACHE").env("XDG_CACHE_HOME", cache_home))?;
        }
        Ok(())
    };

    let filled = folder.path().join("filled");
    test(&filled)?;
    let mut cold_runs = 0;
    let mut run_cold = || {
        cold_runs += 1;
        test(&folder.path().join(format!("empty-{cold_runs}")))
    };
    let [second, cold] = interleave(
        ROUNDS,
        1,
        [("A second run", &mut || test(&filled)), ("A cold run", &mut run_cold)],
    )?;
    report.ratio("second_run_over_cold", &second, &cold, Target::AtMost(0.333));
    Ok(())
}
