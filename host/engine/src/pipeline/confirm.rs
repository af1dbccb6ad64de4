//! Confirmation and approval: runs every check again, and then claims the card, has it wait for an
//! approver, or refuses it. If a check cannot be made, the card stays as it is.

use std::sync::Arc;

use countersign_core::card::{Manner, NotSent, indivisible};
use countersign_core::policy::{CardChange, Requirements};
use countersign_core::refusal::{Code, Refusal};
use countersign_store::{Entry, Part, RunRecord, StoredCard};
use tokio::sync::oneshot;

use crate::Error;
use crate::consent::{Confirmed, Consent, Countersignature};
use crate::pipeline::acting::Acting;
use crate::pipeline::approval::wait;
use crate::pipeline::change_check::Beside;
use crate::pipeline::context::CallContext;
use crate::pipeline::conversation::host_card;
use crate::pipeline::conversation::host_card::ConfirmedCall;
use crate::pipeline::refusals::{changed, drift, moved_on, writes_stopped};
use crate::pipeline::result::ResultView;
use crate::pipeline::run::{ClearedChange, FieldsByEntity, Run};
use crate::pipeline::services::Services;
use crate::pipeline::waiter::Waiter;
use crate::pipeline::whole_card::{WholeCard, in_change};
use crate::pipeline::{change_check, choices, conceal, halt, plan, related, run, select, undo};

/// Why a confirmed card does not run, with the indexes of any records that changed.
struct Stopped {
    refusal: Refusal,
    drifted: Vec<(usize, NotSent)>,
    /// Whether its person could still leave other records out, so that it stays pending.
    is_of_the_choice: bool,
}

