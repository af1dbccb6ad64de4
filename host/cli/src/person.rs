//! `countersign person`

use std::collections::BTreeMap;
use std::io::{self, IsTerminal, Read, Write};

use anyhow::{Context, anyhow, ensure};
use countersign_core::text;
use countersign_files::decode_text;
use countersign_store::{Member, Standing};
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;

use crate::exit::Exit;
use crate::serve::DEFAULT_ADDRESS;
use crate::setup::{Setup, Someone};
use crate::{logs, output, passkey};

/// Larger than any server accepts in a header.
const MAX_TOKEN_BYTES: usize = 16 << 10;

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Add a person by their application token, read from stdin, and issue their two tokens
    ///
    /// Adding the same person again, under the same name, replaces all three tokens. With a shared
    /// account, nothing is read.
    Add(Add),
    /// Issue a further assistant's token with a profile, or revoke one
    ///
    /// Issuing one for a label that has a token ends the earlier token.
    Token(Token),
    /// List the people, and whether each has connected the application
    List(List),
    /// Give a person another name. Earlier entries of the audit log keep the former one
    Rename(Rename),
    /// End a person's tokens, JWTs and sign-ins, and replace the tokens that the gateway issued
    ///
    /// Their credential for the application and their cards stay.
    Rotate(Someone),
    /// Forget a person's credential, end their tokens, close their cards and keep them out
    Remove(Someone),
    /// Let a removed person, given by their id, sign in again
    Restore(Someone),
    /// Issue a code for adding a passkey, list a person's passkeys, or reset lost ones
    #[command(subcommand)]
    Passkey(passkey::Verb),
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

#[derive(clap::Args)]
pub struct Token {
    /// The person
    name: String,
    /// What to call the assistant, on cards and for policies
    #[arg(long, value_name = "LABEL")]
    assistant: String,
    /// interactive, investigation, scheduled, or one that the configuration defines
    #[arg(long, value_name = "P", required_unless_present = "revoke")]
    profile: Option<String>,
    /// End that assistant's token
    #[arg(long)]
    revoke: bool,
    #[command(flatten)]
    setup: Setup,
    /// Report as one line of JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct List {
    #[command(flatten)]
    setup: Setup,
    /// Report as one line of JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct Rename {
    #[command(flatten)]
    someone: Someone,
    /// What to call them from now on
    new_name: String,
}

pub async fn run(verb: Verb) -> anyhow::Result<Exit> {
    logs::start("warn");
    match verb {
        Verb::Add(args) => add(args).await,
        Verb::Token(args) => token(args).await,
        Verb::List(args) => list(args).await,
        Verb::Rename(args) => rename(args).await,
        Verb::Rotate(args) => rotate(args).await,
        Verb::Remove(args) => remove(args).await,
        Verb::Restore(args) => restore(args).await,
        Verb::Passkey(verb) => passkey::run(verb).await,
    }
}

async fn list(List { setup, json }: List) -> anyhow::Result<Exit> {
    let operator = setup.existing().await?;
    let people = operator.people().await;
    operator.close().await;
    let mut people = people?;
    if setup.builder()?.config.has_shared_account() {
        let waiting = people.iter_mut().filter(|it| it.standing == Standing::NotConnected);
        waiting.for_each(|member| member.standing = Standing::Connected);
    }
    if json {
        output::json(&json!({"people": people}))?;
    } else if people.is_empty() {
        output::line("Nobody has been added, or has signed in.")?;
    } else {
        let head = ["NAME", "ID", "STANDING", "SINCE", "ASSISTANTS"].map(String::from);
        output::table(&Vec::from_iter([head].into_iter().chain(people.into_iter().map(row))))?;
    }
    Ok(Exit::Fine)
}

fn row(Member { id, name, standing, since, assistants, .. }: Member) -> [String; 5] {
    let standing = match standing {
        Standing::Connected => "connected",
        Standing::NotConnected => "not connected",
        Standing::Removed => "removed",
        Standing::Damaged => "damaged",
    };
    let assistants = assistants.iter().map(|it| format!("{} ({})", it.label, it.profile));
    let assistants = Vec::from_iter(assistants).join(", ");
    [name.unwrap_or("-".into()), id, standing.into(), format!("{since:.0}"), assistants]
}

async fn rename(Rename { someone, new_name }: Rename) -> anyhow::Result<Exit> {
    let Someone { person, setup, json } = someone;
    let operator = setup.existing().await?;
    let renamed = operator.rename_person(&person, &new_name).await;
    operator.close().await;
    renamed?;
    match json {
        true => output::json(&json!({"renamed": person, "name": new_name}))?,
        false => output::line(format!("Renamed {person} to {new_name}."))?,
    }
    Ok(Exit::Fine)
}

