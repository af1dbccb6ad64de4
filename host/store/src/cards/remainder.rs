//! What remains of a card when its person leaves some of it out.
//!
//! The proposal never changes. What is left out is stored beside it, and has its receipt from the
//! moment of the confirmation, so no intent to send it can be recorded.

use std::borrow::Cow;

use countersign_core::card::{
    CanLeaveOut, LeaveOut, LeftOut, NotSent, Omissions, Planned, QuotedRecord,
};
use countersign_core::refusal::Refusal;

use crate::cards::change::{Change, Part};
use crate::cards::proposal::{Proposal, Remainder, StoredCard};

impl StoredCard {
    /// Narrows this copy of a pending card to what is not `chosen`. Nothing is stored yet.
    pub fn leave_out(&mut self, chosen: &[LeaveOut]) -> Result<(), Refusal> {
        if !chosen.is_empty() {
            let omissions = Omissions::of(&planned(&self.proposal), chosen)?;
            self.remainder = Some(Remainder::of(&self.proposal, omissions).into());
        }
        Ok(())
    }

    /// What its person left out, and what went with it.
    pub fn left_out(&self) -> Vec<LeftOut> {
        let listed = |it: &Remainder| it.omissions.listed(&planned(&self.proposal));
        self.remainder.as_deref().map(listed).unwrap_or_default()
    }

    pub fn can_leave_out(&self) -> Vec<CanLeaveOut> {
        CanLeaveOut::of(&planned(&self.proposal))
    }

    /// The proposal as it would be without what is left out, with its changes numbered anew. This is
    /// all that an approver sees, and needs the right to see.
    pub fn remaining(&self) -> Cow<'_, Proposal> {
        let parts = self.remainder.as_ref().map_or(&[][..], |it| &it.parts);
        let mut changes = parts.iter().map(|part| {
            let mut change = Change::clone(&part.change);
            change.shown.created_by = change.shown.created_by.and_then(|it| self.renumbered(it));
            change
        });
        let Some(first) = changes.next() else { return Cow::Borrowed(&self.proposal) };
        Cow::Owned(Proposal { first, later: changes.collect(), ..self.proposal.clone() })
    }

    /// What the change `number` is called in [`StoredCard::remaining`], if that has several.
    pub fn renumbered(&self, number: usize) -> Option<usize> {
        let Some(remainder) = &self.remainder else { return Some(number) };
        let position = remainder.parts.iter().position(|part| part.index + 1 == number)?;
        (remainder.parts.len() > 1).then_some(position + 1)
    }

    /// The places that are left out, by change and reason.
    pub(crate) fn omitted(&self) -> Vec<(Part<'_>, NotSent, Vec<usize>)> {
        let mut omitted = Vec::new();
        let Some(remainder) = &self.remainder else { return omitted };
        for part in self.proposal.parts() {
            for reason in [NotSent::LeftOut, NotSent::DependsOnLeftOut] {
                let has_it = |at| remainder.omissions.reason(part.index, at) == Some(reason);
                let places = part.places.iter().enumerate().filter(|(at, _)| has_it(*at));
                let places: Vec<usize> = places.map(|(_, &place)| place).collect();
                if !places.is_empty() {
                    omitted.push((part.clone(), reason, places));
                }
            }
        }
        omitted
    }
}

impl Remainder {
    /// A change whose request cannot be divided has no step, so it sends nothing.
    pub(crate) fn of(proposal: &Proposal, omissions: Omissions) -> Self {
        let narrowed = |(part, planned): (Part<'_>, Planned<'_>)| {
            let keeps = |record| omissions.reason(part.index, record).is_none();
            let places = Some(only(&part.places, keeps)).filter(|it| !it.is_empty())?;
            let mut change = Change::clone(&part.change);
            change.pins = only(planned.pins, keeps);
            change.shown.keep_only(only(&planned.shown.records, keeps), &change.quoted);
            change.steps = omissions.steps(part.index, &planned).unwrap_or_default();
            forget_related(&mut change);
            Some(Part {
                index: part.index,
                number: part.number,
                change: Cow::Owned(change),
                places,
            })
        };
        let parts = proposal.parts().zip(planned(proposal)).filter_map(narrowed).collect();
        Self { omissions, parts }
    }
}

/// Drops the related records that `change` showed only beside records that it no longer has.
fn forget_related(change: &mut Change) {
    let Change { pins, quoted, discloses, .. } = change;
    let (kept, dropped): (Vec<_>, Vec<_>) = std::mem::take(&mut quoted.related)
        .into_iter()
        .partition(|it| pins.is_empty() || pins.iter().any(|pin| it.is_beside(Some(pin))));
    if let Some(discloses) = discloses {
        // A record that an input names has no fields there, and stays.
        discloses.retain(|it| {
            let is_of = |record: &QuotedRecord| {
                record.entity == it.entity && it.ids == [record.pin.id.as_str()]
            };
            it.fields.is_empty() || kept.iter().any(is_of) || !dropped.iter().any(is_of)
        });
    }
    quoted.related = kept;
}

fn planned(proposal: &Proposal) -> Vec<Planned<'_>> {
    let each = proposal.changes().map(|change| Planned {
        entity: change.entity(),
        shown: &change.shown,
        pins: &change.pins,
        steps: &change.steps,
        related: &change.quoted.related,
    });
    each.collect()
}

fn only<T: Clone>(items: &[T], keeps: impl Fn(usize) -> bool) -> Vec<T> {
    items.iter().enumerate().filter(|(at, _)| keeps(*at)).map(|(_, item)| item.clone()).collect()
}
