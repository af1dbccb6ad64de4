//! Runs a claimed card. Each step rereads its records, logs its intent, sends one request, stores
//! the receipt, and verifies the effect.

use std::sync::Arc;

use countersign_core::card::{Delivery, NotSent, Pin, Receipt, Step};
use countersign_core::conceal::Quotable;
use countersign_core::record::{Fetched, Record};
use countersign_core::redact::Redactor;
use countersign_core::refusal::Refusal;
use countersign_core::run::{Position, Stage};
use countersign_core::text::Untrusted;
use countersign_store::{Claim, LEASE, RunRecord, StoreError};
use serde_json::{Map, Value};

use crate::connector::{Caller, Wanted, own_words};
use crate::consent::{Approved, Consent};
use crate::pipeline::conceal::MessageContext;
use crate::pipeline::conversation::host_card::ConfirmedCall;
use crate::pipeline::services::Services;
use crate::pipeline::verify::Postcondition;

/// After this many consecutive failed reads, the remaining steps are not attempted.
const MAX_FAILURES: usize = 3;

/// The maximum characters stored of the application's message about a write.
const MAX_MESSAGE: usize = 500;

pub(crate) struct Run {
    pub(crate) services: Arc<Services>,
    pub(crate) consent: Consent,
    pub(crate) claim: Claim,
    pub(crate) caller: Caller,
    pub(crate) redactor: Arc<Redactor>,
    /// The run that the card continues, as it was before this card.
    pub(crate) resumed: Option<RunRecord>,
    pub(crate) quotable: Quotable,
    /// Called in place of the application, if the card is for a host's tool.
    pub(crate) host_call: Option<ConfirmedCall>,
}

/// Why a record is not sent.
#[derive(Clone)]
struct HeldBack {
    reason: NotSent,
    /// The error of the read before the write, if that failed.
    cause: Option<Untrusted>,
}

impl From<NotSent> for HeldBack {
    fn from(reason: NotSent) -> Self {
        Self { reason, cause: None }
    }
}

impl Run {
    /// Sends nothing more if the store fails. The lease then expires, and the card is interrupted.
    pub(crate) async fn carry_out(self) {
        let card = &self.claim.card().id;
        let ran = tokio::select! {
            ran = self.each_step() => ran,
            never = self.renew_lease_forever() => match never {},
        };
        match ran {
            Ok(()) => tracing::info!(card, "a card ran"),
            Err(error) => {
                tracing::error!(card, %error, "a run stopped, because it could not be recorded")
            }
        }
    }

    /// Renews the lease forever. A failure does not cancel the run, since a request in flight still
    /// needs its receipt. If the lease is lost, recording the next step's intent fails.
    async fn renew_lease_forever(&self) -> std::convert::Infallible {
        loop {
            tokio::time::sleep(LEASE / 3).await;
            if let Err(error) = self.claim.renew().await {
                tracing::warn!(card = self.claim.card().id, %error, "a lease could not be renewed");
            }
        }
    }

    async fn each_step(&self) -> Result<(), StoreError> {
        let proposal = &self.claim.card().proposal;
        self.claim.wait_for_records().await?;
        // The reads that have failed in a row.
        let mut failures = Vec::<HeldBack>::new();
        for (index, step) in proposal.steps.iter().enumerate() {
            let places = proposal.places(step);
            let mut before = Vec::new();
            let held_back = match failures.get(MAX_FAILURES - 1).cloned() {
                Some(mut last) => {
                    // Other reasons apply to every record. `Unreadable` may be specific to one.
                    if last.reason == NotSent::Unreadable {
                        last.reason = NotSent::NotTried;
                    }
                    places.iter().map(|&place| (place, last.clone())).collect()
                }
                None => self.recheck_records(step, &places, &mut before).await,
            };
            match held_back.iter().find(|(_, it)| it.cause.is_some()) {
                Some((_, failure)) => failures.push(failure.clone()),
                None => failures.clear(),
            }
            for (place, HeldBack { reason, cause }) in held_back.iter().cloned() {
                let delivery = Delivery { cause, ..reason.into() };
                self.claim.receive(step, &[place], &delivery).await?;
            }
            if !held_back.is_empty() {
                self.save_run(step, None).await?;
            } else if !self.send(index, step, &places, &before).await? {
                return Ok(());
            }
        }
        self.claim.finish().await
    }

    /// Rereads the records of `step`. If any must be held back, all are, since a request cannot be
    /// sent in part. Returns the reason for each, and adds the unchanged records to `seen`.
    async fn recheck_records(
        &self,
        step: &Step,
        places: &[usize],
        seen: &mut Vec<Record>,
    ) -> Vec<(usize, HeldBack)> {
        let proposal = &self.claim.card().proposal;
        let mut reasons = Vec::new();
        for pin in places.iter().filter_map(|&place| proposal.pins.get(place)) {
            match self.fetch_pinned(pin).await.map(|fetched| pin.check(fetched)) {
                Ok(Ok(record)) => {
                    let is_done = proposal.repeatable && step.is_already_so(&record);
                    reasons.push(is_done.then(|| NotSent::AlreadySo.into()));
                    seen.push(record);
                }
                Ok(Err(reason)) => reasons.push(Some(reason.into())),
                Err(error) => {
                    reasons.push(Some(self.failed_read(&error)));
                    break;
                }
            }
        }
        if reasons.iter().all(Option::is_none) {
            return Vec::new();
        }
        reasons.resize(places.len(), None);
        let reasons = reasons.into_iter().map(|it| it.unwrap_or(NotSent::SameRequest.into()));
        places.iter().copied().zip(reasons).collect()
    }

