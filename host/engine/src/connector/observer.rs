//! An independent source of records, used to verify the application's writes.

use async_trait::async_trait;
use countersign_core::record::Fetched;
use countersign_core::refusal::Refusal;

use super::{Identity, Wanted};

/// A source of records that is not the application, such as a ledger or a warehouse.
///
/// It only reads, and is never given the person's credential. Nothing that it returns is shown:
/// the gateway compares it with a card's declared effects, and records whether they hold.
#[async_trait]
pub trait IndependentObserver: Send + Sync + 'static {
    /// Its name in the action record.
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
