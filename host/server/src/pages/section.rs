//! One change of a card: its inputs, how its records were selected, and each record.

use askama::Template;
use askama::filters::HtmlSafe;
use countersign_core::card::{LeftOut, Manner, Outcome, Shown, ShownInput, ShownRecord};
use indexmap::IndexMap;

use super::change::{self, Change};
use super::outcome::Fate;
use super::sentence::{Fact, Sentence};
use super::words::{Datum, Link, Text};

/// A change on a card of several.
#[derive(Template)]
#[template(path = "section.html")]
pub(super) struct Section {
    number: usize,
    label: Text,
    sentence: Option<Sentence>,
    context: Vec<Fact>,
    is_final: bool,
    count: usize,
    kind: Text,
    /// Left out if an earlier change has the same.
    text: Vec<Text>,
    created_by: Option<usize>,
    creates: Option<Text>,
    inputs: Vec<Input>,
    filter: Filter,
    rows: Rows,
}

impl HtmlSafe for Section {}

impl Section {
    /// One for each of `changes`. `outcomes` and `left_out` are those of the whole card.
    pub(super) fn all(changes: &[Shown], outcomes: &[Outcome], left_out: &[LeftOut]) -> Vec<Self> {
        let section = |(index, shown): (usize, &Shown)| {
            let is_said = changes[..index].iter().any(|earlier| earlier.text == shown.text);
            let own = outcomes.iter().filter(|outcome| outcome.change == Some(index + 1));
            Self {
                number: index + 1,
                label: (&shown.label).into(),
                sentence: Sentence::of(&shown.sentence),
                context: shown.context.iter().map(Fact::from).collect(),
                is_final: shown.deletes || shown.irreversible,
                count: shown.records.len(),
                kind: shown.kind.as_ref().map_or("records".into(), Text::from),
                text: shown.text.iter().filter(|_| !is_said).map(Text::from).collect(),
                created_by: shown.created_by,
                creates: shown.creates.as_ref().map(Text::from),
                inputs: Input::all(shown),
                filter: Filter::of(shown),
                rows: Rows::new(shown, &Vec::from_iter(own), (index + 1, left_out)),
            }
        };
        changes.iter().enumerate().map(section).collect()
    }
}

pub(super) struct Input {
    pub(super) label: Text,
    pub(super) value: Datum,
    /// The changed field that shows this long text in full, so that it is not repeated.
    pub(super) shown_under: Option<Text>,
    pub(super) default: bool,
    pub(super) meaning: Option<Text>,
    /// The records that each get this number, which could otherwise be read as their total.
    pub(super) for_each: Option<(usize, Text)>,
}

impl Input {
    pub(super) fn all(shown: &Shown) -> Vec<Self> {
        let count = shown.records.len();
        let is_repeated = shown.changes.is_empty() && shown.manner == Manner::RequestsInTurn;
        let kind = shown.kind.as_ref().filter(|_| is_repeated && count > 1);
        // Not every page lists the changed fields of several changes, or those of a new record.
        let lists_changes = shown.changes.is_empty() && shown.created_by.is_none();
        let is_number = |value: &serde_json::Value| {
            value.is_number()
                || value.as_str().is_some_and(|it| it.parse::<serde_json::Number>().is_ok())
        };
        let input = |input: &ShownInput| Self {
            label: (&input.label).into(),
            value: (&input.value).into(),
            shown_under: change::holder_of(&input.value, &shown.records).filter(|_| lists_changes),
            default: input.default,
            meaning: input.meaning.as_ref().map(Text::from),
            for_each: kind.filter(|_| is_number(&input.value)).map(|kind| (count, kind.into())),
        };
        shown.inputs.iter().map(input).collect()
    }
}

#[derive(Template)]
#[template(path = "filter.html")]
pub(super) struct Filter {
    conditions: Vec<Condition>,
}

impl HtmlSafe for Filter {}

struct Condition {
    phrase: Text,
    value: Datum,
    checked: bool,
}

impl Filter {
    pub(super) fn of(shown: &Shown) -> Self {
        let conditions = shown.filter.iter().map(|condition| Condition {
            phrase: (&condition.phrase).into(),
            value: match &condition.value {
                serde_json::Value::Null => Datum::Nothing("empty"),
                value => value.into(),
            },
            checked: condition.checked,
        });
        Self { conditions: conditions.collect() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.conditions.is_empty()
    }

    fn is_checked(&self) -> bool {
        self.conditions.iter().all(|condition| condition.checked)
    }
}

#[derive(Template)]
#[template(path = "rows.html")]
pub(super) struct Rows {
    rows: Vec<Row>,
    deletes: bool,
}

impl HtmlSafe for Rows {}

impl Rows {
    /// For the card's change `number`. Until it has `outcomes`, what is `left_out` is marked instead.
    pub(super) fn new(
        shown: &Shown,
        outcomes: &[&Outcome],
        (number, left_out): (usize, &[LeftOut]),
    ) -> Self {
        let mut rows = rows(shown, outcomes);
        for left in left_out.iter().filter(|it| it.change == number && outcomes.is_empty()) {
            // New records all have one id, so each mention marks one row.
            let mut ids = Vec::from_iter(&left.ids);
            for (row, record) in rows.iter_mut().zip(&shown.records).filter(|it| !it.0.is_left_out)
            {
                let mention = ids.iter().position(|id| **id == record.id).map(|at| ids.remove(at));
                row.is_left_out = left.ids.is_empty() || mention.is_some();
            }
        }
        rows.iter_mut().filter(|row| row.is_left_out).for_each(|row| row.changes.clear());
        Self { rows, deletes: shown.deletes }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Drops each record's changes if they are all alike, since the card then says them once.
    pub(super) fn without_repeats(&mut self, shown: &Shown) {
        let mut changing = shown.records.iter().filter(|it| !it.already_so).map(|it| &it.changes);
        let first = changing.next();
        if changing.all(|changes| Some(changes) == first) {
            self.rows.iter_mut().for_each(|row| row.changes.clear());
        }
    }

    pub(super) fn leave_open(&mut self) {
        self.rows.iter_mut().filter_map(|row| row.fate.as_mut()).for_each(Fate::leave_open);
    }
}

struct Row {
    link: Link,
    title: Option<Text>,
    context: Vec<Fact>,
    changes: Vec<Change>,
    already_so: bool,
    is_left_out: bool,
    /// The record that the request created, if it is not this row's record.
    created: Option<Link>,
    fate: Option<Fate>,
}

/// Every record, in the order of its outcome if it has one, so that problems come first.
fn rows(shown: &Shown, outcomes: &[&Outcome]) -> Vec<Row> {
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
            fate: Some((*outcome).into()),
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
        context: record.iter().flat_map(|record| &record.context).map(Fact::from).collect(),
        changes: changing.iter().flat_map(|record| &record.changes).map(Change::from).collect(),
        already_so: record.is_some_and(|record| record.already_so),
        is_left_out: false,
        created: None,
        fate: None,
    }
}
