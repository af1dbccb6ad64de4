//! The checkboxes with which a person leaves records or changes out of a card.
//!
//! A box says what to keep, and whatever the form does not name is left out. So a form that is cut
//! short or loses a field can only send less.

use std::collections::HashMap;

use askama::Template;
use askama::filters::HtmlSafe;
use countersign_core::card::{LeaveOut, Shown};
use countersign_engine::Card;

use super::words::Text;

#[derive(Template)]
#[template(path = "leave_out.html")]
pub(super) struct Checkboxes {
    changes: Vec<Group>,
    /// Whether any box is clear.
    is_open: bool,
    /// Whether the whole card needs a second person.
    needs_approval: bool,
    /// While the card awaits approval, and so has no receipts: each change's label, with the ids.
    left_out: Vec<(Text, Option<Text>)>,
}

impl HtmlSafe for Checkboxes {}

struct Group {
    /// On a card of several changes.
    number: Option<usize>,
    label: Text,
    whole: Option<Checkbox>,
    /// Each with its record's id and title.
    records: Vec<(Checkbox, Text, Option<Text>)>,
}

struct Checkbox {
    name: String,
    is_checked: bool,
}

impl Checkboxes {
    pub(super) fn has_any(&self) -> bool {
        !self.changes.is_empty()
    }

    /// With the boxes cleared for what is `chosen` to be left out.
    pub(super) fn new(card: &Card, chosen: &[LeaveOut]) -> Self {
        let groups = card.can_leave_out.iter().filter_map(|can| {
            let shown = change(card, can.change)?;
            let checkbox = |record: Option<(usize, &String)>| Checkbox {
                name: name(can.change, record.map(|(index, _)| index)),
                is_checked: !(chosen.iter())
                    .any(|it| it.change == can.change && it.id.as_ref() == record.map(|it| it.1)),
            };
            let records = shown.records.iter().enumerate().filter(|_| can.records);
            let records = records.map(|(index, record)| {
                let title = record.title.as_ref().map(Text::from);
                (checkbox(Some((index, &record.id))), Text::from(record.id.as_str()), title)
            });
            Some(Group {
                number: (!card.shown.changes.is_empty()).then_some(can.change),
                label: (&shown.label).into(),
                whole: can.whole.then(|| checkbox(None)),
                records: records.collect(),
            })
        });
        let left_out = card.left_out.iter().filter(|_| card.status.is_pending()).filter_map(|it| {
            let ids = (!it.ids.is_empty()).then(|| Text::from(it.ids.join(", ").as_str()));
            Some((Text::from(&change(card, it.change)?.label), ids))
        });
        Self {
            changes: groups.collect(),
            is_open: !chosen.is_empty(),
            needs_approval: card.approval.as_ref().is_some_and(|it| !it.roles.is_empty()),
            left_out: left_out.collect(),
        }
    }
}

/// What a form with these `fields` leaves out of `card`.
pub(super) fn chosen(card: &Card, fields: &HashMap<String, String>) -> Vec<LeaveOut> {
    // The value comes last, so a name that was cut into another box's has none.
    let is_clear = |change, record| fields.get(&name(change, record)).is_none_or(|it| it != "on");
    let mut chosen = Vec::new();
    for can in &card.can_leave_out {
        if can.whole && is_clear(can.change, None) {
            chosen.push(LeaveOut { change: can.change, id: None });
        }
        let records = change(card, can.change).into_iter().flat_map(|it| &it.records).enumerate();
        let clear = records.filter(|(index, _)| can.records && is_clear(can.change, Some(*index)));
        chosen
            .extend(clear.map(|(_, it)| LeaveOut { change: can.change, id: Some(it.id.clone()) }));
    }
    chosen
}

/// A record is named by its place, which the card's digest fixes.
fn name(change: usize, record: Option<usize>) -> String {
    match record {
        Some(index) => format!("keep-{change}-{}", index + 1),
        None => format!("keep-{change}"),
    }
}

fn change(card: &Card, number: usize) -> Option<&Shown> {
    match &card.shown.changes[..] {
        [] => Some(&card.shown),
        changes => changes.get(number.checked_sub(1)?),
    }
}
