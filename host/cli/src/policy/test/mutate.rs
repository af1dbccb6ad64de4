//! `countersign policy test --mutate`

use std::io;

use anyhow::bail;
use countersign_gateway::harness::Harness;
use countersign_gateway::tooling::{MutantStatus, MutationReport, Suite, SuiteReport};

use crate::output::{self, Progress};

/// Mutates the policies of `suite`, whose run with no mutant gave `baseline`.
pub async fn run(
    suite: &Suite,
    baseline: &SuiteReport,
    harness: &Harness,
) -> anyhow::Result<MutationReport> {
    if baseline.failed > 0 {
        let failed = output::count(baseline.failed as u64, "scenario fails", "scenarios fail");
        bail!("nothing was mutated, since {failed} with no mutant");
    }
    Ok(suite.mutate(harness, Progress::of("mutants").report()).await?)
}

pub fn print(report: &MutationReport) -> io::Result<()> {
    for (status, title) in [
        (MutantStatus::Invalid, "Not counted, since they do not load"),
        (MutantStatus::Survived, "No scenario noticed"),
    ] {
        let mut mutants = report.mutants.iter().filter(|it| it.status == status).peekable();
        if mutants.peek().is_some() {
            output::line("")?;
            output::line(title)?;
        }
        for it in mutants {
            output::line(format!("  {} {}: {}", it.policy, it.setting, it.change))?;
            it.detail.iter().try_for_each(|detail| output::line(format!("    {detail}")))?;
            if status == MutantStatus::Survived {
                output::line(format!("    tried in {}", it.scenarios.join(", ")))?;
            }
        }
    }
    output::line("")?;
    output::line(format!(
        "{} caught, {} survived, {} skipped as equal or invalid",
        output::count(report.caught as u64, "mutant", "mutants"),
        report.survived,
        report.skipped,
    ))
}
