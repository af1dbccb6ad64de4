//! The types that make every write depend on a person's consent.
//!
//! Every function that can send a change takes an [`Approved`]. Creating one requires a [`Consent`]
//! (the person's verified confirmation) and a [`Claim`], which only the store creates. `Approved`
//! and `Consent` have private fields, so only this file can construct them.

use std::sync::Arc;

use countersign_core::card::{CardStatus, Confirmation, Manner, Step};
use countersign_core::passkey::Assertion;
use countersign_core::record::Record;
use countersign_core::refusal::{Code, Refusal};
use countersign_identity::Ceremonies;
use countersign_store::{
    Claim, Entry, Event, Holder, NoIntent, Part, StoreError, StoredCard, TokenKind,
};
use countersign_webauthn::{Binding, Signed};
use tokio::sync::OnceCell;

use crate::auth::{Authenticator, Proof};
use crate::error::Error;

/// A person's confirmation of one of their own cards, exactly as it was shown to them.
pub struct Consent {
    holder: Holder,
    card: StoredCard,
    starts_job: bool,
    signed: Option<Arc<Signed>>,
}

/// The verified signature of one request. Its challenge can be used only once, so the request's
/// attempts share it.
#[derive(Default)]
pub(crate) struct SignedOnce(OnceCell<Arc<Signed>>);

impl SignedOnce {
    /// Verifies that `assertion` signs `binding`. Without one, fails if `holder` needs a passkey.
    async fn verify(
        &self,
        passkeys: &Ceremonies<'_>,
        holder: &Holder,
        binding: Binding,
        assertion: Option<&Assertion>,
    ) -> Result<Option<Arc<Signed>>, Refusal> {
        let Some(assertion) = assertion else {
            return passkeys.accept(&holder.person, None).await.map(|()| None);
        };
        let signed = self.0.get_or_try_init(|| passkeys.verify(binding, assertion)).await?;
        Ok(Some(Arc::clone(signed)))
    }
}

impl Consent {
    /// Checks that `proof` is a valid token of a person (not an assistant), that the card `id` is
    /// theirs, that the `confirmation` has its digest, and that their passkey signed it if they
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
        let card = auth.store.cards().card(&holder.person, id).await?.ok_or(Error::NotFound)?;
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
        let binding = Binding::confirm(&holder.person, &card.id, card.digest(), confirmation);
        let assertion = confirmation.passkey.as_ref();
        let signed = signature.verify(passkeys, &holder, binding, assertion).await?;
        Ok(Some(Self { holder, card, starts_job, signed }))
    }

    /// The audit entry for this consent. The claim checks its signature, or the lack of one, against
    /// the passkeys that the person has by then.
    pub(crate) fn entry(&self) -> Entry {
        Entry { assertion: self.signed.clone(), ..self.holder.entry(Event::Confirm) }
    }

    pub(crate) fn signed(&self) -> Option<&Signed> {
        self.signed.as_deref()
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

    /// Records the intent to send step `index` of `part` durably, and then approves the step.
    ///
    /// The step is the stored card's own. Only a change to new records has none, since they did not
    /// exist. Its step must come from the card's inputs, and name only what the card created for it.
    ///
    /// It fails if `claim` is for another card or may send nothing more, or the step has an intent.
    pub(crate) async fn approve(
        &self,
        claim: &Arc<Claim>,
        part: &Part<'_>,
        index: usize,
        before: &[Record],
    ) -> Result<Result<Approved, NoIntent>, StoreError> {
        let Some(confirmed) = self.card.proposal.parts().nth(part.index) else {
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
        let Some(step) = step.filter(|_| claim.card().id == self.card.id) else {
            return Ok(Err(NoIntent::Lost));
        };
        if let Err(cause) = claim.intend(change, step).await? {
            return Ok(Err(cause));
        }
        let (process, starts_job) = (confirmed.change.shown.process.clone(), self.starts_job);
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

    /// The step, exactly as it was planned for the card.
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
