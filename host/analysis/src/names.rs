//! `[reserved]` and `[[restricted]]`: which inputs, tools, resources and skills are closed by name.

use std::collections::BTreeSet;

use countersign_core::action::ActionKind;
use countersign_core::catalog::{Catalog, Input, Kind, Process};
use countersign_core::evidence::Named;
use countersign_core::policy::{Reserved, Subject, matches_pattern, snake_case};

use crate::Scope;
use crate::candidate::{Candidate, Findings};
use crate::patterns::{any_fits, general_name};
use crate::probe::Probe;
use crate::processes::{Runnable, made_up};
use crate::search::{Roles, Undecided, Work};
use crate::settings::{Restriction, Settings};

/// A reserved name matches in either of these spellings.
const SPELLINGS: [fn(&str) -> String; 2] = [str::to_lowercase, snake_case];

pub(crate) fn search_reserved(
    sides: [&[Settings]; 2],
    scope: Scope<'_>,
    work: &Work,
    found: &mut Findings,
) -> Result<(), Undecided> {
    let [old, new] = sides.map(|side| {
        let tables = side.iter().map(|it| &it.reserved);
        let each =
            tables.map(|it| Reserved { names: it.names.clone(), patterns: it.patterns.clone() });
        each.fold(Reserved::default(), Reserved::and)
    });
    let [were, are] =
        sides.map(|side| BTreeSet::from_iter(side.iter().flat_map(|it| &it.reserved.lookalikes)));
    for name in are.difference(&were) {
        let reason = "a lookalike turns off the gateway's check for a misspelt reserved name";
        found.note(&format!("input {name}"), Err(reason));
    }

    let runnable = Runnable::of(sides[1]);
    let names = old.names.difference(&new.names).map(|it| (it, false));
    for (written, is_pattern) in
        names.chain(old.patterns.difference(&new.patterns).map(|it| (it, true)))
    {
        let cost = 4 * (new.names.len() + new.patterns.len());
        work.spend(cost)?;
        let others = new.names.iter().chain(&new.patterns).map(String::as_str);
        let name = if is_pattern { general_name(written, others) } else { written.clone() };
        let is_covered = SPELLINGS.iter().all(|spell| {
            let (spelt, patterns) =
                (spell(written), Vec::from_iter(new.patterns.iter().map(|it| spell(it))));
            let has_star = is_pattern && spelt.contains('*');
            let general = match has_star {
                true => general_name(&spelt, patterns.iter().map(String::as_str)),
                false => spelt,
            };
            patterns.iter().any(|pattern| matches_pattern(pattern, &general))
                || !has_star && new.names.iter().any(|it| spell(it) == general)
        });
        if is_covered {
            continue;
        }
        let mut own = Reserved::default();
        if is_pattern { &mut own.patterns } else { &mut own.names }.insert(written.clone());
        let is_freed = |name: &str| own.holds(name) && !new.holds(name);
        let mut declared = scope
            .processes()
            .filter(|it| runnable.allows(it))
            .flat_map(|process| input_names(process).into_iter().map(move |name| (process, name)));
        let candidate = match declared.find(|(_, name)| is_freed(name)) {
            Some((process, name)) => Some((process.clone(), name.to_owned(), false)),
            None => respellings(&name)
                .find(|it| is_freed(it))
                .map(|name| (made_up("any_process"), name, scope.is_whole_catalog)),
        };
        let candidate = candidate.map(|(process, name, is_hypothetical)| {
            Candidate::new(Roles::new(), Probe::Input(process, name))
                .hypothetical_if(is_hypothetical)
        });
        let unclear = "its spellings could not be compared with the new names";
        found.note(&format!("input {written}"), candidate.map(Some).ok_or(unclear));
    }
    Ok(())
}

/// Each name and key that a process's inputs have, at any depth.
fn input_names(process: &Process) -> Vec<&str> {
    fn members(kind: &Kind) -> &[Input] {
        match kind {
            Kind::Object(members) => members,
            Kind::List(item) => members(item),
            _ => &[],
        }
    }
    let mut pending = Vec::from_iter(process.screens.iter().flat_map(|it| &it.inputs));
    let mut names = Vec::new();
    while let Some(input) = pending.pop() {
        names.extend([&input.name].into_iter().chain(&input.sent_as).map(String::as_str));
        pending.extend(members(&input.kind));
    }
    names
}

