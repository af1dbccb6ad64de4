//! A second source, which checks what the application says that it did.

use async_trait::async_trait;
use countersign_core::record::Fetched;
use countersign_core::refusal::Refusal;
use secrecy::SecretString;

use super::{Caller, Identity, Loaded, Wanted};

/// A source of records that is not the application, such as a ledger or a warehouse.
///
/// It only reads, and is never given the person's credential. Nothing that it returns is shown:
/// the gateway compares it with a card's declared effects, and records whether they hold.
#[async_trait]
pub trait IndependentObserver: Send + Sync + 'static {
    /// What the action record calls it.
    fn name(&self) -> &str;

    /// Whether it has records of `entity`.
    fn covers(&self, entity: &str) -> bool;

    /// The record that the application knows as `id`, with its fields under the same names.
    async fn fetch(
        &self,
        person: &Identity,
        entity: &str,
        id: &str,
        wanted: &Wanted,
    ) -> Result<Fetched, Refusal>;
}

/// An observer that a connector file describes, read with a credential of its own.
pub(crate) struct ConfiguredObserver {
    pub(crate) name: String,
    pub(crate) source: Loaded,
    pub(crate) credential: SecretString,
}

#[async_trait]
impl IndependentObserver for ConfiguredObserver {
    fn name(&self) -> &str {
        &self.name
    }

    fn covers(&self, entity: &str) -> bool {
        let (_, declared) = &self.source;
        declared.as_ref().is_none_or(|catalog| catalog.entity(entity).is_some())
    }

    async fn fetch(
        &self,
        person: &Identity,
        entity: &str,
        id: &str,
        wanted: &Wanted,
    ) -> Result<Fetched, Refusal> {
        let caller = Caller { identity: person.clone(), credential: self.credential.clone() };
        self.source.0.fetch(&caller, entity, id, wanted).await
    }
}
