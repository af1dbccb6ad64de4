//! `countersign policy sign`

use std::io;
use std::path::PathBuf;

use countersign_policy::PrivateKey;
use countersign_toolchain::Signed;

use super::shipment::BundleArgs;
use crate::exit::Exit;
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// The private key, from `policy keygen`
    #[arg(long, value_name = "FILE")]
    key: PathBuf,
    #[command(flatten)]
    shipment: BundleArgs,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let key = PrivateKey::read(&args.key)?;
    let (workbench, shipment) = args.shipment.open()?;
    let signed = workbench.sign(&shipment, &key)?;
    match args.json {
        true => output::json(&signed)?,
        false => print("Signed", &signed)?,
    }
    Ok(Exit::Fine)
}

pub fn print(headline: &str, signed: &Signed) -> io::Result<()> {
    output::line(format!("{headline}: {}", signed.signature.display()))?;
    output::table(&[
        ["  key".into(), signed.key.to_string()],
        ["  component".into(), signed.covered.component.to_string()],
        ["  settings".into(), signed.covered.settings.to_string()],
    ])
}
