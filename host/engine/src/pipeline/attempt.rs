//! Notes which records a proposal is about, so that the log can name them if it is refused.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use countersign_core::arguments::{as_id, unquoted};
use countersign_core::catalog::Catalog;
use countersign_core::record::Record;
use countersign_core::redact::Redactor;
use countersign_core::sync::lock;
use countersign_store::{Attempted, Store, Touched};
use serde_json::{Map, Value};

/// The most ids kept of those that a model wrote. Anyone with a token can be refused at will.
const MAX_WRITTEN: usize = 1000;

/// The records of one call's proposal, by entity.
#[derive(Default)]
pub(crate) struct Attempt(Mutex<BTreeMap<String, Ids>>);

#[derive(Default)]
struct Ids {
    written: BTreeSet<String>,
    found: BTreeSet<String>,
}

impl Attempt {
    /// Notes the ids in the arguments of `run_process`, before any of them is checked.
    pub(crate) fn note_call(&self, catalog: &Catalog, given: &Map<String, Value>) {
        let changes = given.get("changes").map(unquoted);
        let changes = changes.iter().filter_map(|it| it.as_array()).flatten();
        for change in changes.filter_map(Value::as_object).chain([given]) {
            if let Some(process) = change.get("process").and_then(Value::as_str) {
                self.note_change(catalog, process, change);
            }
        }
    }

    /// Notes the `ids` of one change, and those in its inputs that declare `id_of`.
    pub(crate) fn note_change(&self, catalog: &Catalog, process: &str, given: &Map<String, Value>) {
        let Some(process) = catalog.process(process) else { return };
        let [ids, inputs] = ["ids", "inputs"].map(|key| given.get(key).map(unquoted));
        let own = process.entity.clone().zip(ids).map(|(entity, ids)| {
            let ids = ids.as_array().map_or(std::slice::from_ref(&*ids), Vec::as_slice);
            Touched { entity, ids: ids.iter().filter_map(as_id).collect(), fields: Vec::new() }
        });
        let inputs = inputs.iter().filter_map(|it| it.as_object());
        let named = inputs.flat_map(|inputs| Touched::named(process.inputs(), inputs));
        let mut all = lock(&self.0);
        for Touched { entity, ids, .. } in own.into_iter().chain(named) {
            let room = MAX_WRITTEN.saturating_sub(all.values().map(|it| it.written.len()).sum());
            if !ids.is_empty() && catalog.entity(&entity).is_some() {
                all.entry(entity).or_default().written.extend(ids.into_iter().take(room));
            }
        }
    }

    /// Notes the `records` of `entity` that the application found for a change.
    pub(crate) fn note_found(&self, entity: &str, records: &[Record]) {
        if !records.is_empty() {
            let ids = records.iter().map(|record| record.id.clone());
            lock(&self.0).entry(entity.into()).or_default().found.extend(ids);
        }
    }

    /// All that was noted, as the log holds it.
    pub(crate) fn for_the_log(&self, store: &Store, redactor: &Redactor) -> Vec<Attempted> {
        let each = std::mem::take(&mut *lock(&self.0)).into_iter().map(|(entity, ids)| {
            let hashes = |ids: &BTreeSet<String>| -> BTreeSet<String> {
                ids.iter().map(|id| store.hash_of_id(id)).collect()
            };
            let hashed_ids = Vec::from_iter(&hashes(&ids.written) - &hashes(&ids.found));
            let ids = ids.found.iter().map(|id| redactor.redact(id).into_owned()).collect();
            Attempted { entity, ids, hashed_ids }
        });
        each.collect()
    }
}
