//! `countersign completions`

use std::io::{self, Write};

use clap::CommandFactory;
use clap_complete::Shell;

use crate::Command;
use crate::exit::Exit;

#[derive(clap::Args)]
#[command(after_help = "For this bash session: source <(countersign completions bash)")]
pub struct Args {
    /// The shell
    shell: Shell,
}

pub fn run(Args { shell }: Args) -> anyhow::Result<Exit> {
    // Buffer the script, because the generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "countersign", &mut script);
    io::stdout().write_all(&script)?;
    Ok(Exit::Fine)
}
