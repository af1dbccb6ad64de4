//! Finds the records that a proposal names, as the person.

use std::collections::HashSet;

use countersign_core::arguments::Arguments;
use countersign_core::catalog::{Process, Spelling, Takes};
use countersign_core::form::refuse_secrets;
use countersign_core::record::{Fetched, Record};
use countersign_core::refusal::{Code, Refusal};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::{Map, Value};

use super::turn::{Turn, connector_fault, not_found};
use crate::connector::Wanted;

/// How many records are read at once. More would only queue in a small application.
pub(super) const READS_AT_ONCE: usize = 4;

/// How a proposal names its records.
pub(super) enum Selection {
    Nothing,
    Ids(Vec<String>),
    Filter(Arguments),
}

impl Turn<'_> {
    /// Reads `ids` or `filter` from the arguments of `run_process`.
    pub(super) fn selection(
        &self,
        process: &Process,
        given: &Map<String, Value>,
    ) -> Result<Selection, Refusal> {
        let invalid = |message: &'static str| Err(Refusal::new(Code::InvalidValue, message));
        let argument = |name| given.get(name).filter(|it| !is_empty(it));
        match (process.takes, argument("ids"), argument("filter")) {
            (Takes::None, None, None) => Ok(Selection::Nothing),
            (Takes::None, ..) => {
                invalid("This process takes no record. Leave out `ids` and `filter`.")
            }
            (_, None, None) => Err(Refusal::new(
                Code::NoRecords,
                "This process needs records. Give `ids`, or a `filter` with at least one key.",
            )),
            (_, Some(_), Some(_)) => invalid("Give either `ids` or `filter`, not both."),
            (_, Some(ids), None) => match serde_json::from_value::<Vec<String>>(ids.clone()) {
                Ok(ids) => self.check_count(process, ids.len(), true).map(|()| Selection::Ids(ids)),
                Err(_) => invalid("`ids` must be a list of strings."),
            },
            (_, None, Some(Value::Object(filter))) => {
                let keys = self.filters(process)?.into_iter().map(|parameter| &parameter.input);
                let filter = Arguments::check(keys, filter, "filter")?;
                refuse_secrets(&filter, "filter", self.redactor)?;
                self.check_filter(process, &filter).map(|()| Selection::Filter(filter))
            }
            (_, None, Some(_)) => invalid("`filter` must be an object."),
        }
    }

    /// The selected records, each once, with the `wanted` fields.
    pub(super) async fn select(
        &self,
        process: &Process,
        selection: &Selection,
        wanted: &Wanted,
    ) -> Result<Vec<Record>, Refusal> {
        let mut records = match selection {
            Selection::Nothing => return Ok(Vec::new()),
            Selection::Filter(filter) => {
                self.gateway.application.find(&self.caller, process, filter, wanted).await?
            }
            Selection::Ids(ids) => {
                let canonical = ids.iter().map(|id| self.spelling(process).canonical(id));
                let fetched = self.fetch_all(process, canonical.collect(), wanted).await?;
                let found = fetched.into_iter().map(|fetched| match fetched {
                    Fetched::Found(record) => Ok(record),
                    Fetched::Gone | Fetched::OutOfReach => Err(not_found()),
                });
                let records: Vec<Record> = found.collect::<Result<_, _>>()?;
                // A host's authoriser is given `ids` as they were written, so it must be asked again.
                let spelt: Vec<_> = records.iter().map(|record| record.id.clone()).collect();
                if spelt != *ids && !self.gateway.authorisers.is_empty() {
                    return Err(Refusal::misspelt_value("ids", spelt.into()));
                }
                records
            }
        };
        // Counted first: a connector may have stopped at the limit, with a repeat among its rows.
        self.check_count(process, records.len(), true)?;
        let mut seen = HashSet::new();
        records.retain(|record| seen.insert(record.identity.clone()));
        if records.is_empty() {
            self.trust_empty_list().await?;
            return Err(Refusal::new(
                Code::NoRecords,
                "No record matches the filter, so there is nothing to propose.",
            ));
        }
        self.refuse_possible_repeats(process, &records)?;
        self.check_count(process, records.len(), false)?;
        Ok(records)
    }

    /// Two ids that differ only in spelling may be one record, which a card would then change twice.
    fn refuse_possible_repeats(
        &self,
        process: &Process,
        records: &[Record],
    ) -> Result<(), Refusal> {
        // A record with an identity of its own is known to be no other.
        let records: Vec<_> = records.iter().filter(|it| it.identity == it.id).collect();
        let mut plain: Vec<_> = records.iter().map(|record| record.id.clone()).collect();
        self.spelling(process).make_plain(&mut plain);
        let mut seen = HashSet::new();
        match records.iter().zip(&plain).find(|(_, id)| !seen.insert(*id)) {
            Some((record, _)) => {
                let message = "Two of the ids differ only in spelling, and may be one record.";
                Err(Refusal::new(Code::InvalidValue, message).with("id", &record.id))
            }
            None => Ok(()),
        }
    }

    fn spelling(&self, process: &Process) -> Spelling {
        let entity = process.entity.as_ref().and_then(|name| self.catalog.entity(name));
        entity.map(|entity| entity.spelling.clone()).unwrap_or_default()
    }

    /// Reads each of `ids` afresh, and answers in their order.
    pub(super) async fn fetch_all(
        &self,
        process: &Process,
        ids: Vec<String>,
        wanted: &Wanted,
    ) -> Result<Vec<Fetched>, Refusal> {
        let fetch = |id: String| async move {
            let entity = process
                .entity
                .as_ref()
                .ok_or_else(|| connector_fault("gives a process records but no entity"))?;
            self.gateway.application.fetch(&self.caller, entity, &id, wanted).await
        };
        stream::iter(ids).map(fetch).buffered(READS_AT_ONCE).try_collect().await
    }

    pub(super) fn check_count(
        &self,
        process: &Process,
        count: usize,
        may_repeat: bool,
    ) -> Result<(), Refusal> {
        let most = self.gateway.settings.limits.card_records.get();
        let message = if count > most {
            format!(
                "A card holds at most {most} records, and this selects more. Narrow the selection."
            )
        } else if count > 1 && process.takes == Takes::One && !may_repeat {
            "This process takes one record, and this selects several. Narrow the selection.".into()
        } else {
            return Ok(());
        };
        Err(Refusal::new(Code::TooManyRecords, message))
    }
}

/// Clients fill in an optional argument with null, or with an empty one, rather than omit it.
pub(super) fn is_empty(argument: &Value) -> bool {
    argument.is_null()
        || *argument == Value::Array(vec![])
        || *argument == Value::Object(Map::new())
}
