//! The exact part of a diff: what a change to `standard`'s settings does, for anyone.

use std::collections::HashMap;
use std::sync::Arc;

use countersign_analysis::{Comparison, Scope, Widening, compare, concealed, may_widen};
use countersign_core::action::ActionKind;
use countersign_core::catalog::Catalog;
use countersign_core::evidence::Named;
use jiff::Timestamp;

use crate::shift::Shift;
use crate::side::Side;
use crate::{cards, precautions};

/// The names that one side is known to have.
struct Known {
    catalog: Option<Arc<Catalog>>,
    is_declared: bool,
    is_listed: bool,
    named: Vec<Named>,
    profiles: Vec<String>,
}

impl Known {
    /// A set-up's own catalog comes before a `given` one, since only it is known to be whole.
    fn of(side: &Side, given: Option<&Arc<Catalog>>) -> Self {
        let (declared, extras) = (side.declared(), side.extras());
        Self {
            is_declared: declared.is_some(),
            is_listed: side.unlisted().is_none(),
            catalog: declared.or_else(|| given.cloned()),
            named: extras.named(),
            profiles: extras.profiles.into_keys().collect(),
        }
    }

    fn scope(&self, from: Timestamp) -> Scope<'_> {
        Scope {
            catalog: self.catalog.as_deref(),
            is_whole_catalog: self.is_declared,
            removed: &[],
            named: &self.named,
            profiles: &self.profiles,
            is_all_named: self.is_declared && self.is_listed,
            from,
        }
    }
}

pub(super) struct Exact {
    pub(super) comparison: Comparison,
    /// Whether the old settings may allow something that the new ones do not.
    pub(super) narrows: bool,
    /// How the gateway's own checks may be looser: cards that show less, and lifted precautions.
    pub(super) looser_checks: Vec<String>,
}

impl Exact {
    /// `None` unless both sides have a `standard`.
    pub(super) fn of(old: &Side, new: &Side, given: Option<&Arc<Catalog>>) -> Option<Self> {
        // From midnight, so that a day's reports have the same examples.
        let now = Timestamp::now().as_second();
        let from = Timestamp::from_second(now - now.rem_euclid(24 * 60 * 60)).unwrap_or_default();
        let (was, is) = (Known::of(old, given), Known::of(new, given));
        let lifted = precautions::lifted(old, new, is.scope(from));
        let hidden = concealed(&old.policies, &new.policies, was.scope(from));
        let removed = &removed(old, new)[..];
        let loosens = |it| cards::loosened_by(it, is.catalog.as_deref(), &new.policies);
        Some(Self {
            looser_checks: hidden.iter().filter_map(loosens).chain(lifted).collect(),
            comparison: compare(&old.policies, &new.policies, Scope { removed, ..is.scope(from) })?,
            narrows: may_widen(&new.policies, &old.policies, was.scope(from)),
        })
    }
}

/// The connector's tools and the documents that only `old` has, where both sides list all of theirs.
fn removed(old: &Side, new: &Side) -> Vec<Named> {
    let mut all = Vec::new();
    if let Some((old, new)) = old.declared().zip(new.declared()) {
        let gone = old.tools().filter(|it| new.tool(&it.name).is_none());
        all.extend(gone.map(|it| Named::Tool(it.name.clone(), ActionKind::Read)));
    }
    if new.unlisted().is_none() {
        let kept = new.extras().documents;
        all.extend(old.extras().documents.into_iter().filter(|it| !kept.contains(it)));
    }
    all
}

/// Adds each of `widenings` to `shifts`, or only its example where a shift already says the same.
pub(super) fn merge(shifts: &mut Vec<Shift>, widenings: Vec<Widening>) {
    let each = shifts.iter().enumerate().rev();
    let each =
        each.map(|(index, it)| ((it.kind, [&it.name, &it.old, &it.new].map(String::clone)), index));
    let mut known: HashMap<_, _> = each.collect();
    for Widening { kind, name, old, new, short_value, person, profile, example } in widenings {
        let example = Some(example);
        let place = known.remove(&(kind, [&name, &old, &new].map(String::clone)));
        let new = new + &short_value.map(|it| format!(" ({it})")).unwrap_or_default();
        match place {
            Some(index) => (shifts[index].new, shifts[index].example) = (new, example),
            None => shifts.push(Shift {
                kind,
                name,
                old,
                new,
                people: [person].into(),
                profiles: profile.into_iter().collect(),
                example,
            }),
        }
    }
}
