//! Whether something that the gateway no longer closes is out of reach all the same.

use std::collections::BTreeSet;

use countersign_core::catalog::{Catalog, Process};
use countersign_core::policy::{Closed, Item};
use countersign_policy::PolicySet;

use crate::Scope;
use crate::processes::{Runnable, made_up};
use crate::settings::{Fields, Settings};

/// Whether all of `closed` is among what is `still` closed, is gone, or is granted to nobody by the
/// `standard` policies among `policies`.
pub fn stays_closed(
    closed: &Closed,
    still: &BTreeSet<Closed>,
    policies: &PolicySet,
    scope: Scope<'_>,
) -> bool {
    if still.contains(closed) || still.contains(&Closed::Everything) {
        return true;
    }
    let Ok(settings) = Settings::of_each(policies) else { return false };
    let (runnable, whole) =
        (Runnable::of(&settings), scope.catalog.filter(|_| scope.is_whole_catalog));
    let is_shut = |process: &Process| {
        !runnable.allows(process) || still.iter().any(|it| it.covers(&Item::Process(process)))
    };
    let are_shut =
        |all: &Catalog| all.processes().filter(|it| closed.covers(&Item::Process(it))).all(is_shut);
    match closed {
        Closed::Everything => false,
        Closed::EveryProcess => whole.is_some_and(are_shut),
        Closed::Process(name) => match scope.process(name) {
            Some(process) => is_shut(process),
            // QQQ's bulk actions, such as `order.bulkEdit`, run without being reviewed.
            None => whole.is_some() || (!name.contains(".bulk") && is_shut(&made_up(name))),
        },
        Closed::Changes(entity) => !runnable.may_change(entity) || whole.is_some_and(are_shut),
        Closed::Tool(name) => whole.is_some_and(|it| it.tool(name).is_none()),
        Closed::Reads(entity) => {
            whole.is_some_and(|all| all.tools().all(|it| it.entity != *entity))
        }
        Closed::Field { entity, field } => {
            let shows = |fields: &Fields| {
                fields.get(entity).and_then(|it| it.get(field)).is_some_and(|it| it != "hide")
            };
            let hides = |it: &Settings| {
                !shows(&it.fields) && !it.roles.values().any(|role| shows(&role.fields))
            };
            whole.is_some_and(|all| all.entity(entity).and_then(|it| it.field(field)).is_none())
                || settings.iter().any(hides)
        }
    }
}
