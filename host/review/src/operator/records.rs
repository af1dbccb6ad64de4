//! Which entries concern a record, or an entity.

use std::collections::HashSet;

use countersign_core::refusal::Code;
use countersign_store::{Attempted, Entry, Event, Store, StoreError};

use super::Selection;

/// The `record` and `entity` of a [`Selection`].
pub(super) struct RecordFilter<'a> {
    entity: Option<&'a String>,
    /// With its keyed hash.
    id: Option<(&'a String, String)>,
    /// The cards that showed, wrote or created it.
    cards: HashSet<String>,
}

impl<'a> RecordFilter<'a> {
    /// `None` if `selection` names neither. It reads the whole log, since a new record has an id
    /// only from its receipt on.
    pub(super) async fn of(
        selection: &'a Selection,
        store: &Store,
    ) -> Result<Option<Self>, StoreError> {
        let id = selection.record.as_ref().map(|id| (id, store.hash_of_id(id)));
        let mut filter = Self { entity: selection.entity.as_ref(), id, cards: HashSet::new() };
        if filter.entity.is_none() && filter.id.is_none() {
            return Ok(None);
        }
        let mut rows = store.audit().rows(store.audit().start().await?.seq, false);
        while let Some(row) = rows.next().await? {
            let entry = row.entry().ok().filter(|entry| filter.is_touched_by(entry));
            filter.cards.extend(entry.and_then(|entry| entry.card));
        }
        Ok(Some(filter))
    }

    pub(super) fn holds(&self, entry: &Entry) -> bool {
        let is_of_its_card = entry.card.as_ref().is_some_and(|card| self.cards.contains(card));
        self.is_touched_by(entry)
            || entry.attempted.iter().any(|it| self.is_among(it))
            || is_of_its_card && concerns_whole_card(entry)
    }

    fn is_touched_by(&self, entry: &Entry) -> bool {
        let mut touched = entry.touched.iter().filter(|it| self.is_of(&it.entity));
        touched.any(|it| self.id.as_ref().is_none_or(|(id, _)| it.ids.contains(id)))
    }

    fn is_among(&self, Attempted { entity, ids, hashed_ids }: &Attempted) -> bool {
        let is_there =
            |(id, hash): &(&String, String)| ids.contains(id) || hashed_ids.contains(hash);
        self.is_of(entity) && self.id.as_ref().is_none_or(is_there)
    }

    fn is_of(&self, entity: &String) -> bool {
        self.entity.is_none_or(|wanted| wanted == entity)
    }
}

/// Whether `entry` proposes a card, refuses it or looks at its values.
fn concerns_whole_card(entry: &Entry) -> bool {
    match entry.event {
        Event::Propose | Event::Show => true,
        Event::Call | Event::Receipt => false,
        _ => entry.outcome.as_deref().is_some_and(is_refusal),
    }
}

/// Whether an entry's `outcome` is a refusal's code.
pub(super) fn is_refusal(outcome: &str) -> bool {
    serde_json::from_value::<Code>(outcome.into()).is_ok()
}
