//! The rules that hold across the changes of one card, so that splitting a change evades none.
//!
//! The proposal and the confirmation both come through here.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use countersign_core::arguments::Arguments;
use countersign_core::card::{Effect, PendingEffects, Step};
use countersign_core::catalog::Process;
use countersign_core::policy::{Call, CardChange, PinnedFields, Requirements};
use countersign_core::record::Record;
use countersign_core::refusal::{Code, Refusal};
use countersign_store::Change;
use serde_json::{Map, Value, json};

use crate::pipeline::change_check::Beside;
use crate::pipeline::context::CallContext;
use crate::pipeline::{change_check, plan, select, writes};

/// The changes of a card so far.
#[derive(Default)]
pub(crate) struct WholeCard<'a> {
    pub(crate) effects: PendingEffects,
    calls: Vec<(&'a Process, Call)>,
    /// Each process with the identity of a record or, if it takes none, with its inputs.
    done: HashSet<(&'a str, String)>,
    /// By entity, the ids of the records that have no other identity.
    ids: HashMap<&'a str, BTreeSet<String>>,
    records: usize,
    input_bytes: usize,
    overwritten_bytes: usize,
    /// Whether it is known to have only one change.
    is_single: bool,
    /// The index on the card of each change, if some may be left out.
    indexes: Vec<usize>,
}

impl<'a> WholeCard<'a> {
    /// A card of one change, which is judged in full as it is made.
    pub(crate) fn single() -> Self {
        Self { is_single: true, ..Self::default() }
    }

    /// The changes that remain of a card, which has them at these `indexes`.
    pub(crate) fn of(indexes: Vec<usize>) -> Self {
        Self { indexes, ..Self::default() }
    }

    /// What is beside the next change.
    pub(crate) fn beside(&self) -> Beside<'static> {
        if self.is_single { Beside::Nothing } else { Beside::ChangesToCome }
    }

    /// Each change, as policies look it up.
    pub(crate) fn changes(&self) -> Vec<CardChange> {
        let each = self.calls.iter().map(|(_, call)| CardChange {
            process: call.name.clone(),
            entity: call.entity.clone(),
            arguments: call.arguments.clone(),
            ids: call.records.iter().map(|record| record.id.clone()).collect(),
        });
        each.collect()
    }

    /// Adds the next change.
    pub(crate) fn add(
        &mut self,
        cx: &CallContext<'_>,
        process: &'a Process,
        inputs: &Arguments,
        records: &[Record],
        steps: &[Step],
    ) -> Result<(), Refusal> {
        let entity = process.entity.as_deref().unwrap_or_default();
        let refuse =
            |message, id: &str| Err(Refusal::new(Code::InvalidValue, message).with("id", id));
        for Record { id, identity, .. } in records {
            if self.effects.on(entity, id).contains(&Effect::Delete) {
                return refuse("An earlier change deletes the record in the data.", id);
            }
            if !self.done.insert((&process.name, identity.clone())) && !process.repeatable {
                return refuse(
                    "This process is on the card twice for the record in the data. Join \
                     the two changes, or use a second card.",
                    id,
                );
            }
        }
        let is_repeat = records.is_empty()
            && !self.done.insert((&process.name, json!(inputs.as_map()).to_string()));
        if is_repeat && !process.repeatable {
            let message = "This process is on the card twice with the same inputs.";
            return Err(Refusal::new(Code::InvalidValue, message));
        }
        self.refuse_two_spellings(cx, process, records)?;
        self.records += records.len().max(1);
        self.input_bytes = self.input_bytes.saturating_add(change_check::size(inputs, records));
        self.overwritten_bytes += writes::overwritten_bytes(records, steps);
        select::check_count(cx, process, self.records, true)?;
        change_check::check_size(cx, self.input_bytes)?;
        writes::check_overwritten(cx, self.overwritten_bytes)?;
        self.effects.add(entity, steps);
        self.calls.push((process, change_check::policy_call(cx, process, inputs, records)?));
        Ok(())
    }

    /// Judges and adds a change to the records that `creator` will create. Returns their stand-ins,
    /// each with a step that has only its effects.
    pub(crate) async fn add_on_new(
        &mut self,
        cx: &CallContext<'_>,
        process: &'a Process,
        inputs: &Arguments,
        (number, creator): (usize, &Change),
    ) -> Result<Vec<(Record, Step)>, Refusal> {
        let mut records = new_records(cx, process, number, creator)?;
        let entity = process.entity.as_deref().unwrap_or_default();
        records.iter_mut().for_each(|record| self.effects.apply(entity, record));
        let steps = plan::foreseen_steps(cx, process, inputs, &records).await?;
        self.add(cx, process, inputs, &records, &steps)?;
        Ok(records.into_iter().zip(steps).collect())
    }

    /// Whether `process` cannot run on `record`, because it does so already.
    pub(crate) fn would_repeat(&self, process: &'a Process, record: &Record) -> bool {
        !process.repeatable && self.done.contains(&(&process.name, record.identity.clone()))
    }

    /// Two ids that differ only in spelling may be one record, which a card would then change twice.
    fn refuse_two_spellings(
        &mut self,
        cx: &CallContext<'_>,
        process: &'a Process,
        records: &[Record],
    ) -> Result<(), Refusal> {
        let ids = self.ids.entry(process.entity.as_deref().unwrap_or_default()).or_default();
        ids.extend(records.iter().filter(|it| it.identity == it.id).map(|it| it.id.clone()));
        let (mut plain, mut seen) = (Vec::from_iter(ids.iter().cloned()), HashSet::new());
        select::spelling(cx, process).make_plain(&mut plain);
        let Some((id, _)) = ids.iter().zip(&plain).find(|(_, it)| !seen.insert(*it)) else {
            return Ok(());
        };
        let message = "Two of the ids differ only in spelling, and may be one record.";
        Err(Refusal::new(Code::InvalidValue, message).with("id", id))
    }

    /// Judges what could not be judged of each change by itself.
    pub(crate) async fn judge(&self, cx: &CallContext<'_>) -> Result<(), Refusal> {
        self.judge_by_process(cx).await?;
        let changes = if self.is_single { Vec::new() } else { self.changes() };
        for (index, (process, call)) in self.calls.iter().enumerate().take(changes.len()) {
            let beside = Beside::Changes(&changes, index);
            let judged = change_check::check_if_compared(cx, process, call.clone(), beside);
            judged.await.map_err(|refusal| self.about(index, refusal))?;
        }
        Ok(())
    }

    /// What the policies require of each change, given all the others.
    pub(crate) async fn requirements(
        &self,
        cx: &CallContext<'_>,
    ) -> Result<Vec<Requirements>, Refusal> {
        let (changes, mut each) = (self.changes(), Vec::new());
        for (index, (process, call)) in self.calls.iter().enumerate() {
            let beside =
                if changes.len() > 1 { Beside::Changes(&changes, index) } else { Beside::Nothing };
            each.push(
                change_check::requirements(cx, process.inputs(), call.clone(), beside).await?,
            );
        }
        Ok(each)
    }

    /// `refusal`, saying that it is about the change that was added at `index`.
    fn about(&self, index: usize, refusal: Refusal) -> Refusal {
        in_change(self.indexes.get(index).copied().unwrap_or(index), refusal)
    }

    /// Asks the policies again about each process that is in several changes, with as many records
    /// as it has on the whole card.
    ///
    /// Changes with the same inputs are judged as the one call that they amount to. A record of
    /// another change stands in with these records' fields, since it is not given these inputs. A
    /// policy that looks up the other changes needs none of this, and gives no verdict here.
    async fn judge_by_process(&self, cx: &CallContext<'_>) -> Result<(), Refusal> {
        for (index, (process, call)) in self.calls.iter().enumerate() {
            let of_process = self.calls.iter().map(|(_, it)| it).filter(|it| it.name == call.name);
            let is_alike =
                |other: &Call| other.name == call.name && other.arguments == call.arguments;
            if of_process.clone().count() == 1
                || self.calls[..index].iter().any(|it| is_alike(&it.1))
            {
                continue;
            }
            let fields = call.records.first().map(|it| it.fields.clone()).unwrap_or_default();
            let stand_in = |id: &str| PinnedFields { id: id.into(), fields: fields.clone() };
            let mut records = Vec::new();
            for other in of_process.clone() {
                match &other.records[..] {
                    [] => records.push(stand_in("new")),
                    own if is_alike(other) => records.extend_from_slice(own),
                    others => records.extend(others.iter().map(|it| stand_in(&it.id))),
                }
            }
            let together = "It was judged together with the other changes of its process.";
            let mut related = BTreeMap::<_, Vec<_>>::new();
            for (name, named) in of_process.filter(|it| is_alike(it)).flat_map(|it| &it.related) {
                related.entry(name.clone()).or_default().extend_from_slice(named);
            }
            change_check::check(
                cx,
                process,
                Call { records, related, ..call.clone() },
                Beside::ChangesToCome,
            )
            .await
            .map_err(|refusal| self.about(index, refusal.with("counted", together)))?;
        }
        Ok(())
    }
}

