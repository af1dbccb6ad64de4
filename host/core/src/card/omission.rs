//! What a person leaves out of a card, and what goes with it.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::{LeaveOut, NotSent, Pin, QuotedRecord, Shown, Step};
use crate::refusal::{Code, Refusal};

/// Some records of one change that were left out for one reason.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct LeftOut {
    /// The change's number, from 1.
    pub change: usize,
    /// The records' ids. Empty for a change that takes no record.
    pub ids: Vec<String>,
    /// [`NotSent::LeftOut`] or [`NotSent::DependsOnLeftOut`].
    pub reason: NotSent,
}

/// What can be left out of one change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct CanLeaveOut {
    /// The change's number, from 1.
    pub change: usize,
    /// Whether all of it can be, with something of the card remaining.
    pub whole: bool,
    /// Whether its records can be, one by one.
    pub records: bool,
}

/// One change of a card, as far as these rules need it.
pub struct Planned<'a> {
    pub entity: &'a str,
    pub shown: &'a Shown,
    pub pins: &'a [Pin],
    pub steps: &'a [Step],
    pub related: &'a [QuotedRecord],
}

/// Why each record is left out, by the index of its change and then its index there. A change that
/// takes no record counts as having one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Omissions(BTreeMap<usize, BTreeMap<usize, NotSent>>);

/// A record, as every change that acts on it names it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Target<'a> {
    /// An entity and an identity.
    Existing(&'a str, &'a str),
    /// The number of the change that creates it, and which of its new records it is.
    New(usize, usize),
}

