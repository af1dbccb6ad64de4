//! `countersign policy inspect`

use std::io;

use countersign_toolchain::{Inspection, Objection, Signer};

use super::shipment::BundleArgs;
use crate::exit::Exit;
use crate::output;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    shipment: BundleArgs,
    /// Report as JSON, with the schema of its settings
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let (workbench, shipment) = args.shipment.open()?;
    let inspection = workbench.inspect(&shipment)?;
    match args.json {
        true => output::json(&inspection)?,
        false => print(&inspection)?,
    }
    Ok(if inspection.refused.is_some() { Exit::Denied } else { Exit::Fine })
}

fn print(found: &Inspection) -> io::Result<()> {
    let manifest = found.manifest.iter();
    let rules = manifest.clone().flat_map(|manifest| &manifest.rules);
    let width = rules.clone().map(|rule| rule.id.len()).max().unwrap_or(0);
    let or_none = |lines: Vec<String>| if lines.is_empty() { vec!["none".into()] } else { lines };

    let settings = found.settings.iter().map(ToString::to_string);
    let signers = found.signers.iter().map(signer);
    let sections: [(&str, Vec<String>); _] = [
        ("Policy", manifest.map(|it| format!("{} {}", it.name, it.version)).collect()),
        ("Refused", objection(&found.refused).collect()),
        ("Digest", vec![found.digest.to_string()]),
        ("Size", vec![format!("{} bytes", found.size)]),
        ("Toolchain", or_none(found.toolchain.clone())),
        ("Sources", found.sources.iter().cloned().collect()),
        ("Imports", or_none(found.imports.clone())),
        ("Exports", or_none(found.exports.clone())),
        ("Decisions", or_none(found.decisions.clone())),
        ("Rules", rules.map(|rule| format!("{:width$}  {}", rule.id, rule.reason)).collect()),
        ("Settings", settings.chain(objection(&found.settings_refused)).collect()),
        ("Signature", or_none(signers.chain(objection(&found.signature_unreadable)).collect())),
    ];
    for (heading, lines) in sections {
        for (index, line) in lines.iter().enumerate() {
            output::line(format!("{:11}{line}", if index == 0 { heading } else { "" }))?;
        }
    }
    Ok(())
}

fn objection(objection: &Option<Objection>) -> impl Iterator<Item = String> {
    objection.iter().flat_map(|Objection { message, help }| {
        std::iter::once(message.clone()).chain(help.iter().map(|help| format!("help: {help}")))
    })
}

fn signer(signer: &Signer) -> String {
    let standing = match signer {
        Signer { genuine: false, .. } => "is named, but did not make this signature",
        Signer { covers_component: false, .. } => "signed another component",
        Signer { covers_settings: false, .. } => "signed this component with other settings",
        _ => "signed this component and these settings",
    };
    let label = signer.name.as_ref().map(|name| format!(" (`{name}` serial {})", signer.serial));
    format!("{} {standing}{}", signer.key, label.unwrap_or_default())
}
