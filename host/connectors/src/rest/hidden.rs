//! Applies the policies' row filter and whitelist to rows that the connector uses without returning them.

use std::collections::{BTreeSet, HashSet};

use countersign_core::record::Record;
use countersign_core::refusal::{Code, Refusal};
use serde_json::Value;

use super::Session;
use super::path::Path;
use super::spec::{EntitySpec, ListRoute};

impl Session<'_> {
    pub(super) fn may_hide(self, entity: &str) -> Result<bool, Refusal> {
        self.caller.row_filter.as_ref().map_or(Ok(false), |filter| filter.applies(entity))
    }

    /// For each of `records`, whether the person may know of it and of all that contains it. They
    /// must have been read with [`judged_fields`].
    pub(super) async fn kept(
        self,
        entity: &EntitySpec,
        records: &[Record],
    ) -> Result<Vec<bool>, Refusal> {
        let Some(filter) = &self.caller.row_filter else { return Ok(vec![true; records.len()]) };
        let mut kept = filter.keeps(&entity.name, records)?;
        let Some(parent) = &entity.parent else { return Ok(kept) };
        if !self.may_hide(parent)? {
            return Ok(kept);
        }
        let (parent, mut parents) = (self.rest.entity(parent)?, Vec::new());
        let ids = BTreeSet::from_iter(records.iter().filter_map(|it| it.parent.as_deref()));
        for id in ids {
            match self.record(parent, id, "id", &judged_fields(parent)).await {
                Ok(row) => parents.push(row.record),
                Err(refusal) if refusal.code == Code::NotFound => {}
                Err(refusal) => return Err(refusal),
            }
        }
        let each = parents.iter().zip(Box::pin(self.kept(parent, &parents)).await?);
        let known: HashSet<_> =
            each.filter_map(|(it, is_kept)| is_kept.then_some(&it.id)).collect();
        for (is_kept, record) in kept.iter_mut().zip(records) {
            *is_kept &= record.parent.as_ref().is_some_and(|id| known.contains(id));
        }
        Ok(kept)
    }

    /// The `values` at `path` in the rows of `list`, as each field that holds them is shown to the
    /// person. `None` if one of those is masked or hidden.
    pub(super) fn shown(
        self,
        entity: &EntitySpec,
        list: Option<&ListRoute>,
        path: &Path,
        mut values: Vec<Value>,
    ) -> Result<Option<Vec<Value>>, Refusal> {
        let Some(filter) = &self.caller.row_filter else { return Ok(Some(values)) };
        for field in fields_holding(entity, list, path) {
            let Some(shown) = filter.shown(&entity.name, field, &values)? else { return Ok(None) };
            values = shown;
        }
        Ok(Some(values))
    }
}

/// The fields that are read from `path`, or else those that include it, as free-form JSON does.
fn fields_holding<'a>(
    entity: &'a EntitySpec,
    list: Option<&ListRoute>,
    path: &Path,
) -> Vec<&'a str> {
    let (mut own, mut wider) = (Vec::new(), Vec::new());
    for (name, field) in &entity.fields {
        match list.and_then(|it| it.from.get(name)).or(field.from.as_ref()) {
            Some(from) if from == path => own.push(name.as_str()),
            Some(from) if from.covers(path) => wider.push(name.as_str()),
            _ => {}
        }
    }
    if own.is_empty() { wider } else { own }
}

/// What must be read of a row of `entity` to judge it.
pub(super) fn judged_fields(entity: &EntitySpec) -> Vec<&str> {
    let fields = entity.fields.iter().filter(|(_, field)| field.is_for_policies());
    fields.map(|(name, _)| name.as_str()).chain([EntitySpec::PARENT]).collect()
}
