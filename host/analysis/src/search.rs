//! Looks for a person who can break an old rule and keep the new ones, within a bound on the work.

use std::cell::Cell;
use std::collections::{BTreeSet, HashSet, VecDeque};

/// The steps that one area of the settings may take. A step is about one test of one rule.
const MAX_STEPS: usize = 2_000_000;

/// What building a candidate costs, beside the rules that it must keep.
const STEPS_PER_ATTEMPT: usize = 100;

pub(crate) type Roles = BTreeSet<String>;

/// Why a search ended with neither a candidate nor a proof that there is none.
pub(crate) type Undecided = &'static str;

/// `Ok(None)` is a proof that nothing can be found.
pub(crate) type Search<T> = Result<Option<T>, Undecided>;

/// Counts steps, and not time, so that the verdict is the same on every machine.
#[derive(Default)]
pub(crate) struct Work(Cell<usize>);

impl Work {
    pub(crate) fn spend(&self, steps: usize) -> Result<(), Undecided> {
        self.0.set(self.0.get().saturating_add(steps));
        if self.0.get() > MAX_STEPS { Err("there are too many cases to compare") } else { Ok(()) }
    }
}

/// Whom an entry binds.
#[derive(Clone, PartialEq)]
pub(crate) struct Guard {
    pub roles: Option<Roles>,
    pub unless: Roles,
}

impl Guard {
    fn binds(&self, held: &Roles) -> bool {
        self.roles.as_ref().is_none_or(|it| !it.is_disjoint(held)) && self.unless.is_disjoint(held)
    }
}

/// One test, and whom it binds. An entry with several tests is several rules.
#[derive(PartialEq)]
pub(crate) struct Rule<T> {
    pub guard: Guard,
    pub test: T,
}

/// Finds few roles that `old` binds, with which `attempt` breaks it and keeps the `new` tests that
/// bind them. Where `attempt` proves that impossible, it must be so for any roles.
///
/// Only an `unless_roles` role frees a person from a rule. So if the tests that bind someone leave
/// no way, any way needs such a role of one of those tests, and the search adds each in turn.
pub(crate) fn escape<T: PartialEq, Found>(
    old: &Rule<T>,
    new: &[&Rule<T>],
    work: &Work,
    attempt: impl Fn(&Roles, &[&T]) -> Search<Found>,
) -> Search<(Roles, Found)> {
    if new.contains(&old) {
        return Ok(None);
    }
    let is_usable = |role: &&String| !old.guard.unless.contains(*role);
    let attempt = |held: &Roles, rules: &[&Rule<T>]| -> Search<Found> {
        work.spend(STEPS_PER_ATTEMPT + rules.len())?;
        let tests = Vec::from_iter(rules.iter().map(|it| &it.test));
        if tests.contains(&&old.test) { Ok(None) } else { attempt(held, &tests) }
    };
    let mut pending: VecDeque<Roles> = match &old.guard.roles {
        Some(roles) => roles.iter().filter(is_usable).map(|it| [it.clone()].into()).collect(),
        None => [Roles::new()].into(),
    };
    let (mut seen, mut undecided) = (HashSet::new(), None);
    while let Some(held) = pending.pop_front() {
        work.spend(new.len())?;
        let mut in_the_way = Vec::from_iter(new.iter().copied().filter(|it| it.guard.binds(&held)));
        match attempt(&held, &in_the_way) {
            Ok(Some(found)) => return Ok(Some((held, found))),
            Err(reason) => undecided = Some(reason),
            Ok(None) => {
                // Drops each rule without which there is still no way, the easiest to leave first.
                in_the_way.sort_by_key(|it| it.guard.unless.iter().filter(is_usable).count());
                for index in (0..in_the_way.len()).rev() {
                    if !in_the_way[index].guard.unless.iter().any(|it| is_usable(&it)) {
                        break;
                    }
                    let rule = in_the_way.remove(index);
                    if !matches!(attempt(&held, &in_the_way), Ok(None)) {
                        in_the_way.insert(index, rule);
                    }
                }
            }
        }
        for role in in_the_way.iter().flat_map(|it| &it.guard.unless).filter(is_usable) {
            work.spend(held.len() + 1)?;
            let more: Roles = held.iter().chain([role]).cloned().collect();
            if seen.insert(more.clone()) {
                pending.push_back(more);
            }
        }
    }
    undecided.map_or(Ok(None), Err)
}
