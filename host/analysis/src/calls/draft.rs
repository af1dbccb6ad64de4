//! Builds calls that break one old bound and keep all the new ones.
//!
//! A proof here takes inputs and fields at different pointers to be independent. They may overlap,
//! which leaves fewer calls than the proof allowed for, and never more.

use std::collections::{BTreeMap, BTreeSet};

use bigdecimal::{BigDecimal, RoundingMode, Signed, ToPrimitive};
use countersign_core::catalog::{Process, Takes};
use countersign_core::policy::{Call, CardChange, OtherChanges, PinnedFields, RelatedRecord};
use serde_json::{Map, Value};

use super::bound::{Bound, Bounds, Place};
use super::hours::{first_minute, time_of};
use super::windows::{self, Window};
use crate::probe::Repeated;
use crate::search::{Search, Undecided, Work};
use crate::values::{Barred, decimal, number, put};

/// The most records in a counterexample.
const MAX_RECORDS: u64 = 5_000;

/// The most changes on a counterexample's card. A gateway takes this many by default.
const MAX_CHANGES: u64 = 200;

const TOO_MANY_RECORDS: Undecided = "only a card with very many records could tell them apart";

const TOO_ALIKE: Undecided = "two sums are too alike";

pub(super) struct Drafter<'a> {
    pub process: &'a Process,
    /// The names that either side looks up. A call that lacks one is a fault.
    pub related: BTreeSet<&'a str>,
    /// The first minute that counts.
    pub from: i64,
    pub work: &'a Work,
}

/// What a call must have. Whatever is left open gets a value that keeps the new bounds.
#[derive(Clone, Default)]
struct Draft<'a> {
    records: u64,
    /// If it takes a card of several changes: an input, and its amount in each.
    shares: Vec<(&'a str, BigDecimal)>,
    amounts: BTreeMap<&'a str, BigDecimal>,
    fields: BTreeMap<&'a Place, Value>,
}

