//! `countersign review`

use std::path::PathBuf;

use anyhow::Context;
use countersign_review::{Drift, drift};
use serde::Serialize;
use serde_json::json;

use crate::applications::{Findings, cover};
use crate::exit::Exit;
use crate::output;
use crate::subject::Subject;

#[derive(clap::Args)]
pub struct Args {
    /// A reviewer's copy of the list, as `reviewed = [...]` [default: the policy's own settings]
    #[arg(long, value_name = "FILE")]
    list: Option<PathBuf>,
    /// Save the catalog there, with --person's facts, and check nothing
    #[arg(long, value_name = "FILE", conflicts_with_all = ["list", "catalog"])]
    save: Option<PathBuf>,
    #[command(flatten)]
    subject: Subject,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(Args { list, save, subject, json }: Args) -> anyhow::Result<Exit> {
    let builder = subject.choice.any(subject.builder().await?)?;
    if list.is_some() || save.is_some() || subject.catalog.is_some() {
        builder.config.require_one("--application")?;
    }
    if let Some(path) = save {
        let context = subject.context(builder).await?;
        let text = serde_json::to_string_pretty(&context.survey)? + "\n";
        std::fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
        if json {
            output::json(&json!({"saved": path}))?;
        } else {
            output::line(format!("Saved the catalog in {}", path.display()))?;
        }
        return Ok(Exit::Fine);
    }
    let examine = async |own| {
        let context = subject.context(own).await?;
        Ok(Report { lists: drift(&context, list.as_deref()).await? })
    };
    cover(builder, json, examine).await
}

#[derive(Serialize)]
struct Report {
    lists: Vec<Drift>,
}

impl Findings for Report {
    fn print(&self) -> std::io::Result<()> {
        self.lists.iter().try_for_each(print)
    }

    fn exit(self) -> anyhow::Result<Exit> {
        Ok(if self.lists.iter().all(Drift::is_none) { Exit::Fine } else { Exit::Denied })
    }
}

fn print(drift: &Drift) -> std::io::Result<()> {
    let in_force =
        if drift.served { "the list that the gateway last loaded" } else { "the configured list" };
    let findings = [
        (&drift.unreviewed, "could run, but is not on the list".into()),
        (&drift.stale, "is on the list, but no longer exists".into()),
        (&drift.only_in_file, format!("is in the file, but not in {in_force}")),
        (&drift.only_in_force, format!("is in {in_force}, but not in the file")),
    ];
    for (names, finding) in findings {
        names
            .iter()
            .try_for_each(|name| output::line(format!("{}: {name} {finding}", drift.policy)))?;
    }
    if drift.is_none() {
        output::line(format!("{}: the reviewed list fits the catalog", drift.policy))?;
    }
    Ok(())
}
