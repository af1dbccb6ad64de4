//! What a person can do: see their cards, and answer them.

use std::sync::Arc;
use std::time::Duration;

use countersign_admission::{BodyRoom, Check};
use countersign_core::card::{CardStatus, Confirmation, Precheck};
use countersign_core::refusal::Code;
use countersign_store::{Event, Holder, StoredCard, TokenKind};
use secrecy::SecretString;

use crate::Error;
use crate::api::applications::Applications;
use crate::api::engine::Engine;
use crate::auth::{Proof, TokenUse};
use crate::consent::{Confirmed, SignedOnce};
use crate::pipeline::card::Card;
use crate::pipeline::services::Services;
use crate::pipeline::{card, confirm, precheck, progress};

/// How often, and how far apart, a repeated signature looks for the outcome of its first use.
const REPEAT_LOOKS: usize = 15;
const REPEAT_PAUSE: Duration = Duration::from_millis(100);

/// A person, authenticated by a token that no assistant holds.
#[derive(Clone)]
pub struct Person {
    pub(crate) services: Arc<Services>,
    pub(crate) proof: Proof,
    pub(super) name: String,
    pub(super) applications: Applications,
}

impl Person {
    pub(crate) async fn of(
        Engine(services, applications): &Engine,
        kind: TokenKind,
        token: &str,
        kept: TokenUse,
    ) -> Result<Self, Error> {
        let (proof, name) = Proof::of(&services.auth, kind, token, kept).await?;
        Ok(Self { services: Arc::clone(services), proof, name, applications: applications.clone() })
    }

    /// The name under which they were added.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Their pending cards, newest first, and then other people's that wait for their approval.
    pub async fn cards(&self) -> Result<Vec<Card>, Error> {
        let (store, mut cards) = (self.services.store.cards(), Vec::new());
        for listed in store.pending_cards(&self.holder().await?.person).await? {
            if let Some(card) = store.whole(&listed).await?.filter(|it| it.status == listed.status)
            {
                let this = self.for_scope(&card.proposal.scope);
                cards.push(card::present(&this.services, card, None).await?);
            }
        }
        cards.extend(self.approvals().await?);
        Ok(cards)
    }

    /// Their card `id`, or someone else's that they may approve or have answered.
    pub async fn card(&self, id: &str) -> Result<Card, Error> {
        let this = &self.for_card(id).await?;
        let (holder, card) = match this.find(id).await {
            Err(Error::NotFound) => return Box::pin(this.others_card(id)).await,
            found => found?,
        };
        let run = progress::run_status(&this.services, &holder, &card).await?;
        Ok(card::present(&this.services, card, run).await?)
    }

    /// What has happened around the [card](Person::card) `id`: records that changed under it, like
    /// changes, and whether writes are stopped. It reads up to 50 records, and does not fail if it cannot.
    pub async fn precheck(&self, id: &str) -> Result<Precheck, Error> {
        let this = &self.for_card(id).await?;
        let (holder, card) = this.find_anyones(id).await?;
        if card.person != holder.person {
            Box::pin(this.visible(id)).await?;
        }
        Ok(precheck::of(&this.services, &holder, &card).await?)
    }

    /// The [card](Person::card) `id`, if a like change was made after `millisecond`.
    #[doc(hidden)]
    pub async fn card_if_repeated(
        &self,
        id: &str,
        millisecond: i64,
    ) -> Result<Option<Card>, Error> {
        let this = &self.for_card(id).await?;
        let (holder, card) = this.find_anyones(id).await?;
        let found = precheck::from_store(&this.services, &holder, &card).await?;
        match found.similar.first().is_some_and(|it| it.at.as_millisecond() > millisecond) {
            true => this.card(id).await.map(Some),
            false => Ok(None),
        }
    }

    /// Confirms the card `id`. `digest` must match the card that the person was shown.
    ///
    /// All checks run again, and the card is then running, awaiting approval or refused. If a check
    /// cannot be made, this fails and the card stays pending. The run continues after this returns,
    /// even if the future is dropped. A repeat waits for the check before it, and returns the current
    /// card.
    pub async fn confirm(&self, id: &str, digest: &str) -> Result<Card, Error> {
        self.confirm_with(id, &Confirmation::new(digest)).await
    }

