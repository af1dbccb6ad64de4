//! The single tests that a `[[limits]]` entry is made of.

use bigdecimal::{BigDecimal, Signed, ToPrimitive};
use countersign_core::budget::Budget;
use serde_json::Value;

use super::hours::Hours;
use super::windows::{Window, units};
use crate::settings::LimitEntry;
use crate::values::decimal;

/// The texts are JSON Pointers to inputs.
#[derive(PartialEq)]
pub(super) enum Bound {
    Hours(Hours),
    Records(u64),
    Max(String, BigDecimal),
    MaxField(String, Place),
    Refuse(Place, Vec<Value>),
    /// Over the records of one card.
    Sum(String, BigDecimal),
    Window(String, Window),
    /// No call keeps it.
    Never,
}

/// A field of the call's own records, or of those that a name leads to.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    pub related: Option<String>,
    pub field: String,
}

impl Bound {
    /// `None` if a value is not one that `standard` would have accepted.
    pub(super) fn all_of(entry: &LimitEntry) -> Option<Vec<Self>> {
        let place = |field: &String| Place { related: entry.related.clone(), field: field.clone() };
        let mut all = Vec::new();
        if let Some(hours) = &entry.hours {
            all.push(Self::Hours(Hours::of(hours)?));
        }
        if let Some(most) = &entry.max_records {
            all.push(Self::Records(decimal(most)?.to_u64().unwrap_or(u64::MAX)));
        }
        if let Some(max) = &entry.max {
            all.push(Self::Max(entry.input.clone()?, decimal(max)?));
        }
        if let Some(field) = &entry.max_field {
            all.push(Self::MaxField(entry.input.clone()?, place(field)));
        }
        if let Some(field) = &entry.field {
            all.push(Self::Refuse(place(field), entry.refuse.clone()?));
        }
        if let Some(max) = &entry.max_sum {
            all.push(Self::Sum(entry.input.clone()?, decimal(max)?));
        }
        if let Some(length) = &entry.window {
            let limit = units(&decimal(entry.max_sum.as_ref()?)?);
            let minutes = Budget::window_of(length)?.as_mins().max(1);
            all.push(Self::Window(entry.input.clone()?, Window { limit, minutes }));
        }
        Some(all)
    }

    /// The input that it reads as a number.
    pub(super) fn input(&self) -> Option<&str> {
        match self {
            Self::Max(input, _)
            | Self::MaxField(input, _)
            | Self::Sum(input, _)
            | Self::Window(input, _) => Some(input),
            Self::Hours(_) | Self::Records(_) | Self::Refuse(..) | Self::Never => None,
        }
    }

    pub(super) fn place(&self) -> Option<&Place> {
        match self {
            Self::MaxField(_, place) | Self::Refuse(place, _) => Some(place),
            _ => None,
        }
    }
}

/// The bounds that bind one person, all of which a call must keep.
#[derive(Clone, Copy)]
pub(super) struct Bounds<'a>(pub &'a [&'a Bound]);

impl<'a> Bounds<'a> {
    fn pick<T>(self, pick: impl FnMut(&'a Bound) -> Option<T>) -> Vec<T> {
        self.0.iter().copied().filter_map(pick).collect()
    }

    pub(super) fn hours(self) -> Vec<&'a Hours> {
        self.pick(|it| if let Bound::Hours(hours) = it { Some(hours) } else { None })
    }

    pub(super) fn most_records(self) -> u64 {
        let all = self.pick(|it| if let Bound::Records(most) = it { Some(*most) } else { None });
        all.into_iter().min().unwrap_or(u64::MAX)
    }

    pub(super) fn most_in_all(self, input: &str) -> Option<&'a BigDecimal> {
        let all = self.pick(|it| match it {
            Bound::Sum(own, max) if own == input => Some(max),
            _ => None,
        });
        all.into_iter().min()
    }

    /// The most that `input` may be for one record.
    pub(super) fn most(self, input: &str) -> Option<&'a BigDecimal> {
        let all = self.pick(|it| match it {
            Bound::Max(own, max) | Bound::Sum(own, max) if own == input => Some(max),
            _ => None,
        });
        all.into_iter().min()
    }

    pub(super) fn windows(self, input: &str) -> Vec<Window> {
        self.pick(|it| match it {
            Bound::Window(own, window) if own == input => Some(*window),
            _ => None,
        })
    }

    /// The inputs that may be no more than the field at `place`.
    pub(super) fn inputs_under(self, place: &Place) -> Vec<&'a str> {
        self.pick(|it| match it {
            Bound::MaxField(input, own) if own == place => Some(input.as_str()),
            _ => None,
        })
    }

    pub(super) fn refused(self, place: &Place) -> Vec<&'a Value> {
        let lists = self.pick(|it| match it {
            Bound::Refuse(own, values) if own == place => Some(values),
            _ => None,
        });
        lists.into_iter().flatten().collect()
    }

    /// Whether they contradict each other, whatever the time.
    pub(super) fn allow_nothing(self) -> bool {
        self.0.iter().any(|it| match it {
            Bound::Never => true,
            Bound::Sum(_, max) => max.is_negative(),
            Bound::MaxField(_, place) => place.related.is_none() && self.most_records() == 0,
            _ => false,
        })
    }
}
