//! From final inputs and records to the requests that a card stands for.
//!
//! The proposal and the confirmation both come through here, so neither can skip a check.

use countersign_core::arguments::Arguments;
use countersign_core::card::{Effect, Step};
use countersign_core::catalog::{Field, Process, Takes};
use countersign_core::form::not_runnable;
use countersign_core::policy::{Call, PinnedFields};
use countersign_core::record::Record;
use countersign_core::refusal::{Code, Refusal};
use countersign_core::view::View;

use super::resume::Halt;
use super::turn::{Turn, connector_fault};
use crate::connector::Wanted;

impl Turn<'_> {
    /// The entity of the records that `process` takes, as this person may see it.
    pub(super) fn records_view(&self, process: &Process) -> Result<Option<View<'_>>, Refusal> {
        let entity = process.entity.as_ref().filter(|_| process.takes != Takes::None);
        entity.map(|entity| self.view(entity)).transpose()
    }

    /// What must be read of each record: all that is shown, watched, or given to policies.
    pub(super) fn wanted_for(&self, process: &Process) -> Result<Wanted, Refusal> {
        let wanted = Wanted::rows(self.gateway.settings.limits.card_records.get() + 1);
        let Some(view) = self.records_view(process)? else { return Ok(wanted) };
        Ok(wanted.and_shown(&view).and(&view.entity().name, always_watched(process, &view)))
    }

    /// Puts the call to the policies, and if they agree, has the connector plan it.
    pub(super) async fn plan(
        &self,
        process: &Process,
        inputs: &Arguments,
        records: &[Record],
        halt: Option<&Halt>,
    ) -> Result<Vec<Step>, Refusal> {
        self.fits_a_card(inputs, records)?;
        let view = self.records_view(process)?;
        let for_policies: Vec<&Field> = view.iter().flat_map(for_policies).collect();
        let pinned = records.iter().map(|record| {
            let fields = for_policies.iter().filter_map(|field| {
                // An object would carry fields that were never declared.
                let value = record.fields.get(&field.name).filter(|it| Record::is_flat(it))?;
                Some((field.name.clone(), value.clone()))
            });
            PinnedFields { id: record.id.clone(), fields: fields.collect() }
        });
        // A rule may be about a value that an earlier screen took.
        let mut arguments = halt.map(|it| it.run.course.inputs.clone()).unwrap_or_default();
        arguments.extend(inputs.as_map().clone());
        let call = Call {
            kind: "process".into(),
            name: process.name.clone(),
            entity: process.entity.clone(),
            arguments,
            records: pinned.collect(),
        };
        let sees_all =
            view.as_ref().is_none_or(|view| for_policies.iter().all(|it| view.is_clear(&it.name)));
        self.check_call(call, process.inputs(), sees_all)?;

        let planned = match halt {
            Some(halt) => self.plan_screen(halt, inputs).await.map(|step| vec![step]),
            None => self.plan_opening(process, inputs, records).await,
        };
        let mut steps = match planned {
            Ok(steps) => steps,
            Err(refusal) => return Err(self.concealed(refusal, process, inputs, records).await?),
        };
        if !covers_each_once(&steps, records) {
            return Err(connector_fault(
                "planned requests for other records than those on the card",
            ));
        }
        self.complete_writes(process, inputs, records, &mut steps)?;
        for effect in steps.iter().flat_map(|step| &step.effects) {
            if !self.can_show(effect, view.as_ref())? {
                return Err(not_runnable(
                    process,
                    "it sets a field that the assistant is not shown",
                ));
            }
        }
        Ok(steps)
    }

    async fn plan_opening(
        &self,
        process: &Process,
        inputs: &Arguments,
        records: &[Record],
    ) -> Result<Vec<Step>, Refusal> {
        let application = &self.gateway.application;
        if process.durable && !self.runs(process)?.holds_jobs(&self.caller).await? {
            let cause = "it runs as a job, and the application cannot be shown to hold one";
            return Err(not_runnable(process, cause));
        }
        let steps = application.plan(&self.caller, process, inputs, records).await?;
        if steps.len() > 1 && application.runs(&process.name).is_some() {
            return Err(connector_fault("planned several steps for one card of a run"));
        }
        Ok(steps)
    }

    fn fits_a_card(&self, inputs: &Arguments, records: &[Record]) -> Result<(), Refusal> {
        // Each record's request and effect may repeat the inputs, in memory and in the store.
        let most = self.gateway.settings.limits.card_bytes.get();
        if serde_json::json!(inputs.as_map()).to_string().len().saturating_mul(records.len().max(1))
            > most
        {
            let message = format!(
                "The inputs, counted once for each record, are larger than a card's limit of {most} bytes."
            );
            return Err(Refusal::new(Code::ArgumentsTooLarge, message));
        }
        if records.iter().any(|record| self.redactor.finds(&record.id)) {
            let message =
                "A record's id looks like a secret, so no card can say which record it is.";
            return Err(Refusal::new(Code::CannotBeShown, message));
        }
        Ok(())
    }

    fn can_show(&self, effect: &Effect, records: Option<&View<'_>>) -> Result<bool, Refusal> {
        if let Effect::Create { entity, fields } = effect {
            let view = self.view(entity)?;
            return Ok(fields.keys().all(|field| view.is_clear(field)));
        }
        Ok(records.is_some_and(|view| effect.field().is_none_or(|field| view.is_clear(field))))
    }
}

/// The fields whose change voids any card of `process`: a verdict may rest on them.
pub(super) fn always_watched<'a>(
    process: &'a Process,
    view: &View<'a>,
) -> impl Iterator<Item = &'a str> {
    process.watched.iter().chain(for_policies(view).map(|field| &field.name)).map(String::as_str)
}

fn for_policies<'a>(view: &View<'a>) -> impl Iterator<Item = &'a Field> + use<'a> {
    view.entity().fields.iter().filter(|field| field.for_policies && !field.secret)
}

/// Whether every record is in exactly one step, and no request stands outside the card's records.
fn covers_each_once(steps: &[Step], records: &[Record]) -> bool {
    let mut planned: Vec<&String> = steps.iter().flat_map(|step| &step.records).collect();
    let mut pinned: Vec<&String> = records.iter().map(|record| &record.id).collect();
    planned.sort();
    pinned.sort();
    pinned.dedup();
    let no_stray = if records.is_empty() {
        steps.len() == 1
    } else {
        steps.iter().all(|it| !it.records.is_empty())
    };
    no_stray && planned == pinned && pinned.len() == records.len()
}
