//! One pass over all the names in a configuration.

use std::collections::{BTreeMap, BTreeSet};

use countersign_core::catalog::{Catalog, Entity, Process};
use countersign_core::policy::Closed;
use countersign_core::switch::Switch;
use countersign_files::did_you_mean;
use countersign_files::document::Node;
use countersign_library::Library;
use countersign_policy::{Severity, StandardSettings, Unbound};

use super::limits::unknown_input;
use super::nearness::is_near;
use super::{CallerNames, SetUp};

/// Whether the check runs at load or during a call, with the data available at that time.
#[derive(Clone, Copy)]
pub(super) enum Scope<'a> {
    Load { library: Option<&'a Library> },
    Call { person: &'a CallerNames<'a>, switches: &'a BTreeMap<Switch, bool> },
}

pub(super) struct Checker<'a> {
    pub(super) set_up: &'a SetUp,
    pub(super) settings: Vec<&'a StandardSettings>,
    /// At load, the declared catalog. During a call, the caller's catalog if none is declared.
    pub(super) catalog: Option<&'a Catalog>,
    pub(super) scope: Scope<'a>,
    /// The processes and entities granted by name. If a caller's catalog lacks one of these, it is
    /// assumed to exist for other people.
    pub(super) granted_processes: BTreeSet<String>,
    pub(super) granted_entities: BTreeSet<String>,
    pub(super) found: Vec<Unbound>,
    /// By role, what would be closed to someone who holds a near miss of it.
    pub(super) by_role: BTreeMap<String, BTreeSet<Closed>>,
}

/// A name that a restriction uses and the catalog lacks.
pub(super) struct Missing<'a> {
    /// The finding, with nothing closed yet.
    pub(super) unbound: Unbound,
    /// The known names that it may be a misspelling of.
    pub(super) meant: Vec<&'a str>,
}

impl<'a> Checker<'a> {
    pub(super) fn new(
        set_up: &'a SetUp,
        settings: &'a [StandardSettings],
        catalog: Option<&'a Catalog>,
        scope: Scope<'a>,
    ) -> Self {
        // A monitored policy is never applied, so it closes nothing.
        let counts = |it: &&StandardSettings| !it.monitor || matches!(scope, Scope::Load { .. });
        let settings: Vec<_> = settings.iter().filter(counts).collect();
        let entities = settings.iter().flat_map(|it| it.granted_entities());
        Self {
            granted_processes: settings.iter().flat_map(|it| it.granted_processes()).collect(),
            granted_entities: entities.chain(set_up.config.tools_on()).collect(),
            found: Vec::new(),
            by_role: BTreeMap::new(),
            set_up,
            settings,
            catalog,
            scope,
        }
    }

    pub(super) fn run(mut self) -> Self {
        for settings in self.settings.clone() {
            self.standard(settings);
        }
        self.found.iter_mut().for_each(|it| it.is_in_settings = true);
        self.budgets();
        self.people();
        self.connector();
        self.observer();
        self.switches();
        self
    }

    pub(super) fn is_at_load(&self) -> bool {
        matches!(self.scope, Scope::Load { .. })
    }

