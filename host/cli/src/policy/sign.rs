//! `countersign policy sign`

use std::io;
use std::path::PathBuf;

use countersign_policy::{Covered, Labels, MAX_SERIAL, PrivateKey, Signed, Statement};

use super::shipment::BundleArgs;
use crate::exit::Exit;
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    /// The private key, from `policy keygen`
    #[arg(long, value_name = "FILE")]
    key: PathBuf,
    /// What the signature calls it [default: as in its last signature, or else its folder's or
    /// file's name]
    #[arg(long)]
    name: Option<String>,
    /// The signature's serial [default: one more than the last, unless nothing has changed]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=MAX_SERIAL))]
    serial: Option<u64>,
    #[command(flatten)]
    shipment: BundleArgs,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let key = PrivateKey::read(&args.key)?;
    let labels = Labels { name: args.name, serial: args.serial };
    let signed = match args.shipment.set_up()? {
        Some(config) => config.sign(&key, labels, &args.shipment.sandbox()?)?,
        None => {
            let (workbench, shipment) = args.shipment.open()?;
            workbench.sign(&shipment, labels, &key)?
        }
    };
    match args.json {
        true => output::json(&signed)?,
        false => print("Signed", &signed)?,
    }
    Ok(Exit::Fine)
}

pub fn print(headline: &str, signed: &Signed) -> io::Result<()> {
    output::line(format!("{headline}: {}", signed.signature.display()))?;
    let Statement { name, serial, covered } = &signed.statement;
    let mut rows = vec![
        ("key", signed.key.to_string()),
        ("name", name.clone().unwrap_or_else(|| "none (format 1)".into())),
        ("serial", serial.to_string()),
    ];
    match covered {
        Covered::Policy(it) => rows.extend([
            ("component", it.component.to_string()),
            ("settings", it.settings.to_string()),
        ]),
        Covered::SetUp { parts } => {
            rows.extend(parts.iter().map(|(part, digest)| (part.as_str(), digest.to_string())));
        }
    }
    output::table(&Vec::from_iter(rows.into_iter().map(|(what, it)| [format!("  {what}"), it])))
}