/// `name` as it is, and in spellings that match it in only one way.
fn respellings(name: &str) -> impl Iterator<Item = String> {
    let letters = name.chars().zip([false, true].into_iter().cycle());
    let mixed = letters.map(|(it, is_odd)| if is_odd { it.to_ascii_uppercase() } else { it });
    let snake = snake_case(name);
    [name.into(), name.to_lowercase(), snake.clone(), snake.replace('_', "-"), mixed.collect()]
        .into_iter()
}

pub(crate) fn search_restricted(
    sides: [&[Settings]; 2],
    scope: Scope<'_>,
    work: &Work,
    found: &mut Findings,
) -> Result<(), Undecided> {
    let [old, new] = sides.map(|side| Vec::from_iter(side.iter().flat_map(|it| &it.restricted)));
    let written = old.iter().chain(&new).flat_map(|it| it.profiles.iter().flatten());
    let unwritten = general_name("*", written.clone().map(String::as_str));
    let usual = Subject::usual("", Default::default()).profile;
    let profiles = [&usual].into_iter().chain(scope.profiles).chain(written).chain([&unwritten]);
    let profiles = Vec::from_iter(profiles);

    for entry in old.iter().filter(|it| !new.contains(it)) {
        let rivals = new.iter().filter(|it| it.kind == entry.kind);
        let rivals = Vec::from_iter(rivals.map(|it| (*it, lower_case(&it.names))));
        let patterns = || rivals.iter().flat_map(|(_, names)| names).map(String::as_str);
        let cost = patterns().count() + rivals.len() * profiles.len();
        for pattern in lower_case(&entry.names) {
            let known = known_items(&entry.kind, scope).filter(|it| any_fits([&*pattern], &it.0));
            let general = general_name(&pattern, patterns());
            let last = (general.clone(), Probe::Named(named(&entry.kind, general)), true);
            // A name that was the set-up's own was no host's, so it guarded only what is now gone.
            let mut removed = scope.removed.iter().cloned().map(Probe::Named);
            let is_gone = !pattern.contains('*')
                && removed.any(|it| it.kind() == entry.kind && any_fits([&*pattern], &it.name()));
            let last = Some(last).filter(|_| !is_gone);
            for (name, probe, is_made_up) in known.map(|(name, it)| (name, it, false)).chain(last) {
                work.spend(cost)?;
                let fits = |names: &[String]| any_fits(names.iter().map(String::as_str), &name);
                let fitting = Vec::from_iter(rivals.iter().filter(|it| fits(&it.1)).map(|it| it.0));
                let mut admitted = profiles.iter().filter_map(|profile| {
                    Some((*profile, roles_admitted_only_by(&fitting, entry, profile)?))
                });
                let Some((profile, roles)) = admitted.next() else { continue };
                let is_unknown = is_made_up || !scope.profiles.contains(profile);
                let mut candidate = Candidate::new(roles, probe);
                candidate.subject.profile.clone_from(profile);
                found.candidates.push(candidate.hypothetical_if(is_unknown && scope.is_all_named));
                break;
            }
        }
    }
    Ok(())
}

/// Roles with which an assistant of `profile` passes every `new` entry, and not the `old` one.
fn roles_admitted_only_by(new: &[&Restriction], old: &Restriction, profile: &str) -> Option<Roles> {
    let lets_in = |entry: &Restriction| match &entry.profiles {
        Some(profiles) => profiles.contains(profile),
        None => entry.roles.is_some(),
    };
    let none = Roles::new();
    let avoided = if lets_in(old) { old.roles.as_ref()? } else { &none };
    let mut held = Roles::new();
    for entry in new {
        if !lets_in(entry) {
            return None;
        }
        if let Some(roles) = entry.roles.as_ref().filter(|it| it.is_disjoint(&held)) {
            held.insert(roles.difference(avoided).next()?.clone());
        }
    }
    Some(held)
}

fn lower_case(patterns: &BTreeSet<String>) -> Vec<String> {
    patterns.iter().map(|it| it.to_lowercase()).collect()
}

fn named(kind: &str, name: String) -> Named {
    match kind {
        "tool" => Named::Tool(name, ActionKind::Read),
        "skill" => Named::Skill(name),
        _ => Named::Resource(name),
    }
}

/// The items of `kind` that are known to exist, each with its name.
fn known_items<'a>(kind: &'a str, scope: Scope<'a>) -> impl Iterator<Item = (String, Probe)> + 'a {
    let tools = scope.catalog.into_iter().flat_map(Catalog::tools).cloned().map(Probe::Tool);
    let all = tools.chain(scope.named.iter().cloned().map(Probe::Named));
    all.filter(move |it| it.kind() == kind).map(|it| (it.name(), it))
}
