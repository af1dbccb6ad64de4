//! `countersign person`

use std::collections::BTreeMap;
use std::io::{self, IsTerminal, Read, Write};
use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use countersign_core::text;
use countersign_files::decode_text;
use countersign_gateway::{Config, GatewayBuilder};
use countersign_store::{Link, Member, Standing};
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;

use crate::exit::Exit;
use crate::serve::DEFAULT_ADDRESS;
use crate::setup::{Setup, Someone, quoted};
use crate::{logs, output, passkey};

/// Larger than any server accepts in a header.
const MAX_TOKEN_BYTES: usize = 16 << 10;

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Add a person by their application token, read from stdin, and issue their two tokens
    ///
    /// Adding the same person again, under the same name, replaces all three tokens. With a shared
    /// account or several applications, nothing is read.
    Add(Add),
    /// Link a person to their account in one of several applications, by its token from stdin
    Connect(Connection),
    /// Delete a person's credential for one of several applications, and their link to its account
    Disconnect(Connection),
    /// Issue a further assistant's token with a profile, or revoke one
    ///
    /// Issuing one for a label that has a token ends the earlier token.
    Token(Token),
    /// List the people, and whether each has connected the applications
    List(List),
    /// Give a person another name. Earlier entries of the audit log keep the former one
    Rename(Rename),
    /// End a person's tokens, JWTs and sign-ins, and replace the tokens that the gateway issued
    ///
    /// Their credentials for the applications and their cards stay.
    Rotate(Someone),
    /// Forget a person's credentials, end their tokens, close their cards and keep them out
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
pub struct Connection {
    /// The person
    name: String,
    /// The application's name in the configuration
    application: String,
    #[command(flatten)]
    setup: Setup,
    /// Report as one line of JSON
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
        Verb::Connect(args) => connect(args).await,
        Verb::Disconnect(args) => disconnect(args).await,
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
    let people = people?;
    if json {
        output::json(&json!({"people": people}))?;
    } else if people.is_empty() {
        output::line("Nobody has been added, or has signed in.")?;
    } else if people.iter().any(|it| !it.applications.is_empty()) {
        let head = ["NAME", "ID", "STANDING", "SINCE", "APPLICATIONS", "ASSISTANTS"];
        let rows = people.into_iter().map(row_among_several);
        output::table(&Vec::from_iter([head.map(String::from)].into_iter().chain(rows)))?;
    } else {
        let head = ["NAME", "ID", "STANDING", "SINCE", "ASSISTANTS"].map(String::from);
        output::table(&Vec::from_iter([head].into_iter().chain(people.into_iter().map(row))))?;
    }
    Ok(Exit::Fine)
}

fn in_words(standing: Standing) -> &'static str {
    match standing {
        Standing::Connected => "connected",
        Standing::NotConnected => "not connected",
        Standing::Removed => "removed",
        Standing::Damaged => "damaged",
    }
}

fn row_among_several(member: Member) -> [String; 6] {
    let links = member.applications.iter().map(|Link { application, id, standing }| {
        let id = id.as_ref().map(|id| format!("id {id}, ")).unwrap_or_default();
        format!("{application} ({id}{})", in_words(*standing))
    });
    let links = Vec::from_iter(links).join(", ");
    let [name, id, standing, since, assistants] = row(member);
    [name, id, standing, since, links, assistants]
}

fn row(Member { id, name, standing, since, assistants, .. }: Member) -> [String; 5] {
    let standing = in_words(standing);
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
        output::line(match setup.builder()?.config.has_several() {
            true => "Their credentials are forgotten here. Only the applications can revoke them.",
            false => "Their credential is forgotten here. Only the application can revoke it.",
        })?;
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
    let has_token = !builder.config.has_shared_account() && !builder.config.has_several();
    let application_token = if has_token { read_token("the application")? } else { "".into() };
    let connections = connections_to_make(&builder.config, &name, &setup);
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
        let there = if has_token { " in the application" } else { "" };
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
     It confirms changes, so keep it where the assistant cannot read it.{connections}"
        )
    };
    writeln!(io::stdout(), "{report}").context("cannot print the tokens; add the person again")?;
    Ok(Exit::Fine)
}

/// The further step for someone who was added to a gateway of several applications.
fn connections_to_make(config: &Config, name: &str, setup: &Setup) -> String {
    let (name, options) = (quoted(Path::new(name)), setup.as_options());
    let personal = config.applications().into_iter().filter(|it| !it.has_shared_account());
    let commands = personal.filter_map(|own| {
        Some(format!("\n       countersign person connect {name} {}{options}", own.name()?))
    });
    match String::from_iter(commands) {
        none if none.is_empty() => none,
        commands => {
            format!("\n  4. Connect each application, with their token for it on stdin:{commands}")
        }
    }
}

impl Connection {
    fn builder(&self) -> anyhow::Result<GatewayBuilder> {
        let builder = self.setup.for_its_application()?;
        ensure!(
            builder.config.has_several(),
            "the configuration has no [applications]; `person add` takes the token for its one"
        );
        Ok(builder.without_its_host())
    }
}

async fn connect(args: Connection) -> anyhow::Result<Exit> {
    let (builder, Connection { name, application, json, .. }) = (args.builder()?, args);
    ensure!(
        !builder.config.of_application(&application)?.has_shared_account(),
        "{application} is called with a shared account, so nobody connects it"
    );
    let token = read_token(&application)?;
    let gateway = builder.open().await?;
    let connected = gateway.connect_person(&name, &application, token).await;
    gateway.shutdown().await;
    let id = connected?;
    if json {
        output::json(&json!({"connected": name, "application": application, "id": id}))?;
    } else {
        let there = id.map(|id| format!(", where their id is {id}")).unwrap_or_default();
        output::line(format!("Connected {name} to {application}{there}."))?;
    }
    Ok(Exit::Fine)
}

async fn disconnect(args: Connection) -> anyhow::Result<Exit> {
    let (builder, Connection { name, application, json, .. }) = (args.builder()?, args);
    let gateway = builder.open().await?;
    let disconnected = gateway.disconnect_person(&name, &application).await;
    gateway.shutdown().await;
    disconnected?;
    if json {
        output::json(&json!({"disconnected": name, "application": application}))?;
    } else {
        output::line(format!("{name} is not linked to any account in {application} now."))?;
        output::line("Their credential is forgotten here. Only the application can revoke it.")?;
    }
    Ok(Exit::Fine)
}

fn read_token(application: &str) -> anyhow::Result<SecretString> {
    let given = SecretString::from(if io::stdin().is_terminal() {
        rpassword::prompt_password(format!("Their token for {application} (not shown): "))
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
