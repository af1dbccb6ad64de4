//! What a person can do with other people's cards: see those that they may approve, and answer them.

use std::cmp::Reverse;
use std::sync::Arc;

use countersign_core::card::CardStatus;
use countersign_core::passkey::Assertion;
use countersign_core::policy::Facts;
use countersign_core::refusal::{Code, RETRY_AFTER, Refusal};
use countersign_store::{Entry, Event, StoredAnswer, StoredCard};
use countersign_webauthn::Binding;
use futures_util::future::try_join_all;
use serde_json::Value;

use crate::Error;
use crate::api::person::Person;
use crate::consent::{Confirmed, Countersignature, SignedOnce, sign};
use crate::pipeline::approval::{approvers, wait};
use crate::pipeline::card::{Card, present_to_approver};
use crate::pipeline::confirm;
use crate::pipeline::identify::Freshness;

/// How often an approval is tried, if other approvers' answers keep coming first.
const MAX_TRIES: usize = 4;

impl Person {
    /// Other people's cards that wait for their approval, newest first.
    pub async fn approvals(&self) -> Result<Vec<Card>, Error> {
        let each = self.in_each_application().into_iter();
        let own = (!self.applications.is_empty()).then(|| self.for_scope(self.services.scope()));
        let lists = each.chain(own).map(|this| async move {
            // Renewing their credential calls the application.
            let Ok(holder) = this.services.in_time(this.holder()).await else {
                return Ok(Vec::new());
            };
            let (holder, mut cards) = (holder?, Vec::new());
            for card in approvers::waiting_for(&this.services, &holder).await? {
                cards.push(present_to_approver(&this.services, card, true).await?);
            }
            Ok::<_, Error>(cards)
        });
        let mut cards = try_join_all(Vec::from_iter(lists)).await?.concat();
        cards.sort_by_key(|card| Reverse(card.decided_at));
        Ok(cards)
    }

    /// Approves someone else's card `id`. `digest` must match the card that they were shown.
    ///
    /// All checks run again, as at [`Person::confirm`]. The card then runs as its own person, waits
    /// for a further approver, or is refused. One that no longer waits is returned unchanged.
    pub async fn approve(&self, id: &str, digest: &str) -> Result<Card, Error> {
        self.approve_with(id, digest, None).await
    }

    /// The challenge whose answer [`Person::approve_with`] takes. It is bound to the card `id`.
    pub async fn approval_challenge(&self, id: &str, digest: &str) -> Result<Value, Error> {
        let this = &self.for_card(id).await?;
        let card = this.others_card(id).await?;
        if digest.parse().ok() != Some(card.digest) {
            return Err(Error::WrongDigest);
        }
        let binding = Binding::approve(this.proof.person(), &card.id, card.digest);
        Ok(this.services.passkeys().request(&binding).await?)
    }

    /// Like [`Person::approve`], with their `passkey`'s signature. It is required if they have a
    /// passkey, or a rule asks for one.
    pub async fn approve_with(
        &self,
        id: &str,
        digest: &str,
        passkey: Option<&Assertion>,
    ) -> Result<Card, Error> {
        let this = &self.for_card(id).await?;
        if this.services.store.cards().card(this.proof.person(), id).await?.is_some() {
            let message = "Nobody approves their own card. It takes another person.";
            return this.holder().await.and(Err(Refusal::new(Code::NotAuthorised, message).into()));
        }
        let signature = SignedOnce::default();
        for _ in 0..MAX_TRIES {
            let attempt = || Box::pin(this.try_to_approve(id, (digest, passkey), &signature));
            let tried = this.services.auth.retrying(attempt, Error::refusal_code).await;
            this.forgive_repeat(id, tried, |card| this.is_settled(card)).await?;
            let card = this.stored(id).await?;
            if this.is_settled(&card) {
                return Ok(present_to_approver(&this.services, card, false).await?);
            }
        }
        let message = "Other approvers were answering at the same time. Approve it again.";
        Err(Refusal::new(Code::Changed, message).into())
    }

    fn is_settled(&self, card: &StoredCard) -> bool {
        !card.status.is_pending() || self.has_answered(card)
    }

    async fn try_to_approve(
        &self,
        id: &str,
        answer: (&str, Option<&Assertion>),
        signature: &SignedOnce,
    ) -> Result<(), Error> {
        let (services, auth) = (&self.services, &self.services.auth);
        let Some((card, facts)) = self.to_answer(id).await? else { return Ok(()) };
        let passkeys = services.passkeys();
        let own =
            Countersignature::verify(auth, &passkeys, &self.proof, &card, answer, signature, facts)
                .await?;
        let earlier = Box::pin(wait::earlier_approvals(services, &card, self.proof.person()));
        let earlier = services.admission.bounded(self.proof.person(), earlier).await;
        let mut approvals = earlier.map_err(without_cause)?;
        approvals.push(own);
        let Some(confirmed) =
            Confirmed::restore(auth, card.clone()).await.map_err(without_cause)?
        else {
            let message = "What the person confirmed with has been revoked, so nothing was sent.";
            let refusal = Refusal::new(Code::NotAuthorised, message);
            let entry = Entry { outcome: Some(refusal.code.to_string()), ..Entry::default() };
            let (card, entry) =
                (wait::with_approvals(&card, None, &approvals), wait::entry_for(entry, &approvals));
            return Ok(services.store.cards().refuse(&card, &refusal, &[], entry).await?);
        };
        let check = self.admit_check(Some(id)).await?;
        confirm::begin(services, confirmed, approvals, check).await.map_err(without_cause)
    }

