//! Runs a claimed card: for each step, a last look, the intent, one request, its receipt, a check.

use std::sync::Arc;

use countersign_core::card::{NotSent, Pin, Receipt, Step};
use countersign_core::conceal::Quotable;
use countersign_core::record::{Fetched, Record};
use countersign_core::redact::Redactor;
use countersign_core::refusal::Refusal;
use countersign_core::run::{Position, Stage};
use serde_json::{Map, Value};

use super::Shared;
use super::conceal::Topic;
use super::verify::Postcondition;
use crate::store::{Approved, Claim, Course, LEASE, StoreError};
use crate::{Caller, Wanted};

/// After so many failures in a row, the rest of the card is not kept waiting for the application.
const MOST_FAILURES: usize = 3;

/// The most characters kept of what the application said of a write.
const MOST_MESSAGE: usize = 500;

pub(super) struct Run {
    pub(super) gateway: Arc<Shared>,
    pub(super) claim: Claim,
    pub(super) caller: Caller,
    pub(super) redactor: Arc<Redactor>,
    /// The run that the card moves on, as it stood.
    pub(super) resumed: Option<Course>,
    pub(super) quotable: Quotable,
}

impl Run {
    /// If the store fails, nothing more is sent; the lease then runs out and the card is interrupted.
    pub(super) async fn carry_out(self) {
        let card = &self.claim.card().id;
        let ran = tokio::select! {
            ran = self.each_step() => ran,
            never = self.keep_the_lease() => match never {},
        };
        match ran {
            Ok(()) => tracing::info!(card, "a card ran"),
            Err(error) => {
                tracing::error!(card, %error, "a run stopped, because it could not be recorded")
            }
        }
    }

    /// Losing the lease ends nothing here, since a request in flight still deserves its receipt.
    /// It is the next intent that fails.
    async fn keep_the_lease(&self) -> std::convert::Infallible {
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
        let mut failures = 0;
        for (index, step) in proposal.steps.iter().enumerate() {
            let places = proposal.places(step);
            let mut before = Vec::new();
            let held_back = match failures {
                MOST_FAILURES.. => {
                    places.iter().map(|&place| (place, NotSent::Unreachable)).collect()
                }
                _ => self.last_look(step, &places, &mut before).await,
            };
            let unreachable = held_back.iter().any(|&(_, reason)| reason == NotSent::Unreachable);
            failures = if unreachable { failures + 1 } else { 0 };
            for &(place, reason) in &held_back {
                self.claim.receive(step, &[place], &reason.into()).await?;
            }
            if !held_back.is_empty() {
                self.land(step, None).await?;
            } else if !self.send(index, step, &places, &before).await? {
                return Ok(());
            }
        }
        self.claim.finish().await
    }

    /// Why each record of `step` is held back, if any is. One request cannot be sent in part.
    ///
    /// The records that are as they were go into `seen`.
    async fn last_look(
        &self,
        step: &Step,
        places: &[usize],
        seen: &mut Vec<Record>,
    ) -> Vec<(usize, NotSent)> {
        let proposal = &self.claim.card().proposal;
        let mut reasons = Vec::new();
        for pin in places.iter().filter_map(|&place| proposal.pins.get(place)) {
            let fetched = self.fetch_pinned(pin).await.map_err(|_| NotSent::Unreachable);
            reasons.push(match fetched.and_then(|fetched| pin.check(fetched)) {
                Ok(record) => {
                    let is_already_so = proposal.repeatable && step.is_already_so(&record);
                    seen.push(record);
                    is_already_so.then_some(NotSent::AlreadySo)
                }
                Err(reason) => Some(reason),
            });
            if reasons.last() == Some(&Some(NotSent::Unreachable)) {
                return places.iter().map(|&place| (place, NotSent::Unreachable)).collect();
            }
        }
        if reasons.iter().all(Option::is_none) {
            return Vec::new();
        }
        places
            .iter()
            .copied()
            .zip(reasons.into_iter().map(|it| it.unwrap_or(NotSent::CardRefused)))
            .collect()
    }

    /// False if the lease was lost, and the card with it.
    async fn send(
        &self,
        index: usize,
        step: &Step,
        places: &[usize],
        before: &[Record],
    ) -> Result<bool, StoreError> {
        let Some(approved) = self.claim.intend(index).await? else { return Ok(false) };
        let (mut receipt, mut position) = self.deliver(approved).await;
        self.gateway.metrics.receipt(&receipt);
        let (gateway, proposal) = (&self.gateway, &self.claim.card().proposal);
        let topic = Topic {
            gateway,
            caller: &self.caller,
            redactor: &self.redactor,
            quotable: &self.quotable,
            inputs: &self.inputs(),
            before,
        };
        if let Some(words) = receipt.words_mut() {
            let concealer = topic.concealer(Vec::new()).await;
            *words = concealer.unwrap_or_else(|_| topic.withholding()).conceal(words);
        }
        let kept = receipt.redacted(&self.redactor, MOST_MESSAGE);
        self.claim.receive(step, places, &kept).await?;
        if let Some(position) = position.as_mut().filter(|it| it.stage.has_new_words(None)) {
            // The step may have changed the records, so they are read again.
            let (process, ids) = (&proposal.shown.process, step.records.clone());
            if topic.conceal_position(process, ids, position).await.is_err() {
                topic.withholding().conceal_stage(&mut position.stage);
            }
        }
        let stage = position.as_ref().map(|position| &position.stage);
        let effect_is_due = matches!(stage, None | Some(Stage::Finished(_) | Stage::Stopped(_)));
        self.land(step, position).await?;

        for &place in places.iter().filter(|_| effect_is_due) {
            let due = Postcondition::of(gateway, &self.caller, proposal, step, place, &receipt);
            if let Some(postcondition) = due {
                self.claim.observe(place, postcondition.observe().await).await?;
            }
        }
        Ok(true)
    }

    /// The step's receipt, and where it leaves its run, if it has one and moved it.
    async fn deliver(&self, approved: Approved) -> (Receipt, Option<Position>) {
        let Some(runs) = self.gateway.application.runs(approved.process()) else {
            return (self.gateway.application.execute(&self.caller, approved).await, None);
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

    /// Stores the run's new `position`. Without one, a run that was resumed waits where it did.
    async fn land(&self, step: &Step, position: Option<Position>) -> Result<(), StoreError> {
        let Some(position) = position else {
            return match &self.resumed {
                Some(course) => self.claim.land(course).await,
                None => Ok(()),
            };
        };
        let proposal = &self.claim.card().proposal;
        let course = Course {
            process: proposal.shown.process.clone(),
            records: proposal.pins.clone(),
            inputs: self.inputs(),
            effects: step.effects.clone(),
            position: position.redacted(&self.redactor),
            quotable: self.quotable.clone(),
        };
        self.claim.land(&course).await
    }

    /// The inputs of this card, and of its run's earlier ones.
    fn inputs(&self) -> Map<String, Value> {
        let mut inputs = self.resumed.as_ref().map(|it| it.inputs.clone()).unwrap_or_default();
        inputs.extend(self.claim.card().proposal.inputs.clone());
        inputs
    }

    /// The whole pinned record, since the answer to the write may quote any of it.
    async fn fetch_pinned(&self, pin: &Pin) -> Result<Fetched, Refusal> {
        let entity = self.claim.card().proposal.entity.as_deref().unwrap_or_default();
        let wanted = Wanted::whole(entity, &self.quotable).and(entity, pin.watched());
        self.gateway.application.fetch(&self.caller, entity, &pin.id, &wanted).await
    }
}
