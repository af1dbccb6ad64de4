//! How showing less can allow more.
//!
//! A card watches what it shows, and its approver must be allowed to see all of that. So a card that
//! shows less can run after its records have changed, and more people can approve it.

use std::collections::BTreeSet;

use countersign_analysis::{Concealed, is_standard};
use countersign_core::catalog::{Catalog, Process, Reference};
use countersign_policy::{Decision, Policy, PolicySet};

const WATCHED: &str = "shows it, and may now run after it has changed, or have more approvers";
const APPROVED: &str = "may show it, and may now have more approvers";

/// Why the loss of `concealed` may loosen a card under `policies`, if it may.
pub(super) fn loosened_by(
    concealed: &Concealed,
    catalog: Option<&Catalog>,
    policies: &PolicySet,
) -> Option<String> {
    let what = match concealed {
        Concealed::Field(entity, field) => format!("less is shown of field {entity}.{field}"),
        Concealed::Rows(entity) => format!("fewer rows of {entity} are shown"),
        Concealed::Anything => "less may be shown of a field or a row".into(),
    };
    let Some(catalog) = catalog else {
        return Some(format!("{what}: a card may rely on it; give --catalog to rule that out"));
    };
    let has_approvers = policies.policies().iter().any(may_need_approvers);
    catalog.processes().find_map(|process| {
        let why = if is_quoted(concealed, process, catalog) {
            WATCHED
        } else if has_approvers && is_disclosed(concealed, process, catalog) {
            APPROVED
        } else {
            return None;
        };
        Some(format!("{what}: the card of {} {why}", process.name))
    })
}

fn may_need_approvers(policy: &Policy) -> bool {
    if !is_standard(policy) {
        return policy.decisions().any(|it| it == Decision::Approval);
    }
    let mut entries = policy.settings()["approvals"].as_array().into_iter().flatten();
    entries.any(|it| !it["role"].is_null())
}

/// Whether the sentence or the context of `process` needs it.
fn is_quoted(concealed: &Concealed, process: &Process, catalog: &Catalog) -> bool {
    let (own, relations) = (process.entity.as_deref(), catalog.relations(process));
    process.references().any(|reference| match reference {
        Reference::Field(field) => is_field(concealed, own, Some(field)),
        Reference::Related(name, field) => {
            let entity = relations.iter().find(|it| it.0 == name).map(|it| it.1.name.as_str());
            is_field(concealed, own, Some(name))
                || is_field(concealed, entity, Some(field))
                || are_rows(concealed, entity, catalog)
        }
        _ => false,
    })
}

/// Whether a card of `process` can tell of it in another way, and still be made without it.
fn is_disclosed(concealed: &Concealed, process: &Process, catalog: &Catalog) -> bool {
    let own = process.entity.as_deref();
    let title = own.and_then(|it| catalog.entity(it)?.title.as_deref());
    let defaults = process.filters.iter().filter(|it| it.input.default.is_some());
    let mut fields = defaults.flat_map(|it| &it.covers).map(String::as_str).chain(title);
    let mut labelled = process.inputs().iter().filter(|it| it.has_choices);
    // A run's screen may quote any record, and the label of a choice any field of its record.
    process.pauses().next().is_some()
        || fields.any(|field| is_field(concealed, own, Some(field)))
        || labelled.any(|input| is_field(concealed, input.id_of.as_deref(), None))
}

/// Whether it may be this `field` of `entity`, or any if that is `None`.
fn is_field(concealed: &Concealed, entity: Option<&str>, field: Option<&str>) -> bool {
    entity.is_some_and(|entity| match concealed {
        Concealed::Field(of, name) => of == entity && field.is_none_or(|it| it == name),
        Concealed::Rows(_) => false,
        Concealed::Anything => true,
    })
}

/// Whether it is rows of `entity`. A row is hidden with its parent.
fn are_rows(concealed: &Concealed, entity: Option<&str>, catalog: &Catalog) -> bool {
    let Concealed::Rows(hidden) = concealed else { return false };
    let mut seen = BTreeSet::new();
    let line = std::iter::successors(entity, |it| catalog.entity(it)?.parent.as_deref());
    line.take_while(|it| seen.insert(*it)).any(|it| it == hidden)
}
