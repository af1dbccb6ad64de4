//! The `countersign` command: argument parsing and output, with one file per subcommand.

mod applications;
mod audit;
mod check;
mod completions;
mod demo;
mod exit;
mod explain;
mod hook;
mod import;
mod logs;
mod move_store;
mod output;
mod passkey;
mod person;
mod policy;
mod report;
mod review;
mod serve;
mod setup;
mod signals;
mod status;
mod stop_writes;
mod store;
mod subject;
mod switch;

use std::process::ExitCode;

use anyhow::Context;
use clap::{Parser, Subcommand};

use self::exit::Exit;

#[global_allocator]
static HEAP: mimalloc::MiMalloc = mimalloc::MiMalloc;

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
    /// Show the policies that a gateway has in force
    Status(status::Args),
    /// Show or set which tools and processes are switched on
    Switch(switch::Args),
    /// Stop all changes on every replica, including the rest of each running card
    StopWrites(stop_writes::Args),
    /// Allow changes again after stop-writes
    ResumeWrites(stop_writes::Args),
    /// Tell why a process, a tool or a field is hidden from someone
    Explain(explain::Args),
    /// Check the reviewed list of processes against the application's catalog
    Review(review::Args),
    /// Write a set-up's review report: who can read and change what, and what deserves attention
    Report(report::Args),
    /// Search, check, replay, export, erase or prune the audit log
    #[command(subcommand)]
    Audit(audit::Verb),
    /// Copy the store to PostgreSQL, or change its key
    #[command(subcommand)]
    Store(store::Verb),
    /// Judge a coding agent's tool call, read from stdin, and answer in the agent's format
    Hook(hook::Args),
    /// Let the stored credentials follow the application to its newly configured address
    Move(move_store::Args),
    /// Check a set-up offline, or try its reads as a person
    Check(check::Args),
    /// Draft a connector from an application's own description
    #[command(subcommand)]
    Import(import::Verb),
    /// Build a policy
    #[command(subcommand)]
    Policy(policy::Verb),
    /// Print a shell's completions for this command
    Completions(completions::Args),
}

/// The hook runs at every tool call, so it is spared describing all the other verbs.
#[derive(Parser)]
#[command(name = "countersign")]
enum HookAlone {
    Hook(hook::Args),
}

fn main() -> ExitCode {
    // For help and usage errors, fall back to the full parser.
    let verb = match std::env::args_os()
        .nth(1)
        .filter(|it| it == "hook")
        .map(|_| HookAlone::try_parse())
    {
        Some(Ok(HookAlone::Hook(args))) => Verb::Hook(args),
        _ => Command::parse().verb,
    };
    run(verb).unwrap_or_else(|error| exit::report(&error)).into()
}

fn run(verb: Verb) -> anyhow::Result<Exit> {
    match verb {
        Verb::Demo(args) => block_on(demo::run(args)),
        Verb::Serve(args) => block_on(serve::run(args)),
        Verb::Person(verb) => block_on(person::run(verb)),
        Verb::Status(args) => block_on(status::run(args)),
        Verb::Switch(args) => block_on(switch::run(args)),
        Verb::StopWrites(args) => block_on(stop_writes::run(args, true)),
        Verb::ResumeWrites(args) => block_on(stop_writes::run(args, false)),
        Verb::Explain(args) => block_on(explain::run(args)),
        Verb::Review(args) => block_on(review::run(args)),
        Verb::Report(args) => report::run(args),
        Verb::Audit(verb) => block_on(audit::run(verb)),
        Verb::Store(verb) => block_on(store::run(verb)),
        Verb::Hook(args) => hook::run(args, &["hook"]),
        Verb::Move(args) => block_on(move_store::run(args)),
        Verb::Check(args) => block_on(check::run(args)),
        Verb::Import(verb) => import::run(verb),
        Verb::Policy(verb) => policy::run(verb),
        Verb::Completions(args) => completions::run(args),
    }
}

/// Runs an async subcommand. Synchronous ones avoid the cost of starting a runtime.
fn block_on(verb: impl Future<Output = anyhow::Result<Exit>>) -> anyhow::Result<Exit> {
    let runtime = tokio::runtime::Runtime::new().context("cannot start the runtime")?;
    let outcome = runtime.block_on(verb);
    // A read of stdin cannot be cancelled, and would hold the exit up until the next line.
    runtime.shutdown_background();
    outcome
}
