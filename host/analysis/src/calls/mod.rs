//! `[[limits]]`: which calls go too far.

pub(crate) mod approvals;
mod bound;
mod draft;
pub(crate) mod hours;
mod windows;

use std::collections::{BTreeMap, BTreeSet};

use countersign_core::catalog::Process;

use self::bound::Bound;
use self::draft::Drafter;
use crate::Scope;
use crate::candidate::{Candidate, Findings};
use crate::probe::{Probe, Repeated};
use crate::processes::{Runnable, made_up, made_up_bulk};
use crate::search::{Rule, Search, Undecided, Work, escape};
use crate::settings::Settings;

type ByProcess<'a> = BTreeMap<&'a str, Vec<Rule<Bound>>>;

pub(crate) fn search(
    sides: [&[Settings]; 2],
    scope: Scope<'_>,
    work: &Work,
    found: &mut Findings,
) -> Result<(), Undecided> {
    let (old, new) = (limits(sides[0])?, limits(sides[1])?);
    let runnable = Runnable::of(sides[1]);
    for (name, rules) in &old {
        let rivals = Vec::from_iter(new.get(name).into_iter().flatten());
        for ended in escapes(name, rules, &rivals, &runnable, scope, work, Probe::Calls) {
            found.note(&format!("calls of {name}"), ended);
        }
    }
    Ok(())
}

/// For each `old` rule, a `probe` of calls of the process `name` that break it and keep all the `new`.
fn escapes(
    name: &str,
    old: &[Rule<Bound>],
    new: &[&Rule<Bound>],
    runnable: &Runnable<'_>,
    scope: Scope<'_>,
    work: &Work,
    probe: fn(Process, Vec<Repeated>) -> Probe,
) -> Vec<Search<Candidate>> {
    // What does not run needs no rule.
    let Some((process, is_hypothetical)) = running(name, runnable, scope) else {
        return Vec::new();
    };
    let places = old.iter().chain(new.iter().copied()).filter_map(|it| it.test.place());
    let related = BTreeSet::from_iter(places.filter_map(|it| it.related.as_deref()));
    let drafter = Drafter { process: &process, related, from: hours::minute_of(scope.from), work };
    let candidate = |(roles, calls)| {
        Candidate::new(roles, probe(process.clone(), calls)).hypothetical_if(is_hypothetical)
    };
    let each =
        old.iter().map(|old| escape(old, new, work, |_, new| drafter.breaking(&old.test, new)));
    each.map(|ended| ended.map(|it| it.map(candidate))).collect()
}

fn limits(side: &[Settings]) -> Result<ByProcess<'_>, Undecided> {
    let mut all = ByProcess::new();
    for entry in side.iter().flat_map(|it| &it.limits) {
        let bounds = Bound::all_of(entry).ok_or("a limit cannot be read")?;
        let rules = bounds.into_iter().map(|test| Rule { guard: entry.guard(), test });
        all.entry(&entry.process).or_default().extend(rules);
    }
    Ok(all)
}

/// The process called `name`, if it can run, and whether that takes an unlikely application.
fn running(name: &str, runnable: &Runnable<'_>, scope: Scope<'_>) -> Option<(Process, bool)> {
    let possible = match scope.process(name) {
        Some(process) => vec![(process.clone(), false)],
        None if scope.is_whole_catalog => Vec::new(),
        None => {
            // QQQ names a table's bulk actions in this way.
            let table = name.strip_suffix(".bulkEdit").or(name.strip_suffix(".bulkDelete"));
            vec![(made_up(name), false), (made_up_bulk(name, table), table.is_none())]
        }
    };
    possible.into_iter().find(|(process, _)| runnable.allows(process))
}
