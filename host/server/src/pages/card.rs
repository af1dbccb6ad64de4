//! The page for a card, and the list of pending cards.

use std::borrow::Cow;

use askama::Template;
use countersign_core::card::{
    CardStatus, LeaveOut, Manner, NotUndone, Outline, Precheck, Shown, ShownUndo,
};
use countersign_core::digest::Digest;
use countersign_core::refusal::{Code, Refusal};
use countersign_core::run::RunState;
use countersign_engine::{Card, CardSummary, Question};
use jiff::Timestamp;

use super::Frame;
use super::account::Account;
use super::approval::{Approvals, asker_of};
use super::change::{self, Change};
use super::history::Row;
use super::leave_out::Checkboxes;
use super::outcome::Banner;
use super::passkey::Prompt;
use super::question::Asked;
use super::screen::Screen;
use super::section::{Filter, Input, Rows, Section};
use super::sentence::{Fact, Sentence};
use super::under_way::NextStep;
use super::warnings::Warnings;
use super::words::{Moment, Text};

#[derive(Template)]
#[template(path = "cards.html")]
pub(super) struct CardsPage {
    frame: Frame,
    cards: Vec<Heading>,
    questions: Vec<Asked>,
    /// Other people's cards, each with its person's name.
    approvals: Vec<(Heading, Text)>,
    /// The runs and jobs that need the person, and the cards that go on by themselves.
    held: Vec<Row>,
    running: Vec<Row>,
}

impl CardsPage {
    pub(super) fn new(
        frame: Frame,
        cards: &[CardSummary],
        asked: &[Question],
        now: Timestamp,
    ) -> Self {
        Self {
            frame,
            cards: cards.iter().map(|card| Heading::listed(card, now)).collect(),
            questions: asked.iter().map(|question| Asked::new(question, now)).collect(),
            approvals: Vec::new(),
            held: Vec::new(),
            running: Vec::new(),
        }
    }

    pub(super) fn with_approvals(self, cards: &[Card], now: Timestamp) -> Self {
        let each = cards.iter().filter_map(|card| Some((Heading::new(card, now), asker_of(card)?)));
        Self { approvals: each.collect(), ..self }
    }

    /// Adds the cards that are confirmed and not over.
    pub(super) fn with(self, under_way: &[CardSummary]) -> Self {
        let (held, running) = under_way.iter().map(Row::from).partition(|row| row.needs_person);
        Self { held, running, ..self }
    }
}

#[derive(Template)]
#[template(path = "card.html")]
pub(super) struct CardPage {
    frame: Frame,
    card: Heading,
    digest: Digest,
    /// `None` while the card waits for the reader's answer.
    banner: Option<Banner>,
    /// Whether it waits for anyone's.
    is_pending: bool,
    /// Why the confirmation that was just given did not take effect.
    unconfirmed: Option<Text>,
    pub(super) passkey: Prompt,
    /// Seconds until the page reloads. A pending card's never does, since its reader may be mid-way.
    refresh: Option<i64>,
    warnings: Warnings,
    text: Vec<Text>,
    context: Vec<Fact>,
    changes: Vec<Change>,
    creates: Option<Text>,
    inputs: Vec<Input>,
    filter: Filter,
    side_effects: Vec<Text>,
    pauses: Vec<Text>,
    in_turn: bool,
    /// Whom the application will see.
    acting: &'static str,
    account: Account,
    makes_job: bool,
    /// Whether an approval starts that job.
    starts_job: bool,
    by_screens: bool,
    /// The screen that the card would submit.
    screen: Option<Screen>,
    /// The screen at which its run has since ended.
    result: Option<Screen>,
    already_so: usize,
    rows: Rows,
    /// Each change, if there are several. The fields above then hold only what they share.
    sections: Vec<Section>,
    undoes: Option<Undone>,
    checkboxes: Checkboxes,
    approval: Option<Approvals>,
    /// The card's person, if this page is an approver's.
    asker: Option<Text>,
}

impl CardPage {
    pub(super) fn new(frame: Frame, card: &Card, now: Timestamp) -> Self {
        let sections = Section::all(&card.shown.changes, &card.records, &card.left_out);
        let shown = &shared(&card.shown);
        let outcomes = card.records.iter().filter(|_| sections.is_empty());
        let mut rows = Rows::new(shown, &Vec::from_iter(outcomes), (1, &card.left_out));
        let is_over = |state| matches!(state, RunState::Finished | RunState::Stopped);
        if card.run.as_ref().is_some_and(|run| !is_over(run.state)) {
            rows.leave_open();
        }
        if card.records.is_empty() {
            rows.without_repeats(shown);
        }
        Self {
            frame,
            card: Heading::new(card, now),
            digest: card.digest,
            banner: Banner::of(card),
            is_pending: card.status.is_pending(),
            unconfirmed: None,
            passkey: Prompt::NotNeeded,
            refresh: match card.status {
                CardStatus::Running => Some(1),
                _ => card.run.as_ref().filter(|run| run.state == RunState::Working).map(|_| 3),
            },
            warnings: Warnings::default(),
            context: shown.context.iter().map(Fact::from).collect(),
            text: shown.text.iter().map(Text::from).collect(),
            changes: change::in_common(&shown.records),
            creates: shown.creates.as_ref().map(Text::from),
            inputs: Input::all(shown),
            filter: Filter::of(shown),
            side_effects: shown.side_effects.iter().map(Text::from).collect(),
            pauses: shown.pauses.iter().map(Text::from).collect(),
            in_turn: shown.manner == Manner::RequestsInTurn,
            acting: match (card.shown.shared_account, asker_of(card)) {
                (true, _) => "As the shared account",
                (_, Some(_)) => "As the person who asks",
                (_, None) => "As you",
            },
            account: Account::of_card(card.application.as_deref(), &card.shown),
            makes_job: shown.manner == Manner::HeldJob,
            starts_job: card.approval.as_ref().is_some_and(|it| it.starts_job),
            by_screens: shown.manner == Manner::ScreenByScreen,
            screen: shown.screen.as_ref().map(Screen::from),
            result: (card.run.as_ref().filter(|run| run.state == RunState::Finished))
                .and_then(|run| run.screen.as_ref().map(Screen::from)),
            already_so: shown.records.iter().filter(|record| record.already_so).count(),
            rows,
            sections,
            undoes: shown.undoes.as_ref().map(Undone::from),
            checkboxes: Checkboxes::new(card, &[]),
            approval: card.approval.as_ref().map(|it| Approvals::new(it, card.status, now)),
            asker: asker_of(card),
        }
    }

