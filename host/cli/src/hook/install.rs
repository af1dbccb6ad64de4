//! `countersign hook install`

use std::io::{self, Write};
use std::path::PathBuf;

use countersign_hook as hook;
use countersign_hook::Agent;
use serde_json::json;

use super::{Places, agents};
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// The agent that is to call the hook
    #[arg(long, value_parser = agents())]
    agent: Agent,
    /// The agent's settings file, such as a project's [default: your own]
    #[arg(long, value_name = "FILE")]
    file: Option<PathBuf>,
    #[command(flatten)]
    places: Places,
    /// Write nothing, and print the file as it would be
    #[arg(long)]
    dry_run: bool,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(
    Args { agent, file, places, dry_run, json }: Args,
    words: &[&str],
) -> anyhow::Result<()> {
    let installation = hook::install(agent, words, &places.into(), file.as_deref())?;
    if installation.changed && !dry_run {
        installation.save()?;
    }
    let path = installation.path.display();
    if json {
        let mut report = json!(installation);
        if dry_run {
            report["text"] = json!(installation.text);
        }
        output::json(&report)?;
    } else if dry_run {
        writeln!(io::stderr(), "{path} would be:")?;
        writeln!(io::stdout(), "{}", installation.text.trim_end())?;
    } else if installation.changed {
        output::line(format!("{path} now calls: {}", installation.command))?;
        output::line(match agent {
            Agent::Codex => "Codex skips a new or changed hook until you trust it in /hooks.",
            _ => "Start the agent again for it to take effect.",
        })?;
    } else {
        output::line(format!("{path} already calls: {}", installation.command))?;
    }
    Ok(())
}
