//! `countersign report`

mod markdown;

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Context;
use countersign_core::text::inert_json;
use countersign_gateway::Config;
use countersign_gateway::tooling::START;
use countersign_review::{ReportOptions, report};
use jiff::Timestamp;
use serde_json::{Map, Value, json};

use crate::applications::{self, Choice};
use crate::exit::Exit;
use crate::output;
use crate::setup::DEFAULT_CONFIG;

#[derive(clap::Args)]
pub struct Args {
    /// The configuration file, or its folder
    #[arg(long, value_name = "FILE", default_value = "countersign.toml")]
    config: PathBuf,
    #[command(flatten)]
    choice: Choice,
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

pub fn run(
    Args { config, choice, catalog, role, at, cache, out, json }: Args,
) -> anyhow::Result<Exit> {
    let path = if config.is_dir() { config.join(DEFAULT_CONFIG) } else { config };
    let config = choice.among(Config::load(path)?)?;
    if catalog.is_some() {
        config.require_one("--application")?;
    }
    let options = ReportOptions { config, catalog, roles: role, at, cache };
    let (markdown, in_json, exit) = match options.config.has_several() {
        true => of_each(&options),
        false => {
            let report = report(&options)?;
            (
                markdown::of(options.config.name(), &report),
                serde_json::to_value(&report)?,
                Exit::Fine,
            )
        }
    };
    match out {
        None if json => output::json(&in_json)?,
        None => io::stdout().write_all(markdown.as_bytes())?,
        Some(folder) => {
            let json = inert_json(&in_json) + "\n";
            for (name, text) in [("report.md", markdown), ("report.json", json)] {
                let path = folder.join(name);
                std::fs::create_dir_all(&folder)
                    .and_then(|()| std::fs::write(&path, text))
                    .with_context(|| format!("cannot write {}", path.display()))?;
                output::line(format!("Wrote {}", path.display()))?;
            }
        }
    }
    Ok(exit)
}

/// The reports on several applications, as Markdown and as JSON. One that fails says so.
fn of_each(options: &ReportOptions) -> (String, Value, Exit) {
    let (mut pages, mut all, mut worst) = (Vec::new(), Map::new(), Exit::Fine);
    for config in options.config.applications() {
        let options = ReportOptions { config, ..options.clone() };
        let (name, made) = (options.config.name(), report(&options).map_err(Into::into));
        all.insert(name.unwrap_or_default().into(), applications::in_json(&made));
        pages.push(match made {
            Ok(report) => markdown::of(name, &report),
            Err(error) => {
                worst = worst.max(applications::failed(name.unwrap_or_default(), &error));
                markdown::of_error(name, &error)
            }
        });
    }
    (pages.join("\n"), json!({"applications": all}), worst)
}
