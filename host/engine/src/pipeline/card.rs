//! A card, as its person sees it.

use countersign_core::card::{CardStatus, Conclusion, Outcome, Shown, Wait};
use countersign_core::digest::Digest;
use countersign_core::refusal::Refusal;
use countersign_store::{StoreError, StoredCard};
use jiff::Timestamp;
use serde::Serialize;

use crate::pipeline::progress::{RunStatus, conclusion};
use crate::pipeline::services::Services;

/// A proposed change, and what has become of it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Card {
    /// Its id.
    pub id: String,
    /// The URL of its page. The link carries no credential.
    pub url: String,
    /// Its status.
    pub status: CardStatus,
    /// What it is waiting for, while it is running.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waits_for: Option<Wait>,
    /// The overall result, once it is finished.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub conclusion: Option<Conclusion>,
    /// The digest of its id and of all that it shows. A confirmation must supply it.
    pub digest: Digest,
    /// The label of the assistant that proposed it.
    pub assistant: String,
    /// Whether the person asked for it themselves, within the rights of that assistant.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub by_person: bool,
    /// When it was proposed.
    pub created_at: Timestamp,
    /// When it can no longer be confirmed.
    pub expires_at: Timestamp,
    /// When its person answered.
    pub decided_at: Option<Timestamp>,
    /// What would change.
    pub shown: Shown,
    /// Whether doing it twice is the same as doing it once.
    pub repeatable: bool,
    /// Why its status is `refused`.
    pub refusal: Option<Refusal>,
    /// What became of each record, those that went wrong first. Empty while it is pending.
    pub records: Vec<Outcome>,
    /// The current status of its run, if it is a step of one and has been sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<RunStatus>,
}

pub(crate) async fn present(
    services: &Services,
    card: StoredCard,
    run: Option<RunStatus>,
) -> Result<Card, StoreError> {
    let mut records = services.store.cards().outcomes(&card).await?;
    records.sort_by_key(|outcome| outcome.concern());
    let repeatable = card.proposal.changes().all(|change| change.repeatable);
    Ok(Card {
        url: services.card_url(&card.id),
        digest: card.digest(),
        shown: card.proposal.shown().into_owned(),
        repeatable,
        waits_for: waits_for(services, &card).await?,
        id: card.id,
        status: card.status,
        conclusion: conclusion(card.status, &records, run.as_ref()),
        by_person: card.proposal.by_person,
        assistant: card.proposal.assistant.label,
        created_at: card.created_at,
        expires_at: card.expires_at,
        decided_at: card.decided_at,
        refusal: card.refusal,
        records,
        run,
    })
}

pub(crate) async fn waits_for(
    services: &Services,
    card: &StoredCard,
) -> Result<Option<Wait>, StoreError> {
    match card.status {
        CardStatus::Running => services.store.cards().waits_for(&card.id).await,
        _ => Ok(None),
    }
}