    /// Logs the `error` of a read before a write, and gives it as the reason for not sending.
    fn failed_read(&self, error: &Refusal) -> HeldBack {
        let reason = NotSent::after_failed_read(error);
        // Omit the connector's message, which could distinguish a hidden record from a missing one.
        if reason == NotSent::Gone {
            return reason.into();
        }
        let cause = self.redactor.excerpt(&error.message.as_ref().into(), MAX_MESSAGE);
        let (card, code) = (&self.claim.card().id, error.code);
        tracing::warn!(card, %code, cause = &*cause.plain(), "a record could not be read, so it was not sent");
        HeldBack { reason, cause: Some(cause) }
    }

    /// Sends one step, stores its receipt, and verifies it. Returns false if the lease was lost.
    async fn send(
        &self,
        index: usize,
        step: &Step,
        places: &[usize],
        before: &[Record],
    ) -> Result<bool, StoreError> {
        let Some(approved) = self.consent.approve(&self.claim, index).await? else {
            return Ok(false);
        };
        if let Some(call) = &self.host_call {
            let delivery = call.execute(&self.services, approved).await;
            return self.record(step, places, delivery).await.map(|()| true);
        }
        let (mut receipt, mut position) = self.deliver(approved).await;
        let (services, proposal) = (&self.services, &self.claim.card().proposal);
        let topic = MessageContext {
            services,
            caller: &self.caller,
            redactor: &self.redactor,
            quotable: &self.quotable,
            inputs: &self.inputs(),
            before,
        };
        let is_own = receipt.words_mut().is_some_and(|words| own_words::is_one(&words.plain()));
        if let Some(words) = receipt.words_mut().filter(|_| !is_own) {
            let concealer = topic.concealer(Vec::new()).await;
            *words = concealer.unwrap_or_else(|_| topic.withholding()).conceal(words);
        }
        self.record(step, places, receipt.clone().into()).await?;
        if let Some(position) =
            position.as_mut().filter(|it| !is_own && it.stage.has_new_words(None))
        {
            // The step may have changed the records, so they are read again.
            let (process, ids) = (&proposal.shown.process, step.records.clone());
            if topic.conceal_position(process, ids, position).await.is_err() {
                topic.withholding().conceal_stage(&mut position.stage, &self.quotable);
            }
        }
        let stage = position.as_ref().map(|position| &position.stage);
        let effect_is_due = matches!(stage, None | Some(Stage::Finished(_) | Stage::Stopped(_)));
        self.save_run(step, position).await?;

        for &place in places.iter().filter(|_| effect_is_due) {
            let (caller, redactor) = (&self.caller, &*self.redactor);
            let due =
                Postcondition::of(services, caller, redactor, proposal, step, place, &receipt);
            if let Some(postcondition) = due {
                self.claim.observe(place, postcondition.observe().await).await?;
            }
        }
        Ok(true)
    }

    async fn record(
        &self,
        step: &Step,
        places: &[usize],
        delivery: Delivery,
    ) -> Result<(), StoreError> {
        self.services.metrics.receipt(&delivery.receipt);
        self.claim.receive(step, places, &delivery.redacted(&self.redactor, MAX_MESSAGE)).await
    }

    /// Sends the step. Returns its receipt, and the run's new position if there is one.
    async fn deliver(&self, approved: Approved) -> (Receipt, Option<Position>) {
        let Some(runs) = self.services.application.runs(approved.process()) else {
            return (self.services.application.execute(&self.caller, approved).await, None);
        };
        let receipt = match runs.advance(&self.caller, approved).await {
            Ok(position) => return (Receipt::Accepted { created: None }, Some(position)),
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
        (receipt, position)
    }

    /// Stores the run's new `position`. With `None`, a resumed run keeps its previous position.
    async fn save_run(&self, step: &Step, position: Option<Position>) -> Result<(), StoreError> {
        let Some(position) = position else {
            return match &self.resumed {
                Some(course) => self.claim.save_run(course).await,
                None => Ok(()),
            };
        };
        let proposal = &self.claim.card().proposal;
        let course = RunRecord {
            process: proposal.shown.process.clone(),
            records: proposal.pins.clone(),
            inputs: self.inputs(),
            effects: step.effects.clone(),
            position: position.redacted(&self.redactor),
            quotable: self.quotable.clone(),
        };
        self.claim.save_run(&course).await
    }

    /// The inputs of this card, and of its run's earlier ones.
    fn inputs(&self) -> Map<String, Value> {
        let mut inputs = self.resumed.as_ref().map(|it| it.inputs.clone()).unwrap_or_default();
        inputs.extend(self.claim.card().proposal.inputs.clone());
        inputs
    }

    /// Reads the whole pinned record, since the reply to the write may quote any of it.
    async fn fetch_pinned(&self, pin: &Pin) -> Result<Fetched, Refusal> {
        let entity = self.claim.card().proposal.entity.as_deref().unwrap_or_default();
        let wanted = Wanted::whole(entity, &self.quotable).and(entity, pin.watched());
        self.services.application.fetch(&self.caller, entity, &pin.id, &wanted).await
    }
}
