//! `countersign audit export`

use crate::exit::Exit;
use crate::output;
use crate::setup::Log;

#[derive(clap::Args)]
pub struct Args {
    /// Go on from an earlier export, whose last line has this `seq`
    #[arg(long, value_name = "NUMBER")]
    after: Option<i64>,
    #[command(flatten)]
    setup: Log,
}

pub async fn run(Args { after, setup }: Args) -> anyhow::Result<Exit> {
    let operator = setup.existing().await?;
    let mut printed = Ok(());
    let print = |line| {
        printed = output::json(&line);
        printed.is_ok()
    };
    operator.export(after, print).await?;
    operator.close().await;
    printed.map(|()| Exit::Fine)
}
