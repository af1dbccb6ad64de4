//! How the engine asks whether each restriction names something that a caller has.

use std::collections::BTreeMap;

use countersign_core::catalog::Catalog;
use countersign_core::policy::Facts;
use countersign_core::switch::Switch;
use countersign_policy::{StandardSettings, Unbound};

/// Checks the names in a set-up that can be checked only when someone calls.
pub trait NameCheck: Send + Sync {
    /// The keys of `[people]` that are one of a person's `names`, or another spelling of their `id`.
    fn mistaken_keys(&self, id: &str, names: [&str; 3]) -> Vec<&str>;

    /// Every name that names nothing for `person`, to whom the application gave `catalog`.
    fn for_person(
        &self,
        settings: &[StandardSettings],
        catalog: &Catalog,
        person: &CallerNames<'_>,
        switches: &BTreeMap<Switch, bool>,
    ) -> Vec<Unbound>;
}

/// Someone who is calling.
pub struct CallerNames<'a> {
    pub id: &'a str,
    /// The keys of `[people]` that are their name, and nobody's id.
    pub mistaken_keys: Vec<&'a str>,
    pub facts: &'a Facts,
}
