//! Runs: processes that take several cards, go on in the background, or become jobs.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::catalog::{FieldRef, Screen};
use crate::record::Record;
use crate::redact::Redactor;
use crate::text::Untrusted;

/// The most summary lines kept of one screen.
const MAX_LINES: usize = 50;

/// The most characters kept of one line, or of the reason for a stop.
const MAX_MESSAGE: usize = 1000;

/// A run's position in the application.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Position {
    /// What the connector needs to find the run again. It is stored, so it holds no credential.
    pub handle: Value,
    /// What the run is doing.
    pub stage: Stage,
}

impl Position {
    /// The run that `handle` finds, at `stage`.
    pub fn new(handle: Value, stage: Stage) -> Self {
        Self { handle, stage }
    }

    /// A run that cannot go on, for this `reason`.
    pub fn stopped(reason: impl Into<Untrusted>) -> Self {
        Self::new(Value::Null, Stage::Stopped(reason.into()))
    }

    /// Redacts the position for storage.
    #[doc(hidden)]
    #[must_use]
    pub fn redacted(self, redactor: &Redactor) -> Self {
        let clean = |text: Untrusted| redactor.excerpt(&text, MAX_MESSAGE);
        let stage = match self.stage {
            Stage::Halted(page) => Stage::Halted(page.redacted(redactor)),
            Stage::Finished(page) => Stage::Finished(page.map(|it| it.redacted(redactor))),
            Stage::Working(progress) => Stage::Working(progress.map(clean)),
            Stage::Stopped(reason) => Stage::Stopped(clean(reason)),
            Stage::Job(job) => Stage::Job(Job {
                id: redactor.redact(&job.id).into(),
                url: redactor.redact(&job.url).into(),
                state: clean(job.state),
                on_hold: job.on_hold,
            }),
        };
        Self { stage, ..self }
    }
}

/// What a run is doing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Stage {
    /// It waits at a screen, which only another card can pass.
    Halted(Page),
    /// A step is running in the background, with the application's progress message.
    Working(Option<Untrusted>),
    /// It is a durable job, which the application runs by itself once it is started.
    Job(Job),
    /// It is over, with its last screen if it has one.
    Finished(Option<Page>),
    /// It cannot go on, for this reason.
    Stopped(Untrusted),
}

/// A [`Stage`] without its data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum RunState {
    /// It waits at a screen for another card.
    Halted,
    /// A step is still at work.
    Working,
    /// It is a job that waits for the person to start it.
    JobOnHold,
    /// It is a job that is no longer on hold. The job's own state says more.
    Job,
    /// It came to its end. This does not say that it succeeded.
    Finished,
    /// It cannot go on.
    Stopped,
}

impl RunState {
    #[doc(hidden)]
    pub fn of(stage: &Stage) -> Self {
        match stage {
            Stage::Halted(_) => Self::Halted,
            Stage::Working(_) => Self::Working,
            Stage::Job(job) if job.on_hold => Self::JobOnHold,
            Stage::Job(_) => Self::Job,
            Stage::Finished(_) => Self::Finished,
            Stage::Stopped(_) => Self::Stopped,
        }
    }

    /// The name in replies and in the audit log.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Halted => "halted",
            Self::Working => "working",
            Self::JobOnHold => "job_on_hold",
            Self::Job => "job",
            Self::Finished => "finished",
            Self::Stopped => "stopped",
        }
    }
}

/// A durable job.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Job {
    /// Its id in the application.
    pub id: String,
    /// Opens it there.
    pub url: String,
    /// Its state, in the application's words.
    pub state: Untrusted,
    /// Whether it waits for the person to start it.
    pub on_hold: bool,
}

impl Job {
    /// A job in this `state`.
    pub fn new(id: String, url: String, state: impl Into<Untrusted>, on_hold: bool) -> Self {
        Self { id, url, state: state.into(), on_hold }
    }
}

/// A screen as the application filled it in for one run, before any whitelist.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Page {
    /// Its text, components and inputs. A value that is already filled in is its input's default.
    pub screen: Screen,
    /// The values that it displays.
    pub values: Vec<PageValue>,
    /// What a review found, or what a run did.
    pub lines: Vec<Line>,
    /// The records that it lists. They are never stored, but read afresh for each card.
    #[serde(skip)]
    pub list: Option<PageList>,
}

impl Page {
    /// `screen`, with nothing filled in.
    pub fn new(screen: Screen) -> Self {
        Self { screen, values: Vec::new(), lines: Vec::new(), list: None }
    }

