//! Confirmation: runs every check again, and then claims the card or refuses it. If a check
//! cannot be made, the card stays pending.

use std::sync::Arc;

use countersign_core::card::{Manner, NotSent};
use countersign_core::policy::CardChange;
use countersign_core::refusal::{Code, Refusal};
use countersign_store::{Entry, Part, Proposal, RunRecord};
use tokio::sync::oneshot;

use crate::Error;
use crate::consent::Consent;
use crate::pipeline::acting::Acting;
use crate::pipeline::change_check::Beside;
use crate::pipeline::context::CallContext;
use crate::pipeline::conversation::host_card;
use crate::pipeline::conversation::host_card::ConfirmedCall;
use crate::pipeline::refusals::{changed, drift, moved_on, writes_stopped};
use crate::pipeline::run::{ClearedChange, FieldsByEntity, Run};
use crate::pipeline::services::Services;
use crate::pipeline::waiter::Waiter;
use crate::pipeline::whole_card::{WholeCard, in_change};
use crate::pipeline::{choices, conceal, halt, plan, related, run, select, undo};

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
#[derive(Default)]
struct Cleared {
    /// The run that the card continues.
    resumed: Option<RunRecord>,
    changes: Vec<ClearedChange>,
    compared: FieldsByEntity,
    host_call: Option<ConfirmedCall>,
    whole_card: Vec<CardChange>,
    has_related: bool,
}

