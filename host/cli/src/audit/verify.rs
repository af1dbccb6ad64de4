//! `countersign audit verify`

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::anyhow;
use countersign_review::{Verified, verify_export};
use countersign_store::Head;

use crate::exit::Exit;
use crate::output::{self, Progress};
use crate::setup::Log;

#[derive(clap::Args)]
pub struct Args {
    /// A head that an earlier check printed. The chain must still pass through it
    #[arg(long)]
    head: Option<Head>,
    /// Check what `audit export` wrote, which needs no store, configuration or key
    #[arg(long, conflicts_with_all = ["config", "state", "hook"])]
    file: Option<PathBuf>,
    #[command(flatten)]
    setup: Log,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(Args { head, file, setup, json }: Args) -> anyhow::Result<Exit> {
    let verified = match &file {
        Some(path) => {
            of_file(path, head).map_err(|error| anyhow!("{}: {error}", path.display()))?
        }
        None => {
            let operator = setup.existing().await?;
            let verified = operator.verify(head, &Progress::of("entries").report()).await?;
            operator.close().await;
            verified
        }
    };
    match &verified {
        _ if json => output::json(&verified)?,
        Verified { broken: Some(broken), .. } => {
            output::line(format!("The log is not whole: {broken}."))?;
            if broken.is_rollback() {
                output::line("If you know why, run `countersign audit accept-rollback`.")?;
            }
        }
        Verified { start, head: end, erased, signatures, .. } => {
            let entries = output::count(end.seq.abs_diff(start.seq), "entry", "entries");
            output::line(match file {
                Some(_) => format!("The export is whole: {entries}."),
                None => format!("The log is whole: {entries}, {erased} with erased evidence."),
            })?;
            if *signatures > 0 {
                output::line(format!("Passkey signatures verified: {signatures}."))?;
            }
            if start.seq > 0 {
                output::line(format!("It goes on from {start}"))?;
            }
            if file.is_some() && head != Some(*end) {
                output::line("A file cannot show that it lacks its last lines. `--head` does.")?;
            }
            output::line("Keep this head somewhere else, for a later `audit verify --head`:")?;
            output::line(end.to_string())?;
        }
    }
    Ok(if verified.broken.is_some() { Exit::Denied } else { Exit::Fine })
}

fn of_file(path: &Path, head: Option<Head>) -> anyhow::Result<Verified> {
    Ok(verify_export(File::open(path)?, head)?)
}
