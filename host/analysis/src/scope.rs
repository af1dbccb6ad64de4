//! What is known of the application that the settings are for.

use countersign_core::catalog::{Catalog, Entity, Process};
use countersign_core::evidence::Named;
use jiff::Timestamp;

/// The real names, which a counterexample prefers to made-up ones.
///
/// What the catalog has is taken to be as it says. Any other name may be anything.
#[derive(Clone, Copy)]
pub struct Scope<'a> {
    pub catalog: Option<&'a Catalog>,
    /// Whether the application has nothing but `catalog`, as when a connector file declares it.
    pub is_whole_catalog: bool,
    /// The connector's tools, the resources and the skills that only the old set-up has.
    pub removed: &'a [Named],
    /// Conversation tools, resources and skills.
    pub named: &'a [Named],
    pub profiles: &'a [String],
    /// Whether there are no others than `named` and `profiles`.
    pub is_all_named: bool,
    /// Times before this are not compared.
    pub from: Timestamp,
}

impl<'a> Scope<'a> {
    /// Any application, from the time `from` on.
    pub fn any(from: Timestamp) -> Self {
        Self {
            catalog: None,
            is_whole_catalog: false,
            removed: &[],
            named: &[],
            profiles: &[],
            is_all_named: false,
            from,
        }
    }

    pub(crate) fn processes(self) -> impl Iterator<Item = &'a Process> {
        self.catalog.into_iter().flat_map(Catalog::processes)
    }

    pub(crate) fn process(self, name: &str) -> Option<&'a Process> {
        self.catalog?.process(name)
    }

    pub(crate) fn entity(self, name: &str) -> Option<&'a Entity> {
        self.catalog?.entity(name)
    }
}
