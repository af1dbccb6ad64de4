//! `countersign audit show`
//!
//! Outside text is printed as JSON, so that its quotes set it apart from the command's own words.

use countersign_gateway::card::{LeftOut, NotSent, Outcome, SentencePart, Shown};
use countersign_review::{
    Act, ApprovalState, CardContent, Judged, Retention, SentRequest, Story, StoryEntry,
};
use serde_json::{Value, json};

use super::list::describe;
use crate::exit::Exit;
use crate::output;
use crate::setup::Setup;

#[derive(clap::Args)]
pub struct Args {
    /// The card's id
    #[arg(long, value_name = "ID")]
    card: String,
    #[command(flatten)]
    setup: Setup,
    /// Report as JSON
    #[arg(long)]
    json: bool,
}

pub async fn run(Args { card, setup, json }: Args) -> anyhow::Result<Exit> {
    let operator = setup.existing().await?;
    let story = operator.show(card.trim()).await;
    operator.close().await;
    let story = story?;
    match json {
        true => output::json(&story)?,
        false => lines(&story).iter().try_for_each(output::line)?,
    }
    Ok(if story.is_whole() { Exit::Fine } else { Exit::Denied })
}

fn lines(story: &Story) -> Vec<String> {
    let of = story.application.as_ref().map(|name| format!(" of {name}")).unwrap_or_default();
    let mut lines = vec![match &story.content {
        Some(content) => format!("Card {}{of} is {}", story.card, content.status.as_str()),
        None => format!("Card {}{of}: its values {}", story.card, fate(story.values)),
    }];
    lines.extend(story.proposed.iter().map(|it| act("Proposed", it)));
    lines.extend(story.confirmed.iter().map(|it| act("Confirmed", it)));
    lines.extend(story.approved.iter().map(|it| act("Approved", it)));
    lines.extend(story.rejected.iter().map(|it| act("Rejected", it)));
    let mut section = |title: &str, body: Vec<String>| {
        if !body.is_empty() {
            lines.extend([String::new(), title.into()]);
            lines.extend(indented(body));
        }
    };
    if let Some(content) = &story.content {
        section("Shown", [header(content), shown(&content.shown)].concat());
        section("Left out", content.left_out.iter().map(left_out).collect());
        section("Approval", content.approval.iter().flat_map(approval).collect());
        section("Requests", content.requests.iter().map(request).collect());
        section("Refused", content.refusal.iter().map(|it| json!(it).to_string()).collect());
        section("Receipts", content.records.iter().flat_map(receipt).collect());
    }
    section("Log", log(&story.entries));
    let unreadable = story.unreadable.iter().map(|seq| format!("entry {seq}"));
    section("Cannot be read, and may be about this card", unreadable.collect());
    lines
}

fn fate(values: Retention) -> &'static str {
    match values {
        Retention::Kept => "are kept",
        Retention::Erased => "were erased",
        Retention::Pruned => "were pruned",
        Retention::Missing => "are missing, and the log records no erasure",
        Retention::Damaged => "are damaged",
    }
}

fn act(what: &str, act: &Act) -> String {
    let Act { at, person, person_name, credential, passkey, refused, .. } = act;
    let name = person_name.as_ref().map(|it| format!("{}, ", json!(it))).unwrap_or_default();
    let details =
        [(", with token", credential), (" and passkey", passkey), ("; refused as", refused)];
    let details =
        details.iter().filter_map(|(words, it)| Some(format!("{words} {}", it.as_ref()?)));
    format!("  {what:9} at {at:.0} by {name}id {}{}", json!(person), String::from_iter(details))
}

fn header(
    CardContent { digest, assistant, profile, by_person, run, .. }: &CardContent,
) -> Vec<String> {
    let own = if *by_person { ", but the person asked for it themselves" } else { "" };
    let assistant = format!("assistant: {}, profile {}{own}", json!(assistant), json!(profile));
    let run = run.iter().map(|run| format!("continues: {run}"));
    [format!("digest: {digest}"), assistant].into_iter().chain(run).collect()
}

fn left_out(LeftOut { change, ids, reason, .. }: &LeftOut) -> String {
    let records = if ids.is_empty() { String::new() } else { format!(", records {}", json!(ids)) };
    let why = match reason {
        NotSent::LeftOut => "by the person's choice",
        _ => "since it depends on what the person left out",
    };
    format!("change {change}{records}: {why}")
}

fn approval(ApprovalState { roles, passkey, covered_by }: &ApprovalState) -> Vec<String> {
    let needs = format!("needs: {}{}", json!(roles), if *passkey { ", with passkeys" } else { "" });
    let covered =
        covered_by.iter().map(|(id, it)| format!("id {} covers {}", json!(id), json!(it)));
    [needs].into_iter().chain(covered).collect()
}

