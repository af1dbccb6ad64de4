//! The `countersign` command: arguments and printing, one file a verb.

mod demo;
mod exit;
mod logs;
mod move_store;
mod person;
mod policy;
mod serve;
mod setup;
mod signals;

use std::process::ExitCode;

use anyhow::Context;
use clap::{Parser, Subcommand};

use self::exit::Exit;

/// Stands between an AI assistant and an application: policies decide, and a person confirms.
#[derive(Parser)]
#[command(name = "countersign", version, after_help = exit::HELP)]
struct Command {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(Subcommand)]
enum Verb {
    /// Take a short tour of a sample shop behind the gateway, or serve it
    Demo(demo::Args),
    /// Serve MCP, REST and the card pages
    Serve(serve::Args),
    /// Manage the people whom the gateway acts for
    #[command(subcommand)]
    Person(person::Verb),
    /// Let the stored credentials follow the application to its newly configured address
    Move(move_store::Args),
    /// Build a policy
    #[command(subcommand)]
    Policy(policy::Verb),
}

fn main() -> ExitCode {
    run(Command::parse().verb).unwrap_or_else(|error| exit::report(&error)).into()
}

fn run(verb: Verb) -> anyhow::Result<Exit> {
    match verb {
        Verb::Demo(args) => block_on(demo::run(args)),
        Verb::Serve(args) => block_on(serve::run(args)),
        Verb::Person(verb) => block_on(person::run(verb)),
        Verb::Move(args) => block_on(move_store::run(args)),
        Verb::Policy(verb) => policy::run(verb),
    }
}

/// Runs a verb that waits on sockets. The others never pay for a runtime.
fn block_on(verb: impl Future<Output = anyhow::Result<Exit>>) -> anyhow::Result<Exit> {
    let runtime = tokio::runtime::Runtime::new().context("cannot start the runtime")?;
    let outcome = runtime.block_on(verb);
    // A read of stdin cannot be cancelled, and would hold the exit up until the next line.
    runtime.shutdown_background();
    outcome
}
