//! `countersign audit monitor`

use super::Filter;
use super::replay::{in_words, print_unexamined};
use crate::exit::Exit;
use crate::output::{self, Progress, count};
use crate::setup::Log;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    setup: Log,
    /// Report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filter: Filter,
}

pub async fn run(Args { setup, json, filter }: Args) -> anyhow::Result<Exit> {
    let operator = setup.existing().await?;
    let report = operator.monitor_report(filter.into(), &Progress::of("entries").report()).await?;
    operator.close().await;
    if json {
        output::json(&report)?;
    } else {
        for line in &report.differences {
            let (what, entries) =
                (in_words(&line.difference), count(line.entries, "entry", "entries"));
            let there = line.application.as_ref().map(|it| format!(" in {it}")).unwrap_or_default();
            output::line(format!(
                "{}{there}: {what} ({entries}, the latest {})",
                line.policy, line.latest
            ))?;
        }
        let differences = count(report.differences.len() as u64, "difference", "differences");
        output::line(format!(
            "{differences} in {} with a monitored policy.",
            count(report.entries, "entry", "entries")
        ))?;
        print_unexamined(report.unexamined.iter().map(String::as_str))?;
    }
    let is_clear = report.differences.is_empty() && report.unexamined.is_empty();
    Ok(if is_clear { Exit::Fine } else { Exit::Denied })
}
