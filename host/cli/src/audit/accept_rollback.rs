//! `countersign audit accept-rollback`

use serde_json::json;

use crate::exit::Exit;
use crate::output::{self, Progress};
use crate::setup::Log;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    setup: Log,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(Args { setup, json }: Args) -> anyhow::Result<Exit> {
    let operator = setup.existing().await?;
    let accepted = operator.accept_rollback(&Progress::of("entries").report()).await;
    operator.close().await;
    let accepted = accepted?;
    if json {
        output::json(&json!({"accepted": accepted}))?;
    } else {
        output::line(format!("Accepted, and logged: {accepted}."))?;
        output::line(
            "Repeat any erasure since the backup, and any removal, switch or passkey that is not in the log.",
        )?;
    }
    Ok(Exit::Fine)
}
