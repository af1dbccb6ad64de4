//! The types that make every write depend on a person's consent.
//!
//! Every function that can send a change takes an [`Approved`]. Creating one requires a [`Consent`]
//! and a [`Claim`], which only the store creates. A `Consent` is the person's verified confirmation
//! with every approval that the card needs. All of these have private fields, so only this module
//! can construct them.

mod countersignature;
mod signed_once;

use std::sync::Arc;

use countersign_core::card::{CardStatus, Confirmation, Manner, Step};

use countersign_core::policy::Requirements;
use countersign_core::record::Record;
use countersign_core::refusal::{Code, Refusal};
use countersign_identity::Ceremonies;
use countersign_store::{
    Claim, Entry, Event, Holder, NoIntent, Part, Signature, StoreError, StoredCard, TokenKind,
};
use countersign_webauthn::{Binding, Signed};

pub(crate) use self::countersignature::{Countersignature, sign};
pub(crate) use self::signed_once::SignedOnce;
use crate::auth::{Authenticator, Proof};
use crate::error::Error;
use crate::pipeline::refusals::not_served;

/// A person's confirmation of one of their own cards, exactly as it was shown to them.
pub(crate) struct Confirmed {
    holder: Holder,
    card: StoredCard,
    starts_job: bool,
    /// `None` if the confirmation was given earlier, and is stored with the card.
    proof: Option<Proof>,
    signed: Option<Arc<Signed>>,
}

/// A person's confirmation, with all else that the policies require of its card.
pub struct Consent {
    confirmed: Confirmed,
    met: Requirements,
}

impl Confirmed {
    /// Checks that `proof` is a valid token of a person (not an assistant), that the card `id` is
    /// theirs in this application, that the `confirmation` has its digest, and that their passkey signed it if they
    /// have one. `None` if the card is no longer pending.
    pub(crate) async fn verify(
        auth: &Authenticator,
        passkeys: &Ceremonies<'_>,
        proof: &Proof,
        id: &str,
        confirmation: &Confirmation,
        signature: &SignedOnce,
    ) -> Result<Option<Self>, Error> {
        let &Confirmation { ref digest, starts_job, .. } = confirmation;
        if !matches!(proof.kind(), TokenKind::Person | TokenKind::Browser) {
            return Err(Error::Unauthenticated);
        }
        let holder = proof.holder(auth).await?;
        let mut card = auth.store.cards().card(&holder.person, id).await?.ok_or(Error::NotFound)?;
        if digest.parse().ok() != Some(card.digest()) {
            return Err(Error::WrongDigest);
        }
        if starts_job && card.proposal.first.shown.manner != Manner::HeldJob {
            let message = "This card makes no job, so there is nothing to start.";
            return Err(Refusal::new(Code::InvalidValue, message).into());
        }
        if card.status != CardStatus::AwaitingConfirmation {
            return Ok(None);
        }
        if !card.belongs_to(&holder.scope) {
            return Err(not_served().into());
        }
        card.leave_out(&confirmation.leave_out)?;
        let binding = Binding::confirm(&holder.person, &card.id, card.digest(), confirmation);
        let assertion = confirmation.passkey.as_ref();
        let signed = signature.verify(passkeys, &holder.person, binding, assertion).await?;
        Ok(Some(Self { holder, card, starts_job, signed, proof: Some(proof.clone()) }))
    }

    /// The audit entry for this consent. The claim checks its signature, or the lack of one, against
    /// the passkeys that the person has by then.
    pub(crate) fn entry(&self) -> Entry {
        Entry { assertion: self.signed.clone(), ..self.holder.entry(Event::Confirm) }
    }

    pub(crate) fn signed(&self) -> Option<&Signed> {
        self.signed.as_deref()
    }

    /// The confirmation that is stored with `card`. `None` if there is none, or its person has been
    /// removed since, or what they confirmed with was revoked.
    pub(crate) async fn restore(
        auth: &Authenticator,
        card: StoredCard,
    ) -> Result<Option<Self>, Error> {
        let request = card.approval.as_ref().filter(|it| it.confirmed.person == card.person);
        let Some(request) = request.filter(|_| card.belongs_to(auth.store.scope())) else {
            return Ok(None);
        };
        let Some(holder) = auth.store.people().signer(&request.confirmed).await? else {
            return Ok(None);
        };
        let starts_job = request.starts_job;
        let holder = auth.renewed(holder).await?;
        Ok(Some(Self { holder, card, starts_job, signed: None, proof: None }))
    }

