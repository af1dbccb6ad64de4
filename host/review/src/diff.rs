//! What two policies, or two set-ups, decide differently.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use countersign_analysis::is_standard;
use countersign_engine::Error;
use countersign_policy::{Decision, Policy};
use serde::Serialize;

use super::Change;
use super::cases::{self, Case, Standings, reaches, standings};
use super::examine::Examiner;
use super::side::Side;
use crate::access::{Access, Reach, Thing};
use crate::context::Survey;
use crate::exact::{self, Exact};
use crate::operator::Progress;
use crate::options::DiffOptions;
use crate::shift::{DiffVerdict, Shift};

/// The differences, widening first.
#[derive(Debug, Default, Serialize)]
pub struct Diff {
    pub verdict: DiffVerdict,
    /// What becomes runnable, settable, visible or allowed.
    pub widened: Vec<Shift>,
    /// What stops being runnable, settable, visible or allowed.
    pub narrowed: Vec<Shift>,
    /// Each component, setting or other key that changed.
    pub changes: Vec<Change>,
    /// Why a change to `standard`'s settings is neither shown to widen nor proved not to.
    pub undecided: Vec<String>,
    /// What the changes could affect but the comparison could not evaluate.
    pub unjudged: Vec<String>,
    /// The people compared.
    pub people: BTreeSet<String>,
    /// The profiles compared.
    pub profiles: BTreeSet<String>,
    /// How many processes, tools, resources, skills, inputs and fields it covers.
    pub things: usize,
    /// How many calls it covers.
    pub calls: usize,
}

impl Diff {
    /// Whether a reviewer must look: something widens, or may.
    pub fn needs_review(&self) -> bool {
        !matches!(self.verdict, DiffVerdict::Equal | DiffVerdict::Narrower)
    }
}

/// Compares the two sides: `standard`'s settings for anyone, and the whole for the given catalog,
/// people and calls.
pub async fn diff(options: DiffOptions, progress: Progress<'_>) -> Result<Diff, Error> {
    let sandbox = countersign_policy::sandbox(options.cache.clone())?;
    let (old, new) = (options.old.load(&sandbox)?, options.new.load(&sandbox)?);
    if old.set_up.is_some() != new.set_up.is_some() {
        return Err(Error::Invalid("compare two policies or two set-ups, not one of each".into()));
    }
    // Only the new side must be valid, since it may be the fix for the old one.
    if let Some(unbound) = new.set_up.as_ref().and_then(|it| it.unbound.clone()) {
        return Err(unbound.into());
    }
    // Only the new build must match its sources. The old one is what is deployed.
    if let (None, [proposed]) = (&new.set_up, new.policies.policies()) {
        countersign_toolchain::require_current(&options.new.source, proposed.component())?;
    }
    let survey = options.catalog.as_deref().map(Survey::of_file).transpose()?;
    let exact = Exact::of(&old, &new, survey.as_ref().map(|it| &it.catalog));
    let catalog = new.declared().or_else(|| survey.as_ref().map(|it| Arc::clone(&it.catalog)));
    let cases = cases::gather(&options, survey, [&old, &new], &sandbox).await?;

    let (before, after) = (standings(&old, 0, &cases)?, standings(&new, 1, &cases)?);
    let examiner = Examiner {
        old: &old,
        new: &new,
        cases: &cases,
        catalog: catalog.as_deref(),
        before: &before,
        after: &after,
        doubts: exact.as_ref().map(|it| &it.comparison.doubts[..]),
        sandbox: &sandbox,
    };
    let things: BTreeSet<&Thing> =
        reaches(&before).chain(reaches(&after)).flat_map(Reach::keys).collect();
    let count = |kinds: &[&str]| things.iter().filter(|it| kinds.contains(&it.kind)).count();
    let mut widened = shifts(&before, &after, |old, new| new.is_some_and(|new| new.exceeds(old)));
    widened.extend(new_vouched_reads(&old, &new));
    let changes = examiner.changes(progress)?;
    let narrowed = shifts(&before, &after, |old, new| {
        old.is_some_and(|old| old.exceeds(new)) && !new.is_some_and(|new| new.exceeds(old))
    });
    let narrows = exact.as_ref().is_some_and(|it| it.narrows);
    let (found, looser_checks) =
        exact.map(|it| (it.comparison, it.looser_checks)).unwrap_or_default();
    exact::merge(&mut widened, found.widenings);
    let undecided =
        Vec::from_iter(found.doubts.into_iter().map(|it| it.reason).chain(looser_checks));
    let verdict = if !widened.is_empty() {
        DiffVerdict::Wider
    } else if !undecided.is_empty() || changes.iter().any(|it| it.unexamined) {
        DiffVerdict::NeedsReview
    } else if narrows || !narrowed.is_empty() || changes.iter().any(|it| it.narrows) {
        DiffVerdict::Narrower
    } else {
        DiffVerdict::Equal
    };
    Ok(Diff {
        verdict,
        widened,
        narrowed,
        undecided,
        unjudged: unjudged([&old, &new], &cases, &changes),
        changes,
        profiles: cases.iter().flat_map(Case::profiles).cloned().collect(),
        people: after.keys().map(|(_, person)| person.clone()).collect(),
        things: things.len() - count(&["call", "approval", "rows", "row"]),
        calls: count(&["call"]),
    })
}

