//! `countersign import mcp`

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::Context;
use countersign_files::TomlFile;
use countersign_gateway::tooling::unpinned_tools;
use countersign_import::Fate;
use countersign_import::mcp::{Child, Chosen, Draft, Server, State, ToolReport, Transport};
use serde_json::{Value, json};

use super::{FILES, ensure_free, finish, save};
use crate::exit::Exit;
use crate::logs;

const NEXT_STEPS: &str =
    "  1. connector.toml: read what you will use. Write its `description`, and narrow its inputs.
  2. For a tool with a card, uncomment its lines in standard.toml. For one that only reads, change
     [processes.NAME] to [tools.NAME], and uncomment it in `tools_on` and under [fields].
  3. Run `countersign check`, `countersign person add NAME` and `countersign serve`.";

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("server").required(true).args(["url", "command"])))]
pub struct Args {
    /// Write the connector, the policy's settings and countersign.toml into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Switch on these tools with no card, since you know that they only read
    #[arg(long, value_name = "TOOL,…", value_delimiter = ',')]
    vouch: Vec<String>,
    /// Switch on these tools, each call with a card
    #[arg(long, value_name = "TOOL,…", value_delimiter = ',')]
    allow: Vec<String>,
    /// The variable that holds the server's key; a child gets it under the same name
    #[arg(long, value_name = "NAME")]
    token_env: Option<String>,
    /// Print what became of each tool as one line of JSON, in place of the connector
    #[arg(long)]
    json: bool,
    /// The server's Streamable HTTP endpoint
    #[arg(long)]
    url: Option<String>,
    /// A file or folder that the child may read; can be repeated
    #[arg(long, value_name = "PATH", conflicts_with = "url")]
    read: Vec<String>,
    /// A file or folder that the child may read and change; can be repeated
    #[arg(long, value_name = "PATH", conflicts_with = "url")]
    write: Vec<String>,
    /// A variable for the child, which is written into the connector; can be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable, conflicts_with = "url")]
    env: Vec<(String, String)>,
    /// Let the child open network connections
    #[arg(long, conflicts_with = "url")]
    network: bool,
    /// Run the child even if this system cannot confine it
    #[arg(long, conflicts_with = "url")]
    allow_unconfined: bool,
    /// The program that serves MCP over stdio, and its arguments
    #[arg(last = true)]
    command: Vec<String>,
}

pub async fn run(args: Args) -> anyhow::Result<Exit> {
    // The log says why a child did not start.
    logs::start("warn");
    let Args { out, vouch, allow, token_env, json, url, .. } = &args;
    let folder = out.as_deref().unwrap_or(Path::new("."));
    out.as_deref().map_or(Ok(()), ensure_free)?;
    let transport = match url {
        Some(url) => Transport::Http(url.clone()),
        None => Transport::Stdio(args.child(folder)?),
    };
    let server = Server { transport, token_env: token_env.clone() };
    let chosen = Chosen { vouched: vouch.clone(), allowed: allow.clone() };

    for path in args.ungranted() {
        let advice = format!("If it needs {path}, add --read {path} or --write {path}.");
        writeln!(io::stderr(), "note: the server is confined. {advice}")?;
    }

    // A child runs in the folder, so that must be there first.
    let missing: Vec<_> = folder.ancestors().take_while(|it| !it.exists()).collect();
    fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    let draft = (definitions(&server, folder).await)
        .and_then(|definitions| Ok(Draft::new(&server, &definitions, &chosen)?))
        .inspect_err(|_| missing.iter().for_each(|it| drop(fs::remove_dir(it))))?;
    if out.is_some() {
        save(folder, [&draft.connector, &draft.settings, &draft.configuration])?;
    }

    let tally = tally(&draft.tools);
    finish(match (json, out) {
        (true, _) => writeln!(io::stdout(), "{}", json!({"tools": draft.tools})),
        (false, None) => writeln!(io::stderr(), "{tally}\n\nTo write a set-up, add --out DIR.")
            .and(io::stdout().write_all(draft.connector.as_bytes())),
        (false, Some(_)) => {
            writeln!(io::stdout(), "{tally}\n\nNext, in {}:\n{NEXT_STEPS}", folder.display())
        }
    })
}

