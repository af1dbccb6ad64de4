//! `countersign audit list`

use std::io;

use countersign_review::Listed;
use serde_json::Value;

use super::Filter;
use crate::exit::Exit;
use crate::output;
use crate::setup::Log;

/// The most ids on one line. `--json` has them all.
const MAX_IDS: usize = 10;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    setup: Log,
    /// Print each entry whole, as one line of JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    filter: Filter,
}

pub async fn run(Args { setup, json, filter }: Args) -> anyhow::Result<Exit> {
    let operator = setup.existing().await?;
    let mut printed = Ok(());
    let print = |listed: Listed| {
        printed = if json {
            output::json(&listed)
        } else {
            output::line(describe(&listed) + &under(&listed)).map_err(Into::into)
        };
        printed.is_ok()
    };
    operator.list(filter.into(), print).await?;
    operator.close().await;
    match printed {
        // A closed pipe, as with `| head`, is not an error.
        Err(error)
            if error
                .downcast_ref()
                .is_some_and(|it: &io::Error| it.kind() == io::ErrorKind::BrokenPipe) =>
        {
            Ok(Exit::Fine)
        }
        printed => printed.map(|()| Exit::Fine),
    }
}

/// One line for an entry, apart from its policies.
pub(super) fn describe(Listed { seq, entry, person_name, approver_names, .. }: &Listed) -> String {
    let text = |key: &str| entry.get(key).and_then(Value::as_str);
    let list = |key: &str| entry.get(key).and_then(Value::as_array).into_iter().flatten();

    let at = text("at").and_then(|at| at.parse::<jiff::Timestamp>().ok()).unwrap_or_default();
    let who = person_name
        .as_deref()
        .or(text("person"))
        .or(text("hook").and(Some("agent")))
        .unwrap_or("operator");
    let what: Vec<_> =
        ["event", "hook", "tool", "process", "switch"].into_iter().filter_map(text).collect();
    let mut parts = vec![format!("{seq:>6}"), format!("{at:.0}"), who.into(), what.join(" ")];
    parts.extend(text("application").map(|name| format!("application {name}")));
    parts.extend(text("tenant").map(|tenant| format!("in {tenant}")));
    parts.extend(approver_names.iter().map(|name| format!("approver {name}")));
    let details = ["outcome", "reason", "rule", "observer"];
    parts.extend(details.into_iter().filter_map(text).map(Into::into));
    let kind = match text("event") {
        Some("review") => "card ",
        Some("rename_application" | "move") => "formerly ",
        _ => "",
    };
    parts.extend(text("about").filter(|it| !it.is_empty()).map(|about| format!("{kind}{about}")));
    parts.extend(entry.get("signature").map(|it| {
        let text = |key: &str| it[key].as_str().unwrap_or_default();
        format!("{} `{}` serial {}", text("place"), text("name"), it["serial"])
    }));
    parts.extend(list("touched").map(touched));
    parts.extend(list("attempted").map(attempted));
    parts.join("  ")
}

/// The end of an entry's line: its card, and the policies that were enforced.
fn under(Listed { entry, .. }: &Listed) -> String {
    let card = entry.get("card").and_then(Value::as_str).map(|card| format!("card {card}"));
    let policies = entry.get("policies").and_then(Value::as_array).into_iter().flatten();
    let policies = policies.filter(|it| it["monitor"] != true).map(policy);
    card.into_iter().chain(policies).flat_map(|part| ["  ".into(), part]).collect::<String>()
}

fn attempted(attempted: &Value) -> String {
    let hashed = attempted["hashed_ids"].as_array().map(|it| format!(" ({} hashed)", it.len()));
    format!("attempted on {}{}", touched(attempted).trim_end(), hashed.unwrap_or_default())
}

fn touched(touched: &Value) -> String {
    let words = |key: &str| -> Vec<&str> {
        touched[key].as_array().into_iter().flatten().filter_map(Value::as_str).collect()
    };
    let (mut ids, fields) = (words("ids"), words("fields"));
    let more = format!("and {} more", ids.len().saturating_sub(MAX_IDS));
    if ids.len() > MAX_IDS {
        ids.splice(MAX_IDS.., [more.as_str()]);
    }
    let fields =
        if fields.is_empty() { String::new() } else { format!(" ({})", fields.join(", ")) };
    format!("{} {}{fields}", touched["entity"].as_str().unwrap_or_default(), ids.join(", "))
}

fn policy(policy: &Value) -> String {
    let digest = |key: &str| {
        policy[key].as_str().and_then(|it| it.parse().ok()).map(output::short).unwrap_or_default()
    };
    format!(
        "under {}@{}/{}",
        policy["name"].as_str().unwrap_or_default(),
        digest("component"),
        digest("settings")
    )
}