    /// Whether it has nothing to read or to fill in. Only such a screen is passed without a card.
    pub fn is_empty(&self) -> bool {
        let Screen { text, inputs, .. } = &self.screen;
        self.screen.is_plain() && text.is_empty() && inputs.is_empty() && self.shows_no_data()
    }

    /// Whether it has no run-specific data.
    pub fn shows_no_data(&self) -> bool {
        self.values.is_empty() && self.lines.is_empty() && self.list.is_none()
    }

    fn redacted(mut self, redactor: &Redactor) -> Self {
        let clean = |text: &mut Untrusted| *text = redactor.redact(text.raw()).as_ref().into();
        self.screen.text.iter_mut().chain([&mut self.screen.label]).for_each(clean);
        for input in &mut self.screen.inputs {
            // Drop the default: if redacted instead, `[redacted]` would be sent as the value.
            input.default.take_if(|default| redactor.finds(&default.to_string()));
            input.help.iter_mut().chain([&mut input.label]).for_each(clean);
        }
        for value in &mut self.values {
            clean(&mut value.label);
            redactor.redact_all(&mut value.value);
        }
        if self.lines.len() > MAX_LINES {
            self.lines.sort_by_key(|line| line.tone);
            let more = self.lines.drain(MAX_LINES..).count() as u64;
            self.lines.push(Line::new(Tone::Info, Some(more), "more lines are not shown."));
        }
        for line in &mut self.lines {
            line.message = redactor.excerpt(&line.message, MAX_MESSAGE);
        }
        self
    }
}

/// One value that a screen displays.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PageValue {
    /// What a person calls it.
    pub label: Untrusted,
    /// A scalar, or a list of scalars.
    pub value: Value,
    /// The field that it comes from, whose whitelist then governs it.
    pub field: Option<FieldRef>,
}

impl PageValue {
    /// A value that comes from no entity's field.
    pub fn new(label: impl Into<Untrusted>, value: Value) -> Self {
        Self { label: label.into(), value, field: None }
    }
}

/// The records that a screen lists.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PageList {
    /// Their entity, whose whitelist governs the columns.
    pub entity: String,
    /// The fields that the screen shows. When it names none, all of them.
    pub columns: Vec<String>,
    /// The first rows: at least [`PageList::ROWS`], if there are so many.
    pub rows: Vec<Record>,
    /// How many there are in all.
    pub total: usize,
}

impl PageList {
    /// How many rows a card shows.
    pub const ROWS: usize = 10;

    /// A complete list, with every column.
    pub fn new(entity: impl Into<String>, rows: Vec<Record>) -> Self {
        Self { entity: entity.into(), columns: Vec::new(), total: rows.len(), rows }
    }
}

/// One line of a summary, read as its count and then its message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Line {
    /// Its severity.
    pub tone: Tone,
    /// How many records it is about.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub count: Option<u64>,
    /// Such as "orders were edited."
    pub message: Untrusted,
}

impl Line {
    /// A line in the application's words.
    pub fn new(tone: Tone, count: Option<u64>, message: impl Into<Untrusted>) -> Self {
        Self { tone, count, message: message.into() }
    }
}

/// The severity of a summary line, worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Tone {
    /// Something failed, or would.
    Error,
    /// Something deserves a look.
    Warning,
    /// Something went well, or would.
    Ok,
    /// Neither good nor bad.
    Info,
}

/// One of an input's possible values.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Choice {
    /// What is sent.
    pub value: Value,
    /// What a person calls it.
    pub label: Untrusted,
}

impl Choice {
    /// A `value` and its `label`.
    pub fn new(value: Value, label: impl Into<Untrusted>) -> Self {
        Self { value, label: label.into() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::catalog::{Input, Kind};

    #[test]
    fn a_secret_that_a_run_filled_in_is_no_default() {
        let note = Input { default: Some("held-secret".into()), ..Input::new("note", Kind::TEXT) };
        let page = Page::new(Screen::form("form", vec![note]));
        let page = page.redacted(&Redactor::holding(["held-secret"]).unwrap());
        assert_eq!(page.screen.inputs[0].default, None);
    }

    #[test]
    fn a_long_summary_keeps_its_errors_and_says_what_it_leaves_out() {
        let mut page = Page::new(Screen::form("result", Vec::new()));
        page.lines = vec![Line::new(Tone::Ok, None, "fine"); MAX_LINES + 1];
        page.lines.push(Line::new(Tone::Error, None, "failed"));
        let lines = page.redacted(&Redactor::default()).lines;
        assert_eq!((lines[0].tone, lines[MAX_LINES].count), (Tone::Error, Some(2)));
    }
}
