//! Verifies a step's declared effects with fresh reads: one through the application, and one
//! through the independent observer.

use std::time::Duration;

use countersign_core::card::{Effect, Observation, Pin, Receipt, Step, Verification};
use countersign_core::record::{Fetched, Record};
use countersign_core::redact::Redactor;
use countersign_core::refusal::Refusal;
use countersign_store::Part;
use tokio::time::{sleep, timeout};

use crate::connector::{Caller, IndependentObserver, Wanted};
use crate::pipeline::services::Services;
use crate::pipeline::waiter::Waiter;

/// The pauses between the reads that wait for a queued request: about five seconds in all.
const PAUSES_MS: [u64; 6] = [100, 200, 400, 800, 1500, 2000];

/// Whether a card still waits for queued requests. It stops after waiting once in vain.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Patience {
    #[default]
    Waits,
    Spent,
}

/// The effects to verify for one record of a step that was sent.
pub(crate) struct Postcondition<'a> {
    services: &'a Services,
    caller: &'a Caller,
    redactor: &'a Redactor,
    step: &'a Step,
    /// The pinned record and its entity, if the step changes it.
    pinned: Option<(&'a str, &'a Pin)>,
    /// Used only to locate a created record, never as evidence of the effect.
    receipt: &'a Receipt,
    waiter: Option<&'a Waiter>,
}

/// `None` stands for the application.
type Source<'a> = Option<&'a dyn IndependentObserver>;

impl<'a> Postcondition<'a> {
    /// `None` if nothing was sent, or no effect is declared. A refusal is checked too, since some
    /// applications keep part of what they refuse.
    pub(crate) fn of(
        services: &'a Services,
        caller: &'a Caller,
        redactor: &'a Redactor,
        part: &'a Part<'_>,
        step: &'a Step,
        place: usize,
        receipt: &'a Receipt,
    ) -> Option<Self> {
        let changes_it = step.effects.iter().any(|effect| !matches!(effect, Effect::Create { .. }));
        let pinned = part.change.entity.as_deref().zip(part.pin(place)).filter(|_| changes_it);
        let is_due = Self::is_due(step, receipt);
        is_due.then_some(Self { services, caller, redactor, step, pinned, receipt, waiter: None })
    }

    pub(crate) fn is_due(step: &Step, receipt: &Receipt) -> bool {
        !step.effects.is_empty() && !matches!(receipt, Receipt::NotSent { .. })
    }

    /// Has its reads through the application wait out passing faults.
    pub(crate) fn waiting_with(self, waiter: &'a Waiter) -> Self {
        Self { waiter: Some(waiter), ..self }
    }

    /// Like [`Postcondition::observe`], for a request that the application carries out later. An
    /// effect that has not come by the end of the wait may still come, so it is inconclusive.
    pub(crate) async fn observe_when_done(&self, patience: &mut Patience) -> Vec<Observation> {
        let mut pauses = PAUSES_MS.iter().filter(|_| *patience == Patience::Waits);
        while self.test(None).await != Verification::Verified {
            let Some(&pause) = pauses.next() else {
                *patience = Patience::Spent;
                break;
            };
            sleep(Duration::from_millis(pause)).await;
        }
        self.observe_as(|found| match found {
            Verification::Contradicted => Verification::Inconclusive,
            found => found,
        })
        .await
    }

    pub(crate) async fn observe(&self) -> Vec<Observation> {
        self.observe_as(|found| found).await
    }

    async fn observe_as(&self, reading: fn(Verification) -> Verification) -> Vec<Observation> {
        let created = self.step.effects.iter().filter_map(|effect| match effect {
            Effect::Create { entity, .. } => Some(entity.as_str()),
            _ => None,
        });
        let entities: Vec<_> = created.chain(self.pinned.map(|(entity, _)| entity)).collect();
        let observer = self.services.observer.as_deref();
        let observer = observer.filter(|it| entities.iter().any(|entity| it.covers(entity)));

        let mut observations = Vec::new();
        for source in [None].into_iter().chain(observer.map(Some)) {
            let (found, name) =
                (reading(self.test(source).await), source.map(|it| it.name().into()));
            let found = Observation::new(found, name, self.services.store.now());
            // A refused write is expected to have had no effect, so that is nothing to alert on.
            if !matches!(self.receipt, Receipt::Refused { .. }) {
                self.services.metrics.verification(&found);
            }
            observations.push(found);
        }
        observations
    }

    async fn test(&self, source: Source<'_>) -> Verification {
        let fetched = match self.pinned {
            Some((entity, pin)) => self.fetch(source, entity, &pin.id, pin.watched()).await,
            None => None,
        };
        let mut tests = Vec::new();
        for effect in &self.step.effects {
            tests.push(match (effect, &fetched) {
                (Effect::Create { .. }, _) => self.was_created(source, effect).await,
                (Effect::Delete, Some(Fetched::Gone)) => Some(true),
                (_, Some(Fetched::Found(record))) if self.can_tell(source, effect, record) => {
                    effect.holds_in(record)
                }
                _ => None,
            });
        }
        Verification::from_tests(&tests)
    }

    /// Whether `record` is evidence: it has the pinned identity or, from an observer, the field.
    fn can_tell(&self, source: Source<'_>, effect: &Effect, record: &Record) -> bool {
        match source {
            None => self.pinned.is_some_and(|(_, pin)| pin.is_of(record)),
            Some(_) => effect.field().is_none_or(|field| record.has(field)),
        }
    }

    async fn was_created(&self, source: Source<'_>, effect: &Effect) -> Option<bool> {
        let Effect::Create { entity, fields } = effect else { return None };
        let id = &self.receipt.created()?.id;
        match self.fetch(source, entity, id, fields.keys().map(String::as_str)).await? {
            Fetched::Found(record) => effect.holds_in_created(&record),
            Fetched::Gone | Fetched::OutOfReach => None,
        }
    }

    async fn fetch(
        &self,
        source: Source<'_>,
        entity: &str,
        id: &str,
        fields: impl Iterator<Item = &str>,
    ) -> Option<Fetched> {
        let wanted = Wanted::rows(1).and(entity, fields);
        let fetched = match source {
            None => match self.waiter {
                Some(waiter) => waiter.fetch(entity, id, &wanted).await,
                None => self.services.application.fetch(self.caller, entity, id, &wanted).await,
            },
            Some(observer) if observer.covers(entity) => {
                let fetched = observer.fetch(&self.caller.identity, entity, id, &wanted);
                let late = |_| Err(Refusal::unusable_reply("The observer did not answer in time."));
                timeout(self.services.settings.limits.reply_time(), fetched)
                    .await
                    .unwrap_or_else(late)
            }
            Some(_) => return None,
        };
        let observer = source.map(IndependentObserver::name);
        match &fetched {
            Err(error) => {
                let cause = self.redactor.redact(&error.message);
                tracing::warn!(entity, observer, code = %error.code, %cause, "a verifying read failed");
            }
            Ok(Fetched::OutOfReach) => {
                tracing::info!(entity, observer, "a record to verify is out of reach");
            }
            Ok(_) => {}
        }
        fetched.ok()
    }
}
