//! `countersign report`

mod markdown;

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Context;
use countersign_core::text::inert_json;
use countersign_gateway::tooling::START;
use countersign_review::{ReportOptions, report};
use jiff::Timestamp;

use crate::exit::Exit;
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// The configuration file, or its folder
    #[arg(long, value_name = "FILE", default_value = "countersign.toml")]
    config: PathBuf,
    /// A catalog that `review --save` wrote, for an application that describes itself
    #[arg(long, value_name = "FILE")]
    catalog: Option<PathBuf>,
    /// Also cover this role, such as one that only a policy's code names; may be repeated
    #[arg(long)]
    role: Vec<String>,
    /// The time that policies look up
    #[arg(long, value_name = "TIME", default_value_t = START)]
    at: Timestamp,
    /// Keep compiled policies there, for the next run
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
    /// Write report.md and report.json in this folder, and print neither
    #[arg(long, value_name = "DIR", conflicts_with = "json")]
    out: Option<PathBuf>,
    /// Print JSON, and not Markdown
    #[arg(long)]
    json: bool,
}

pub fn run(Args { config, catalog, role, at, cache, out, json }: Args) -> anyhow::Result<Exit> {
    let report = report(&ReportOptions { config, catalog, roles: role, at, cache })?;
    match out {
        None if json => output::json(&report)?,
        None => io::stdout().write_all(markdown::of(&report).as_bytes())?,
        Some(folder) => {
            let json = inert_json(&serde_json::to_value(&report)?) + "\n";
            for (name, text) in [("report.md", markdown::of(&report)), ("report.json", json)] {
                let path = folder.join(name);
                std::fs::create_dir_all(&folder)
                    .and_then(|()| std::fs::write(&path, text))
                    .with_context(|| format!("cannot write {}", path.display()))?;
                output::line(format!("Wrote {}", path.display()))?;
            }
        }
    }
    Ok(Exit::Fine)
}
