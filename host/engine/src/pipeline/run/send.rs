//! Sends one change. Each step rereads its records, logs its intent, sends one request, stores the
//! receipt, and verifies the effect.

use countersign_core::card::{Delivery, NotSent, Receipt, Step, Verification, Wait};
use countersign_core::conceal::Quotable;
use countersign_core::record::Record;
use countersign_core::run::{Position, Stage};
use countersign_store::{NoIntent, Part, RunRecord, StoreError};
use serde_json::{Map, Value};

use super::afterwards;
use super::gate::Gate;
use super::state::{HeldBack, History, MAX_MESSAGE, Run};
use crate::connector::own_words;
use crate::consent::Approved;
use crate::pipeline::acting::Acting;
use crate::pipeline::conceal::MessageContext;
use crate::pipeline::result::ResultView;
use crate::pipeline::verify::Postcondition;

pub(super) struct Sender<'a> {
    pub(super) run: &'a Run,
    pub(super) part: &'a Part<'a>,
    pub(super) quotable: &'a Quotable,
    pub(super) result: Option<&'a ResultView>,
    pub(super) gate: Gate<'a>,
}

/// What became of a step.
enum Attempt {
    /// With the run's new position if there is one, and the records as they were just before.
    Sent(Box<(Delivery, Option<Position>)>, Vec<Record>),
    HeldBack(Vec<(usize, HeldBack)>),
    LeaseLost,
}

