//! Words a notice. Its only outside texts are its person's name and the operator's names and labels.

use std::collections::BTreeMap;
use std::sync::Arc;

use countersign_core::card::{CardStatus, Conclusion, outcome_word};
use countersign_core::catalog::Catalog;
use countersign_core::result::without_null_members;
use countersign_core::run::{RunState, Stage, Tone};
use countersign_core::scope::{self, Scope};
use countersign_core::text;
use countersign_engine::Engine;
use countersign_store::{News, Notice, Queue, Store, StoreError, WaitKind};
use jiff::Timestamp;
use serde_json::{Map, Value, json};

const MAX_LABELS: usize = 3;
const MAX_LABEL: usize = 100;

/// An application, and its connector file's catalog.
pub type Reviewed = (Scope, Arc<Catalog>);

pub(crate) struct Message {
    /// Such as `card.waiting`.
    pub(crate) event: String,
    pub(crate) at: Timestamp,
    pub(crate) person: String,
    pub(crate) name: String,
    pub(crate) sentence: String,
    /// The page to open, which asks its visitor to sign in.
    pub(crate) url: String,
    /// What the sentence says, for a program.
    pub(crate) facts: Map<String, Value>,
}

impl Message {
    /// No label comes from anywhere but `reviewed`.
    pub(crate) async fn of(
        Notice { queue, name, content, .. }: &Notice,
        engine: &Engine,
        reviewed: &[Reviewed],
    ) -> Result<Self, StoreError> {
        let (event, page, sentence, facts) = match &content.news {
            News::One { subject, processes, records, ending } => {
                let outcome = match ending.as_deref() {
                    Some("finished" | "interrupted") if queue.kind == WaitKind::Card => {
                        outcome(engine.store(), queue, subject).await?
                    }
                    _ => None,
                };
                let label = label(reviewed, processes);
                let application = application(engine, processes);
                let ending = ending.as_deref().map(|it| status(queue.kind, it));
                let sentence = about_one(
                    queue.kind,
                    outcome.or(ending),
                    label.as_deref(),
                    application,
                    *records,
                );
                let pages = if queue.kind == WaitKind::Question { "questions" } else { "cards" };
                let facts = without_null_members([
                    ("id", json!(subject)),
                    ("application", json!(application)),
                    ("process", json!(label)),
                    ("count", json!(records)),
                    ("status", json!(ending)),
                    ("outcome", json!(outcome)),
                ]);
                let event = if ending.is_some() { "ended" } else { "waiting" };
                (event, format!("/{pages}/{subject}"), sentence, facts)
            }
            News::Summary { waiting, ended } => {
                let mut counts = BTreeMap::<&str, u64>::new();
                for (ending, count) in ended {
                    *counts.entry(status(queue.kind, ending)).or_default() += count;
                }
                let sentence = about_several(queue.kind, *waiting, &Vec::from_iter(counts.clone()));
                let facts =
                    without_null_members([("count", json!(waiting)), ("ended", json!(counts))]);
                ("summary", "/cards".to_owned(), sentence, facts)
            }
        };
        Ok(Self {
            event: format!("{}.{event}", queue.kind.as_str()),
            at: content.at,
            person: queue.person.clone(),
            name: text::one_line(name).into_owned(),
            sentence,
            url: countersign_http::link(&engine.public_url(), &page),
            facts,
        })
    }

    pub(crate) fn text(&self) -> String {
        format!("For {}: {}", self.name, self.sentence)
    }
}

/// An approver learns that the card was approved, and not what the application then did.
fn status(kind: WaitKind, ending: &str) -> &str {
    match (kind, ending) {
        (WaitKind::Approval, "finished" | "interrupted") => "approved",
        _ => ending,
    }
}

/// What `get_run_status` says of a card that ran. `None` if it has been erased, or is damaged.
async fn outcome(
    store: &Store,
    Queue { person, .. }: &Queue,
    id: &str,
) -> Result<Option<&'static str>, StoreError> {
    let cards = store.cards();
    let Some(card) = store.unless_damaged(cards.card(person, id).await)?.flatten() else {
        return Ok(None);
    };
    let Some(run) = store.unless_damaged(cards.run(person, card.run()).await)? else {
        return Ok(None);
    };
    let stage = run.as_ref().map(|run| &run.course.position.stage);
    let has_errors = matches!(stage, Some(Stage::Finished(Some(page)))
        if page.lines.iter().any(|line| line.tone == Tone::Error));
    let outcomes = cards.outcomes(&card).await?;
    let conclusion = (card.status == CardStatus::Finished)
        .then(|| Conclusion::of(&outcomes, stage.map(RunState::of), has_errors));
    Ok(Some(outcome_word(card.status, conclusion, &Vec::from_iter(&outcomes))))
}

fn label(reviewed: &[Reviewed], processes: &[String]) -> Option<String> {
    let found = processes
        .iter()
        .filter_map(|name| reviewed.iter().find_map(|(scope, it)| it.process(scope.local(name)?)));
    let mut labels: Vec<String> = found
        .take(MAX_LABELS)
        .map(|it| text::cut(&text::one_line(&it.label.plain()), MAX_LABEL).into_owned())
        .collect();
    if !labels.is_empty() && labels.len() < processes.len() {
        labels.push(format!("{} more", processes.len() - labels.len()));
    }
    (!labels.is_empty()).then(|| labels.join(", "))
}

/// The application of a card with these `processes`, if it is one of several.
fn application<'a>(engine: &'a Engine, processes: &[String]) -> Option<&'a str> {
    let (name, _) = scope::split(processes.first()?)?;
    engine.applications().into_iter().find(|it| *it == name)
}

fn about_one(
    kind: WaitKind,
    ending: Option<&str>,
    label: Option<&str>,
    application: Option<&str>,
    records: i64,
) -> String {
    let what = match (kind, ending) {
        (WaitKind::Card, None) => "waits for you",
        (WaitKind::Approval, None) => "waits for your approval",
        (WaitKind::Question, None) => "waits for your answer",
        (_, Some("done")) => "is done",
        (_, Some("partly_done")) => "is partly done",
        (_, Some("not_done")) => "ran, and changed nothing",
        (_, Some("unknown")) => "ran, and its outcome is unknown",
        (_, Some("waiting")) => "ran, and its run or job is not over",
        (_, Some("expired")) => "has expired",
        (_, Some("refused")) => "was refused at its final check",
        (_, Some(status)) => &format!("was {status}"),
    };
    if kind == WaitKind::Question {
        return format!("A question {what}.");
    }
    let count = format!("{records} {}", if records == 1 { "record" } else { "records" });
    let card = label.map_or("A card".into(), |label| format!("“{label}”"));
    let place = application.map(|name| format!(" in {name}")).unwrap_or_default();
    format!("{card}{place} ({count}) {what}.")
}

fn about_several(kind: WaitKind, waiting: u64, ended: &[(&str, u64)]) -> String {
    let (noun, whom) = match kind {
        WaitKind::Card => ("card", "you"),
        WaitKind::Approval => ("card", "your approval"),
        WaitKind::Question => ("question", "your answer"),
    };
    let waits = match waiting {
        0 => format!("No {noun} waits for {whom}."),
        1 => format!("1 {noun} waits for {whom}."),
        _ => format!("{waiting} {noun}s wait for {whom}."),
    };
    let ended: Vec<_> = ended.iter().map(|(status, count)| format!("{count} {status}")).collect();
    match ended.is_empty() {
        true => waits,
        false => format!("{waits} Since the last notice: {}.", ended.join(", ")),
    }
}
