//! Confirmation: runs every check again, and then claims the card or refuses it.

use std::sync::Arc;

use countersign_core::card::{Manner, NotSent};
use countersign_core::conceal::Quotable;
use countersign_core::redact::Redactor;
use countersign_core::refusal::{Code, Refusal};
use countersign_store::{Entry, Event, Holder, Proposal, RunRecord};
use tokio::sync::oneshot;

use crate::Error;
use crate::consent::Consent;
use crate::pipeline::context::CallContext;
use crate::pipeline::conversation::host_card;
use crate::pipeline::conversation::host_card::ConfirmedCall;
use crate::pipeline::identify::Freshness;
use crate::pipeline::refusals::{changed, drift, moved_on};
use crate::pipeline::run::Run;
use crate::pipeline::services::Services;
use crate::pipeline::{choices, conceal, halt, plan, select};

/// Why a confirmed card does not run, with the indexes of any records that changed.
struct Stopped {
    refusal: Refusal,
    drifted: Vec<(usize, NotSent)>,
}

impl From<Refusal> for Stopped {
    fn from(refusal: Refusal) -> Self {
        Self { refusal, drifted: Vec::new() }
    }
}

/// What a card that passed its checks needs in order to run, besides its steps.
struct Cleared {
    /// The run that the card continues.
    resumed: Option<RunRecord>,
    /// What the application's replies may quote.
    quotable: Quotable,
    host_call: Option<ConfirmedCall>,
}

/// Returns once the card has left the pending state. The work is spawned, because a request
/// cancelled after the claim would leave the card marked as running with nothing to run it.
pub(crate) async fn begin(services: &Arc<Services>, consent: Consent) -> Result<(), Error> {
    let (tell, told) = oneshot::channel();
    let shared = Arc::clone(services);
    services.runs.spawn(countersign_http::trace::carried(async move {
        match claim(shared, consent).await {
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

/// Checks and claims the card. `None` if it was refused, or another request claimed it first.
async fn claim(services: Arc<Services>, consent: Consent) -> Result<Option<Run>, Error> {
    let (holder, card) = (consent.holder(), consent.card());
    let redactor = services.redactor(holder).await?;
    let mut entry = holder.entry(Event::Confirm);
    let decided = match fresh_context(&services, holder, &card.proposal, &redactor).await {
        Ok(cx) => {
            let decided = decide_again(&cx, &card.proposal).await;
            entry = cx.attest(entry)?;
            decided.map(|cleared| (cx.caller, cleared))
        }
        Err(refusal) => Err(refusal.into()),
    };
    services.metrics.confirmation(decided.as_ref().err().map(|it| it.refusal.code));
    match decided {
        Ok((caller, Cleared { resumed, quotable, host_call })) => {
            let outcome = Some(if consent.starts_job() { "start" } else { "ok" }.into());
            let confirmed = Entry { outcome, ..entry.clone() };
            let claim = services.store.claim(card.clone(), confirmed).await?;
            if claim.is_none() && resumed.is_some() {
                // If the card is still pending, another card has advanced its run.
                entry.outcome = Some(Code::Changed.to_string());
                services.store.cards().refuse(card, &moved_on(), &[], entry).await?;
            }
            Ok(claim.map(|claim| Run {
                services,
                consent,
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
            services.store.cards().refuse(card, &refusal, &drifted, entry).await?;
            Ok(None)
        }
    }
}

/// A context for confirming `proposal`, with a fresh identity and no cached verdicts.
async fn fresh_context<'a>(
    services: &'a Services,
    holder: &'a Holder,
    proposal: &'a Proposal,
    redactor: &'a Redactor,
) -> Result<CallContext<'a>, Refusal> {
    let caller = services.identify(holder, Freshness::Fresh).await?;
    let listed = proposal.continues.iter().flat_map(|it| &it.entities);
    let entities: Vec<_> = proposal.entity.iter().chain(listed).map(String::as_str).collect();
    let process = &proposal.shown.process;
    let catalog = match proposal.host_call {
        Some(_) => services.application.catalog(&caller).await?,
        None => services.application.catalog_afresh(&caller, process, &entities).await?,
    };
    CallContext::with_catalog(services, holder, &proposal.assistant, redactor, caller, catalog)
        .await
}

/// Repeats the proposal's checks on the current records. The resulting steps must be the same.
async fn decide_again(cx: &CallContext<'_>, proposal: &Proposal) -> Result<Cleared, Stopped> {
    if !cx.tools().in_profile(proposal.tool()) {
        let message = "The assistant that proposed this may no longer propose changes.";
        return Err(Refusal::new(Code::NotAuthorised, message).into());
    }
    if cx.caller.identity.facts.tenant != proposal.tenant {
        return Err(changed("The person's tenant").into());
    }
    if let Some(said) = &proposal.host_call {
        let host_call = Some(host_card::decide_call_again(cx, proposal, said).await?);
        return Ok(Cleared { resumed: None, quotable: Quotable::default(), host_call });
    }
    let (process, form) =
        cx.processes().runnable(&proposal.shown.process).map_err(|refusal| match refusal.code {
            Code::UnknownProcess => {
                Refusal::new(refusal.code, "This process is no longer offered.")
            }
            _ => refusal,
        })?;
    let halt = halt::halt_again(cx, process, proposal).await?;
    let (process, form) = halt.as_ref().map_or((process, &form), |it| (&it.process, &it.form));
    let inputs = form.fill(&proposal.inputs, cx.redactor)?;
    if *inputs.as_map() != proposal.inputs
        || process.entity != proposal.entity
        || process.durable != (proposal.shown.manner == Manner::HeldJob)
    {
        return Err(changed("The process's definition").into());
    }
    choices::check_choices(cx, process, form, &inputs).await?;
    select::check_count(cx, process, proposal.pins.len(), false)?;

    let mut filtered = proposal.pins.iter().flat_map(|pin| pin.filtered());
    if select::records_view(cx, process)?.is_some_and(|view| !filtered.all(|it| view.is_clear(it)))
    {
        return Err(changed("What can be filtered on").into());
    }

    let (records, drifted) = select::read_again(cx, process, proposal).await?;
    if !drifted.is_empty() {
        return Err(Stopped { refusal: drift(&drifted), drifted });
    }

    let planned = plan::steps(cx, process, &inputs, &records, halt.as_ref()).await?;
    if planned.len() != proposal.steps.len()
        || !proposal.steps.iter().zip(&planned).all(|(step, planned)| step.agrees_with(planned))
    {
        return Err(changed("What would be sent").into());
    }
    let earlier = halt.as_ref().map(|halt| halt.run.course.quotable.clone());
    let quotable = conceal::quotable_for(cx, process, &inputs, earlier.unwrap_or_default())?;
    Ok(Cleared { resumed: halt.map(|halt| halt.run.course), quotable, host_call: None })
}
