//! `countersign status`

use countersign_review::{Backlog, OpenOperator, Status, StoreSize};
use indicatif::HumanBytes;
use serde::Serialize;

use crate::applications::Choice;
use crate::exit::Exit;
use crate::output;
use crate::setup::Setup;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    setup: Setup,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report<'a> {
    #[serde(flatten)]
    status: &'a Status,
    writes_stopped: bool,
    store: StoreSize,
    notices: Backlog,
    retention_days: Option<u16>,
}

pub async fn run(Args { choice, setup, json }: Args) -> anyhow::Result<Exit> {
    let operator = choice.any(setup.builder()?)?.existing_operator().await?;
    let status = operator.status().await?;
    let (store, retention_days) = (operator.store_size().await?, operator.retention_days());
    let writes_stopped = operator.are_writes_stopped().await?;
    let notices = operator.notices().await?;
    operator.close().await;
    let status =
        status.ok_or_else(|| anyhow::anyhow!("no gateway has served from this store yet"))?;
    if json {
        output::json(&Report { status: &status, writes_stopped, store, notices, retention_days })?;
    } else {
        print(&status)?;
        print_size(&store, retention_days)?;
        print_notices(&notices)?;
        if writes_stopped {
            output::line("All writes are stopped, until `countersign resume-writes`.")?;
        }
    }
    Ok(if status.problem.is_some() { Exit::Denied } else { Exit::Fine })
}

fn print(Status { at, policies, problem, unbound }: &Status) -> std::io::Result<()> {
    output::line(format!("Policies, as loaded at {at:.0}:"))?;
    for policy in policies {
        output::line(format!(
            "{} ({})",
            policy.name,
            if policy.monitor { "monitored" } else { "in force" }
        ))?;
        output::line(format!("  component {}", policy.component))?;
        output::line(format!("  settings  {}", policy.settings))?;
    }
    if policies.is_empty() {
        output::line("No policy is loaded, so nothing is offered.")?;
    }
    for line in unbound {
        output::line(format!("A restriction names nothing: {line}"))?;
    }
    problem.iter().filter(|it| !unbound.contains(it)).try_for_each(|problem| {
        output::line(format!("The files on disk were not loaded: {problem}"))
    })
}

fn print_notices(Backlog { undelivered, dropped, error }: &Backlog) -> std::io::Result<()> {
    if *undelivered > 0 {
        let notices = output::count(*undelivered, "notice is", "notices are");
        output::line(format!("{notices} not delivered yet."))?;
    }
    if *dropped > 0 {
        let notices = output::count(*dropped, "notice was", "notices were");
        output::line(format!("{notices} given up."))?;
    }
    error.iter().try_for_each(|error| output::line(format!("A notice last failed with: {error}")))
}

fn print_size(size: &StoreSize, retention_days: Option<u16>) -> std::io::Result<()> {
    let entries = output::count(size.entries, "log entry", "log entries");
    let cards = output::count(size.cards, "card", "cards");
    output::line(format!(
        "The store now takes {}, with {entries} and {cards}.",
        HumanBytes(size.bytes)
    ))?;
    output::line(match retention_days {
        Some(days) => format!("They are kept for {}.", output::count(days.into(), "day", "days")),
        None => "Nothing is pruned on a schedule, since `retention_days` is not set.".into(),
    })
}
