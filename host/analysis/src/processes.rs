//! `reviewed`, `writable`, `barred` and `unbarred`: which processes run.

use std::collections::BTreeSet;

use countersign_core::catalog::{Process, Takes};

use crate::Scope;
use crate::candidate::{Candidate, Findings};
use crate::patterns::{any_fits, general_name};
use crate::probe::Probe;
use crate::search::{Roles, Undecided, Work};
use crate::settings::Settings;

/// What the settings of one side say of processes. It depends on no role.
pub(crate) struct Runnable<'a> {
    settings: &'a [Settings],
    barred: BTreeSet<&'a str>,
}

impl<'a> Runnable<'a> {
    pub(crate) fn of(settings: &'a [Settings]) -> Self {
        let barred = settings.iter().flat_map(|it| &it.barred).map(String::as_str).collect();
        Self { settings, barred }
    }

    /// Whether no setting stands against `process`. Its own facts still may.
    pub(crate) fn allows(&self, process: &Process) -> bool {
        let is_bulk = matches!(process.builtin.as_deref(), Some("bulk_edit" | "bulk_delete"));
        (is_bulk || self.settings.iter().all(|it| it.reviewed.contains(&process.name)))
            && process.entity.iter().chain(&process.creates).all(|it| self.may_change(it))
            && !self.bars(&process.name)
    }

    pub(crate) fn may_change(&self, entity: &str) -> bool {
        self.settings.iter().all(|it| it.writable.contains(entity)) && !self.bars(entity)
    }

    fn bars(&self, name: &str) -> bool {
        any_fits(self.barred.iter().copied(), name)
    }
}

/// A process of which nothing is known but its name.
pub(crate) fn made_up(name: &str) -> Process {
    let mut process = Process::new(name, name);
    process.takes = Takes::Many;
    process
}

/// The same, as a bulk edit, which runs without being reviewed.
pub(crate) fn made_up_bulk(name: &str, entity: Option<&str>) -> Process {
    let mut process = made_up(name);
    (process.builtin, process.entity) = (Some("bulk_edit".into()), entity.map(Into::into));
    process
}

pub(crate) fn search(
    [old, new]: [&[Settings]; 2],
    scope: Scope<'_>,
    work: &Work,
    found: &mut Findings,
) -> Result<(), Undecided> {
    let (old, new) = (Runnable::of(old), Runnable::of(new));
    let gains = |process: &Process| !old.allows(process) && new.allows(process);
    let known = scope.processes().filter(|it| gains(it));
    let mut gained = Vec::from_iter(known.map(|it| (it.clone(), false)));

    let reviewed = BTreeSet::from_iter(new.settings.iter().flat_map(|it| &it.reviewed));
    let unknown = reviewed.into_iter().filter(|it| scope.process(it).is_none());
    let unknown = unknown.map(|it| made_up(it)).filter(gains);
    gained.extend(unknown.map(|it| (it, scope.is_whole_catalog)));

    let patterns = || old.barred.iter().chain(&new.barred).copied();
    let changed = gained.iter().flat_map(|(it, _)| it.entity.iter().chain(&it.creates));
    let changed: BTreeSet<String> = changed.cloned().collect();
    for entity in BTreeSet::from_iter(new.settings.iter().flat_map(|it| &it.writable)) {
        if !old.may_change(entity) && !changed.contains(entity) {
            let names = [format!("{entity}.bulkEdit"), general_name("*", patterns())];
            let process = names.iter().map(|it| made_up_bulk(it, Some(entity))).find(gains);
            let is_hypothetical = scope.is_whole_catalog || scope.entity(entity).is_some();
            gained.extend(process.map(|it| (it, is_hypothetical)));
        }
    }

    for &pattern in old.barred.difference(&new.barred) {
        work.spend(new.barred.len() + gained.len())?;
        let shows_it = |(process, _): &(Process, bool)| {
            let entities = process.entity.iter().chain(&process.creates);
            entities.chain([&process.name]).any(|name| any_fits([pattern], name))
        };
        let name = general_name(pattern, new.barred.iter().copied());
        if !new.bars(&name) && !gained.iter().any(shows_it) {
            gained.push((made_up_bulk(&name, None), scope.catalog.is_some()));
        }
    }

    found.candidates.extend(gained.into_iter().map(|(process, is_hypothetical)| {
        Candidate::new(Roles::new(), Probe::Process(process)).hypothetical_if(is_hypothetical)
    }));
    Ok(())
}
