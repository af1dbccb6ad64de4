//! `countersign audit replay`

use std::path::PathBuf;

use countersign_gateway::tooling::{Difference, Finding, PolicyChoice, Replayed};
use serde::Serialize;
use serde_json::json;

use super::Filter;
use crate::exit::Exit;
use crate::output::{self, Progress};
use crate::setup::Log;

#[derive(clap::Args)]
pub struct Args {
    /// A candidate: a component, a policy's folder or a built-in name. It takes the place of the
    /// recorded policy with its name, and otherwise stands beside those recorded
    #[arg(long)]
    policy: Option<PathBuf>,
    /// The candidate's settings
    #[arg(long, value_name = "FILE", requires = "policy")]
    settings: Option<PathBuf>,
    /// The candidate's name [default: that of its file or folder]
    #[arg(long, requires = "policy")]
    name: Option<String>,
    #[command(flatten)]
    setup: Log,
    /// Print one line of JSON for each finding, and last one with the counts
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filter: Filter,
}

pub async fn run(
    Args { policy, settings, name, setup, json, filter }: Args,
) -> anyhow::Result<Exit> {
    let operator = setup.existing().await?;
    let candidate = policy.map(|source| PolicyChoice { source, settings, name });
    let (progress, mut printed) = (Progress::of("entries"), Ok(()));
    let found = |seq, finding| {
        if printed.is_ok() {
            printed = progress.above(|| print(seq, finding, json));
        }
    };
    let counts =
        operator.replay(filter.into(), candidate.as_ref(), &progress.report(), found).await?;
    drop(progress);
    operator.close().await;
    printed?;

    let Replayed { same, differ, erased, unreplayable } = counts;
    if json {
        output::json(&json!({"counts": counts}))?;
    } else {
        output::line(format!(
            "{same} the same, {differ} different, {erased} erased, {unreplayable} not replayable."
        ))?;
    }
    Ok(if differ + unreplayable > 0 { Exit::Denied } else { Exit::Fine })
}

fn print(seq: i64, finding: Finding, json: bool) -> anyhow::Result<()> {
    #[derive(Serialize)]
    struct Line {
        seq: i64,
        #[serde(flatten)]
        finding: Finding,
    }
    let lines = match finding {
        finding if json => return output::json(&Line { seq, finding }),
        Finding::Erased => vec!["erased".into()],
        Finding::Unreplayable { cause } => vec![cause],
        Finding::Differs { differences } => differences.iter().map(in_words).collect(),
    };
    Ok(lines.iter().try_for_each(|line| output::line(format!("entry {seq}: {line}")))?)
}

pub fn in_words(Difference { about, was, would_be }: &Difference) -> String {
    format!("{about} was `{was}`, and would be `{would_be}`")
}