/// `refusal`, saying that it is about the change at `index`.
pub(crate) fn in_change(index: usize, mut refusal: Refusal) -> Refusal {
    refusal.message = format!("Change {}: {}", index + 1, refusal.message).into();
    refusal.with("change", index + 1)
}

/// Stand-ins for the records that the change `number` creates, for `process` to act on. A field
/// that the change does not set is null.
fn new_records(
    cx: &CallContext<'_>,
    process: &Process,
    number: usize,
    creator: &Change,
) -> Result<Vec<Record>, Refusal> {
    let misfit = || {
        let problem = "must name an earlier change that creates what this process takes.";
        Refusal::about(Code::InvalidValue, "created_by", problem)
    };
    let view = select::records_view(cx, process)?.ok_or_else(misfit)?;
    let entity = view.entity();
    let created = |step: &Step| {
        step.effects.iter().find_map(|effect| match effect {
            Effect::Create { entity: name, fields } if *name == entity.name => Some(fields.clone()),
            _ => None,
        })
    };
    let known: Option<Vec<Map<String, Value>>> = match creator.shown.created_by {
        None => creator.steps.iter().map(created).collect(),
        Some(_) => (cx.catalog.process(&creator.shown.process))
            .filter(|it| it.creates.as_ref() == Some(&entity.name))
            .map(|_| vec![Map::new(); creator.size()]),
    };
    let records = known.ok_or_else(misfit)?.into_iter().zip(1..).map(|(known, index)| {
        let unknown = entity.fields.iter().map(|field| (field.name.clone(), Value::Null));
        change_check::new_record(number, index, unknown.chain(known).collect())
    });
    let records: Vec<_> = records.collect();
    select::check_count(cx, process, records.len(), false).map(|()| records)
}
