//! `countersign explain`

use countersign_review::{Explanation, explain};
use serde_json::json;

use crate::exit::Exit;
use crate::output;
use crate::subject::Subject;

#[derive(clap::Args)]
pub struct Args {
    /// A process, a tool, a resource, a skill, an entity (for its rows), `entity.field` or `process.input` [default: all that is not open]
    name: Option<String>,
    #[command(flatten)]
    subject: Subject,
    /// The profile of their assistant [default: that of its token, or interactive]
    #[arg(long, value_name = "NAME")]
    profile: Option<String>,
    /// The label of their assistant, as `person token` was given it
    #[arg(long, value_name = "LABEL")]
    assistant: Option<String>,
    /// The time that policies look up, such as 2030-01-07T09:00:00Z [default: now]
    #[arg(long, value_name = "TIME")]
    at: Option<jiff::Timestamp>,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(
    Args { mut name, subject, profile, assistant, at, json }: Args,
) -> anyhow::Result<Exit> {
    let builder = subject.choice.one(subject.builder().await?, &mut name)?;
    let context = subject.context(builder).await?.for_assistant(assistant, profile).await?;
    let context = match at {
        Some(time) => context.at(time),
        None => context,
    };
    let explained = explain(&context, name.as_deref())?;
    if json {
        output::json(&json!({"explanations": explained}))?;
    } else if explained.is_empty() {
        output::line("Nothing is hidden, masked or refused.")?;
    } else {
        explained.iter().try_for_each(print)?;
    }
    Ok(if name.is_some() && explained.iter().any(|it| !it.open) {
        Exit::Denied
    } else {
        Exit::Fine
    })
}

fn print(explanation: &Explanation) -> std::io::Result<()> {
    let Explanation { kind, name, standing, because, conditions, .. } = explanation;
    output::line(match *kind {
        "rows" => format!("rows of {name} are {standing}"),
        _ => format!("{kind} {name} is {standing}"),
    })?;
    for it in because {
        output::line(format!("  {}/{}: {}", it.policy, it.rule, it.reason.plain()))?;
    }
    conditions
        .iter()
        .try_for_each(|it| output::line(format!("  subject to {}: {}", it.setting, it.entry)))
}