impl Drafter<'_> {
    pub(super) fn breaking(&self, old: &Bound, new: &[&Bound]) -> Search<Vec<Repeated>> {
        let new = Bounds(new);
        if new.allow_nothing() {
            return Ok(None);
        }
        let draft = match self.draft(old, new) {
            Ok(None) => return Ok(None),
            other => other,
        };
        let closed = if let Bound::Hours(hours) = old { Some(hours) } else { None };
        let Some(minute) = first_minute(&new.hours(), closed, self.from, self.work)? else {
            return Ok(None);
        };
        let Some(draft) = draft? else { return Ok(None) };
        let is_timed = closed.is_some() || !new.hours().is_empty();
        let once = |draft: Draft<'_>| {
            let each = self.card(draft, new).into_iter();
            Vec::from_iter(each.map(|call| Repeated {
                call,
                time: time_of(minute),
                is_timed,
                times: 1,
            }))
        };
        let Bound::Window(input, window) = old else { return Ok(Some(once(draft))) };

        let with = |units: u64| {
            let mut draft = draft.clone();
            draft.amounts.insert(input, windows::amount(units));
            draft
        };
        let most = new.most(input).map_or(u64::MAX, windows::units);
        let allowance =
            windows::Allowance { windows: new.windows(input), most, hours: new.hours() };
        Ok(Some(match &allowance.overspend(*window, minute, self.work)?[..] {
            [only] if only.times == 1 => once(with(only.units)),
            spendings => Vec::from_iter(spendings.iter().map(|it| Repeated {
                call: self.call(with(it.units), new),
                time: time_of(it.minute),
                is_timed: true,
                times: it.times,
            })),
        }))
    }

    /// What breaks `old`, apart from the time.
    fn draft<'b>(&self, old: &'b Bound, new: Bounds<'b>) -> Search<Draft<'b>> {
        let most_records = new.most_records();
        let usual = u64::from(self.process.takes != Takes::None);
        let mut draft = Draft { records: usual.min(most_records), ..Draft::default() };
        match old {
            Bound::Hours(_) | Bound::Never => {}
            Bound::Records(most) if most_records <= *most => return Ok(None),
            Bound::Records(most) if *most >= MAX_RECORDS => return Err(TOO_MANY_RECORDS),
            Bound::Records(most) => draft.records = most + 1,
            Bound::Max(input, max) => {
                let Some(amount) = above(max, new.most(input)) else { return Ok(None) };
                draft.amounts.insert(input, amount);
            }
            Bound::Sum(input, max) => {
                let Some(total) = above(max, new.most_in_all(input)) else { return Ok(None) };
                let amount = match new.most(input) {
                    Some(most) if most <= max && !max.is_negative() => {
                        if !most.is_positive() {
                            return Ok(None);
                        }
                        let (count, amount) = spread(max, &total, most)?;
                        match (count <= most_records, self.process.takes) {
                            (true, Takes::Many) => draft.records = count,
                            _ if count > MAX_CHANGES => return Err(TOO_MANY_RECORDS),
                            (true, _) => {
                                draft.shares =
                                    vec![(input.as_str(), amount.clone()); count as usize]
                            }
                            (false, _) => {
                                let each = unequal(&amount, count, max)?.into_iter();
                                draft.shares = each.map(|it| (input.as_str(), it)).collect();
                            }
                        }
                        amount
                    }
                    most => most.map_or(total.clone(), |most| most.min(&total).clone()),
                };
                draft.amounts.insert(input, amount);
            }
            Bound::MaxField(input, place) => {
                let amount = ordinary(input, new, 1);
                draft.fields.insert(place, number(&(&amount - BigDecimal::from(1))));
                draft.amounts.insert(input, amount);
            }
            Bound::Refuse(place, _) if place.related.is_none() && most_records == 0 => {
                return Ok(None);
            }
            Bound::Refuse(place, values) => {
                let through = Barred::of(new.refused(place)).lets_through(values)?;
                let Some(value) = through else { return Ok(None) };
                draft.records = draft.records.max(place.related.is_none().into());
                draft.fields.insert(place, value);
            }
            Bound::Window(input, window) => {
                let implies = |it: &Window| it.implies(*window);
                if new.windows(input).iter().any(implies) {
                    return Ok(None);
                }
                // The call is repeated, which must not use up the sum of another input.
                for other in new.0.iter().copied().filter_map(Bound::input) {
                    draft.amounts.insert(other, ordinary(other, new, 1).min(0.into()));
                }
            }
        }
        Ok(Some(draft))
    }

    /// The changes of one card, each with the others that it can look up.
    fn card<'b>(&self, draft: Draft<'b>, new: Bounds<'b>) -> Vec<Call> {
        if draft.shares.is_empty() {
            return vec![self.call(draft, new)];
        }
        let each = draft.shares.iter().zip(1_u64..).map(|((input, amount), id)| {
            let mut draft = draft.clone();
            draft.amounts.insert(input, amount.clone());
            let mut call = self.call(draft, new);
            call.records.iter_mut().for_each(|it| it.id = id.to_string());
            call
        });
        let mut calls = Vec::from_iter(each);
        let changes = Vec::from_iter(calls.iter().map(|it| CardChange {
            process: it.name.clone(),
            entity: it.entity.clone(),
            arguments: it.arguments.clone(),
            ids: it.records.iter().map(|it| it.id.clone()).collect(),
        }));
        for (own, call) in calls.iter_mut().enumerate() {
            let mut others = changes.clone();
            others.remove(own);
            call.others = OtherChanges::Known(others);
        }
        calls
    }

    fn call<'b>(&self, mut draft: Draft<'b>, new: Bounds<'b>) -> Call {
        let count = draft.records.max(1).max(draft.shares.len() as u64);
        for input in new.0.iter().copied().filter_map(Bound::input) {
            let under = |(place, _): &(&&Place, &Value)| new.inputs_under(place).contains(&input);
            let ceilings = draft.fields.iter().filter(under).filter_map(|(_, it)| decimal(it));
            let amount = ceilings.fold(ordinary(input, new, count), Ord::min);
            draft.amounts.entry(input).or_insert(amount);
        }
        for place in new.0.iter().copied().filter_map(Bound::place) {
            let refused = new.refused(place);
            let barred = Barred::of(refused.iter().copied());
            let amounts =
                new.inputs_under(place).into_iter().filter_map(|it| draft.amounts.get(it));
            let value = match amounts.max() {
                Some(least) => (0..=refused.len() as u64)
                    .map(|more| number(&(least + BigDecimal::from(more))))
                    .find(|it| !barred.has(it))
                    .unwrap_or_default(),
                None => barred.other_than(refused.first().copied()),
            };
            draft.fields.entry(place).or_insert(value);
        }

        let fields_of = |related: Option<&str>| {
            let mut fields = Map::new();
            for (place, value) in
                draft.fields.iter().filter(|it| it.0.related.as_deref() == related)
            {
                put(&mut fields, &place.field, value.clone());
            }
            fields
        };
        let mut arguments = Map::new();
        draft.amounts.iter().for_each(|(input, amount)| put(&mut arguments, input, number(amount)));
        let record = |id: u64| PinnedFields { id: id.to_string(), fields: fields_of(None) };
        let related = self.related.iter().map(|&name| {
            let (id, fields) = (Some("1".into()), Some(fields_of(Some(name))));
            (name.to_owned(), vec![RelatedRecord { of: None, entity: name.into(), id, fields }])
        });
        Call {
            kind: "process".into(),
            name: self.process.name.clone(),
            entity: self.process.entity.clone(),
            arguments,
            records: (1..=draft.records).map(record).collect(),
            related: related.collect(),
            ..Call::default()
        }
    }
}

