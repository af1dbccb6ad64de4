//! `countersign status`

use countersign_review::Status;

use crate::exit::Exit;
use crate::output;
use crate::setup::Setup;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    setup: Setup,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(Args { setup, json }: Args) -> anyhow::Result<Exit> {
    let operator = setup.existing().await?;
    let status = operator.status().await?;
    operator.close().await;
    let status =
        status.ok_or_else(|| anyhow::anyhow!("no gateway has served from this store yet"))?;
    if json {
        output::json(&status)?;
    } else {
        print(&status)?;
    }
    Ok(if status.problem.is_some() { Exit::Denied } else { Exit::Fine })
}

fn print(Status { at, policies, problem, unbound }: &Status) -> std::io::Result<()> {
    output::line(format!("As of {at:.0}:"))?;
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
