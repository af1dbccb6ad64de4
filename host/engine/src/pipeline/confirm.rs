//! Confirmation: everything is decided again, and then the card is claimed, or closed.

use std::sync::Arc;

use countersign_core::card::{Manner, NotSent};
use countersign_core::catalog::Process;
use countersign_core::conceal::Quotable;
use countersign_core::record::Record;
use countersign_core::redact::Redactor;
use countersign_core::refusal::{Code, Refusal};
use countersign_store::{Course, Entry, Event, Holder, Proposal, StoredCard};
use tokio::sync::oneshot;

use super::Shared;
use super::conversation::ConfirmedCall;
use super::identify::Facts;
use super::resume::moved_on;
use super::run::Run;
use super::turn::Turn;
use crate::Error;

/// Why a confirmed card does not run, and the places of the records that are the cause.
struct Stopped {
    refusal: Refusal,
    drifted: Vec<(usize, NotSent)>,
}

impl From<Refusal> for Stopped {
    fn from(refusal: Refusal) -> Self {
        Self { refusal, drifted: Vec::new() }
    }
}

/// What a card that passed needs in order to run, beside its steps.
struct Cleared {
    /// The run that it moves on.
    resumed: Option<Course>,
    /// What the answers may quote.
    quotable: Quotable,
    host_call: Option<ConfirmedCall>,
}

/// Returns once `card` is no longer pending. The work is a task of its own, because a claim that
/// was abandoned with its request would leave the card running with nobody to run it.
pub(super) async fn begin(
    gateway: &Arc<Shared>,
    holder: Holder,
    card: StoredCard,
    starts_job: bool,
) -> Result<(), Error> {
    let (tell, told) = oneshot::channel();
    let shared = Arc::clone(gateway);
    gateway.runs.spawn(countersign_http::trace::carried(async move {
        match claim(shared, &holder, card, starts_job).await {
            Ok(run) => {
                let _ = tell.send(Ok(()));
                if let Some(run) = run {
                    run.carry_out().await;
                }
            }
            Err(error) => drop(tell.send(Err(error))),
        }
    }));
    let failed = || {
        Refusal::new(
            Code::ApplicationUnavailable,
            "The connector failed while the card was checked.",
        )
    };
    told.await.unwrap_or_else(|_| Err(failed().into()))
}

/// The run, unless the card was refused or someone else got to it first.
async fn claim(
    gateway: Arc<Shared>,
    holder: &Holder,
    card: StoredCard,
    starts_job: bool,
) -> Result<Option<Run>, Error> {
    let redactor = gateway.redactor(holder).await?;
    let mut entry = holder.entry(Event::Confirm);
    let decided = match Turn::afresh(&gateway, holder, &card.proposal, &redactor).await {
        Ok(turn) => {
            let decided = turn.decide_again(&card.proposal).await;
            entry = turn.attest(entry)?;
            decided.map(|cleared| (turn.caller, cleared))
        }
        Err(refusal) => Err(refusal.into()),
    };
    gateway.metrics.confirmation(decided.as_ref().err().map(|it| it.refusal.code));
    match decided {
        Ok((caller, Cleared { resumed, quotable, host_call })) => {
            let outcome = Some(if starts_job { "start" } else { "ok" }.into());
            let confirmed = Entry { outcome, ..entry.clone() };
            let claim = gateway.store.claim(card.clone(), starts_job, confirmed).await?;
            if claim.is_none() && resumed.is_some() {
                // If the card is still pending, it lost its run to another card.
                entry.outcome = Some(Code::Changed.to_string());
                gateway.store.refuse(&card, &moved_on(), &[], entry).await?;
            }
            Ok(claim.map(|claim| Run {
                gateway,
                claim,
                caller,
                redactor,
                resumed,
                quotable,
                host_call,
            }))
        }
        Err(Stopped { mut refusal, drifted }) => {
            refusal.data = redactor.without_secrets(refusal.data);
            refusal.message = redactor.redact(&refusal.message).into_owned().into();
            let (code, cause) = (refusal.code, &*refusal.message);
            tracing::info!(card = card.id, %code, cause, "a confirmed card was refused");
            entry.outcome = Some(code.to_string());
            entry.reason = drifted.first().map(|&(_, reason)| reason);
            gateway.store.refuse(&card, &refusal, &drifted, entry).await?;
            Ok(None)
        }
    }
}