    /// Like [`Person::confirm`], for a card that makes a job, which then starts at once.
    pub async fn confirm_and_start(&self, id: &str, digest: &str) -> Result<Card, Error> {
        let mut confirmation = Confirmation::new(digest);
        confirmation.starts_job = true;
        self.confirm_with(id, &confirmation).await
    }

    /// Like [`Person::confirm`], with all that a person can choose. A person who has a passkey
    /// confirms only this way: see [`Person::confirmation_challenge`].
    pub async fn confirm_with(&self, id: &str, confirmation: &Confirmation) -> Result<Card, Error> {
        let this = &self.for_card(id).await?;
        let (auth, passkeys) = (&this.services.auth, this.services.passkeys());
        let signature = SignedOnce::default();
        let attempt = || async {
            // First, so that a repeat which has waited finds the card decided.
            let check = this.admit_check(Some(id)).await?;
            let confirmed =
                Confirmed::verify(auth, &passkeys, &this.proof, id, confirmation, &signature);
            if let Some(confirmed) = confirmed.await? {
                confirm::begin(&this.services, confirmed, Vec::new(), check).await?;
            }
            Ok(())
        };
        let confirmed = auth.retrying(attempt, Error::refusal_code).await;
        let is_settled = |card: &StoredCard| card.status != CardStatus::AwaitingConfirmation;
        this.forgive_repeat(id, confirmed, is_settled).await?;
        this.card(id).await
    }

    /// What was `answered`, unless it met a used challenge and the card `id` soon `is_settled`. The
    /// two halves of a double click may reach two replicas, and neither sees the other's check.
    pub(crate) async fn forgive_repeat(
        &self,
        id: &str,
        answered: Result<(), Error>,
        is_settled: impl Fn(&StoredCard) -> bool,
    ) -> Result<(), Error> {
        if Error::refusal_code(&answered) == Some(Code::ChallengeUsed) {
            for _ in 0..REPEAT_LOOKS {
                if is_settled(&self.find_anyones(id).await?.1) {
                    return Ok(());
                }
                tokio::time::sleep(REPEAT_PAUSE).await;
            }
        }
        answered
    }

    /// Rejects the card `id` permanently, as its person or as an approver. A card that is not pending
    /// is returned unchanged.
    pub async fn reject(&self, id: &str) -> Result<Card, Error> {
        let this = &self.for_card(id).await?;
        let (holder, card) = match this.find(id).await {
            Err(Error::NotFound) => return Box::pin(this.reject_others(id)).await,
            found => found?,
        };
        this.services.store.cards().reject(&card, holder.entry(Event::Reject)).await?;
        this.card(id).await
    }

    /// Creates a browser session token.
    #[doc(hidden)]
    pub async fn sign_in(&self) -> Result<SecretString, Error> {
        Ok(self.services.store.people().sign_in(&self.holder().await?).await?)
    }

    /// Room for the body of one of their requests.
    #[doc(hidden)]
    pub fn body_room(&self) -> BodyRoom<'_> {
        self.services.admission.body_room(self.proof.person())
    }

    pub(crate) async fn admit_check(&self, card: Option<&str>) -> Result<Check, Error> {
        Ok(self.services.admission.admit_check(self.proof.person(), card).await?)
    }

    pub(crate) async fn holder(&self) -> Result<Holder, Error> {
        self.proof.holder(&self.services.auth).await
    }

    pub(crate) async fn find(&self, id: &str) -> Result<(Holder, StoredCard), Error> {
        let holder = self.holder().await?;
        let card =
            self.services.store.cards().card(&holder.person, id).await?.ok_or(Error::NotFound)?;
        Ok((holder, card))
    }

    /// Their own card, or one that has awaited approval. That is shown only to an admitted approver.
    pub(super) async fn find_anyones(&self, id: &str) -> Result<(Holder, StoredCard), Error> {
        match self.find(id).await {
            Err(Error::NotFound) => Ok((self.holder().await?, self.stored(id).await?)),
            found => found,
        }
    }
}

impl std::fmt::Debug for Person {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Person").field("name", &self.name).finish_non_exhaustive()
    }
}
