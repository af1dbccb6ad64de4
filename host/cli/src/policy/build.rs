//! `countersign policy build`

use std::io::Write;
use std::path::PathBuf;

use countersign_toolchain::{Freshness, PolicyProject};

use crate::exit::Exit;

#[derive(clap::Args)]
pub struct Args {
    /// The policy's folder, which holds its Cargo.toml, policy.js or policy.py
    dir: PathBuf,
    /// Leave policy.wasm alone, and exit 1 unless the source gives its bytes (Rust only)
    #[arg(long)]
    check: bool,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let project = PolicyProject::open(args.dir)?;
    if args.check {
        project.require_reproducible()?;
    }
    let built = project.build()?;
    let identical = built.previous == Freshness::Identical;
    if !args.check && !identical {
        built.save()?;
    }

    let path = built.path.display();
    let report = match built.previous {
        _ if args.json => serde_json::to_string(&built)?,
        Freshness::Identical => format!("{path} is what its source gives: {}", built.digest),
        _ if !args.check => {
            format!("Built {path}, {} bytes: {}", built.component.len(), built.digest)
        }
        Freshness::Missing => format!("{path} does not exist. Build it without --check."),
        Freshness::Stale => {
            format!("{path} was built from other sources. Build it again without --check.")
        }
        _ => format!(
            "{path} records these sources, but they give other bytes here. \
             Another compiler or other dependencies built it, or it was altered."
        ),
    };
    writeln!(std::io::stdout(), "{report}")?;
    Ok(if args.check && !identical { Exit::Denied } else { Exit::Fine })
}
