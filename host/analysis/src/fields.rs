//! `fields` and `roles`: how much of each field a person is shown.

use std::collections::BTreeSet;

use countersign_core::catalog::{Entity, Field};
use countersign_core::policy::Treatment;

use crate::Scope;
use crate::candidate::{Candidate, Findings};
use crate::probe::Probe;
use crate::search::{Roles, Undecided, Work};
use crate::settings::{Fields, Settings};

/// `None` is `hide`.
type Entry = Option<Treatment>;

const MAY_BE_HELD: Undecided =
    "hiding it would show any free-form JSON that holds it; give --catalog to rule that out";

/// `has_other_whitelist` says whether a policy other than `standard` may mask a field.
pub(crate) fn search(
    sides: [&[Settings]; 2],
    has_other_whitelist: bool,
    scope: Scope<'_>,
    work: &Work,
    found: &mut Findings,
) -> Result<(), Undecided> {
    let all = || sides.into_iter().flatten();
    let tables =
        all().flat_map(|it| it.roles.values().map(|role| &role.fields).chain([&it.fields]));
    let names =
        tables.flatten().flat_map(|(entity, fields)| fields.keys().map(move |it| (entity, it)));
    let roles = BTreeSet::from_iter(all().flat_map(|it| it.roles.keys()));

    let names = BTreeSet::from_iter(names);
    for &(entity, field) in &names {
        let entries_of = |settings: &Settings, role: &String| {
            entry(&settings.roles.get(role)?.fields, entity, field)
        };
        let written = |side: &[Settings]| -> Vec<Vec<Option<Entry>>> {
            let each = side.iter().map(|it| {
                let by_role = roles.iter().map(|role| entries_of(it, role));
                by_role.chain([entry(&it.fields, entity, field)]).collect()
            });
            each.collect()
        };
        if written(sides[0]) == written(sides[1]) {
            continue;
        }
        // One role stands for all that have the same entries.
        let (mut distinct, mut seen) = (Vec::new(), vec![vec![None; all().count()]]);
        for role in &roles {
            let entries = Vec::from_iter(all().map(|it| entries_of(it, role)));
            if !seen.contains(&entries) {
                seen.push(entries);
                distinct.push(*role);
            }
        }
        let known = scope.entity(entity).filter(|it| it.field(field).is_some());
        let holders = known.and_then(|it| it.field(field)).map_or(&[][..], |it| &it.inside);
        let is_unknown = known.is_none() && !scope.is_whole_catalog;
        let mut reported = Vec::new();
        // In each policy one role decides, so more roles than policies add no case.
        for held in subsets(&distinct, all().count(), work)? {
            let [old, new] = sides.map(|side| shown(side, &held, entity, field));
            let exposed = match (old, new) {
                (None, Some(_)) => std::slice::from_ref(field),
                (Some(old), Some(new)) if new.exceeds(old) => std::slice::from_ref(field),
                // Free-form JSON is withheld while it holds a masked field, but not a hidden one.
                (Some(old), None) if old.is_mask() || has_other_whitelist => {
                    let others = names.iter().filter(|it| it.0 == entity && it.1 != field);
                    let mut others = others.map(|it| it.1);
                    if is_unknown && others.any(|it| is_ever_clear(sides[1], entity, it)) {
                        found.note(&format!("field {entity}.{field}"), Err(MAY_BE_HELD));
                    }
                    holders
                }
                _ => &[],
            };
            let is_shown = |name: &&String| shown(sides[1], &held, entity, name).is_some();
            let is_ever_shown = |name: &&String| {
                let of_role = |role: &&String| Roles::from([(*role).clone()]);
                let mut people = roles.iter().map(of_role);
                is_shown(name) || people.any(|it| shown(sides[1], &it, entity, name).is_some())
            };
            for name in exposed.iter().filter(is_ever_shown) {
                if reported.contains(&(name, old, new)) {
                    continue;
                }
                reported.push((name, old, new));
                let made_up =
                    || Entity::new(entity.as_str(), vec![Field::new(field.as_str(), "text")]);
                let probe = Probe::Field(known.cloned().unwrap_or_else(made_up), name.clone());
                let is_hypothetical = known.is_none() && scope.is_whole_catalog;
                let candidate = Candidate::new(held.clone(), probe);
                found.candidates.push(candidate.hypothetical_if(is_hypothetical));
            }
        }
    }
    Ok(())
}

/// Whether each of `side` shows `field` to someone with no mask.
fn is_ever_clear(side: &[Settings], entity: &str, field: &str) -> bool {
    side.iter().all(|settings| {
        let tables = settings.roles.values().map(|it| &it.fields).chain([&settings.fields]);
        tables.filter_map(|it| entry(it, entity, field)?).any(|it| !it.is_mask())
    })
}

/// Each set of at most `most` of `roles`, the smaller first.
fn subsets(roles: &[&String], most: usize, work: &Work) -> Result<Vec<Roles>, Undecided> {
    let (mut all, mut next) = (vec![(Roles::new(), 0)], 0);
    while let Some((held, from)) = all.get(next).filter(|it| it.0.len() < most).cloned() {
        work.spend(10 * (roles.len() - from))?;
        for (index, role) in roles.iter().enumerate().skip(from) {
            all.push((held.iter().chain([*role]).cloned().collect(), index + 1));
        }
        next += 1;
    }
    Ok(all.into_iter().map(|(held, _)| held).collect())
}

/// What someone with the roles `held` is shown under all of `side`.
fn shown(side: &[Settings], held: &Roles, entity: &str, field: &str) -> Entry {
    side.iter().try_fold(Treatment::Show, |so_far, settings| {
        let own =
            held.iter().filter_map(|it| entry(&settings.roles.get(it)?.fields, entity, field));
        let own = own.max_by_key(|it| rank(*it)).or_else(|| entry(&settings.fields, entity, field));
        Some(so_far.and(own??))
    })
}

fn entry(fields: &Fields, entity: &str, field: &str) -> Option<Entry> {
    let text = fields.get(entity)?.get(field)?;
    let (name, number) = text.split_once(':').unwrap_or((text, "0"));
    Some(Treatment::named(name, number.parse().unwrap_or(0)))
}

/// Among a person's roles, the highest wins.
fn rank(entry: Entry) -> (u8, u32) {
    match entry {
        Some(Treatment::Show) => (5, 0),
        Some(Treatment::Cut(characters)) => (4, characters),
        Some(Treatment::Email) => (3, 0),
        Some(Treatment::Last(characters)) => (2, characters),
        Some(Treatment::Set) => (1, 0),
        None => (0, 0),
    }
}
