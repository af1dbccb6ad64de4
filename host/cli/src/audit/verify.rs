//! `countersign audit verify`

use countersign_gateway::tooling::{Head, Verified};

use crate::exit::Exit;
use crate::output::{self, Progress};
use crate::setup::Log;

#[derive(clap::Args)]
pub struct Args {
    /// A head that an earlier check printed. The chain must still pass through it
    #[arg(long)]
    head: Option<Head>,
    #[command(flatten)]
    setup: Log,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    let operator = args.setup.existing().await?;
    let verified = operator.verify(args.head, &Progress::of("entries").report()).await?;
    operator.close().await;
    match &verified {
        _ if args.json => output::json(&verified)?,
        Verified { broken: Some(broken), .. } => {
            output::line(format!("The log is not whole: {broken}."))?
        }
        Verified { head, erased, .. } => {
            let entries = output::count(head.seq.unsigned_abs(), "entry", "entries");
            output::line(format!("The log is whole: {entries}, {erased} with erased evidence."))?;
            output::line("Keep this head somewhere else, for a later `audit verify --head`:")?;
            output::line(head.to_string())?;
        }
    }
    Ok(if verified.broken.is_some() { Exit::Denied } else { Exit::Fine })
}
