//! Reads the application again, to see whether a declared effect is there.

use countersign_core::card::{Effect, Pin, Receipt, Step, Verification};
use countersign_core::record::Fetched;

use super::run::Run;
use crate::Wanted;

impl Run {
    /// What a fresh read shows of `step`'s effects on one record. The `receipt` proves nothing
    /// here: it only says where to look for a record that was created.
    pub(super) async fn verify(
        &self,
        step: &Step,
        pin: Option<&Pin>,
        receipt: &Receipt,
    ) -> Verification {
        let changes_it = step.effects.iter().any(|effect| !matches!(effect, Effect::Create { .. }));
        let pinned = match pin.filter(|_| changes_it) {
            Some(pin) => self.fetch_pinned(pin).await.ok().map(|fetched| (pin, fetched)),
            None => None,
        };
        let mut tests = Vec::new();
        for effect in &step.effects {
            tests.push(match (effect, &pinned) {
                (Effect::Create { .. }, _) => self.was_created(effect, receipt).await,
                (Effect::Delete, Some((_, Fetched::Gone))) => Some(true),
                (_, Some((pin, Fetched::Found(record)))) if pin.is_of(record) => {
                    effect.holds_in(record)
                }
                _ => None,
            });
        }
        Verification::from_tests(&tests)
    }

    async fn was_created(&self, effect: &Effect, receipt: &Receipt) -> Option<bool> {
        let Effect::Create { entity, fields } = effect else { return None };
        let wanted = Wanted::rows(1).and(entity, fields.keys().map(String::as_str));
        match self
            .application
            .fetch(&self.caller, entity, &receipt.created()?.id, &wanted)
            .await
            .ok()?
        {
            Fetched::Found(record) => effect.holds_in_created(&record),
            Fetched::Gone | Fetched::OutOfReach => None,
        }
    }
}
