//! The observer that `[observer]` configures.

use async_trait::async_trait;
use countersign_core::record::Fetched;
use countersign_core::refusal::Refusal;
use countersign_engine::connector::{Caller, Identity, IndependentObserver, Wanted};
use secrecy::SecretString;

use super::Loaded;

/// An observer that reads through a connector with its own credential, not the person's.
pub struct ConfiguredObserver {
    pub name: String,
    pub source: Loaded,
    pub credential: SecretString,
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
        let caller = Caller::new(person.clone(), self.credential.clone());
        self.source.0.fetch(&caller, entity, id, wanted).await
    }
}
