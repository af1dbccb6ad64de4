//! `countersign policy repin`

use std::path::PathBuf;

use countersign_policy::renew_pin;
use serde_json::json;

use crate::exit::Exit;
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// The built-in policy
    name: String,
    /// The gateway's or the hook's configuration file, which is rewritten
    #[arg(long, value_name = "FILE", default_value = "countersign.toml")]
    config: PathBuf,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(Args { name, config, json }: Args) -> anyhow::Result<Exit> {
    let digest = renew_pin(&config, &name)?;
    if json {
        output::json(&json!({"digest": digest}))?;
    } else {
        output::line(format!("{} pins `{name}` to {digest}.", config.display()))?;
    }
    Ok(Exit::Fine)
}
