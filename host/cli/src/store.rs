//! `countersign store`

use std::path::PathBuf;

use countersign_review::OpenOperator;
use countersign_store::KeySource;
use serde_json::json;

use crate::exit::Exit;
use crate::output::{self, count};
use crate::setup::Setup;

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Copy the SQLite store into the configured PostgreSQL database, and check the copy
    Copy(Common),
    /// Encrypt the store under a new key. Gateways that have the old one stop answering
    RotateKey(Rotation),
    /// Bind the store to the newly configured sign-in issuer or person claim
    ///
    /// Stop every gateway first. Browser sign-ins end, pending cards expire, and everyone must
    /// connect the application again.
    RebindSignIn(Rebinding),
}

#[derive(clap::Args)]
pub struct Common {
    #[command(flatten)]
    setup: Setup,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct Rotation {
    /// The file that holds the new key [default: replace the state folder's key with a random one]
    #[arg(long, value_name = "FILE")]
    to_file: Option<PathBuf>,
    /// The environment variable that holds the new key
    #[arg(long, value_name = "NAME", conflicts_with = "to_file")]
    to_env: Option<String>,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
pub struct Rebinding {
    /// Keep the stored credentials: the new claim holds the same id for every person
    #[arg(long)]
    keep_credentials: bool,
    #[command(flatten)]
    common: Common,
}

pub async fn run(verb: Verb) -> anyhow::Result<Exit> {
    match verb {
        Verb::Copy(args) => copy(args).await?,
        Verb::RotateKey(args) => rotate_key(args).await?,
        Verb::RebindSignIn(args) => rebind_sign_in(args).await?,
    }
    Ok(Exit::Fine)
}

async fn copy(Common { setup, json }: Common) -> anyhow::Result<()> {
    let copied = setup.builder()?.copy_store().await?;
    if json {
        return output::json(&copied);
    }
    let rows = count(copied.tables.values().sum(), "row", "rows");
    let (tables, database) = (copied.tables.len(), &copied.database);
    output::line(format!("Copied {rows} of {tables} tables to {database}, and read them back."))?;
    Ok(output::line("Pending cards go on there. Give every replica this store's key.")?)
}

async fn rotate_key(Rotation { to_file, to_env, common }: Rotation) -> anyhow::Result<()> {
    let (new, next) = match (to_file, to_env) {
        (Some(path), _) => (KeySource::File(path), "Configure it, then restart every gateway."),
        (_, Some(name)) => {
            let is_name = KeySource::could_name_variable(&name);
            anyhow::ensure!(is_name, "--to-env takes a variable's name, and not its value");
            (KeySource::Variable(name), "Configure it, then restart every gateway.")
        }
        _ => (KeySource::Folder, "It is `key` in the state folder. Restart every gateway."),
    };
    let values = common.setup.existing().await?.rotate_key(new).await?;
    if common.json {
        return output::json(&json!({"values": values}));
    }
    let values = count(values, "value", "values");
    output::line(format!("Encrypted {values} under the new key. {next}"))?;
    Ok(output::line("Backups from before now open only with the old key.")?)
}

async fn rebind_sign_in(Rebinding { keep_credentials, common }: Rebinding) -> anyhow::Result<()> {
    let builder = common.setup.builder()?;
    let which = if builder.config.has_several() { "each" } else { "the" };
    let operator = builder.existing_operator().await?;
    let rebound = operator.rebind_sign_in(keep_credentials).await;
    operator.close().await;
    rebound?;
    if common.json {
        return output::json(&json!({"credentials_kept": keep_credentials}));
    }
    let connect = format!("sign in, and connect {which} application,");
    let next = if keep_credentials { "sign in" } else { &connect };
    Ok(output::line(format!("The store is bound to the new sign-in. Everyone must {next} again."))?)
}