    pub(crate) async fn reject_others(&self, id: &str) -> Result<Card, Error> {
        if let Some((card, facts)) = self.to_answer(id).await? {
            let by = sign(&self.services.auth, &self.proof, None).await?;
            let (approvers, credential) = (vec![by.person.clone()], Some(by.token.id.clone()));
            let entry = Entry { approvers, credential, ..Entry::new(Event::Reject) };
            let roles = card.approval.as_ref().map(|it| &it.needs.roles() & &facts.roles);
            let answer = StoredAnswer { by, roles: roles.unwrap_or_default() };
            self.services.store.cards().reject_as_approver(&card, answer, entry).await?;
        }
        Ok(present_to_approver(&self.services, self.stored(id).await?, false).await?)
    }

    pub(crate) async fn others_card(&self, id: &str) -> Result<Card, Error> {
        let (card, facts) = self.visible(id).await?;
        let is_awaited = card.status == CardStatus::AwaitingApproval
            && card.approval.as_ref().is_some_and(|it| !it.missing().is_disjoint(&facts.roles));
        Ok(present_to_approver(&self.services, card, is_awaited).await?)
    }

    /// The card `id`, if this person may see it, with their present facts.
    pub(crate) async fn visible(&self, id: &str) -> Result<(StoredCard, Arc<Facts>), Error> {
        let card = self.stored(id).await?;
        let facts = match self.has_answered(&card) {
            true => self.admit_as_answerer(&card).await?,
            false => self.admit_as_approver(&card).await?,
        };
        Ok((card, facts))
    }

    /// The card `id` with this person's present facts, if it awaits approval. `None` if they may see
    /// it and it does not.
    async fn to_answer(&self, id: &str) -> Result<Option<(StoredCard, Arc<Facts>)>, Error> {
        let card = self.stored(id).await?;
        let is_waiting = card.status == CardStatus::AwaitingApproval;
        if !is_waiting && self.has_answered(&card) {
            return self.admit_as_answerer(&card).await.map(|_| None);
        }
        let facts = self.admit_as_approver(&card).await?;
        Ok(is_waiting.then_some((card, facts)))
    }

    /// Their facts, read afresh, if they may still see `card`, which they have answered. Its records
    /// are not read again, since it may have changed or deleted them.
    async fn admit_as_answerer(&self, card: &StoredCard) -> Result<Arc<Facts>, Error> {
        let (services, holder) = (&self.services, self.holder().await?);
        let check = async {
            let facts = services.identify(&holder, Freshness::Fresh).await?.identity.facts;
            approvers::has_standing(&facts, card).then_some(facts).ok_or(Error::NotFound)
        };
        services.admission.bounded(&holder.person, Box::pin(check)).await
    }

    /// Their facts, read afresh, if they may approve `card`. Otherwise it is as if it did not exist.
    async fn admit_as_approver(&self, card: &StoredCard) -> Result<Arc<Facts>, Error> {
        let (services, holder) = (&self.services, self.holder().await?);
        let request = card.approval.as_ref().ok_or(Error::NotFound)?;
        let check = async {
            let (caller, roles) =
                (services.identify(&holder, Freshness::Fresh).await?, request.needs.roles());
            let may = approvers::may_approve(services, (&holder, &caller), card, &roles).await?;
            may.then_some(caller.identity.facts).ok_or(Error::NotFound)
        };
        let checked = services.admission.bounded(&holder.person, Box::pin(check)).await;
        // Only someone who was found to be a possible approver is told why the check failed.
        let is_known = request.possible.iter().any(|it| it.person == holder.person);
        checked.map_err(|error| if is_known { error } else { Error::NotFound })
    }

    /// Someone's card that has awaited approval. Nothing of it may be shown before they are admitted.
    pub(crate) async fn stored(&self, id: &str) -> Result<StoredCard, Error> {
        self.holder().await?;
        self.services.store.cards().card_for_approver(id).await?.ok_or(Error::NotFound)
    }

    fn has_answered(&self, card: &StoredCard) -> bool {
        card.approval.as_ref().is_some_and(|it| it.was_answered_by(self.proof.person()))
    }
}

/// `error`, without what the application said of a request that was made as someone else.
fn without_cause(error: Error) -> Error {
    match error {
        Error::Refused(mut it)
            if matches!(it.code, Code::ApplicationUnavailable | Code::CredentialRejected) =>
        {
            it.message = "The application could not be asked about this card. Nothing was sent. \
                          The card still waits, and can be approved again."
                .into();
            it.data.retain(|key, _| key == RETRY_AFTER);
            Error::Refused(it)
        }
        other => other,
    }
}