/// Returns once the card has left the pending state. The work is spawned, because a request
/// cancelled after the claim would leave the card marked as running with nothing to run it.
pub(crate) async fn begin(
    services: &Arc<Services>,
    consent: Consent,
    check: countersign_admission::Check,
) -> Result<(), Error> {
    let (tell, told) = oneshot::channel();
    let shared = Arc::clone(services);
    services.runs.spawn(countersign_http::trace::carried(async move {
        match check.run(Box::pin(claim(shared, consent))).await {
            Ok(run) => {
                let _ = tell.send(Ok(()));
                if let Some(run) = run {
                    run::carry_out(run).await;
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
    require_writes(&services).await?;
    let redactor = services.redactor(holder).await?;
    let mut entry = consent.entry();
    let cx = CallContext::for_confirmation(&services, holder, &card.proposal, &redactor);
    let decided = match cx.await {
        Ok(cx) => {
            let decided = decide_again(&cx, &card.proposal).await;
            entry = cx.attest(entry)?;
            decided.map(|cleared| (cx.caller, cleared))
        }
        Err(refusal) => Err(refusal.into()),
    };
    services.metrics.confirmation(decided.as_ref().err().map(|it| it.refusal.code));
    match decided {
        Ok((
            caller,
            Cleared { resumed, changes, compared, host_call, whole_card, has_related },
        )) => {
            let outcome = Some(if consent.starts_job() { "start" } else { "ok" }.into());
            let confirmed = Entry { outcome, ..entry.clone() };
            let claim = services.store.claim(card.clone(), confirmed).await?;
            if claim.is_none() {
                require_writes(&services).await?;
                services.passkeys().accept(&holder.person, consent.signed()).await?;
            }
            if claim.is_none() && resumed.is_some() {
                // If the card is still pending, another card has advanced its run.
                entry.outcome = Some(Code::Changed.to_string());
                services.store.cards().refuse(card, &moved_on(), &[], entry).await?;
            }
            let acting = Acting { holder: holder.clone(), caller, redactor };
            Ok(claim.map(Arc::new).map(|claim| Run {
                waiter: Waiter::new(&services, &claim, acting),
                services,
                consent,
                claim,
                resumed,
                changes,
                compared,
                host_call,
                whole_card,
                has_related,
            }))
        }
        // The card stays pending, and is checked again with a renewed token.
        Err(Stopped { refusal, .. })
            if services.auth.expire_if_rejected(holder, &refusal).await =>
        {
            Err(refusal.into())
        }
        Err(Stopped { mut refusal, drifted }) => {
            refusal.data = redactor.without_secrets(refusal.data);
            refusal.message = redactor.redact(&refusal.message).into_owned().into();
            let (code, cause) = (refusal.code, &*refusal.message);
            entry.outcome = Some(code.to_string());
            if code == Code::ApplicationUnavailable || refusal.is_transient() {
                tracing::warn!(card = card.id, %code, cause, "a confirmed card could not be checked");
                entry.abridge_evidence();
                services.store.audit().record(card.about(entry)).await?;
                return Err(still_pending(refusal).into());
            }
            tracing::info!(card = card.id, %code, cause, "a confirmed card was refused");
            entry.reason = drifted.first().map(|&(_, reason)| reason);
            services.store.cards().refuse(card, &refusal, &drifted, entry).await?;
            Ok(None)
        }
    }
}

/// Fails while the operator has stopped all changes. The claim checks this too.
async fn require_writes(services: &Services) -> Result<(), Error> {
    match services.store.switches().are_writes_stopped().await? {
        true => Err(still_pending(writes_stopped()).into()),
        false => Ok(()),
    }
}

fn still_pending(mut refusal: Refusal) -> Refusal {
    let cause = &refusal.message;
    refusal.message =
        format!("{cause} Nothing was sent. The card is still pending, and can be confirmed again.")
            .into();
    refusal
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
        return Ok(Cleared {
            changes: vec![ClearedChange::default()],
            host_call,
            ..Cleared::default()
        });
    }
    if proposal.first.shown.shared_account != cx.services.account.is_shared() {
        return Err(changed("The account that acts").into());
    }
    let mut card =
        if proposal.later.is_empty() { WholeCard::single() } else { WholeCard::default() };
    let mut cleared = Cleared::default();
    for part in proposal.parts() {
        let decided = decide_change(cx, proposal, &part, &mut card, &mut cleared).await;
        decided.map_err(|Stopped { refusal, drifted }| match part.number {
            Some(_) => Stopped { refusal: in_change(part.index, refusal), drifted },
            None => Stopped { refusal, drifted },
        })?;
    }
    card.judge(cx).await?;
    if !cx.spending().has_counted(proposal) {
        return Err(changed("A limit on a sum").into());
    }
    cleared.has_related = !related::pins(cx).is_empty();
    related::require_unchanged(cx, &proposal.related).await?;
    cleared.whole_card = card.changes();
    Ok(cleared)
}

/// Decides `part` again as the next change of `card`, and adds it to `cleared`.
async fn decide_change<'a>(
    cx: &'a CallContext<'_>,
    proposal: &Proposal,
    part: &Part<'_>,
    card: &mut WholeCard<'a>,
    cleared: &mut Cleared,
) -> Result<(), Stopped> {
    let change = &*part.change;
    let (declared, form) = cx.processes().still_runnable(&change.shown.process)?;
    let halt = halt::halt_again(cx, declared, proposal).await?;
    let (process, form) = halt.as_ref().map_or((declared, &form), |it| (&it.process, &it.form));
    let inputs = form.fill(&change.inputs, cx.redactor)?;
    if *inputs.as_map() != change.inputs
        || process.entity != change.entity
        || process.durable != (change.shown.manner == Manner::HeldJob)
        || (part.number.is_some() && cx.services.application.runs(&process.name).is_some())
    {
        return Err(changed("The process's definition").into());
    }
    choices::check_choices(cx, process, form, &inputs).await?;
    select::check_count(cx, process, change.pins.len(), false)?;

    let view = select::records_view(cx, process)?;
    let mut filtered = change.pins.iter().flat_map(|pin| pin.filtered());
    if view.as_ref().is_some_and(|view| !filtered.all(|it| view.is_clear(it))) {
        return Err(changed("What can be filtered on").into());
    }

    if let Some((number, creator)) = change.shown.created_by.zip(proposal.creator_of(change)) {
        card.add_on_new(cx, declared, &inputs, (number, &creator.change)).await?;
    } else {
        let (records, drifted) = select::read_again(cx, process, part, &card.effects).await?;
        if !drifted.is_empty() {
            return Err(Stopped { refusal: drift(&drifted), drifted });
        }
        let beside = halt.as_ref().map_or(card.beside(), Beside::Run);
        let planned = plan::steps(cx, process, &inputs, &records, beside).await?;
        if planned.len() != change.steps.len()
            || !change.steps.iter().zip(&planned).all(|(step, it)| step.agrees_with(it))
        {
            return Err(changed("What would be sent").into());
        }
        card.add(cx, declared, &inputs, &records, &change.steps)?;
    }
    if let Some((entity, fields)) = undo::compared_fields(cx, process, change)? {
        cleared.compared.entry(entity).or_default().extend(fields);
    }

    let earlier = halt.as_ref().map(|halt| halt.run.course.quotable.clone());
    cleared.changes.push(ClearedChange {
        quotable: conceal::quotable_for(cx, process, &inputs, earlier.unwrap_or_default())?,
        is_judged_by_fields: view
            .is_some_and(|view| view.entity().policy_fields().next().is_some()),
    });
    cleared.resumed = halt.map(|halt| halt.run.course);
    Ok(())
}
