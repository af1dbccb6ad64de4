//! `countersign move`

use std::io::{self, Write};

use serde_json::json;

use crate::applications::Choice;
use crate::exit::Exit;
use crate::setup::Setup;

#[derive(clap::Args)]
pub struct Args {
    /// The address that the store is bound to now
    #[arg(long, value_name = "URL")]
    from: String,
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    setup: Setup,
    /// Print the new address as one line of JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(Args { from, choice, setup, json }: Args) -> anyhow::Result<Exit> {
    let address = choice.one(setup.builder()?, &mut None)?.move_store(&from).await?;
    if json {
        writeln!(io::stdout(), "{}", json!({"address": address}))?;
    } else {
        writeln!(io::stdout(), "The stored credentials will be sent to {address}")?;
    }
    Ok(Exit::Fine)
}