impl From<Refusal> for Stopped {
    fn from(refusal: Refusal) -> Self {
        Self { refusal, drifted: Vec::new(), is_of_the_choice: false }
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
    /// What the policies require of it now.
    needs: Requirements,
}

/// Returns once the answer has taken effect. It is the last of `approvals`, or else the confirmation.
///
/// The work is spawned, because a request cancelled after the claim would leave the card marked as
/// running with nothing to run it.
pub(crate) async fn begin(
    services: &Arc<Services>,
    confirmed: Confirmed,
    approvals: Vec<Countersignature>,
    check: countersign_admission::Check,
) -> Result<(), Error> {
    let (tell, told) = oneshot::channel();
    let shared = Arc::clone(services);
    services.runs.spawn(countersign_http::trace::carried(async move {
        match check.run(Box::pin(claim(shared, confirmed, approvals))).await {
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

/// Checks and claims the card. `None` if it waits or was refused, or another request came first.
async fn claim(
    services: Arc<Services>,
    confirmed: Confirmed,
    approvals: Vec<Countersignature>,
) -> Result<Option<Run>, Error> {
    let (holder, card) = (confirmed.holder(), confirmed.card());
    require_writes(&services).await?;
    let redactor = services.redactor(holder).await?;
    let mut entry = wait::entry_for(confirmed.entry(), &approvals);
    let cx = CallContext::for_confirmation(&services, holder, &card.proposal, &redactor);
    let decided = match cx.await {
        Ok(cx) => {
            let decided = decide_again(&cx, card).await;
            entry = cx.attest(entry)?;
            decided.map(|cleared| (cx.caller, cleared))
        }
        Err(refusal) => Err(refusal.into()),
    };
    let decided = match decided {
        Ok((_, cleared)) if cleared.needs.passkey() && entry.assertion.is_none() => {
            let refusal = services.passkeys().missing(entry.actor().unwrap_or(&card.person)).await;
            entry.outcome = Some(refusal.code.to_string());
            services.store.audit().record(card.about(entry)).await?;
            return Err(still_pending(refusal).into());
        }
        // The person's part is over, so a passkey that is required only now can never be given.
        Ok((_, cleared)) if cleared.needs.passkey() && !confirmed.has_passkey() => {
            Err(changed("What the card needs").into())
        }
        decided => decided,
    };
    services.metrics.confirmation(decided.as_ref().err().map(|it| it.refusal.code));
    match decided {
        Ok((
            caller,
            Cleared { resumed, changes, compared, host_call, whole_card, has_related, needs },
        )) => {
            let outcome = Some(if confirmed.starts_job() { "start" } else { "ok" }.into());
            let card = &wait::with_approvals(card, Some(&needs), &approvals);
            let consent = match Consent::new(confirmed, &needs, &approvals) {
                Ok(consent) => consent,
                Err(confirmed) => {
                    return wait::begin(&services, &confirmed, &needs, &approvals, entry)
                        .await
                        .map(|()| None);
                }
            };
            let confirmed = Entry { outcome, ..entry.clone() };
            let claim = services.store.claim(card.clone(), confirmed).await?;
            if claim.is_none() {
                require_writes(&services).await?;
                wait::require_accepted(&services, &entry).await?;
            }
            if claim.is_none() && resumed.is_some() {
                // If the card is still pending, another card has advanced its run.
                entry.outcome = Some(Code::Changed.to_string());
                services.store.cards().refuse(card, &moved_on(), &[], entry).await?;
            }
            let acting = Acting { holder: consent.holder().clone(), caller, redactor };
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
        Err(Stopped { refusal, is_of_the_choice: true, .. }) => Err(refusal.into()),
        // The card stays pending, and is checked again with a renewed token.
        Err(Stopped { refusal, .. })
            if services.auth.expire_if_rejected(holder, &refusal).await =>
        {
            Err(refusal.into())
        }
        Err(Stopped { mut refusal, drifted, .. }) => {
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
            let card = &wait::with_approvals(card, None, &approvals);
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
/// What is left out is not looked at: the remainder is judged as if it were the whole card.
async fn decide_again(cx: &CallContext<'_>, stored: &StoredCard) -> Result<Cleared, Stopped> {
    let (proposal, parts) = (&stored.proposal, stored.parts());
    if !cx.tools().in_profile(proposal.tool()) {
        let message = "The assistant that proposed this may no longer propose changes.";
        return Err(Refusal::new(Code::NotAuthorised, message).into());
    }
    if cx.caller.identity.facts.tenant != proposal.tenant {
        return Err(changed("The person's tenant").into());
    }
    if let Some(said) = &proposal.host_call {
        let host_call = Some(host_card::decide_call_again(cx, proposal, said).await?);
        let needs = host_card::requirements(cx, &proposal.first).await?;
        return Ok(Cleared {
            changes: vec![ClearedChange::default()],
            host_call,
            needs,
            ..Cleared::default()
        });
    }
    if proposal.first.shown.shared_account != cx.services.account.is_shared()
        || proposal.account != cx.judge.subject().account
    {
        return Err(changed("The account that acts").into());
    }
    let mut card = match proposal.later.is_empty() {
        true => WholeCard::single(),
        false => WholeCard::of(parts.iter().map(|part| part.index).collect()),
    };
    let mut cleared = Cleared::default();
    for part in &parts {
        let decided = decide_change(cx, stored, part, &mut card, &mut cleared).await;
        decided.map_err(|it| match part.number.is_some() && !it.is_of_the_choice {
            true => Stopped { refusal: in_change(part.index, it.refusal), ..it },
            false => it,
        })?;
    }
    card.judge(cx).await?;
    // A run's later card has been asked about, with the inputs of the earlier ones.
    if cleared.resumed.is_none() {
        cleared.needs =
            card.requirements(cx).await?.into_iter().fold(cleared.needs, Requirements::and);
    }
    if !cx.spending().has_counted(stored) {
        return Err(changed("A limit on a sum").into());
    }
    cleared.has_related = !related::pins(cx).is_empty();
    related::require_unchanged(
        cx,
        &related::watched_by(cx, stored),
        "A record that a rule depends on",
    )
    .await?;
    cleared.whole_card = card.changes();
    Ok(cleared)
}

/// Decides `part` again as the next change of `card`, and adds it to `cleared`.
async fn decide_change<'a>(
    cx: &'a CallContext<'_>,
    stored: &StoredCard,
    part: &Part<'_>,
    card: &mut WholeCard<'a>,
    cleared: &mut Cleared,
) -> Result<(), Stopped> {
    let (proposal, change) = (&stored.proposal, &*part.change);
    let (declared, form) = cx.processes().still_runnable(&change.shown.process)?;
    let halt = halt::halt_again(cx, declared, proposal).await?;
    let (process, form) = halt.as_ref().map_or((declared, &form), |it| (&it.process, &it.form));
    let inputs = form.refill(&change.inputs, cx.redactor)?;
    if *inputs.as_map() != change.inputs
        || process.entity != change.entity
        || (process.irreversible && !change.shown.irreversible)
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

    if let Some((number, creator)) = change.shown.created_by.zip(stored.creator_of(change)) {
        card.add_on_new(cx, declared, &inputs, (number, &creator.change)).await?;
    } else {
        let (records, drifted) = select::read_again(cx, process, part, &card.effects).await?;
        if !drifted.is_empty() {
            return Err(Stopped { refusal: drift(&drifted), drifted, is_of_the_choice: false });
        }
        let beside = halt.as_ref().map_or(card.beside(), Beside::Run);
        let planned = plan::steps(cx, process, &inputs, &records, beside).await?;
        if planned.len() != change.steps.len()
            || !change.steps.iter().zip(&planned).all(|(step, it)| step.agrees_with(it))
        {
            let whole = proposal.changes().nth(part.index).map_or(&[][..], |it| &it.steps);
            if stored.approval.is_none() && change.steps.iter().any(|step| !whole.contains(step)) {
                return Err(Stopped { is_of_the_choice: true, ..indivisible(part.index).into() });
            }
            return Err(changed("What would be sent").into());
        }
        card.add(cx, declared, &inputs, &records, &change.steps)?;
        if halt.is_some() {
            cleared.needs =
                change_check::requirements_of(cx, process, &inputs, &records, beside).await?;
        }
    }
    let quoted = change.quoted.related.iter().map(|it| (it.entity.clone(), it.pin.clone()));
    let quoted = Vec::from_iter(quoted);
    related::require_unchanged(cx, &quoted, "A related record that the card shows").await?;
    if let Some((entity, fields)) = undo::compared_fields(cx, process, change)? {
        cleared.compared.entry(entity).or_default().extend(fields);
    }

    let earlier = halt.as_ref().map(|halt| halt.run.course.quotable.clone());
    cleared.changes.push(ClearedChange {
        quotable: conceal::quotable_for(cx, process, &inputs, earlier.unwrap_or_default())?,
        is_judged_by_fields: view
            .is_some_and(|view| view.entity().policy_fields().next().is_some()),
        result: ResultView::of(cx, process)?,
    });
    cleared.resumed = halt.map(|halt| halt.run.course);
    Ok(())
}
