//! `countersign-hook`: `countersign hook` as a separate program.
//!
//! An agent starts the hook at every tool call, and half of the time goes to loading the program.
//! This one is smaller, and uses the system allocator, which touches fewer pages in a short run.

#[expect(dead_code, reason = "shared with the whole command")]
mod exit;
mod hook;
#[expect(dead_code, reason = "shared with the whole command")]
mod output;

use std::process::ExitCode;

use clap::Parser;

/// Judge a coding agent's tool call, read from stdin, and answer in the agent's format
#[derive(Parser)]
#[command(name = "countersign-hook", version)]
struct Command {
    #[command(flatten)]
    hook: hook::Args,
}

fn main() -> ExitCode {
    hook::run(Command::parse().hook, &[]).unwrap_or_else(|error| exit::report(&error)).into()
}
