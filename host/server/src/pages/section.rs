//! One change of a card: its inputs, how its records were selected, and each record.

use askama::Template;
use askama::filters::HtmlSafe;
use countersign_core::card::{Manner, Outcome, Shown, ShownInput, ShownRecord};
use indexmap::IndexMap;

use super::change::Change;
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
    /// One for each of `changes`. `outcomes` are those of the whole card.
    pub(super) fn all(changes: &[Shown], outcomes: &[Outcome]) -> Vec<Self> {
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
                rows: Rows::new(shown, &Vec::from_iter(own)),
            }
        };
        changes.iter().enumerate().map(section).collect()
    }
}

pub(super) struct Input {
    pub(super) label: Text,
    pub(super) value: Datum,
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
        let input = |input: &ShownInput| Self {
            label: (&input.label).into(),
            value: (&input.value).into(),
            default: input.default,
            meaning: input.meaning.as_ref().map(Text::from),
            for_each: kind.filter(|_| input.value.is_number()).map(|kind| (count, kind.into())),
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
    pub(super) fn new(shown: &Shown, outcomes: &[&Outcome]) -> Self {
        Self { rows: rows(shown, outcomes), deletes: shown.deletes }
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
        created: None,
        fate: None,
    }
}
