//! No write without consent.
//!
//! Every function that can send a change takes an [`Approved`]. Making one takes a [`Consent`],
//! which only the person's verified answer makes, and a [`Claim`], which only the store makes.
//! Their fields are private, so this file holds every way to make the first two.

use countersign_core::card::{Manner, Step};
use countersign_core::refusal::{Code, Refusal};
use countersign_store::{Claim, Holder, StoreError, StoredCard, TokenKind};

use crate::auth::{Authenticator, Proof};
use crate::error::Error;

/// A person's confirmation of one of their own cards, exactly as it was shown to them.
pub struct Consent {
    holder: Holder,
    card: StoredCard,
    starts_job: bool,
}

impl Consent {
    /// Checks that `proof` is a person's own token and is still good, that the card `id` is
    /// theirs, and that `digest` names what the card shows.
    pub(crate) async fn verify(
        auth: &Authenticator,
        proof: &Proof,
        id: &str,
        digest: &str,
        starts_job: bool,
    ) -> Result<Self, Error> {
        if !matches!(proof.kind(), TokenKind::Person | TokenKind::Browser) {
            return Err(Error::Unauthenticated);
        }
        let holder = proof.holder(auth).await?;
        let card = auth.store.cards().card(&holder.person, id).await?.ok_or(Error::NotFound)?;
        if digest.parse().ok() != Some(card.digest()) {
            return Err(Error::WrongDigest);
        }
        if starts_job && card.proposal.shown.manner != Manner::HeldJob {
            let message = "This card makes no job, so there is nothing to start.";
            return Err(Refusal::new(Code::InvalidValue, message).into());
        }
        Ok(Self { holder, card, starts_job })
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

    /// Approves step number `index` of the card, once its intent is on disk.
    ///
    /// `None` if `claim` is another card's or has lost its lease, or if the step was approved before.
    pub(crate) async fn approve(
        &self,
        claim: &Claim,
        index: usize,
    ) -> Result<Option<Approved>, StoreError> {
        let proposal = &self.card.proposal;
        let Some(step) = proposal.steps.get(index) else { return Ok(None) };
        if claim.card().id != self.card.id || !claim.intend(index).await? {
            return Ok(None);
        }
        let (process, starts_job) = (proposal.shown.process.clone(), self.starts_job);
        Ok(Some(Approved { process, step: step.clone(), starts_job }))
    }
}

/// One step of a confirmed card, whose intent is on disk.
///
/// Only a person's [`Consent`] makes one, once for each step. It cannot be cloned or deserialised, so
/// `Application::execute` cannot be reached without a person's
/// confirmation, nor twice with one.
#[derive(Debug)]
pub struct Approved {
    process: String,
    step: Step,
    starts_job: bool,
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

    /// Whether the person chose "confirm and start". Otherwise a job must be created on hold.
    pub fn starts_job(&self) -> bool {
        self.starts_job
    }
}
