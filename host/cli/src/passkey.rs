//! `countersign person passkey`

use countersign_store::{Passkey, PasskeyList};
use secrecy::ExposeSecret;
use serde_json::json;

use crate::exit::Exit;
use crate::output;
use crate::setup::Someone;

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Issue a one-time code, with which a person adds or removes a passkey
    ///
    /// It replaces any earlier code of theirs.
    Code {
        #[command(flatten)]
        someone: Someone,
        /// How long the code lasts, at most a week
        #[arg(long, default_value_t = 60)]
        minutes: u64,
    },
    /// List a person's passkeys
    List(Someone),
    /// Delete a person's lost passkeys, and sign their browsers out
    ///
    /// They cannot confirm until they have added another, with a new code.
    Reset {
        #[command(flatten)]
        someone: Someone,
        /// Delete only the passkey with this id
        #[arg(long, value_name = "ID")]
        only: Option<String>,
        /// Let their token or cookie alone confirm again
        #[arg(long, conflicts_with = "only")]
        allow_token: bool,
    },
}

pub async fn run(verb: Verb) -> anyhow::Result<Exit> {
    match verb {
        Verb::Code { someone, minutes } => code(someone, minutes).await?,
        Verb::List(someone) => list(someone).await?,
        Verb::Reset { someone, only, allow_token } => reset(someone, only, allow_token).await?,
    }
    Ok(Exit::Fine)
}

async fn code(Someone { person, setup, json }: Someone, minutes: u64) -> anyhow::Result<()> {
    let operator = setup.existing().await?;
    let issued = operator.issue_passkey_code(&person, minutes).await;
    operator.close().await;
    let issued = issued?;
    let (code, expires_at) = (issued.code.expose_secret(), issued.expires_at);
    if json {
        return output::json(&json!({"code": code, "expires_at": expires_at}));
    }
    output::line(format!("A code for {person}, which works once, until {expires_at:.0}:"))?;
    output::line("")?;
    output::line(format!("  {code}"))?;
    output::line("")?;
    output::line("They sign in to the pages, open Passkeys, and enter it there.")?;
    Ok(output::line("Give it to them by a way that their assistant cannot read.")?)
}

async fn list(Someone { person, setup, json }: Someone) -> anyhow::Result<()> {
    let operator = setup.existing().await?;
    let list = operator.passkeys(&person).await;
    operator.close().await;
    let list = list?;
    if json {
        return output::json(&list);
    }
    if !list.passkeys.is_empty() {
        let head = ["ID", "NAME", "HOST", "ADDED", "LAST USED"].map(String::from);
        output::table(&Vec::from_iter([head].into_iter().chain(list.passkeys.iter().map(row))))?;
    }
    Ok(output::line(standing(&person, &list))?)
}

fn row(Passkey { id, name, host, added_at, used_at, .. }: &Passkey) -> [String; 5] {
    [
        id.clone(),
        name.clone().unwrap_or("(damaged)".into()),
        host.clone().unwrap_or("-".into()),
        format!("{added_at:.0}"),
        used_at.map_or("never".into(), |at| format!("{at:.0}")),
    ]
}

async fn reset(someone: Someone, only: Option<String>, allow_token: bool) -> anyhow::Result<()> {
    let Someone { person, setup, json } = someone;
    let operator = setup.existing().await?;
    let reset = operator.reset_passkeys(&person, only.as_deref(), allow_token).await;
    operator.close().await;
    let (deleted, left) = reset?;
    if json {
        return output::json(&json!({"deleted": deleted, "required": left.required}));
    }
    let deleted = output::count(deleted, "passkey", "passkeys");
    output::line(format!("Deleted {deleted}, and signed {person}'s browsers out."))?;
    Ok(output::line(standing(&person, &left))?)
}

fn standing(person: &str, list: &PasskeyList) -> String {
    match (list.required, list.passkeys.iter().any(|it| it.name.is_some())) {
        (true, true) => format!("{person} confirms only with a passkey."),
        (true, false) => format!(
            "{person} cannot confirm until they add a passkey. \
             `countersign person passkey code` issues the code for that."
        ),
        (false, _) => format!("{person} has no passkey, so their token or cookie confirms."),
    }
}