impl Sender<'_> {
    /// Returns false if the lease was lost. The pins of `later` changes follow what it does.
    pub(super) async fn each_step(
        &self,
        history: &mut History,
        later: &mut [Part<'_>],
    ) -> Result<bool, StoreError> {
        let (part, entity) = (self.part, self.part.change.entity());
        for (index, step) in part.change.steps.iter().enumerate() {
            let records = step.records.iter().map(|id| (entity.to_owned(), id.clone()));
            let (sent, before) = match self.send((index, step), history, later).await? {
                Attempt::LeaseLost => return Ok(false),
                Attempt::Sent(sent, before) => (*sent, before),
                Attempt::HeldBack(held_back) => {
                    if held_back.iter().any(|(_, it)| it.reason != NotSent::AlreadySo) {
                        history.failed.extend(records);
                    }
                    self.hold_back(step, held_back, history).await?;
                    continue;
                }
            };
            history.failed_reads.clear();
            match self.conclude(step, sent, &before, history).await? {
                (receipt @ Receipt::Accepted { .. }, is_contradicted) => {
                    let fate =
                        if is_contradicted { &mut history.failed } else { &mut history.changed };
                    let created = afterwards::created(step, &receipt);
                    fate.extend(records.chain(created.map(|(of, it)| (of.into(), it.id.clone()))));
                    afterwards::note(self.run, part, step, (&receipt, &before), history, later)
                        .await?;
                }
                _ => history.failed.extend(records),
            }
        }
        Ok(true)
    }

    /// Checks a step, records its intent and sends it. It starts again only after a fault that
    /// surely kept the request from leaving.
    async fn send(
        &self,
        (index, step): (usize, &Step),
        history: &mut History,
        later: &[Part<'_>],
    ) -> Result<Attempt, StoreError> {
        let (Run { consent, claim, waiter, .. }, part) = (self.run, self.part);
        let places = &part.places_of(step);
        loop {
            let before = match self.gate.check(step, history, later).await? {
                Ok(before) => before,
                Err(held_back) => return Ok(Attempt::HeldBack(held_back)),
            };
            let approved = match consent.approve(claim, part, index, &before).await {
                Ok(Ok(approved)) => approved,
                Ok(Err(NoIntent::Lost)) => return Ok(Attempt::LeaseLost),
                Ok(Err(NoIntent::Stopped)) => {
                    waiter.halt(NotSent::WritesStopped);
                    continue;
                }
                Err(error) => {
                    waiter.wait_for_store(error).await?;
                    // The intent may have been committed with no answer.
                    waiter.store(|| claim.retract(part, places, NotSent::Unavailable)).await?;
                    continue;
                }
            };
            let sent = self.deliver(approved).await;
            let Receipt::NotSent { reason: reason @ (NotSent::Unreachable | NotSent::Unavailable) } =
                sent.0.receipt
            else {
                return Ok(Attempt::Sent(sent.into(), before));
            };
            waiter.store(|| claim.retract(part, places, reason)).await?;
            if !waiter.pause(Wait::Application, Default::default()).await {
                let reason = waiter.halted().unwrap_or(reason);
                return Ok(Attempt::HeldBack(
                    places.iter().map(|&it| (it, reason.into())).collect(),
                ));
            }
        }
    }

    async fn hold_back(
        &self,
        step: &Step,
        held_back: Vec<(usize, HeldBack)>,
        history: &mut History,
    ) -> Result<(), StoreError> {
        let is_of_a_read = |it: &HeldBack| it.cause.is_some() && it.reason != NotSent::FailedCheck;
        match held_back.iter().find(|(_, it)| is_of_a_read(it)) {
            Some((_, failure)) => history.failed_reads.push(failure.clone()),
            None => history.failed_reads.clear(),
        }
        self.run.waiter.progress();
        for (place, reason) in held_back {
            self.run.services.metrics.receipt(&reason.reason.into());
            self.record(step, &[place], &reason.into()).await?;
        }
        self.save_run(step, None).await
    }

    /// Stores the receipt of a step that was sent, and verifies it. Returns the receipt, and whether
    /// a read contradicts it.
    async fn conclude(
        &self,
        step: &Step,
        (delivery, mut position): (Delivery, Option<Position>),
        before: &[Record],
        history: &mut History,
    ) -> Result<(Receipt, bool), StoreError> {
        let (Run { services, claim, waiter, .. }, part) = (self.run, self.part);
        let Acting { caller, redactor, .. } = &*waiter.acting();
        let places = &part.places_of(step);
        services.metrics.receipt(&delivery.receipt);
        if self.run.host_call.is_some() {
            return self.record(step, places, &delivery).await.map(|()| (delivery.receipt, false));
        }
        let Delivery { mut receipt, cause, is_queued, answer, .. } = delivery;
        let result = self.result.zip(answer).and_then(|(view, it)| view.show(&it, redactor));
        history.was_write_faulty = match receipt {
            Receipt::Refused { .. } => waiter.rate_limit().is_some(),
            _ => matches!(receipt, Receipt::Unknown { .. }),
        };
        let rate_limited = history.was_write_faulty && matches!(receipt, Receipt::Refused { .. });
        history.pauses_at_write = waiter.pauses();
        if history.was_write_faulty {
            let (card, receipt) = (&claim.card().id, receipt.as_str());
            tracing::warn!(card, ?places, receipt, "a write met a fault, and is not sent again");
        } else {
            waiter.progress();
        }
        let (quotable, inputs) = (self.quotable, &self.inputs());
        let context = MessageContext { services, caller, redactor, quotable, inputs, before };
        let is_own = receipt.words_mut().is_some_and(|words| own_words::is_one(&words.plain()));
        if let Some(words) = receipt.words_mut().filter(|_| !is_own) {
            *words = if self.result.is_some_and(ResultView::is_hidden) {
                own_words::AN_ERROR.into()
            } else {
                let concealer = context.concealer(Vec::new()).await;
                concealer.unwrap_or_else(|_| context.withholding()).conceal(words)
            };
        }
        self.record(
            step,
            places,
            &Delivery { cause, result, rate_limited, ..receipt.clone().into() },
        )
        .await?;
        if let Some(position) =
            position.as_mut().filter(|it| !is_own && it.stage.has_new_words(None))
        {
            // The step may have changed the records, so they are read again.
            let (process, ids) = (&part.change.shown.process, step.records.clone());
            if context.conceal_position(process, ids, position).await.is_err() {
                context.withholding().conceal_stage(&mut position.stage, quotable);
            }
        }
        let stage = position.as_ref().map(|position| &position.stage);
        let effect_is_due = matches!(stage, None | Some(Stage::Finished(_) | Stage::Stopped(_)));
        self.save_run(step, position).await?;

        let mut is_contradicted = false;
        for &place in places.iter().filter(|_| effect_is_due) {
            let due = Postcondition::of(services, caller, redactor, part, step, place, &receipt);
            if let Some(postcondition) = due.map(|it| it.waiting_with(waiter)) {
                let observations = match is_queued {
                    true => postcondition.observe_when_done(&mut history.patience).await,
                    false => postcondition.observe().await,
                };
                // An independent source may lag, so only the application's own read counts here.
                is_contradicted |= observations
                    .iter()
                    .take(1)
                    .any(|it| it.verification == Verification::Contradicted);
                waiter.store(|| claim.observe(part, place, observations.clone())).await?;
            }
        }
        Ok((receipt, is_contradicted))
    }

    async fn record(
        &self,
        step: &Step,
        places: &[usize],
        delivery: &Delivery,
    ) -> Result<(), StoreError> {
        let delivery = delivery.redacted(&self.run.waiter.acting().redactor, MAX_MESSAGE);
        self.run.receive(self.part, &step.effects, places, &delivery).await
    }

    /// Sends the step. Returns its receipt, and the run's new position if there is one.
    async fn deliver(&self, approved: Approved) -> (Delivery, Option<Position>) {
        if let Some(call) = &self.run.host_call {
            return (call.execute(&self.run.services, approved).await, None);
        }
        let caller = &self.run.waiter.acting().caller;
        let Some(runs) = self.run.services.application.runs(approved.process()) else {
            return (self.run.services.application.deliver(caller, approved).await, None);
        };
        let receipt = match runs.advance(caller, approved).await {
            Ok(position) => return (Receipt::Accepted { created: None }.into(), Some(position)),
            Err(receipt) => receipt,
        };
        let position = match &receipt {
            Receipt::NotSent { .. } => None,
            Receipt::Accepted { .. } => Some(Position::new(Value::Null, Stage::Finished(None))),
            // It may have been done, or done in part, so the screen is never offered again.
            Receipt::Refused { message } | Receipt::Unknown { message } => {
                Some(Position::stopped(message.clone()))
            }
        };
        (receipt.into(), position)
    }

    /// Stores the run's new `position`. With `None`, a resumed run keeps its previous position.
    async fn save_run(&self, step: &Step, position: Option<Position>) -> Result<(), StoreError> {
        let Some(position) = position else {
            return match &self.run.resumed {
                Some(course) => self.run.waiter.store(|| self.run.claim.save_run(course)).await,
                None => Ok(()),
            };
        };
        let change = &self.part.change;
        let course = RunRecord {
            process: change.shown.process.clone(),
            records: change.pins.clone(),
            inputs: self.inputs(),
            effects: step.effects.clone(),
            position: position.redacted(&self.run.waiter.acting().redactor),
            quotable: self.quotable.clone(),
        };
        self.run.waiter.store(|| self.run.claim.save_run(&course)).await
    }

    /// The inputs of this card, and of its run's earlier ones.
    fn inputs(&self) -> Map<String, Value> {
        let mut inputs = self.run.resumed.as_ref().map(|it| it.inputs.clone()).unwrap_or_default();
        inputs.extend(self.part.change.inputs.clone());
        inputs
    }
}
