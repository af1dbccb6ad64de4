//! Asks the `row-filter` policies about rows, a page at a time.

use std::fmt;
use std::sync::Arc;

use countersign_core::catalog::Entity;
use countersign_core::policy::{PinnedFields, Ruling, Verdict};
use countersign_core::record::Record;
use countersign_core::redact::Redactor;
use countersign_core::refusal::Refusal;
use serde_json::Value;

use crate::connector::RowFilter;
use crate::pipeline::judge::Judge;
use crate::pipeline::refusals::connector_fault;

/// The most rows in one question.
const PAGE: usize = 100;

/// No real chain of parents is longer. A Rust application's catalog could have a circle.
const MAX_ANCESTORS: usize = 16;

/// Whether there is a rule on the rows of `entity`, or on those of what contains it.
pub(super) fn may_hide(judge: &Judge, entity: &str) -> Result<bool, Refusal> {
    let parent_of = |it: &&Entity| judge.catalog().entity(it.parent.as_ref()?);
    let lineage = std::iter::successors(judge.catalog().entity(entity), parent_of);
    if lineage.clone().nth(MAX_ANCESTORS).is_some() {
        return Err(connector_fault("has an entity that is its own parent"));
    }
    for entity in lineage {
        if judge.filters_rows(&entity.name)? {
            return Ok(true);
        }
    }
    Ok(false)
}

pub(crate) struct RowJudge {
    judge: Arc<Judge>,
    redactor: Redactor,
}

impl RowJudge {
    pub(crate) fn new(judge: &Arc<Judge>, redactor: &Redactor) -> Self {
        Self { judge: Arc::clone(judge), redactor: redactor.clone() }
    }

    /// One for each of `records`.
    pub(super) fn verdicts(
        &self,
        entity: &str,
        records: &[Record],
    ) -> Result<Vec<Verdict>, Refusal> {
        let mut verdicts = vec![Verdict::Allow; records.len()];
        let Some(declared) = self.judge.catalog().entity(entity) else { return Ok(verdicts) };
        if !self.judge.filters_rows(entity)? {
            return Ok(verdicts);
        }
        for (records, verdicts) in records.chunks(PAGE).zip(verdicts.chunks_mut(PAGE)) {
            let (mut rows, mut places) = (Vec::new(), Vec::new());
            for (record, verdict) in records.iter().zip(verdicts) {
                let row = PinnedFields::of(declared, record);
                // Policies must not see a secret, and redacting it could defeat a rule.
                if row.has_secret(&self.redactor) {
                    let reason = "A field that policies judge holds what looks like a secret.";
                    *verdict = Verdict::Hide(Ruling::native("secret", reason));
                } else {
                    rows.push(row);
                    places.push(verdict);
                }
            }
            if !rows.is_empty() {
                let judged = self.judge.rows(entity, rows)?.unwrap_or_default();
                places.into_iter().zip(judged).for_each(|(place, verdict)| *place = verdict);
            }
        }
        Ok(verdicts)
    }
}

impl RowFilter for RowJudge {
    fn applies(&self, entity: &str) -> Result<bool, Refusal> {
        may_hide(&self.judge, entity)
    }

    fn keeps(&self, entity: &str, rows: &[Record]) -> Result<Vec<bool>, Refusal> {
        Ok(self.verdicts(entity, rows)?.iter().map(|it| *it == Verdict::Allow).collect())
    }

    fn shown(
        &self,
        entity: &str,
        field: &str,
        values: &[Value],
    ) -> Result<Option<Vec<Value>>, Refusal> {
        let view = self.judge.view_of(entity)?;
        let show = |it| view.show(field, it, &self.redactor).map_or(Value::Null, Value::from);
        Ok(view.is_clear(field).then(|| values.iter().map(show).collect()))
    }
}

impl fmt::Debug for RowJudge {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("RowJudge").finish_non_exhaustive()
    }
}
