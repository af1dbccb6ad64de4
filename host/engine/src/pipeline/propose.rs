//! `run_process`: it makes a card, and changes nothing in the application.

use std::collections::HashMap;

use countersign_core::arguments::Arguments;
use countersign_core::budget::Measure;
use countersign_core::card::{Conclusion, Effect, Manner, Pin, Shown, Step};
use countersign_core::catalog::Process;
use countersign_core::conversation::{ConversationTool, Operation};
use countersign_core::form::Form;
use countersign_core::record::Record;
use countersign_core::refusal::{Code, Refusal};
use countersign_core::result::{Head, ToolResult};
use countersign_store::{Entry, Event, Proposal, Proposed, StoredCard, Terms, Touched};
use serde_json::{Map, Value, json};

use super::plan::always_watched;
use super::select::Selection;
use super::turn::Turn;
use super::writes::fields_set;

impl Turn<'_> {
    pub(super) async fn run_process(
        &self,
        given: &Map<String, Value>,
        entry: &mut Entry,
    ) -> Result<ToolResult, Refusal> {
        let proposal = match text_argument("run", given)? {
            Some(run) => self.next_card(run, given, entry).await?,
            None => self.first_card(given, entry).await?,
        };
        Ok(self.announce(&self.store(proposal).await?, entry))
    }

    /// What `run_process` says of `card`.
    pub(super) fn announce(&self, card: &StoredCard, entry: &mut Entry) -> ToolResult {
        self.announcement(card, None, entry)
    }

    /// The same for a repeated call, by which time `card` may have come to its end.
    pub(super) async fn announce_again(
        &self,
        card: &StoredCard,
        entry: &mut Entry,
    ) -> Result<ToolResult, Refusal> {
        let conclusion = self.gateway.action(self.holder, card.clone()).await?.conclusion;
        Ok(self.announcement(card, conclusion, entry))
    }

    fn announcement(
        &self,
        card: &StoredCard,
        conclusion: Option<Conclusion>,
        entry: &mut Entry,
    ) -> ToolResult {
        entry.card = Some(card.id.clone());
        let url = self.gateway.card_url(&card.id);
        let head = Head { status: card.status.as_str(), card: Some(&card.id), url: Some(&url) };
        let Proposal { shown, pins, .. } = &card.proposal;
        let mut data = json!({"process": shown.label, "records": pins.len()});
        if let Some(conclusion) = conclusion {
            data["conclusion"] = json!(conclusion);
        }
        if let Some(screen) = &shown.screen {
            data["screen"] = json!(screen.label);
        }
        if self.gateway.mounts.of(ConversationTool::RequestConfirmation).is_some() {
            let Operation { targets, impacts } = self.operation(card);
            (data["targets"], data["impacts"]) = (json!(targets), json!(impacts));
        }
        ToolResult::answer(card.proposal.tool(), &head, data, self.redactor)
    }

    async fn first_card(
        &self,
        given: &Map<String, Value>,
        entry: &mut Entry,
    ) -> Result<Proposal, Refusal> {
        let name = text_argument("process", given)?.ok_or_else(|| {
            Refusal::new(Code::MissingInput, "`process` is required. Call list_processes.")
        })?;
        entry.process = self.catalog.process(name).map(|process| process.name.clone());
        let (process, form) = self.runnable(name)?;
        let (inputs, shown) = self.fill(process, &form, given).await?;
        let selection = self.selection(process, given)?;

        let mut records = self.select(process, &selection, &self.wanted_for(process)?).await?;
        if matches!(selection, Selection::Filter(_)) {
            self.read_what_lists_omit(process, &inputs, &mut records).await?;
        }
        let steps = self.plan(process, &inputs, &records, None).await?;
        self.proposal(process, inputs, &selection, &records, steps, shown)
    }

    /// The final inputs for the arguments of `run_process`, and the start of their card.
    pub(super) async fn fill(
        &self,
        process: &Process,
        form: &Form,
        given: &Map<String, Value>,
    ) -> Result<(Arguments, Shown), Refusal> {
        let given = match given.get("inputs") {
            Some(Value::Object(inputs)) => inputs,
            None | Some(Value::Null) => &Map::new(),
            Some(_) => return Err(Refusal::new(Code::InvalidValue, "`inputs` must be an object.")),
        };
        let inputs = form.fill(given, self.redactor)?;
        let mut shown = Shown::new(process, &inputs, given, self.redactor);
        for (name, meaning) in self.check_choices(process, form, &inputs).await? {
            shown.explain(name, &meaning, self.redactor);
        }
        if process.durable {
            shown.manner = Manner::HeldJob;
        } else if self.runs(process).is_ok() {
            shown.manner = Manner::ScreenByScreen;
        }
        Ok((inputs, shown))
    }

    /// Pins the records, and completes what the person will be shown.
    pub(super) fn proposal(
        &self,
        process: &Process,
        inputs: Arguments,
        selection: &Selection,
        records: &[Record],
        steps: Vec<Step>,
        mut shown: Shown,
    ) -> Result<Proposal, Refusal> {
        let mut named = Touched::named(process.inputs(), inputs.as_map());
        // A record that no longer matches the filter on the card is no longer what was agreed to.
        let mut filtered = Vec::new();
        if let Selection::Filter(filter) = selection {
            shown.selected_by(process, filter, self.redactor);
            named.extend(Touched::named(
                process.filters.iter().map(|it| &it.input),
                filter.as_map(),
            ));
            let used = process
                .filters
                .iter()
                .filter(|it| it.checked && filter.get(&it.input.name).is_some());
            filtered.extend(used.flat_map(|parameter| &parameter.covers).map(String::as_str));
        }
        // A source of possible values may be no entity.
        named.retain(|it| self.catalog.entity(&it.entity).is_some());
        let mut pins = Vec::new();
        if let Some(view) = self.records_view(process)? {
            let step_of: HashMap<&String, &Step> = steps
                .iter()
                .flat_map(|step| step.records.iter().map(move |id| (id, step)))
                .collect();
            let planned: Vec<_> =
                records.iter().filter_map(|it| Some((it, *step_of.get(&it.id)?))).collect();
            shown.acting_on(process, &planned, &view, self.redactor);
            let set = fields_set(process, &inputs);
            pins.extend(planned.iter().map(|(record, step)| {
                let changed = step.effects.iter().filter_map(Effect::field);
                let changed = changed.chain(set.iter().copied());
                Pin::new(record, always_watched(process, &view).chain(changed))
                    .selected_by(record, filtered.iter().copied())
            }));
        }
        shown.creates =
            steps.iter().flat_map(|step| &step.effects).find_map(|effect| match effect {
                Effect::Create { entity, .. } => Some(self.catalog.entity(entity)?.label.clone()),
                _ => None,
            });
        Ok(Proposal {
            assistant: self.holder.token.clone(),
            tenant: self.caller.identity.facts.tenant.clone(),
            entity: process.entity.clone(),
            inputs: inputs.as_map().clone(),
            pins,
            named,
            steps,
            repeatable: process.repeatable,
            shown,
            continues: None,
            host_call: None,
        })
    }

    pub(super) async fn store(&self, proposal: Proposal) -> Result<StoredCard, Refusal> {
        let (store, limits) = (&self.gateway.store, &self.gateway.settings.limits);
        let entity = proposal.entity.as_ref().and_then(|entity| self.catalog.entity(entity));
        let records = proposal.shown.records.iter();
        let title = entity
            .and_then(|it| it.title.clone())
            .filter(|_| records.clone().any(|it| it.title.is_some()));
        let changed = records.flat_map(|record| &record.changes).map(|change| change.field.clone());
        let touched = proposal.touched(0..proposal.pins.len(), title.into_iter().chain(changed));

        let entry = self.attest(Entry { touched, ..self.holder.entry(Event::Propose) })?;
        let most = limits.pending_cards.get();
        let terms = Terms {
            lifetime: limits.card_lifetime(),
            most_pending: most,
            for_card: self.charges(Measure::Cards, 1),
            // A run's records are counted at its first card.
            for_records: match proposal.continues {
                None => {
                    self.charges_for_records(&proposal.shown.process, proposal.pins.len().max(1))
                }
                Some(_) => Vec::new(),
            },
        };
        match store.propose(&self.holder.person, proposal, terms, entry).await? {
            Proposed::Card(card) => Ok(*card),
            Proposed::OverBudget(refusal) => Err(refusal),
            Proposed::TooMany => Err(Refusal::new(
                Code::TooManyCards,
                format!(
                    "The person has {most} pending cards, which is the limit. They must answer some first."
                ),
            )),
        }
    }
}

/// The text under `name`. Null and empty text count as left out.
pub(super) fn text_argument<'a>(
    name: &str,
    given: &'a Map<String, Value>,
) -> Result<Option<&'a str>, Refusal> {
    match given.get(name) {
        Some(Value::String(text)) => Ok(Some(text.as_str()).filter(|text| !text.is_empty())),
        None | Some(Value::Null) => Ok(None),
        Some(_) => Err(Refusal::about(Code::InvalidValue, name, "must be text.")),
    }
}
