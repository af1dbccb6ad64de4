//! The history: a row for each past card, and the search for them.

use askama::Template;
use axum::extract::RawQuery;
use axum::http::StatusCode;
use axum::response::IntoResponse;
use countersign_core::card::{ActionSearch, Conclusion, NamedOutcome, Outcome, Receipt};
use countersign_core::run::RunState;
use countersign_core::scope::is_application_name;
use countersign_engine::{CardSummary, Error, History};

use super::outcome::{Fate, tally};
use super::sentence::Sentence;
use super::session::Visit;
use super::summary::{Tone, run_in_words, title};
use super::then::Then;
use super::under_way::NextStep;
use super::words::{Stamp, Text};
use super::{Frame, Page, render};
use crate::history_query::HistoryQuery;

#[derive(Template)]
#[template(path = "actions.html")]
struct HistoryPage {
    frame: Frame,
    query: HistoryQuery,
    is_search: bool,
    /// Why the search was not made.
    problem: Option<Text>,
    rows: Vec<Row>,
    /// The query of the next page.
    older: Option<String>,
    searched_to: Option<Stamp>,
}

/// A card that has been answered, in a list.
pub(super) struct Row {
    pub(super) id: String,
    pub(super) application: Option<String>,
    pub(super) label: Text,
    /// Shown in the place of the label, unless the card has several changes.
    pub(super) sentence: Option<Sentence>,
    pub(super) at: Stamp,
    pub(super) tone: Tone,
    pub(super) status: &'static str,
    pub(super) records: Vec<Named>,
    /// How many further records it has.
    pub(super) more: usize,
    /// What became of its run, or else of its records, in brief.
    pub(super) summary: Option<String>,
    /// The state of the job that it made.
    pub(super) job: Option<Text>,
    pub(super) is_undo: bool,
    pub(super) may_undo: bool,
    pub(super) needs_person: bool,
    pub(super) next: Option<NextStep>,
    /// Whether it links to its card, which follows a run, or else to its record.
    pub(super) is_under_way: bool,
}

/// What became of one record.
pub(super) struct Named {
    pub(super) label: Option<Text>,
    pub(super) id: Option<Text>,
    pub(super) title: Option<Text>,
    pub(super) created: Option<Text>,
    /// `None` if the row's own status says it all.
    pub(super) fate: Option<Fate>,
}

pub(super) async fn show(visit: Visit, RawQuery(raw): RawQuery) -> Page {
    let person = visit.person(Some(Then::history(raw.as_deref().unwrap_or_default()))).await?;
    let query = HistoryQuery::new(raw.as_deref());
    let found = match query.parse(&visit.gateway) {
        Err(refusal) => Err((StatusCode::BAD_REQUEST, refusal.message.replace('`', "\""))),
        Ok((search, before)) => match person.history(&search, before.as_deref()).await {
            Ok(history) => Ok(history),
            Err(Error::NotFound) => {
                let gone = "That page of the history is no longer there. Search again.";
                Err((StatusCode::NOT_FOUND, gone.into()))
            }
            Err(error) => return Err(visit.failed(error)),
        },
    };
    let mut page = HistoryPage {
        frame: visit.frame(Some(&person)),
        is_search: !query.after("").is_empty(),
        query,
        problem: None,
        rows: Vec::new(),
        older: None,
        searched_to: None,
    };
    match found {
        Ok(History { cards, next, searched_to }) => {
            page.rows = rows(&cards);
            page.older = next.map(|next| page.query.after(&next));
            page.searched_to = searched_to.map(Stamp);
            Ok(render(&page))
        }
        Err((status, problem)) => {
            page.problem = Some(problem.as_str().into());
            Ok((status, render(&page)).into_response())
        }
    }
}

impl HistoryPage {
    /// The value and the label of each outcome that can be sought.
    fn outcomes(&self) -> Vec<(&'static str, String, bool)> {
        let option = |it: &'static str| {
            (it, capitalised(&it.replace('_', " ")), self.query.get("outcome") == it)
        };
        ActionSearch::OUTCOMES.map(option).into()
    }

    /// The applications that can be sought, and which is. That may be one that has been taken out.
    fn applications(&self) -> Vec<(&str, bool)> {
        let chosen = self.query.get("application");
        let mut names = Vec::from_iter(self.frame.applications.iter().map(String::as_str));
        if is_application_name(chosen) && !names.contains(&chosen) {
            names.push(chosen);
        }
        names.into_iter().map(|name| (name, name == chosen)).collect()
    }

    /// Whether a field that is usually folded away is in use.
    fn is_narrowed(&self) -> bool {
        ActionSearch::KEYS.iter().any(|key| *key != "record" && !self.query.get(key).is_empty())
    }
}

fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

fn rows(cards: &[CardSummary]) -> Vec<Row> {
    let done = cards.iter().filter(|it| it.conclusion == Some(Conclusion::Accepted));
    let undone = done.filter_map(|it| it.undoes.as_ref()).filter(|(_, is_whole)| *is_whole);
    let undone: Vec<_> = undone.map(|(card, _)| card).collect();
    let row = |card: &CardSummary| {
        let row = Row::from(card);
        Row { may_undo: row.may_undo && !undone.contains(&&row.id), ..row }
    };
    cards.iter().map(row).collect()
}

impl From<&CardSummary> for Row {
    fn from(summary: &CardSummary) -> Self {
        let CardSummary { card, outline, conclusion, outcomes, named, run, .. } = summary;
        let (tone, status) = title(card.status, *conclusion, outcomes);
        let state = run.as_ref().map(|run| run.state);
        let needs_person = matches!(state, Some(RunState::Halted | RunState::JobOnHold));
        let of_run = run_in_words(*conclusion);
        let is_plain = |it: &Outcome| matches!(it.receipt, Receipt::Accepted { .. });
        let all_done = *conclusion == Some(Conclusion::Accepted) && outcomes.iter().all(is_plain);
        // A step's receipt is not the run's result, and "Finished" says it all of accepted records.
        let has_fates = card.status.has_run() && of_run.is_none() && !all_done;
        let needs_tally = card.status.has_run() && outcomes.len() > named.len();
        Self {
            id: card.id.clone(),
            application: summary.application.clone(),
            label: (&outline.label).into(),
            sentence: Sentence::of(&outline.sentence).filter(|_| outline.changes == 0),
            at: Stamp(card.created_at),
            tone,
            status,
            records: named.iter().map(|it| Named::new(it, has_fates)).collect(),
            more: outcomes.len().saturating_sub(named.len()),
            summary: of_run.map(Into::into).or_else(|| needs_tally.then(|| tally(outcomes))),
            job: run.as_ref().and_then(|run| Some((&run.job.as_ref()?.state).into())),
            is_undo: summary.undoes.is_some(),
            may_undo: card.status.is_final() && outcomes.iter().any(Outcome::is_reversible),
            needs_person,
            next: NextStep::of(&card.id, run.as_ref()),
            is_under_way: needs_person
                || !card.status.is_final()
                || state == Some(RunState::Working),
        }
    }
}

impl Named {
    fn new(NamedOutcome { label, record, outcome }: &NamedOutcome, has_fate: bool) -> Self {
        Self {
            label: label.as_ref().map(Text::from),
            id: record.as_ref().map(|(id, _)| id.as_str().into()),
            title: record.as_ref().and_then(|(_, title)| title.as_ref()).map(Text::from),
            created: outcome.receipt.created().map(|link| link.id.as_str().into()),
            fate: has_fate.then(|| outcome.into()),
        }
    }
}
