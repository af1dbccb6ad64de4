//! What the earlier changes of a card will do to its records.
//!
//! A later change is shown, judged and pinned as its records will be when its turn comes.

use std::collections::HashMap;

use super::{Effect, Step};
use crate::record::Record;

/// The effects on each record, by its entity and id, in order.
#[derive(Clone, Default)]
pub struct PendingEffects(HashMap<(String, String), Vec<Effect>>);

impl PendingEffects {
    /// Adds the effects of `steps` on records of `entity`.
    pub fn add<'a>(&mut self, entity: &str, steps: impl IntoIterator<Item = &'a Step>) {
        for step in steps {
            for id in &step.records {
                let effects = self.0.entry((entity.into(), id.clone())).or_default();
                effects.extend(step.effects.iter().cloned());
            }
        }
    }

    /// Whether no earlier change acts on a record.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether an earlier change acts on this record, with or without a declared effect.
    pub fn touches(&self, entity: &str, id: &str) -> bool {
        self.0.contains_key(&(entity.into(), id.into()))
    }

    pub fn on(&self, entity: &str, id: &str) -> &[Effect] {
        self.0.get(&(entity.into(), id.into())).map_or(&[], Vec::as_slice)
    }

    /// Gives `record` the values that it will have.
    pub fn apply(&self, entity: &str, record: &mut Record) {
        for effect in self.on(entity, &record.id) {
            if let Some(field) = effect.field() {
                record.fields.insert(field.into(), effect.applied_to(record.get(field)));
            }
        }
    }

    /// Whether the freshly read `record` still shows each effect that no later one overwrote.
    pub fn hold_in(&self, entity: &str, record: &Record) -> bool {
        let mut effects = self.on(entity, &record.id);
        while let [effect, later @ ..] = effects {
            let is_last = !later.iter().any(|it| effect.is_overwritten_by(it));
            if is_last && effect.holds_in(record) == Some(false) {
                return false;
            }
            effects = later;
        }
        true
    }
}
