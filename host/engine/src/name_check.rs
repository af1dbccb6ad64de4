//! Checks that the names in restrictions resolve for a given caller.

use std::collections::BTreeMap;

use countersign_core::catalog::Catalog;
use countersign_core::policy::Facts;
use countersign_core::switch::Switch;
use countersign_policy::{StandardSettings, Unbound};

/// Checks the configured names that can be resolved only during a call.
pub trait NameCheck: Send + Sync {
    /// The keys of `[people]` that match one of `names`, or are another spelling of `id`.
    fn mistaken_keys(&self, id: &str, names: [&str; 3]) -> Vec<&str>;

    /// The names that do not resolve for `person`, whose catalog is `catalog`.
    fn for_person(
        &self,
        settings: &[StandardSettings],
        catalog: &Catalog,
        person: &CallerNames<'_>,
        switches: &BTreeMap<Switch, bool>,
    ) -> Vec<Unbound>;
}

/// The caller's id and facts, against which names are resolved.
pub struct CallerNames<'a> {
    pub id: &'a str,
    /// The keys of `[people]` that match the caller's name, and are nobody's id.
    pub mistaken_keys: Vec<&'a str>,
    pub facts: &'a Facts,
}
