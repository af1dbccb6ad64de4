//! `countersign policy eval`

use std::io;
use std::path::PathBuf;

use countersign_gateway::harness::Harness;
use countersign_gateway::tooling::Evaluation;
use countersign_policy::PolicyChoice;

use crate::exit::Exit;
use crate::output;

#[derive(clap::Args)]
#[command(after_help = "\
FILE is TOML, as in:
  subject.roles = [\"support\"]
  [call]
  process = \"refund_order\"
  arguments.amount = 500.01
  records.1001 = { total = 900.00, status = \"paid\" }")]
pub struct Args {
    /// A component, a policy's folder or a built-in name
    policy: PathBuf,
    /// The subject, and what to decide
    file: PathBuf,
    /// The policy's settings [default: its folder's]
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
    /// Keep the compiled policy there, for the next run
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(Args { policy, file, settings, cache, json }: Args) -> anyhow::Result<Exit> {
    let harness = cache.map_or_else(Harness::new, Harness::with_cache)?;
    let evaluation =
        harness.evaluate(&PolicyChoice { source: policy, settings, name: None }, &file)?;
    if json {
        output::json(&evaluation)?;
    } else {
        print(&evaluation)?;
    }
    Ok(match evaluation {
        Evaluation { fault: Some(_), .. } => Exit::Fault,
        // The policy does not export this decision, so nothing was evaluated.
        Evaluation { run: None, .. } => Exit::Usage,
        Evaluation { answers, .. }
            if answers.iter().any(|it| it.rule.is_some() && it.verdict != "advise") =>
        {
            Exit::Denied
        }
        _ => Exit::Fine,
    })
}

fn print(
    Evaluation { policy, digest, settings, decision, answers, fault, run }: &Evaluation,
) -> io::Result<()> {
    for answer in answers {
        output::line(format!("{}: {}", answer.about, answer.verdict))?;
        if let Some((rule, reason)) = answer.rule.as_ref().zip(answer.reason.as_ref()) {
            output::line(format!("  rule {rule}: {}", reason.plain()))?;
        }
    }
    match (fault, run) {
        (Some(fault), _) => output::line(format!("{fault}, so the call would be refused"))?,
        (None, None) => {
            output::line(format!("`{policy}` does not export {decision}, so nothing was decided"))?
        }
        (None, Some(_)) => {}
    }
    let mut rows = vec![
        ["policy".into(), format!("{policy} {digest}")],
        ["settings".into(), settings.to_string()],
    ];
    if let Some(run) = run {
        let share = |used: u64, limit: u64| {
            format!("{used} of {limit} ({:.1}%)", 100.0 * used as f64 / limit as f64)
        };
        rows.push(["fuel".into(), share(run.fuel, run.fuel_limit)]);
        rows.push(["memory".into(), share(run.memory, run.memory_limit)]);
    }
    output::line("")?;
    output::table(&rows)
}
