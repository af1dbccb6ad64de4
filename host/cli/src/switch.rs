//! `countersign switch`

use std::io::{self, Write};

use clap::ValueEnum;
use countersign_core::switch::{Switch, SwitchKind};
use countersign_gateway::{Error, StateError};
use countersign_review::{OpenOperator, Position};
use serde_json::json;

use crate::applications::Choice;
use crate::exit::Exit;
use crate::logs;
use crate::output;
use crate::setup::Setup;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  countersign switch                              show every switch
  countersign switch tools task on                offer the read tools of `task`
  countersign switch process delete_tasks off     take a process away
  countersign switch writes order off --tenant acme
  countersign switch tools task on --application git")]
pub struct Args {
    /// What to switch; without it, every switch is shown
    #[arg(requires = "position")]
    kind: Option<Kind>,
    /// The entity's or the process's name
    name: Option<String>,
    position: Option<To>,
    /// For this tenant alone. Its switch overrides everyone's
    #[arg(long)]
    tenant: Option<String>,
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    setup: Setup,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Kind {
    /// An entity's read tools
    Tools,
    /// Every change to an entity; off, it is read-only
    Writes,
    /// One process
    Process,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum To {
    On,
    Off,
    /// Follow everyone's switch again, or the configuration
    Reset,
}

pub async fn run(mut args: Args) -> anyhow::Result<Exit> {
    logs::start("warn");
    let builder = match args.position {
        Some(_) => args.choice.one(args.setup.builder()?, &mut args.name)?,
        None => args.choice.any(args.setup.builder()?)?,
    };
    let operator = match builder.clone().existing_operator().await {
        // A switch may be set before the first start. A mistyped `--state` looks the same.
        Err(Error::State(
            absent @ (StateError::NoStore { .. } | StateError::NoStoreInDatabase { .. }),
        )) => {
            builder.config.whole().refuse_placeholder()?;
            writeln!(io::stderr(), "Making a new store, since {absent}.")?;
            builder.operator().await?
        }
        opened => opened?,
    };
    let kind = args.kind.map(|kind| match kind {
        Kind::Tools => SwitchKind::Tools,
        Kind::Writes => SwitchKind::Writes,
        Kind::Process => SwitchKind::Process,
    });
    let chosen =
        kind.zip(args.name).map(|(kind, name)| Switch { kind, name, tenant: args.tenant.clone() });
    if let Some((switch, to)) = chosen.as_ref().zip(args.position) {
        operator.set_switch(switch, (to != To::Reset).then_some(to == To::On)).await?;
    }
    let mut positions = operator.switches(args.tenant.as_deref()).await?;
    operator.close().await;
    // Show tenants' switches too, since setting the global one does not change them.
    positions.retain(|it| {
        chosen.as_ref().is_none_or(|set| (set.kind, &set.name) == (it.switch.kind, &it.switch.name))
    });

    if args.json {
        output::json(&json!({"switches": positions}))?;
    } else if positions.iter().any(|it| it.application.is_some()) {
        output::table(&positions.into_iter().map(row_among_several).collect::<Vec<_>>())?;
    } else {
        output::table(&positions.into_iter().map(row).collect::<Vec<_>>())?;
    }
    Ok(Exit::Fine)
}

fn row_among_several(position: Position) -> [String; 6] {
    let application = position.application.clone().unwrap_or("(all)".into());
    let [kind, name, on, whom, set] = row(position);
    [application, kind, name, on, whom, set]
}

fn row(Position { switch, on, set, .. }: Position) -> [String; 5] {
    [
        switch.kind.as_str().into(),
        switch.name,
        if on { "on" } else { "off" }.into(),
        switch.tenant.map_or("for everyone".into(), |tenant| format!("for {tenant}")),
        if set { "(set)" } else { "" }.into(),
    ]
}