impl Omissions {
    /// What is `chosen`, and all that depends on it. Refuses a choice that cannot be carried out.
    pub fn of(changes: &[Planned<'_>], chosen: &[LeaveOut]) -> Result<Self, Refusal> {
        let mut omissions = Self::chosen(changes, chosen)?;
        omissions.add_dependants(changes);
        let size = changes.iter().map(Planned::size).sum::<usize>();
        if omissions.0.values().map(BTreeMap::len).sum::<usize>() == size {
            return Err(invalid(
                "That leaves out everything, with what depends on it. To send nothing, reject the card.",
            ));
        }
        for (index, change) in changes.iter().enumerate() {
            if omissions.steps(index, change).is_none() {
                return Err(indivisible(index));
            }
        }
        Ok(omissions)
    }

    /// Why the `record` of the change at `index` is left out, if it is.
    pub fn reason(&self, index: usize, record: usize) -> Option<NotSent> {
        self.0.get(&index)?.get(&record).copied()
    }

    /// The steps that remain of the `change` at `index`. `None` if one cannot be divided.
    pub fn steps(&self, index: usize, change: &Planned<'_>) -> Option<Vec<Step>> {
        let omitted = self.0.get(&index).into_iter().flat_map(BTreeMap::keys);
        let ids: HashSet<&str> =
            omitted.filter_map(|&record| Some(change.pins.get(record)?.id.as_str())).collect();
        let remains = |step: &&Step| match &step.records[..] {
            [] => self.reason(index, 0).is_none(),
            records => records.iter().any(|id| !ids.contains(id.as_str())),
        };
        change.steps.iter().filter(remains).map(|it| it.narrowed(|id| !ids.contains(id))).collect()
    }

    /// The records, by change and reason.
    pub fn listed(&self, changes: &[Planned<'_>]) -> Vec<LeftOut> {
        let mut listed = Vec::new();
        for (&index, records) in &self.0 {
            let shown = changes.get(index).map_or(&[][..], |it| &it.shown.records);
            for reason in [NotSent::LeftOut, NotSent::DependsOnLeftOut] {
                let mut own = records.iter().filter(|(_, it)| **it == reason).peekable();
                if own.peek().is_some() {
                    let ids = own.filter_map(|(&at, _)| Some(shown.get(at)?.id.clone())).collect();
                    listed.push(LeftOut { change: index + 1, ids, reason });
                }
            }
        }
        listed
    }

    fn chosen(changes: &[Planned<'_>], chosen: &[LeaveOut]) -> Result<Self, Refusal> {
        let mut omissions = Self::default();
        for LeaveOut { change: number, id } in HashSet::<&LeaveOut>::from_iter(chosen) {
            let index = number.wrapping_sub(1);
            let change = changes.get(index).ok_or_else(|| {
                let last = changes.len();
                invalid(&format!("This card has no change {number}. They count from 1 to {last}."))
            })?;
            let is_named = |at: &usize| {
                id.is_none() || change.shown.records.get(*at).map(|it| &it.id) == id.as_ref()
            };
            let mut named = (0..change.size()).filter(is_named).peekable();
            if named.peek().is_none() {
                let message = format!("Change {number} has no record with an id that was given.");
                return Err(invalid(&message).with("id", id));
            }
            omissions.0.entry(index).or_default().extend(named.map(|at| (at, NotSent::LeftOut)));
        }
        Ok(omissions)
    }

    /// A later change was shown and judged as the earlier ones would leave its record and the related
    /// ones, so it goes with them, as it does with the change that was to create the record.
    fn add_dependants(&mut self, changes: &[Planned<'_>]) {
        let mut dropped = HashSet::new();
        for (index, change) in changes.iter().enumerate() {
            for record in 0..change.size() {
                let target = change.target(record);
                if change.foreseen(record).chain(target).any(|it| dropped.contains(&it)) {
                    let records = self.0.entry(index).or_default();
                    records.entry(record).or_insert(NotSent::DependsOnLeftOut);
                }
                if self.reason(index, record).is_some() {
                    dropped.extend(target);
                }
            }
            if !self.0.contains_key(&index) {
                continue;
            }
            for (new, records) in change.requests().into_iter().enumerate() {
                if records.into_iter().all(|record| self.reason(index, record).is_some()) {
                    dropped.insert(Target::New(index + 1, new));
                }
            }
        }
    }
}

impl CanLeaveOut {
    /// One for each of `changes` of which anything can be left out.
    #[doc(hidden)]
    pub fn of(changes: &[Planned<'_>]) -> Vec<Self> {
        let size = changes.iter().map(Planned::size).sum::<usize>();
        // The records of each request that is sent whole or not at all, with its change's index.
        let mut indivisible = Vec::new();
        for (index, change) in changes.iter().enumerate() {
            let steps = change.steps.iter().zip(change.requests());
            indivisible.extend(steps.filter(|it| !it.0.is_divisible()).map(|it| (index, it.1)));
        }
        let each = changes.iter().enumerate().map(|(index, change)| {
            let all = (0..change.size()).map(|record| (record, NotSent::LeftOut));
            let mut without = Omissions(BTreeMap::from([(index, all.collect())]));
            without.add_dependants(changes);
            // For each such request that it reaches, whether it takes all of its records.
            let reached = indivisible.iter().filter_map(|(index, records)| {
                let count = records.iter().filter(|it| without.reason(*index, **it).is_some());
                Some(count.count()).filter(|it| *it > 0).map(|count| count == records.len())
            });
            let reached: Vec<bool> = reached.collect();
            let omitted = without.0.values().map(BTreeMap::len).sum::<usize>();
            Self {
                change: index + 1,
                whole: omitted < size && !reached.contains(&false),
                records: change.pins.len() > 1 && reached.is_empty(),
            }
        });
        each.filter(|it| it.whole || it.records).collect()
    }
}

impl<'a> Planned<'a> {
    fn size(&self) -> usize {
        self.shown.records.len().max(1)
    }

    fn target(&self, record: usize) -> Option<Target<'a>> {
        match self.shown.created_by {
            Some(number) => Some(Target::New(number, record)),
            None => Some(Target::Existing(self.entity, self.pins.get(record)?.identity())),
        }
    }

    /// The related records that are shown beside `record` as earlier changes would leave them.
    fn foreseen(&self, record: usize) -> impl Iterator<Item = Target<'a>> {
        let pin = self.pins.get(record);
        let related = self.related.iter().filter(move |it| it.is_foreseen && it.is_beside(pin));
        related.map(|it| Target::Existing(&it.entity, it.pin.identity()))
    }

    /// The indexes of each request's records. Each request may create one record.
    fn requests(&self) -> Vec<Vec<usize>> {
        if self.pins.is_empty() {
            return (0..self.size()).map(|record| vec![record]).collect();
        }
        let indexes: HashMap<_, _> = self.pins.iter().map(|pin| &pin.id).zip(0..).collect();
        let records =
            |step: &Step| step.records.iter().filter_map(|id| indexes.get(id).copied()).collect();
        self.steps.iter().map(records).collect()
    }
}

/// The refusal to leave out a part of a request of the change at `index`.
pub fn indivisible(index: usize) -> Refusal {
    invalid(&format!(
        "Change {} sends its records in one request, which cannot be sent without some of them.",
        index + 1
    ))
}

fn invalid(problem: &str) -> Refusal {
    let message = format!("{problem} Nothing was sent, and the card is still pending.");
    Refusal::new(Code::InvalidValue, message)
}
