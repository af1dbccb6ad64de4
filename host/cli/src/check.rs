//! `countersign check`

use countersign_review::{CheckOptions, Checked, Remark, check};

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
    setup: Setup,
    #[command(flatten)]
    keys: TrustedKeys,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(Args { person, given, setup, keys, json }: Args) -> anyhow::Result<Exit> {
    logs::start("warn");
    let is_offline = person.is_none();
    let tryout = person.map(|person| CheckOptions { person, given: given.into_iter().collect() });
    let checked = check(keys.apply(setup.builder()?)?, tryout).await?;
    if json {
        output::json(&checked)?;
    } else {
        print(&checked, is_offline)?;
    }
    if let Some(refusal) = checked.refusal {
        return Err(refusal.into());
    }
    Ok(if checked.findings.is_empty() && !skipped_a_tool(&checked.untried) {
        Exit::Fine
    } else {
        Exit::Denied
    })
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
