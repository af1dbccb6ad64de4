//! The page for a card, and the list of pending cards.

use askama::Template;
use countersign_core::card::{CardStatus, Manner, Outcome, Shown, ShownInput, ShownRecord};
use countersign_core::digest::Digest;
use countersign_core::run::RunState;
use countersign_engine::{Card, Question};
use indexmap::IndexMap;
use jiff::Timestamp;

use super::Frame;
use super::change::{self, Change};
use super::outcome::{Banner, Fate};
use super::question::Asked;
use super::screen::Screen;
use super::words::{Datum, Link, Moment, Text};

#[derive(Template)]
#[template(path = "cards.html")]
pub(super) struct CardsPage {
    frame: Frame,
    cards: Vec<Heading>,
    questions: Vec<Asked>,
}

impl CardsPage {
    pub(super) fn new(frame: Frame, cards: &[Card], asked: &[Question], now: Timestamp) -> Self {
        Self {
            frame,
            cards: cards.iter().map(|card| Heading::new(card, now)).collect(),
            questions: asked.iter().map(|question| Asked::new(question, now)).collect(),
        }
    }
}

#[derive(Template)]
#[template(path = "card.html")]
pub(super) struct CardPage {
    frame: Frame,
    card: Heading,
    digest: Digest,
    /// `None` while the card waits for its answer.
    banner: Option<Banner>,
    /// Seconds until the page is out of date.
    refresh: Option<i64>,
    text: Vec<Text>,
    changes: Vec<Change>,
    creates: Option<Text>,
    inputs: Vec<Input>,
    filter: Vec<Condition>,
    unchecked: bool,
    side_effects: Vec<Text>,
    pauses: Vec<Text>,
    in_turn: bool,
    makes_job: bool,
    by_screens: bool,
    /// The screen that the card would submit.
    screen: Option<Screen>,
    /// The screen at which its run has since ended.
    result: Option<Screen>,
    already_so: usize,
    rows: Vec<Row>,
}

impl CardPage {
    pub(super) fn new(frame: Frame, card: &Card, now: Timestamp) -> Self {
        let shown = &card.shown;
        let filter = shown.filter.iter().map(|condition| Condition {
            phrase: (&condition.phrase).into(),
            value: (&condition.value).into(),
            checked: condition.checked,
        });
        let mut rows = rows(shown, &card.records);
        let is_over = |state| matches!(state, RunState::Finished | RunState::Stopped);
        if card.run.as_ref().is_some_and(|run| !is_over(run.state)) {
            rows.iter_mut().filter_map(|row| row.fate.as_mut()).for_each(Fate::leave_open);
        }
        Self {
            frame,
            card: Heading::new(card, now),
            digest: card.digest,
            banner: Banner::of(card),
            refresh: match card.status {
                CardStatus::Running => Some(1),
                CardStatus::AwaitingConfirmation => {
                    Some(card.expires_at.duration_since(now).as_secs().max(0) + 2)
                }
                _ => card.run.as_ref().filter(|run| run.state == RunState::Working).map(|_| 3),
            },
            text: shown.text.iter().map(Text::from).collect(),
            changes: change::in_common(&shown.records),
            creates: shown.creates.as_ref().map(Text::from),
            inputs: shown.inputs.iter().map(Input::from).collect(),
            filter: filter.collect(),
            unchecked: shown.filter.iter().any(|condition| !condition.checked),
            side_effects: shown.side_effects.iter().map(Text::from).collect(),
            pauses: shown.pauses.iter().map(Text::from).collect(),
            in_turn: shown.manner == Manner::RequestsInTurn,
            makes_job: shown.manner == Manner::HeldJob,
            by_screens: shown.manner == Manner::ScreenByScreen,
            screen: shown.screen.as_ref().map(Screen::from),
            result: (card.run.as_ref().filter(|run| run.state == RunState::Finished))
                .and_then(|run| run.screen.as_ref().map(Screen::from)),
            already_so: shown.records.iter().filter(|record| record.already_so).count(),
            rows,
        }
    }
}

/// The summary that identifies a card.
struct Heading {
    id: String,
    label: Text,
    count: usize,
    kind: Text,
    /// The first record's id and title.
    first: Option<(Text, Option<Text>)>,
    deletes: bool,
    assistant: Text,
    created: Moment,
    expires: Moment,
}

impl Heading {
    fn new(card: &Card, now: Timestamp) -> Self {
        let shown = &card.shown;
        Self {
            id: card.id.clone(),
            label: (&shown.label).into(),
            count: shown.records.len(),
            kind: shown.kind.as_ref().map_or("records".into(), Text::from),
            first: (shown.records.first())
                .map(|record| (record.id.as_str().into(), record.title.as_ref().map(Text::from))),
            deletes: shown.deletes,
            assistant: card.assistant.as_str().into(),
            created: Moment::new(card.created_at.min(now), now),
            expires: Moment::new(card.expires_at, now),
        }
    }
}

pub(super) struct Input {
    pub(super) label: Text,
    pub(super) value: Datum,
    pub(super) default: bool,
    pub(super) meaning: Option<Text>,
}

impl From<&ShownInput> for Input {
    fn from(input: &ShownInput) -> Self {
        Self {
            label: (&input.label).into(),
            value: (&input.value).into(),
            default: input.default,
            meaning: input.meaning.as_ref().map(Text::from),
        }
    }
}

struct Condition {
    phrase: Text,
    value: Datum,
    checked: bool,
}

struct Row {
    link: Link,
    title: Option<Text>,
    changes: Vec<Change>,
    already_so: bool,
    /// The record that the request created, if it is not this row's record.
    created: Option<Link>,
    fate: Option<Fate>,
}

/// Every record, in the order of its outcome if it has one, so that problems come first.
fn rows(shown: &Shown, outcomes: &[Outcome]) -> Vec<Row> {
    let pinned: IndexMap<_, _> = shown.records.iter().map(|it| (it.id.as_str(), it)).collect();
    if outcomes.is_empty() {
        return shown
            .records
            .iter()
            .map(|it| row(Link::new(&it.id, Some(&it.url)), Some(it)))
            .collect();
    }
    let answered = outcomes.iter().map(|outcome| {
        let record = pinned.get(outcome.id.as_str()).copied();
        let created = outcome.receipt.created().filter(|_| record.is_some());
        Row {
            created: created.map(|link| Link::new(&link.id, Some(&link.url))),
            fate: Some(outcome.into()),
            ..row(Link::new(&outcome.id, outcome.url.as_deref()), record)
        }
    });
    answered.collect()
}

fn row(link: Link, record: Option<&ShownRecord>) -> Row {
    let changing = record.filter(|record| !record.already_so);
    Row {
        link,
        title: record.and_then(|record| record.title.as_ref()).map(Text::from),
        changes: changing.iter().flat_map(|record| &record.changes).map(Change::from).collect(),
        already_so: record.is_some_and(|record| record.already_so),
        created: None,
        fate: None,
    }
}
