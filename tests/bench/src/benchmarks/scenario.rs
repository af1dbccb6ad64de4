//! What a scenario costs in the harness, against starting a gateway anew for it.

use std::path::Path;

use anyhow::ensure;
use countersign_gateway::harness::{Harness, Scenario};

use crate::measure::interleave;
use crate::report::{Report, Target};

/// Five steps under two policies: a refusal, two cards, a confirmed write and a read.
const SCENARIO: &str = "../../examples/refund-policy/scenarios/limit.toml";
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

    let shared = Harness::new()?;
    let [compiled, anew, cached] = interleave(
        ROUNDS,
        1,
        [
            ("With its policies compiled", &mut || play(&shared)),
            ("With a gateway started anew", &mut || play(&Harness::new()?)),
            ("Anew, with a cache on disk", &mut || play(&Harness::with_cache(&cache)?)),
        ],
    )?;
    report.ratio("scenario_over_restart", &compiled, &anew, Target::AtMost(0.2));
    report.ratio("scenario_over_cached_restart", &compiled, &cached, Target::None);
    Ok(())
}
