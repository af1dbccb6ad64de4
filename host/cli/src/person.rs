//! `countersign person`

use std::io::{self, IsTerminal, Read, Write};

use anyhow::{Context, ensure};
use countersign_core::text;
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;

use crate::exit::Exit;
use crate::logs;
use crate::serve::DEFAULT_ADDRESS;
use crate::setup::Setup;

/// More than any server takes in a header.
const MOST_TOKEN_BYTES: usize = 16 << 10;

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Add a person by their application token, read from stdin, and issue their two tokens
    ///
    /// Adding the same person again replaces all three tokens.
    Add(Add),
}

#[derive(clap::Args)]
pub struct Add {
    /// What to call them
    name: String,
    #[command(flatten)]
    setup: Setup,
    /// Print the tokens as one line of JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(verb: Verb) -> anyhow::Result<Exit> {
    logs::start("warn");
    match verb {
        Verb::Add(args) => add(args).await,
    }
}

async fn add(Add { name, setup, json }: Add) -> anyhow::Result<Exit> {
    // A mistake in the configuration is reported before anyone is asked for a secret.
    let builder = setup.builder()?.served_at(format!("http://{DEFAULT_ADDRESS}").parse()?);
    let application_token = read_token()?;
    let gateway = builder.open().await?;
    let added = gateway.add_person(&name, application_token).await;
    gateway.shutdown().await;
    let tokens = added?;

    let (assistant, person) = (tokens.assistant.expose_secret(), tokens.person.expose_secret());
    let report = if json {
        json!({"assistant_token": assistant, "person_token": person}).to_string()
    } else {
        let (name, id) = (text::one_line(&name), text::one_line(&tokens.id));
        let (options, public) = (setup.as_options(), gateway.public_url());
        let url = public.as_str().trim_end_matches('/');
        format!(
            "\
Added {name}, whose id in the application is {id}. These tokens are shown only once.

  Assistant's token: {assistant}
  Person's token:    {person}

Next:
  1. Start the gateway:  countersign serve{options}
  2. Point the assistant's MCP client at {url}/mcp,
     with the header `Authorization: Bearer` and the assistant's token.
  3. Sign in at {url}/cards with the person's token.
     It confirms changes, so keep it where the assistant cannot read it."
        )
    };
    writeln!(io::stdout(), "{report}").context("cannot print the tokens; add the person again")?;
    Ok(Exit::Fine)
}

fn read_token() -> anyhow::Result<SecretString> {
    let given = if io::stdin().is_terminal() {
        rpassword::prompt_password("Their token for the application (not shown): ")
    } else {
        io::read_to_string(io::stdin().take(MOST_TOKEN_BYTES as u64 + 1))
    };
    let given = SecretString::from(given.context("cannot read the token from stdin")?);
    let given = given.expose_secret();
    ensure!(given.len() <= MOST_TOKEN_BYTES, "stdin is longer than {MOST_TOKEN_BYTES} bytes");
    // Windows tools put a byte-order mark before what they pipe or save.
    let token = given.trim_start_matches('\u{FEFF}').trim();
    ensure!(!token.is_empty(), "stdin is empty; give the person's application token there");
    ensure!(!token.contains(char::is_control), "stdin must hold the token alone, on one line");
    Ok(token.into())
}
