//! `countersign policy rollback`

use countersign_core::serial::SignedVersion;
use countersign_review::OpenOperator;
use serde_json::json;

use crate::exit::Exit;
use crate::output;
use crate::setup::{Setup, TrustedKeys};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    setup: Setup,
    #[command(flatten)]
    keys: TrustedKeys,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(Args { setup, keys, json }: Args) -> anyhow::Result<Exit> {
    let operator = keys.apply(setup.builder()?)?.existing_operator().await?;
    let versions = operator.roll_back_signatures().await;
    operator.close().await;
    let versions = versions?;
    if json {
        output::json(&json!({"rolled_back": versions}))?;
        return Ok(Exit::Fine);
    }
    for SignedVersion { place, name, serial, .. } in &versions {
        output::line(match serial {
            0 => format!("Rolled back, and logged: the {place} has no serial."),
            _ => format!("Rolled back, and logged: the {place} is `{name}` serial {serial}."),
        })?;
    }
    output::line(match versions.is_empty() {
        true => "The store accepts these files already, so nothing was changed.",
        false => "Now start each gateway, or send it SIGHUP.",
    })?;
    Ok(Exit::Fine)
}