/// Asks the server for its tools, under the checks and the confinement of a set-up that has none.
async fn definitions(server: &Server, folder: &Path) -> anyhow::Result<Vec<Value>> {
    let empty = Draft::new(server, &[], &Chosen::default())?;
    let [connector, _, configuration] = FILES.map(|name| folder.join(name));
    let configuration = TomlFile::decode(&configuration, empty.configuration.as_bytes())?;
    let connector = TomlFile::decode(&connector, empty.connector.as_bytes())?;
    Ok(unpinned_tools(configuration, connector).await?)
}

impl Args {
    /// The files and folders that the child's arguments or variables name, and that it was not given.
    fn ungranted(&self) -> impl Iterator<Item = &str> {
        let granted = self.read.iter().chain(&self.write).flat_map(fs::canonicalize);
        let granted = Vec::from_iter(granted);
        let arguments =
            self.command.iter().skip(1).filter_map(|word| match word.starts_with('-') {
                true => Some(word.split_once('=')?.1),
                false => Some(word.as_str()),
            });
        let words = arguments.chain(self.env.iter().map(|(_, value)| value.as_str()));
        // A file that is yet to be made needs its folder.
        let paths = words.filter_map(|word| match Path::new(word).exists() {
            true => Some(word),
            false => Path::new(word).parent()?.to_str().filter(|it| *it != "/"),
        });
        paths.filter(move |path| {
            fs::canonicalize(path).is_ok_and(|path| !granted.iter().any(|it| path.starts_with(it)))
        })
    }

    /// The child, as seen from `folder`, where it runs.
    fn child(&self, folder: &Path) -> anyhow::Result<Child> {
        let here = std::env::current_dir().context("cannot find the current folder")?;
        let is_here = folder.canonicalize().is_ok_and(|it| it == here);
        let (here, granted) = (here.display(), || self.read.iter().chain(&self.write));
        // Only these words are known to be paths.
        let moved = |word: &String, is_program: bool| {
            let path = Path::new(word);
            let is_path = (is_program && word.contains('/'))
                || granted().any(|it| !it.is_empty() && path.starts_with(it));
            if is_path && path.is_relative() && !is_here {
                format!("{here}/{word}")
            } else {
                word.clone()
            }
        };
        Ok(Child {
            command: self.command.iter().enumerate().map(|(at, it)| moved(it, at == 0)).collect(),
            env: self.env.iter().map(|(name, it)| (name.clone(), moved(it, false))).collect(),
            read: self.read.iter().map(|it| moved(it, false)).collect(),
            write: self.write.iter().map(|it| moved(it, false)).collect(),
            network: self.network,
            allow_unconfined: self.allow_unconfined,
        })
    }
}

fn variable(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("give NAME=VALUE, or --token-env for a key")?;
    Ok((name.into(), value.into()))
}

fn tally(tools: &[ToolReport]) -> String {
    let drafted = tools.iter().filter(|it| matches!(it.fate, Fate::Name(_))).count();
    let mut tally = format!("Drafted {drafted} of {} tools.", tools.len());
    for ToolReport { tool, fate, state, obstacle } in tools {
        let state = match (fate, state) {
            (Fate::Skipped(reason), _) => &format!("not drafted: {reason}"),
            _ if let Some(reason) = obstacle => &format!("on, but not usable: {reason}"),
            (_, State::Off) => "off",
            (_, State::Read) => "on, with no card",
            (_, State::Card) => "on, with a card",
        };
        tally += &format!("\n  {tool:<32} {state}");
    }
    tally
}