/// Each POST or call that the new connector says only reads, and the old one did not. It needs no card.
fn new_vouched_reads(old: &Side, new: &Side) -> Vec<Shift> {
    let (old, new) = (old.vouched_reads(), new.vouched_reads());
    let each = new.difference(&old).map(|(route, _)| Shift {
        kind: "read",
        name: route.clone(),
        old: if old.iter().any(|it| it.0 == *route) { "another request" } else { "absent" }.into(),
        new: "sent with no card, on the connector's word that it changes nothing".into(),
        people: ["everyone".into()].into(),
        profiles: BTreeSet::new(),
        example: None,
    });
    each.collect()
}

/// Why some resources and skills were not among the things compared.
fn unjudged(sides: [&Side; 2], cases: &[Case], changes: &[Change]) -> Vec<String> {
    let unlisted = sides.iter().filter_map(|side| side.unlisted());
    let mut all: Vec<_> = unlisted.map(|why| format!("resources and skills: {why}")).collect();
    all.dedup();
    let could_hide =
        |it: &Policy| !is_standard(it) && it.decisions().any(|it| it == Decision::Runnability);
    let could_hide =
        |side: &&Side| side.set_up.is_none() && side.policies.policies().iter().any(could_hide);
    let knows_none = cases.iter().flat_map(|it| &it.offerings).all(|it| it.documents.is_empty());
    if knows_none && !changes.is_empty() && sides.iter().any(could_hide) {
        let remedy = "compare two set-ups, or give a scenario that has some";
        all.push(format!("resources and skills: a single policy has none; {remedy}"));
    }
    all
}

fn shifts(
    before: &Standings,
    after: &Standings,
    moved: impl Fn(Option<&Access>, Option<&Access>) -> bool,
) -> Vec<Shift> {
    let mut found = BTreeMap::<_, BTreeSet<String>>::new();
    for (((_, person), before), after) in before.iter().zip(after.values()) {
        let things = before.values().chain(after.values()).flat_map(Reach::keys);
        for thing in BTreeSet::from_iter(things) {
            let each = before.iter().zip(after.values());
            let each = each.map(|((profile, old), new)| (profile, old.get(thing), new.get(thing)));
            let mut moves: Vec<_> = each.filter(|&(_, old, new)| moved(old, new)).collect();
            // Omit listing-only changes if another profile has a more significant change.
            if !moves.iter().all(|&(_, old, new)| is_only_listing(old, new)) {
                moves.retain(|&(_, old, new)| !is_only_listing(old, new));
            }
            let mut alike = BTreeMap::<_, BTreeSet<String>>::new();
            for (profile, old, new) in moves {
                let words = (in_words(old, thing), in_words(new, thing));
                alike.entry(words).or_default().extend(profile.clone());
            }
            for (words, profiles) in alike {
                found.entry((thing, words, profiles)).or_default().insert(person.clone());
            }
        }
    }
    let each = found.into_iter();
    each.map(|((thing, (old, new), profiles), people)| Shift {
        kind: thing.kind,
        name: thing.name.clone(),
        old,
        new,
        people,
        profiles,
        example: None,
    })
    .collect()
}

/// Whether only a process's listing changes, for a profile that cannot propose it on either side.
fn is_only_listing(old: Option<&Access>, new: Option<&Access>) -> bool {
    let both = || old.into_iter().chain(new);
    both().any(Access::is_only_listed) && both().all(|it| *it != Access::Open)
}

fn in_words(access: Option<&Access>, thing: &Thing) -> String {
    let Some(access) = access else { return "absent".into() };
    match access.ruling().filter(|_| !matches!(thing.kind, "field" | "input" | "rows")) {
        Some(ruling) => format!("{} ({}/{})", access.word(thing), ruling.policy, ruling.rule),
        None => access.word(thing),
    }
}