/// All of `card`. A part that has no wording here is printed under its key, so none is left out.
fn shown(card: &Shown) -> Vec<String> {
    let mut lines = Vec::new();
    if !card.changes.is_empty() {
        lines.extend(card.undoes.iter().map(|it| format!("undoes: {}", json!(it))));
        for (number, change) in (1..).zip(&card.changes) {
            lines.push(format!("change {number}"));
            lines.extend(indented(shown(change)));
        }
        return lines;
    }
    let text = |it| json!(it).as_str().unwrap_or_default().to_owned();
    let sentence = card.sentence.iter().map(|part| match part {
        SentencePart::Words(words) => text(words),
        SentencePart::Value(value) => format!("“{}”", text(value)),
    });
    let sentence = Some(String::from_iter(sentence)).filter(|it| !it.is_empty());
    lines.extend(sentence.map(|it| format!("sentence: {}", json!(it))));
    lines.extend(members(&json!(card), &["sentence", "inputs", "records"]));
    for input in &card.inputs {
        let rest = members(&json!(input), &["pointer", "label", "value"]);
        let line = format!("input {}: {}", json!(input.label), input.value);
        lines.push([vec![line], rest].concat().join(", "));
    }
    for record in &card.records {
        let rest = members(&json!(record), &["id", "changes"]);
        lines.push([vec![format!("record {}", json!(record.id))], rest].concat().join(", "));
        let changes = record.changes.iter();
        lines.extend(changes.map(|it| format!("  {}: {} → {}", it.field, it.before, it.after)));
    }
    lines
}

fn request(SentRequest { change, process, ids, inputs, request, sent }: &SentRequest) -> String {
    let change = change.map(|number| format!("change {number}, ")).unwrap_or_default();
    let request = match request {
        Some(request) => request.to_string(),
        None => format!("made from the inputs {} once the record existed", json!(inputs)),
    };
    let sent = if *sent { "sent" } else { "not sent" };
    format!("{sent}: {change}{process} {}: {request}", json!(ids))
}

fn receipt(outcome: &Outcome) -> Vec<String> {
    let in_words =
        ["id", "url", "receipt", "verification", "observer", "observed_at", "observations"];
    let (receipt, verification) = (outcome.receipt.as_str(), outcome.verification.as_str());
    let first = format!("record {}: {receipt}, verification: {verification}", json!(outcome.id));
    let reads = outcome.observations.iter().map(|it| {
        let by = it.source.as_deref().unwrap_or("the application");
        format!("read at {:.0} from {by}: {}", it.at, it.verification.as_str())
    });
    let details = members(&json!(outcome), &in_words).into_iter().chain(reads);
    [first].into_iter().chain(indented(details)).collect()
}

/// Each entry, with the digests in force wherever they differ from the last that were printed.
fn log(entries: &[StoryEntry]) -> Vec<String> {
    let (mut lines, mut in_force) = (Vec::new(), Vec::new());
    for entry in entries {
        let mut details = digests(entry);
        if details.is_empty() || details == in_force {
            details.clear();
        } else {
            in_force.clone_from(&details);
        }
        let logged = Value::from(entry.listed.entry.clone());
        for key in ["fault", "monitored", "not_kept"] {
            details.extend(logged.get(key).map(|value| format!("{key}: {value}")));
        }
        match (&entry.judged, entry.values) {
            (Some(judged), _) => details.extend(verdicts(judged)),
            (None, Some(values)) => details.push(format!("its evidence's values {}", fate(values))),
            (None, None) => {}
        }
        lines.push(describe(&entry.listed).trim_start().into());
        lines.extend(indented(indented(details)));
    }
    lines
}

fn digests(StoryEntry { listed, set_up, .. }: &StoryEntry) -> Vec<String> {
    let Some(policies) = listed.entry.get("policies").and_then(Value::as_array) else {
        return Vec::new();
    };
    let policies = policies.iter().map(|it| {
        let text = |key: &str| it[key].as_str().unwrap_or_default();
        let kind = if it["monitor"] == true { "monitored policy" } else { "policy" };
        format!("{kind} {}: {}, settings {}", text("name"), text("component"), text("settings"))
    });
    let connector = listed.entry.get("connector").and_then(Value::as_str);
    let connector = connector.map(|digest| format!("connector: {digest}"));
    policies.chain(connector).chain(set_up.map(|digest| format!("set-up: {digest}"))).collect()
}

/// The fields of all whitelists share one line.
fn verdicts(Judged { facts, verdicts }: &Judged) -> Vec<String> {
    if verdicts.is_empty() {
        return Vec::new();
    }
    let mut lines = vec![format!("facts: {}", json!(facts))];
    let mut fields = Vec::new();
    for it in verdicts {
        if let Some(field) = it.about.strip_prefix("field ") {
            fields.push(format!("{field} {}", it.verdict));
            continue;
        }
        lines.push(format!("{}: {}", it.about, it.verdict));
        let given =
            it.call.iter().flat_map(|call| members(&json!(call), &["kind", "name", "entity"]));
        lines.extend(indented(given));
    }
    lines.extend((!fields.is_empty()).then(|| format!("fields: {}", fields.join(", "))));
    lines
}

/// `key: value` for each member of `object` that says something, apart from those in `except`.
fn members(object: &Value, except: &[&str]) -> Vec<String> {
    let empty = [json!(null), json!(false), json!([]), json!({})];
    let members = object.as_object().into_iter().flatten();
    let members =
        members.filter(|(key, it)| !except.contains(&key.as_str()) && !empty.contains(it));
    members.map(|(key, value)| format!("{key}: {value}")).collect()
}

fn indented(lines: impl IntoIterator<Item = String>) -> Vec<String> {
    lines.into_iter().map(|line| format!("  {line}")).collect()
}
