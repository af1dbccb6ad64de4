//! `countersign policy keygen`

use std::path::PathBuf;

use countersign_policy::PrivateKey;
use serde_json::json;

use crate::exit::Exit;
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// Where the private key goes. The public one goes to FILE.pub. Neither may exist
    file: PathBuf,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let key = PrivateKey::create(&args.file)?;
    let public = key.public()?;
    if args.json {
        output::json(&json!({"key": public}))?;
        return Ok(Exit::Fine);
    }
    let files =
        format!("{}, which is secret, and {}", args.file.display(), key.public_file().display());
    let keys = format!("keys = [\"{public}\"]");
    [&format!("Wrote {files}. To require its signature, configure:"), "", "[trust]", &keys]
        .into_iter()
        .try_for_each(output::line)?;
    Ok(Exit::Fine)
}
