//! `countersign check`

use std::collections::BTreeMap;

use anyhow::ensure;
use countersign_gateway::{Config, GatewayBuilder};
use countersign_review::{CheckOptions, Checked, Remark, check, check_gateway};
use serde::Serialize;

use crate::applications::{Choice, Findings, cover};
use crate::exit::Exit;
use crate::setup::{Setup, TrustedKeys};
use crate::{logs, output};

#[derive(clap::Args)]
pub struct Args {
    /// Also try each read tool as this person. No write is sent
    #[arg(long, value_name = "NAME")]
    person: Option<String>,
    /// A value for an argument that a tool requires, as NAME or TOOL.NAME; can be repeated
    #[arg(long, value_name = "NAME=VALUE", value_parser = pair, requires = "person")]
    given: Vec<(String, String)>,
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    setup: Setup,
    #[command(flatten)]
    keys: TrustedKeys,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

type Given = BTreeMap<Option<String>, BTreeMap<String, String>>;

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    checked: Checked,
    #[serde(skip)]
    is_offline: bool,
}

pub async fn run(Args { person, given, choice, setup, keys, json }: Args) -> anyhow::Result<Exit> {
    logs::start("warn");
    let builder = choice.any(keys.apply(setup.builder()?)?)?;
    let builder = builder.sandbox(countersign_policy::sandbox(None)?);
    let given = by_application(&builder.config, given)?;
    check_gateway(&builder).await?;
    let examine = async |own: GatewayBuilder| {
        let given = given.get(&own.config.name().map(String::from)).cloned().unwrap_or_default();
        let tryout = person.clone().map(|person| CheckOptions { person, given });
        Ok(Report { checked: check(own, tryout).await?, is_offline: person.is_none() })
    };
    cover(builder, json, examine).await
}

/// The values of `--given` by application, under the names that it has for them.
fn by_application(config: &Config, given: Vec<(String, String)>) -> anyhow::Result<Given> {
    let mut all = Given::new();
    for (name, value) in given {
        let (owner, local) = match config.split_name(&name) {
            Some((owner, local)) => (Some(owner), local),
            None => (config.name(), name.as_str()),
        };
        if owner.is_none() {
            config.require_one(&format!("--application, or --given APPLICATION__{name}"))?;
        }
        ensure!(
            config.has_several() || owner == config.name(),
            "`{name}` is another application's"
        );
        all.entry(owner.map(String::from)).or_default().insert(local.into(), value);
    }
    Ok(all)
}

impl Findings for Report {
    fn print(&self) -> std::io::Result<()> {
        print(&self.checked, self.is_offline)
    }

    fn exit(self) -> anyhow::Result<Exit> {
        let Checked { findings, untried, refusal, .. } = self.checked;
        if let Some(refusal) = refusal {
            return Err(refusal.into());
        }
        Ok(if findings.is_empty() && !skipped_a_tool(&untried) { Exit::Fine } else { Exit::Denied })
    }
}

/// Whether a read tool went untested, which fails a check with `--person`.
fn skipped_a_tool(untried: &[Remark]) -> bool {
    untried.iter().any(|remark| remark.kind == "route")
}

fn print(
    Checked { findings, untried, tried, refusal, .. }: &Checked,
    is_offline: bool,
) -> std::io::Result<()> {
    let marked = |mark, it: &Remark| {
        let line = it.line.as_ref().map(|line| format!(" ({line})")).unwrap_or_default();
        format!("{mark:<9}{}{line}: {}", it.subject, it.message)
    };
    let lines = tried.iter().map(|tool| format!("{:<9}{tool}", "read"));
    let lines = lines.chain(untried.iter().map(|it| marked("untried", it)));
    let found = findings.iter().flat_map(|it| {
        let mend = it.mend.map(|mend| format!("{:<9}To mend it, {mend}.", ""));
        [marked("FINDING", it)].into_iter().chain(mend)
    });
    lines.chain(found).try_for_each(output::line)?;
    let count = output::count(findings.len() as u64, "finding", "findings");
    if refusal.is_some() {
        return output::line(format!("The set-up does not load, with {count}."));
    }
    let next = if is_offline {
        " With --person NAME, the reads are tried too."
    } else if skipped_a_tool(untried) {
        " The check fails, since not every read could be tried."
    } else {
        ""
    };
    output::line(format!("The set-up loads, with {count}.{next}"))
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.into(), value.into()))
}