impl<'a> Turn<'a> {
    /// A turn for the confirmation of `proposal`, which relies on nothing remembered.
    async fn afresh(
        gateway: &'a Shared,
        holder: &'a Holder,
        proposal: &'a Proposal,
        redactor: &'a Redactor,
    ) -> Result<Self, Refusal> {
        let caller = gateway.identify(holder, Facts::Fresh).await?;
        let listed = proposal.continues.iter().flat_map(|it| &it.entities);
        let entities: Vec<_> = proposal.entity.iter().chain(listed).map(String::as_str).collect();
        let process = &proposal.shown.process;
        let catalog = match proposal.host_call {
            Some(_) => gateway.application.catalog(&caller).await?,
            None => gateway.application.catalog_afresh(&caller, process, &entities).await?,
        };
        Self::over(gateway, holder, &proposal.assistant, redactor, caller, catalog).await
    }

    /// Makes the proposal's checks again, on the records as they are now. It must come to the same.
    async fn decide_again(&self, proposal: &Proposal) -> Result<Cleared, Stopped> {
        if !self.in_profile(proposal.tool()) {
            let message = "The assistant that proposed this may no longer propose changes.";
            return Err(Refusal::new(Code::NotAuthorised, message).into());
        }
        if self.caller.identity.facts.tenant != proposal.tenant {
            return Err(changed("The person's tenant").into());
        }
        if let Some(said) = &proposal.host_call {
            let host_call = Some(self.decide_call_again(proposal, said).await?);
            return Ok(Cleared { resumed: None, quotable: Quotable::default(), host_call });
        }
        let (process, form) =
            self.runnable(&proposal.shown.process).map_err(|refusal| match refusal.code {
                Code::UnknownProcess => {
                    Refusal::new(refusal.code, "This process is no longer offered.")
                }
                _ => refusal,
            })?;
        let halt = self.halt_again(process, proposal).await?;
        let (process, form) = halt.as_ref().map_or((process, &form), |it| (&it.process, &it.form));
        let inputs = form.fill(&proposal.inputs, self.redactor)?;
        if *inputs.as_map() != proposal.inputs
            || process.entity != proposal.entity
            || process.durable != (proposal.shown.manner == Manner::HeldJob)
        {
            return Err(changed("The process's definition").into());
        }
        self.check_choices(process, form, &inputs).await?;
        self.check_count(process, proposal.pins.len(), false)?;

        let mut filtered = proposal.pins.iter().flat_map(|pin| pin.filtered());
        if self.records_view(process)?.is_some_and(|view| !filtered.all(|it| view.is_clear(it))) {
            return Err(changed("What can be filtered on").into());
        }

        let (records, drifted) = self.read_again(process, proposal).await?;
        if !drifted.is_empty() {
            return Err(Stopped { refusal: drift(&drifted), drifted });
        }

        let planned = self.plan(process, &inputs, &records, halt.as_ref()).await?;
        if planned.len() != proposal.steps.len()
            || !proposal.steps.iter().zip(&planned).all(|(step, planned)| step.agrees_with(planned))
        {
            return Err(changed("What would be sent").into());
        }
        let earlier = halt.as_ref().map(|halt| halt.run.course.quotable.clone());
        let quotable = self.quotable(process, &inputs, earlier.unwrap_or_default())?;
        Ok(Cleared { resumed: halt.map(|halt| halt.run.course), quotable, host_call: None })
    }

    /// The pinned records that are as they were, and the places of those that are not.
    pub(super) async fn read_again(
        &self,
        process: &Process,
        proposal: &Proposal,
    ) -> Result<(Vec<Record>, Vec<(usize, NotSent)>), Refusal> {
        let watched = proposal.pins.iter().flat_map(|pin| pin.watched());
        let wanted =
            self.wanted_for(process)?.and(proposal.entity.as_deref().unwrap_or_default(), watched);
        let ids = proposal.pins.iter().map(|pin| pin.id.clone()).collect();
        let fetched = self.fetch_all(process, ids, &wanted).await?;
        let (mut records, mut drifted) = (Vec::new(), Vec::new());
        for (place, (pin, fetched)) in proposal.pins.iter().zip(fetched).enumerate() {
            match pin.check(fetched) {
                Ok(record) => records.push(record),
                Err(reason) => drifted.push((place, reason)),
            }
        }
        Ok((records, drifted))
    }
}

/// Why a card is void whose records have `drifted`.
pub(super) fn drift(drifted: &[(usize, NotSent)]) -> Refusal {
    if drifted.iter().any(|&(_, reason)| reason != NotSent::Gone) {
        return changed("A record");
    }
    let message = "A record is gone, or the person can no longer see it, so nothing was sent.";
    Refusal::new(Code::Changed, message)
}

pub(super) fn changed(what: &str) -> Refusal {
    Refusal::new(
        Code::Changed,
        format!(
            "{what} changed after the card was made, so nothing was sent. It can be proposed again."
        ),
    )
}
