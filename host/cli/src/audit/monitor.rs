//! `countersign audit monitor`

use serde_json::json;

use super::Filter;
use super::replay::in_words;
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
    let (lines, asked) =
        operator.monitor_report(filter.into(), &Progress::of("entries").report()).await?;
    operator.close().await;
    if json {
        output::json(&json!({"entries": asked, "differences": lines}))?;
    } else {
        for line in &lines {
            let (what, entries) =
                (in_words(&line.difference), count(line.entries, "entry", "entries"));
            output::line(format!(
                "{}: {what} ({entries}, the latest {})",
                line.policy, line.latest
            ))?;
        }
        let differences = count(lines.len() as u64, "difference", "differences");
        output::line(format!(
            "{differences} in {} with a monitored policy.",
            count(asked, "entry", "entries")
        ))?;
    }
    Ok(if lines.is_empty() { Exit::Fine } else { Exit::Denied })
}
