//! `countersign policy verify`

use std::path::PathBuf;

use countersign_policy::PublicKey;
use miette::Diagnostic;
use serde::Serialize;

use super::shipment::BundleArgs;
use super::sign;
use crate::exit::Exit;
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// A public key that you trust, as `ed25519:…` or its file. Of several, one is enough
    #[arg(long, required = true)]
    key: Vec<PathBuf>,
    #[command(flatten)]
    shipment: BundleArgs,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Report<Details> {
    verified: bool,
    #[serde(flatten)]
    details: Details,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let keys = args.key.iter().map(|key| PublicKey::find(key)).collect::<Result<Vec<_>, _>>()?;
    let named = args.shipment.policy.clone();
    let outcome = match args.shipment.set_up()? {
        Some(config) => config.verify(&keys)?,
        None => {
            let (workbench, shipment) = args.shipment.open()?;
            workbench.verify(&shipment, &keys)?
        }
    };
    match &outcome {
        Ok(details) if args.json => output::json(&Report { verified: true, details })?,
        Err(details) if args.json => output::json(&Report { verified: false, details })?,
        Ok(signed) => sign::print("Verified", signed)?,
        Err(why) => {
            output::line(format!("{} {why}", named.display()))?;
            why.help().map_or(Ok(()), |help| output::line(format!("  help: {help}")))?;
        }
    }
    Ok(if outcome.is_ok() { Exit::Fine } else { Exit::Denied })
}
