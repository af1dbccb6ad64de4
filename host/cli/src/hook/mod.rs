//! `countersign hook`

mod install;

use std::io::{self, Write};
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use countersign_hook as hook;
use countersign_hook::{Agent, Options};

use crate::exit::Exit;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true, subcommand_negates_reqs = true)]
pub struct Args {
    #[command(subcommand)]
    verb: Option<Verb>,
    /// The agent whose event is on stdin
    #[arg(long, required = true, value_parser = agents())]
    agent: Option<Agent>,
    #[command(flatten)]
    places: Places,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Add the hook to an agent's settings
    Install(install::Args),
    /// Print the JSON Schema of the hook's configuration
    Schema,
}

#[derive(clap::Args)]
struct Places {
    /// The hook's configuration [default: your own countersign/hook.toml, or else shell-guard alone]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The folder for its audit log and cache [default: one of your own]
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
}

/// `words` are the subcommands that invoke the hook: `["hook"]`, or none for `countersign-hook`.
pub fn run(Args { verb, agent, places }: Args, words: &[&str]) -> anyhow::Result<Exit> {
    match (verb, agent) {
        (Some(Verb::Install(args)), _) => install::run(args, words)?,
        (Some(Verb::Schema), _) => writeln!(io::stdout(), "{:#}", hook::schema())?,
        (None, Some(agent)) => {
            let reply = hook::answer(agent, &places.into(), io::stdin());
            // A closed stderr must not keep the reply from the agent.
            let _ = io::stderr().write_all(reply.stderr().as_bytes());
            io::stdout().write_all(reply.stdout().as_bytes())?;
        }
        (None, None) => anyhow::bail!("name the agent with --agent"),
    }
    Ok(Exit::Fine)
}

fn agents() -> impl TypedValueParser<Value = Agent> {
    let named = |name: String| Agent::ALL.into_iter().find(|agent| agent.name() == name);
    PossibleValuesParser::new(Agent::ALL.map(Agent::name))
        .try_map(move |name| named(name).ok_or("there is no such agent"))
}

impl From<Places> for Options {
    fn from(Places { config, state }: Places) -> Self {
        Self { config, state }
    }
}