    /// This confirmation, in the form in which it is stored.
    pub(crate) async fn signature(&self, auth: &Authenticator) -> Result<Signature, Error> {
        match (&self.card.approval, &self.proof) {
            (Some(request), _) => Ok(request.confirmed.clone()),
            (None, Some(proof)) => sign(auth, proof, self.signed()).await,
            (None, None) => Err(Error::Unauthenticated),
        }
    }

    pub(crate) fn has_passkey(&self) -> bool {
        self.signed.is_some()
            || self.card.approval.as_ref().is_some_and(|it| it.confirmed.passkey.is_some())
    }

    pub(crate) fn holder(&self) -> &Holder {
        &self.holder
    }

    pub(crate) fn card(&self) -> &StoredCard {
        &self.card
    }

    pub(crate) fn starts_job(&self) -> bool {
        self.starts_job
    }
}

impl Consent {
    /// Succeeds only if `confirmed` and `approvals` together meet all that the card `needs`.
    pub(crate) fn new(
        confirmed: Confirmed,
        needs: &Requirements,
        approvals: &[Countersignature],
    ) -> Result<Self, Box<Confirmed>> {
        let counted = approvals.iter().filter(|it| it.counts_for(&confirmed.card, needs));
        let is_covered = |role: &String| counted.clone().any(|it| it.has_role(role));
        let is_met =
            needs.roles().iter().all(is_covered) && (confirmed.has_passkey() || !needs.passkey());
        if is_met { Ok(Self { confirmed, met: needs.clone() }) } else { Err(confirmed.into()) }
    }

    /// Whether it also meets what a change `needs` once the card is under way.
    pub(crate) fn meets(&self, needs: &Requirements) -> bool {
        self.met.imply(needs)
    }

    pub(crate) fn holder(&self) -> &Holder {
        &self.confirmed.holder
    }

    /// Records the intent to send step `index` of `part` durably, and then approves the step.
    ///
    /// The step is the stored card's own, less any records that the person left out. Only a change
    /// to new records has none, since they did not exist. Its step must come from the card's inputs, and name only what the card created for it.
    ///
    /// It fails if `claim` is for another card or may send nothing more, or the step has an intent.
    pub(crate) async fn approve(
        &self,
        claim: &Arc<Claim>,
        part: &Part<'_>,
        index: usize,
        before: &[Record],
    ) -> Result<Result<Approved, NoIntent>, StoreError> {
        let Some(confirmed) =
            self.confirmed.card.parts().into_iter().find(|it| it.index == part.index)
        else {
            return Ok(Err(NoIntent::Lost));
        };
        let (change, step) = match confirmed.change.shown.created_by {
            None => (&confirmed, confirmed.change.steps.get(index)),
            Some(_) => {
                let created = claim.created_for(&confirmed).await?;
                let is_new = |id: &String| created.iter().flatten().any(|it| it.id == *id);
                let is_as_shown = |step: &&Step| {
                    part.change.inputs == confirmed.change.inputs && step.records.iter().all(is_new)
                };
                (part, part.change.steps.get(index).filter(is_as_shown))
            }
        };
        let Some(step) = step.filter(|_| claim.card().id == self.confirmed.card.id) else {
            return Ok(Err(NoIntent::Lost));
        };
        if let Err(cause) = claim.intend(change, step).await? {
            return Ok(Err(cause));
        }
        let (process, starts_job) =
            (confirmed.change.shown.process.clone(), self.confirmed.starts_job);
        Ok(Ok(Approved {
            process,
            step: step.clone(),
            starts_job,
            before: before.to_vec(),
            claim: Arc::clone(claim),
        }))
    }
}

/// One step of a confirmed card. The intent to send it has been recorded durably.
///
/// Only a person's [`Consent`] creates one, once per step, or again if the request surely did not
/// leave. It cannot be cloned or deserialised, so each call of `Application::execute` needs a
/// confirmed step, and no step can be sent twice.
#[derive(Debug)]
pub struct Approved {
    process: String,
    step: Step,
    starts_job: bool,
    before: Vec<Record>,
    claim: Arc<Claim>,
}

impl Approved {
    /// The name of the process.
    pub fn process(&self) -> &str {
        &self.process
    }

    /// The step, exactly as it was planned for the card, less any records that were left out.
    pub fn step(&self) -> &Step {
        &self.step
    }

    /// The step's records, from the read that has just found them unchanged.
    pub fn before(&self) -> &[Record] {
        &self.before
    }

    /// For a step of several requests: whether the next may still be sent. It may not once the
    /// operator has stopped all writes, or the card was interrupted.
    pub async fn may_go_on(&self) -> bool {
        matches!(self.claim.renew(None).await, Ok(Ok(())))
    }

    /// Whether the person chose "confirm and start". Otherwise a job must be created on hold.
    pub fn starts_job(&self) -> bool {
        self.starts_job
    }
}