async fn rotate(Someone { person, setup, json }: Someone) -> anyhow::Result<Exit> {
    let operator = setup.existing().await?;
    let rotated = operator.rotate_person(&person).await;
    operator.close().await;
    let rotated = rotated?;
    let own = rotated.person.as_ref().map(ExposeSecret::expose_secret);
    let assistants = rotated.assistants.iter().map(|(label, token)| (label, token.expose_secret()));
    if json {
        output::json(
            &json!({"assistant_tokens": BTreeMap::from_iter(assistants), "person_token": own}),
        )?;
        return Ok(Exit::Fine);
    }
    output::line(format!("Every token, JWT and sign-in that {person} had has ended."))?;
    let rows = assistants.map(|(label, token)| [format!("  Assistant `{label}`:"), token.into()]);
    let rows = Vec::from_iter(rows.chain(own.map(|it| ["  Person's token:".into(), it.into()])));
    if !rows.is_empty() {
        output::line("These replace the gateway's own, and are shown only once.")?;
        output::line("")?;
        output::table(&rows)?;
    }
    Ok(Exit::Fine)
}

async fn remove(Someone { person, setup, json }: Someone) -> anyhow::Result<Exit> {
    let operator = setup.existing().await?;
    let removed = operator.remove_person(&person).await;
    operator.close().await;
    let (id, closed) = removed?;
    if json {
        output::json(&json!({"removed": id, "cards_closed": closed}))?;
    } else {
        let cards = output::count(closed as u64, "card", "cards");
        output::line(format!("Removed {person}, whose id is {id}, and closed {cards}."))?;
        output::line("Their credential is forgotten here. Only the application can revoke it.")?;
    }
    Ok(Exit::Fine)
}

async fn restore(Someone { person, setup, json }: Someone) -> anyhow::Result<Exit> {
    let operator = setup.existing().await?;
    let restored = operator.restore_person(&person).await;
    operator.close().await;
    restored?;
    match json {
        true => output::json(&json!({"restored": person}))?,
        false => output::line(format!("The person {person} may sign in, and connect, again."))?,
    }
    Ok(Exit::Fine)
}

async fn token(args: Token) -> anyhow::Result<Exit> {
    let Token { name, assistant, profile, revoke, setup, json } = args;
    let gateway = setup.builder()?.without_its_host().open().await?;
    let issued = match profile.as_ref().filter(|_| !revoke) {
        Some(profile) => gateway.issue_token(&name, &assistant, profile).await.map(Some),
        None => gateway.revoke_token(&name, &assistant).await.map(|()| None),
    };
    gateway.shutdown().await;
    let report = match (issued?.as_ref().map(ExposeSecret::expose_secret), json) {
        (Some(token), true) => json!({"assistant_token": token}).to_string(),
        (None, true) => json!({"revoked": assistant}).to_string(),
        (Some(token), false) => format!(
            "The token of {name}'s assistant `{assistant}`, with the profile {}. \
             It is shown only once.\n\n  {token}",
            profile.unwrap_or_default()
        ),
        (None, false) => format!("The token of {name}'s assistant `{assistant}` has ended."),
    };
    writeln!(io::stdout(), "{report}").context("cannot print the token; issue it again")?;
    Ok(Exit::Fine)
}

async fn add(Add { name, setup, json }: Add) -> anyhow::Result<Exit> {
    // A mistake in the configuration is reported before anyone is asked for a secret.
    let builder =
        setup.for_its_application()?.served_at(format!("http://{DEFAULT_ADDRESS}").parse()?);
    let is_shared = builder.config.has_shared_account();
    let application_token = if is_shared { "".into() } else { read_token()? };
    let gateway = builder.without_its_host().open().await?;
    let added = gateway.add_person(&name, application_token).await;
    gateway.shutdown().await;
    let tokens = added?;

    let (assistant, person) = (tokens.assistant.expose_secret(), tokens.person.expose_secret());
    let report = if json {
        json!({"assistant_token": assistant, "person_token": person}).to_string()
    } else {
        let (name, id) = (text::one_line(&name), text::one_line(&tokens.id));
        let (options, public) = (setup.as_options(), gateway.public_url());
        let there = if is_shared { "" } else { " in the application" };
        let url = public.as_str().trim_end_matches('/');
        format!(
            "\
Added {name}, whose id{there} is {id}. These tokens are shown only once.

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
    let given = SecretString::from(if io::stdin().is_terminal() {
        rpassword::prompt_password("Their token for the application (not shown): ")
            .context("cannot read the token")?
    } else {
        let (mut stdin, mut bytes) = (io::stdin().take(MAX_TOKEN_BYTES as u64 + 1), Vec::new());
        stdin.read_to_end(&mut bytes).context("cannot read the token from stdin")?;
        ensure!(bytes.len() <= MAX_TOKEN_BYTES, "stdin is longer than {MAX_TOKEN_BYTES} bytes");
        decode_text(&bytes).map_err(|error| anyhow!("stdin {error}"))?
    });
    let token = given.expose_secret().trim();
    ensure!(!token.is_empty(), "stdin is empty; give the person's application token there");
    ensure!(!token.contains(char::is_control), "stdin must hold the token alone, on one line");
    Ok(token.into())
}