/// An amount above `max` and within `most`, if there is one.
fn above(max: &BigDecimal, most: Option<&BigDecimal>) -> Option<BigDecimal> {
    let next = max + BigDecimal::from(1);
    Some(most.map_or(next.clone(), |most| most.clone().min(next))).filter(|it| it > max)
}

/// An amount for `input` that keeps the `new` bounds on this many `records`: 1 if they allow it.
fn ordinary(input: &str, new: Bounds<'_>, records: u64) -> BigDecimal {
    let least_sum = BigDecimal::from(records.max(1));
    let fits = new.most_in_all(input).is_none_or(|most| least_sum <= *most);
    let amount = BigDecimal::from(u8::from(fits));
    new.most(input).map_or(amount.clone(), |most| most.clone().min(amount))
}

/// `count` different amounts of at most `most`, which add up to more than `max`. Changes with the
/// same inputs would count as one call towards `max_records`.
fn unequal(most: &BigDecimal, count: u64, max: &BigDecimal) -> Result<Vec<BigDecimal>, Undecided> {
    let in_steps = |places| {
        Vec::from_iter(
            (0..count).map(|steps| (most - BigDecimal::new(steps.into(), places)).normalized()),
        )
    };
    let is_enough = |all: &Vec<BigDecimal>| {
        all.iter().all(Signed::is_positive) && all.iter().sum::<BigDecimal>() > *max
    };
    (0..30).map(in_steps).find(is_enough).ok_or(TOO_ALIKE)
}

/// The fewest records, and an amount of at most `each`, that add up to more than `max` and to no
/// more than `total`.
fn spread(
    max: &BigDecimal,
    total: &BigDecimal,
    each: &BigDecimal,
) -> Result<(u64, BigDecimal), Undecided> {
    let whole = (max / each).with_scale_round(0, RoundingMode::Floor).to_u64();
    let records = whole.filter(|it| *it < MAX_RECORDS).ok_or(TOO_MANY_RECORDS)? + 1;
    let count = BigDecimal::from(records);
    let share = (total / &count).min(each.clone());
    let mut rounded = (0..30).map(|places| share.with_scale_round(places, RoundingMode::Floor));
    Ok((records, rounded.find(|it| it * &count > *max).ok_or(TOO_ALIKE)?))
}
