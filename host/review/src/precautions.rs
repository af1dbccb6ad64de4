//! How dropping a redundant restriction can allow more.
//!
//! Where a name can be checked only on a call, the gateway closes what a misspelt one may have
//! meant. That ends with the last entry that has the name, even if the entry refused nothing.

use std::collections::BTreeSet;

use countersign_analysis::{Scope, stays_closed};
use countersign_core::policy::Closed;

use crate::side::Side;

/// What `old` closes for a name that may be misspelt, and `new` may allow. `scope` is the new one.
pub(super) fn lifted(old: &Side, new: &Side, scope: Scope<'_>) -> Vec<String> {
    let [Some(was), Some(is)] = [old, new].map(|it| it.precautions(scope.catalog)) else {
        return Vec::new();
    };
    let opened = |all: &BTreeSet<Closed>, still: &BTreeSet<Closed>| {
        let open = all.iter().filter(|it| !stays_closed(it, still, &new.policies, scope));
        open.map(Closed::to_string).reduce(|first, next| format!("{first} and {next}"))
    };
    let by_role = was.by_role.iter().filter_map(|(role, closed)| {
        let still = is.by_role.get(role).into_iter().flatten().chain(&is.by_catalog);
        let what = opened(closed, &still.cloned().collect())?;
        Some(format!(
            "a near miss of the role `{role}` no longer closes {what}; if the role is spelt \
             right, first put it in `facts.known_roles`"
        ))
    });
    let by_catalog = opened(&was.by_catalog, &is.by_catalog)
        .map(|what| format!("a name that the catalog lacks no longer closes {what}"));
    by_role.chain(by_catalog).collect()
}
