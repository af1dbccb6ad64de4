//! An approver's part of a [`Consent`](super::Consent).

use std::sync::Arc;

use countersign_core::passkey::Assertion;
use countersign_core::policy::{Facts, Requirements};
use countersign_identity::Ceremonies;
use countersign_store::{Signature, StoredAnswer, StoredCard, TokenKind};
use countersign_webauthn::{Binding, Signed};

use super::signed_once::SignedOnce;
use crate::auth::{Authenticator, Proof};
use crate::error::Error;

/// One person's approval of one card, with their facts as they have just been read.
pub(crate) struct Countersignature {
    card: String,
    by: Signature,
    facts: Arc<Facts>,
    /// The passkey's signature, if it was given just now.
    signed: Option<Arc<Signed>>,
}

impl Countersignature {
    /// Checks that `proof` is a valid token of a person, that `digest` is `card`'s, and that their
    /// passkey signed it if they have one.
    pub(crate) async fn verify(
        auth: &Authenticator,
        passkeys: &Ceremonies<'_>,
        proof: &Proof,
        card: &StoredCard,
        (digest, assertion): (&str, Option<&Assertion>),
        signature: &SignedOnce,
        facts: Arc<Facts>,
    ) -> Result<Self, Error> {
        if digest.parse().ok() != Some(card.digest()) {
            return Err(Error::WrongDigest);
        }
        let binding = Binding::approve(proof.person(), &card.id, card.digest());
        let signed = signature.verify(passkeys, proof.person(), binding, assertion).await?;
        let by = sign(auth, proof, signed.as_deref()).await?;
        Ok(Self { card: card.id.clone(), by, facts, signed })
    }

    /// The approval by `person` that is stored with `card`, if there is one.
    pub(crate) fn restore(card: &StoredCard, person: &str, facts: Arc<Facts>) -> Option<Self> {
        let stored = card.approval.as_ref()?.approvals.iter().find(|it| it.by.person == person)?;
        Some(Self { card: card.id.clone(), by: stored.by.clone(), facts, signed: None })
    }

    pub(crate) fn signature(&self) -> &Signature {
        &self.by
    }

    pub(crate) fn signed(&self) -> Option<Arc<Signed>> {
        self.signed.clone()
    }

    pub(crate) fn has_role(&self, role: &str) -> bool {
        self.facts.roles.contains(role)
    }

    /// Whether it is another person's approval of `card`, in its tenant, with any passkey that it `needs`.
    pub(crate) fn counts_for(&self, card: &StoredCard, needs: &Requirements) -> bool {
        self.card == card.id
            && self.by.person != card.person
            && self.facts.tenant == card.proposal.tenant
            && (self.by.passkey.is_some() || !needs.passkey())
    }

    pub(crate) fn stored(&self, needs: &Requirements) -> StoredAnswer {
        StoredAnswer { by: self.by.clone(), roles: &needs.roles() & &self.facts.roles }
    }
}

/// The signature of `proof`'s person. No assistant's token gives one.
pub(crate) async fn sign(
    auth: &Authenticator,
    proof: &Proof,
    signed: Option<&Signed>,
) -> Result<Signature, Error> {
    if !matches!(proof.kind(), TokenKind::Person | TokenKind::Browser) {
        return Err(Error::Unauthenticated);
    }
    // In this order, a revocation either fails the token or outdates the generation.
    let generation = auth.store.people().token_generation(proof.person()).await?;
    Ok(Signature::new(
        proof.verify(auth).await?,
        generation,
        auth.store.now(),
        signed.map(|it| it.key.id()),
    ))
}
