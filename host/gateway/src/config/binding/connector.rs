//! The names in a connector file that the connector cannot check when it loads.

use countersign_core::catalog::{Catalog, Entity};
use countersign_core::policy::{Closed, Subject};
use countersign_files::document::Node;
use countersign_policy::{Severity, Unbound};

use super::checker::{Checker, Missing, field_names, unknown};
use super::nearness::is_near;

/// The keys of a process or a table that only change how it is shown.
const COSMETIC: [&str; 2] = ["description", "title"];

impl Checker<'_> {
    pub(super) fn connector(&mut self) {
        let Some(top) = self.set_up.connector.as_ref().map(|it| it.top()) else { return };
        for (name, entry) in top.get("processes").members() {
            if self.is_at_load() {
                self.channels(&entry);
            }
            if !is_cosmetic(&entry) {
                let has_entry = |name: &str| top.get("processes").get(name).exists();
                self.near_a_reviewed_process(&entry, name, &has_entry);
            }
            if let Some(catalog) = self.catalog {
                self.process_entry(catalog, name, &entry, &top.get("processes"));
            }
        }
        // Only a `qqq` connector's file has tables.
        for (name, entry) in top.get("tables").members() {
            if let Some(catalog) = self.catalog {
                self.table_entry(catalog, name, &entry, &top.get("tables"));
            }
        }
    }

    /// Checks the observer's names. Only entities and fields named as in the application are read.
    pub(super) fn observer(&mut self) {
        let (Some(observer), Some(catalog)) = (&self.set_up.observer, self.catalog) else { return };
        let severity = if self.is_at_load() { Severity::Restriction } else { Severity::Absent };
        let (entities, known) = (observer.top().get("entities").members(), self.entity_names());
        // An observer may have extra entities, such as the parents of its records.
        let shares_none = !entities.iter().any(|(name, _)| known.contains(name));
        for (name, place) in &entities {
            let Some(entity) = catalog.entity(name) else {
                if shares_none || resembles_missing(name, &known, &entities) {
                    let what = "an entity of the application";
                    self.found.push(unknown(place, severity, name, what, &known));
                }
                continue;
            };
            let (fields, known) = (place.get("fields").members(), field_names(entity));
            for (field, place) in &fields {
                if !known.contains(field) && resembles_missing(field, &known, &fields) {
                    let what = format!("a field of the application's `{name}`");
                    self.found.push(unknown(place, severity, field, &what, &known));
                }
            }
        }
    }

    /// Reports misspellings of the channel `assistant`, which policies compare exactly.
    fn channels(&mut self, entry: &Node<'_>) {
        let owner = entry.get("owner");
        let written = entry.get("denied_channels").texts().into_iter();
        for (name, place) in written.chain(owner.text().map(|name| (name, owner.clone()))) {
            if name != Subject::CHANNEL && is_near(name, Subject::CHANNEL) {
                let what = "the assistant's name, so it bars nothing";
                self.found.push(unknown(
                    &place,
                    Severity::Restriction,
                    name,
                    what,
                    &[Subject::CHANNEL],
                ));
            }
        }
    }

    fn process_entry(&mut self, catalog: &Catalog, name: &str, entry: &Node<'_>, all: &Node<'_>) {
        let Some(process) = catalog.process(name) else {
            let missing = self.missing_process(entry, name);
            return self.found.push(close_candidates(missing, entry, all, Closed::Process));
        };
        self.backend_inputs(&entry.get("backend_inputs"), process);
        // A `rest` connector has checked its own fields.
        let entity = process.entity.as_deref().filter(|_| !self.is_at_load());
        if let Some(entity) = entity.and_then(|entity| catalog.entity(entity)) {
            self.columns(&entry.get("watched"), entity, &Closed::Process(name.into()));
        }
    }

    fn table_entry(&mut self, catalog: &Catalog, name: &str, entry: &Node<'_>, all: &Node<'_>) {
        let Some(entity) = catalog.entity(name) else {
            let missing = self.missing_entity(entry, name);
            return self.found.push(close_candidates(missing, entry, all, Closed::Changes));
        };
        self.columns(&entry.get("for_policies"), entity, &Closed::Changes(name.into()));
        if let Some(title) = entry.get("title").text().filter(|it| entity.field(it).is_none()) {
            let what = format!("a column of `{name}`");
            let known = field_names(entity);
            self.found.push(unknown(&entry.get("title"), Severity::Grant, title, &what, &known));
        }
    }

    /// An unreadable column cannot be watched or passed to policies, so `dependent` is closed.
    fn columns(&mut self, list: &Node<'_>, entity: &Entity, dependent: &Closed) {
        for (column, place) in list.texts() {
            if column != "id" && entity.field(column).is_none() {
                let what = format!("a column of `{}` that the person can read", entity.name);
                let unbound =
                    unknown(&place, Severity::Restriction, column, &what, &field_names(entity));
                self.found.push(unbound.closing([dependent.clone()]));
            }
        }
    }
}

fn is_cosmetic(entry: &Node<'_>) -> bool {
    entry.members().iter().all(|(key, _)| COSMETIC.contains(key))
}

/// Closes the names that `entry` may be a misspelling of, except those with an entry in `all`.
fn close_candidates(
    Missing { mut unbound, meant }: Missing<'_>,
    entry: &Node<'_>,
    all: &Node<'_>,
    close: fn(String) -> Closed,
) -> Unbound {
    if is_cosmetic(entry) {
        unbound.severity = unbound.severity.min(Severity::Grant);
        return unbound;
    }
    let unnamed = meant.into_iter().filter(|name| !all.get(name).exists());
    unbound.closing(unnamed.map(|name| close(name.into())))
}

/// Whether `name` resembles a `known` name that is missing from `written`.
fn resembles_missing(name: &str, known: &[&str], written: &[(&str, Node<'_>)]) -> bool {
    known.iter().any(|it| is_near(name, it) && written.iter().all(|(other, _)| other != it))
}