    /// Keeps the boxes as the person left them, so that a second click sends no more.
    pub(super) fn leaving_out(self, card: &Card, chosen: &[LeaveOut]) -> Self {
        Self { checkboxes: Checkboxes::new(card, chosen), ..self }
    }

    /// Whether `card` waits for an answer, or was refused because something changed.
    pub(super) fn needs_precheck(&self, card: &Card) -> bool {
        self.is_pending
            || (self.asker.is_none()
                && card.refusal.as_ref().is_some_and(|it| it.code == Code::Changed))
    }

    pub(super) fn with(self, precheck: &Precheck, now: Timestamp) -> Self {
        let kind = (self.is_pending, self.card.count > 1);
        let mut warnings = Warnings::new(&self.frame.base, precheck, kind, now);
        warnings.advice = match (&self.asker, self.checkboxes.has_any()) {
            (Some(_), _) => "Reject it, so that its person can ask for a new card.",
            (None, true) => {
                "If you still want this, leave out below what is affected, or ask your assistant \
                 for a new card."
            }
            (None, false) => "If you still want this, ask your assistant for a new card.",
        };
        Self { warnings, ..self }
    }

    /// As the answer to a confirmation that met `refusal`. That answer cannot be refreshed.
    pub(super) fn unconfirmed(self, refusal: &Refusal) -> Self {
        let reason = self.account.explain(refusal);
        Self { unconfirmed: Some(reason.as_str().into()), refresh: None, ..self }
    }
}

/// `shown` without what the sections of a card of several changes show.
fn shared(shown: &Shown) -> Cow<'_, Shown> {
    if shown.changes.is_empty() {
        return Cow::Borrowed(shown);
    }
    let mut shared = shown.clone();
    (shared.text, shared.inputs, shared.filter, shared.records, shared.creates) =
        Default::default();
    Cow::Owned(shared)
}

/// The card that this one reverses, and what stays as it is.
struct Undone {
    card: String,
    /// A heading, the process, the records and the reason.
    rest: Vec<(&'static str, Text, Text, Text)>,
}

impl From<&ShownUndo> for Undone {
    fn from(undo: &ShownUndo) -> Self {
        let line = |heading, it: &NotUndone| {
            (
                heading,
                (&it.process).into(),
                it.ids.join(", ").as_str().into(),
                it.reason.as_str().into(),
            )
        };
        let irreversible = undo.cannot_be_undone.iter().map(|it| line("Cannot be undone", it));
        let rest = irreversible.chain(undo.left_out.iter().map(|it| line("Left out", it)));
        Self { card: undo.card.clone(), rest: rest.collect() }
    }
}

/// The summary that identifies a card.
struct Heading {
    id: String,
    application: Option<String>,
    label: Text,
    /// Its own, or that of the first of its changes.
    sentence: Option<Sentence>,
    irreversible: bool,
    count: usize,
    kind: Text,
    /// How many changes it has, if several.
    changes: usize,
    /// How many records it deletes.
    deleted: usize,
    /// The first record's id and title.
    first: Option<(Text, Option<Text>)>,
    deletes: bool,
    awaits_approval: bool,
    assistant: Text,
    by_person: bool,
    created: Moment,
    expires: Moment,
}

impl Heading {
    fn new(card: &Card, now: Timestamp) -> Self {
        let times = (card.created_at, card.expires_at);
        Self {
            application: card.application.clone(),
            by_person: card.by_person,
            awaits_approval: card.status == CardStatus::AwaitingApproval,
            ..Self::of(&card.id, &Outline::of(&card.shown), &card.assistant, times, now)
        }
    }

    fn listed(
        CardSummary { card, application, outline, assistant, by_person, .. }: &CardSummary,
        now: Timestamp,
    ) -> Self {
        Self {
            application: application.clone(),
            by_person: *by_person,
            awaits_approval: card.status == CardStatus::AwaitingApproval,
            ..Self::of(&card.id, outline, assistant, (card.created_at, card.expires_at), now)
        }
    }

    fn of(
        id: &str,
        outline: &Outline,
        assistant: &str,
        (created_at, expires_at): (Timestamp, Timestamp),
        now: Timestamp,
    ) -> Self {
        Self {
            id: id.into(),
            application: None,
            label: (&outline.label).into(),
            sentence: Sentence::of(&outline.sentence),
            irreversible: outline.irreversible,
            count: outline.count,
            kind: outline.kind.as_ref().map_or("records".into(), Text::from),
            changes: outline.changes,
            deleted: outline.deleted,
            first: (outline.first.as_ref())
                .map(|(id, title)| (id.as_str().into(), title.as_ref().map(Text::from))),
            deletes: outline.deletes,
            awaits_approval: false,
            assistant: assistant.into(),
            by_person: false,
            created: Moment::new(created_at.min(now), now),
            expires: Moment::new(expires_at, now),
        }
    }
}
