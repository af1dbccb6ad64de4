//! One change of a card: one process, with its inputs and its records.

use std::borrow::Cow;
use std::collections::BTreeSet;

use countersign_core::card::{Disclosure, Pin, Quoted, Shown, Step};
use countersign_core::policy::Requirements;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::entry::{Entry, Touched};

/// If `shown.created_by` is set, it has no pins or steps: they are made once its records exist.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    pub entity: Option<String>,
    pub inputs: Map<String, Value>,
    /// In the same order as `shown.records`.
    pub pins: Vec<Pin>,
    /// The records that its inputs and filter refer to by id.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub named: Vec<Touched>,
    #[serde(default, skip_serializing_if = "Quoted::is_empty")]
    pub quoted: Quoted,
    pub steps: Vec<Step>,
    pub repeatable: bool,
    pub shown: Shown,
    /// What the policies required of it when it was proposed.
    #[serde(default, skip_serializing_if = "Requirements::is_empty")]
    pub needs: Requirements,
    /// What `shown` tells of the application's data. `None` on a card from an earlier release.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub discloses: Option<Vec<Disclosure>>,
}

impl Change {
    /// How many receipts it has: one for each record, or one if it takes none.
    pub fn size(&self) -> usize {
        self.shown.records.len().max(1)
    }

    /// The name of its entity, or none.
    pub fn entity(&self) -> &str {
        self.entity.as_deref().unwrap_or_default()
    }
}

/// A change, and the place on the card of each of its records. Receipts are stored by place.
#[derive(Clone, Debug)]
pub struct Part<'a> {
    pub index: usize,
    /// The change's number, from 1, if the card has several.
    pub number: Option<usize>,
    pub change: Cow<'a, Change>,
    pub places: Vec<usize>,
}

impl Part<'_> {
    /// The places of the records that `step` changes.
    pub fn places_of(&self, step: &Step) -> Vec<usize> {
        if self.change.pins.is_empty() {
            return self.places.clone();
        }
        let changed = self.pins().filter(|(_, pin)| step.records.contains(&pin.id));
        changed.map(|(place, _)| place).collect()
    }

    /// For each record that it may create, the place whose receipt names that record.
    pub fn creating_places(&self) -> Vec<usize> {
        self.requests().iter().filter_map(|places| places.first().copied()).collect()
    }

    /// The places of each request's records.
    pub(crate) fn requests(&self) -> Vec<Vec<usize>> {
        if self.change.steps.is_empty() {
            return self.places.iter().map(|&place| vec![place]).collect();
        }
        self.change.steps.iter().map(|step| self.places_of(step)).collect()
    }

    /// Each pin, with its place.
    pub fn pins(&self) -> impl Iterator<Item = (usize, &Pin)> {
        self.places.iter().copied().zip(&self.change.pins)
    }

    pub fn pin(&self, place: usize) -> Option<&Pin> {
        self.change.pins.get(self.places.binary_search(&place).ok()?)
    }

    /// For the audit log: the records at `places` with `fields`, and then those that it names.
    pub fn touched(
        &self,
        places: &[usize],
        fields: impl IntoIterator<Item = String>,
    ) -> Vec<Touched> {
        let ids = places.iter().filter_map(|&place| Some(self.pin(place)?.id.clone()));
        let fields = BTreeSet::from_iter(fields).into_iter().collect();
        let touched = |entity| Touched { entity, ids: ids.collect(), fields };
        let named = self.change.named.iter().cloned();
        self.change.entity.clone().map(touched).into_iter().chain(named).collect()
    }

    /// Narrows `entry`, which is about the card, to this change.
    pub fn about(&self, entry: Entry) -> Entry {
        let process = Some(self.change.shown.process.clone());
        Entry { process, processes: Vec::new(), change: self.number, ..entry }
    }
}