    pub(super) fn process_names(&self) -> Vec<&'a str> {
        self.catalog.into_iter().flat_map(Catalog::processes).map(|it| it.name.as_str()).collect()
    }

    pub(super) fn entity_names(&self) -> Vec<&'a str> {
        self.catalog.into_iter().flat_map(Catalog::entities).map(|it| it.name.as_str()).collect()
    }

    /// At load, reports an unknown `name` in a setting that only grants access.
    pub(super) fn grant(&mut self, place: &Node<'_>, name: &str, what: &str, known: &[&str]) {
        if self.is_at_load() && !known.contains(&name) {
            self.found.push(unknown(place, Severity::Grant, name, what, known));
        }
    }

    /// Looks up the process that a limit or budget applies to, and reports it if it is missing.
    pub(super) fn limited_process(&mut self, place: &Node<'_>, name: &str) -> Option<&'a Process> {
        self.near_a_reviewed_process(place, name, &|_| false);
        if let Some(process) = self.catalog?.process(name) {
            return Some(process);
        }
        let Missing { unbound, meant } = self.missing_process(place, name);
        // If no reviewed list has the name and no process resembles it, it could mean any process.
        let means_any = unbound.severity == Severity::Absent && !self.settings.is_empty();
        let any = (means_any && meant.is_empty()).then_some(Closed::EveryProcess);
        let near = meant.into_iter().map(|it| Closed::Process(it.into()));
        self.found.push(unbound.closing(near.chain(any)));
        None
    }

    /// At load, with no declared catalog, reports a `name` that resembles a reviewed process.
    /// Processes for which `has_entry` is true are not candidates.
    pub(super) fn near_a_reviewed_process(
        &mut self,
        place: &Node<'_>,
        name: &str,
        has_entry: &dyn Fn(&str) -> bool,
    ) {
        if !self.is_at_load() || self.catalog.is_some() || self.granted_processes.contains(name) {
            return;
        }
        let meant = self.granted_processes.iter().find(|it| is_near(name, it) && !has_entry(it));
        if let Some(meant) = meant {
            let problem = format!("`{meant}` is closed to anyone who has no process `{name}`");
            let help = format!("did you mean `{meant}`?");
            self.found.push(Unbound::new(place, Severity::Absent, problem).with_help(Some(help)));
        }
    }

    pub(super) fn missing_process(&self, place: &Node<'_>, name: &str) -> Missing<'a> {
        let is_granted = |name: &str| self.granted_processes.contains(name);
        self.missing(place, name, "a process", &self.process_names(), &is_granted)
    }

    pub(super) fn missing_entity(&self, place: &Node<'_>, name: &str) -> Missing<'a> {
        let is_granted = |name: &str| self.granted_entities.contains(name);
        self.missing(place, name, "an entity", &self.entity_names(), &is_granted)
    }

    /// Builds the finding for a restriction whose `name` is not among the `known` names.
    pub(super) fn missing(
        &self,
        place: &Node<'_>,
        name: &str,
        what: &str,
        known: &[&'a str],
        is_granted: &dyn Fn(&str) -> bool,
    ) -> Missing<'a> {
        let is_real = !self.is_at_load() && is_granted(name);
        // If both names are granted explicitly, neither is a misspelling of the other.
        let may_be_meant = |it: &&str| is_near(name, it) && !(is_real && is_granted(it));
        let (severity, whose) = match self.scope {
            Scope::Load { .. } => (Severity::Restriction, ""),
            Scope::Call { .. } if is_real => (Severity::Unchecked, " that the person has"),
            Scope::Call { .. } => (Severity::Absent, " that the person has"),
        };
        let what = format!("{what}{whose}");
        let unbound = match severity {
            Severity::Unchecked => Unbound::new(place, severity, format!("`{name}` is not {what}")),
            _ => unknown(place, severity, name, &what, known),
        };
        Missing { unbound, meant: known.iter().copied().filter(may_be_meant).collect() }
    }

    fn budgets(&mut self) {
        let set_up = self.set_up;
        for budget in &set_up.config.budgets {
            let place = set_up.configuration.top().get("budgets").get(&budget.name);
            let process = budget.process.as_ref();
            let declared = self.catalog.filter(|_| self.is_at_load());
            match process {
                Some(name) if declared.is_some_and(|it| it.process(name).is_none()) => {
                    let problem = format!("the connector declares no process `{name}`");
                    let unbound =
                        Unbound::new(&place.get("process"), Severity::Restriction, problem);
                    self.found.push(unbound.with_help(nearest(name, &self.process_names())));
                }
                Some(name) => {
                    let process = self.limited_process(&place.get("process"), name);
                    let unknown = process.and_then(|it| unknown_input(&place.get("input"), it));
                    self.found.extend(unknown);
                }
                None => {}
            }
            let closed = process.map_or(Closed::Everything, |it| Closed::Process(it.clone()));
            for role in budget.roles.iter().flatten() {
                self.role(
                    &place.get("roles"),
                    role,
                    Severity::Restriction,
                    std::slice::from_ref(&closed),
                );
            }
        }
    }
}

/// Reports that `name` is not `what`, and suggests the nearest of the `known` names.
pub(super) fn unknown(
    place: &Node<'_>,
    severity: Severity,
    name: &str,
    what: &str,
    known: &[&str],
) -> Unbound {
    let verb = if name.contains('*') { "does not match" } else { "is not" };
    let problem = format!("`{name}` {verb} {what}");
    Unbound::new(place, severity, problem).with_help(nearest(name, known))
}

/// Suggests the `known` name that is nearest to a name or a pattern.
pub(super) fn nearest(written: &str, known: &[&str]) -> Option<String> {
    let near = || known.iter().find(|it| is_near(written, it));
    did_you_mean(written, known.iter().copied())
        .or_else(|| near().map(|name| format!("did you mean `{name}`?")))
}

pub(super) fn field_names(entity: &Entity) -> Vec<&str> {
    entity.fields.iter().map(|field| field.name.as_str()).collect()
}
