//! A card, as its person or an approver sees it.

use countersign_core::card::{
    Approval, CanLeaveOut, CardStatus, Conclusion, LeftOut, Outcome, Receipt, Shown, Wait,
};
use countersign_core::digest::Digest;
use countersign_core::refusal::{Code, Refusal};
use countersign_store::{StoreError, StoredCard};
use jiff::Timestamp;
use serde::Serialize;

use crate::pipeline::approval::view;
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
    /// The name of its application, where the gateway has several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub application: Option<String>,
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
    /// When it can no longer be confirmed or, once it awaits approval, approved.
    pub expires_at: Timestamp,
    /// When it was last answered.
    pub decided_at: Option<Timestamp>,
    /// What would change.
    pub shown: Shown,
    /// What it needs besides its person's confirmation, and who has approved or rejected it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval: Option<Approval>,
    /// What can be left out of each change, while it awaits its confirmation.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub can_leave_out: Vec<CanLeaveOut>,
    /// What its person left out, and what went with it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<LeftOut>,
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
        application: services.name_of(&card.proposal.scope),
        digest: card.digest(),
        shown: card.proposal.shown().into_owned(),
        can_leave_out: match card.status {
            CardStatus::AwaitingConfirmation => card.can_leave_out(),
            _ => Vec::new(),
        },
        left_out: card.left_out(),
        repeatable,
        waits_for: waits_for(services, &card).await?,
        approval: view::of(services, &card).await?,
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

/// `card` for an approver. What the application answered, and why a check failed, was worded under
/// the person's own whitelist, so it is withheld. So is all that the person left out.
/// `is_awaited` says that the card waits for one of their roles.
pub(crate) async fn present_to_approver(
    services: &Services,
    stored: StoredCard,
    is_awaited: bool,
) -> Result<Card, StoreError> {
    let asker = view::name_of(services, &stored.person).await?;
    let run = match stored.status.has_run() {
        true => services.store.cards().run(&stored.person, stored.run()).await?,
        false => None,
    };
    let run = run.map(|run| RunStatus::new(&run, &[], &Default::default()));
    let mut card = present(services, stored.clone(), run).await?;
    if stored.is_narrowed() {
        (card.shown, card.left_out) = (stored.remaining().shown().into_owned(), Vec::new());
        card.records.retain(|outcome| !outcome.is_left_out());
        card.records
            .iter_mut()
            .for_each(|it| it.change = it.change.and_then(|it| stored.renumbered(it)));
    }
    (card.run, card.shown.undoes) = (None, None);
    let approval = card.approval.get_or_insert_default();
    (approval.requested_by, approval.waits_for_you) = (Some(asker), is_awaited);
    let message = |code| match code {
        Code::Changed => {
            "A record, or something else that the card depends on, changed after it was made. \
             The person who asked is told what."
        }
        _ => "It did not pass its final check. The person who asked is told why.",
    };
    card.refusal = card.refusal.map(|it| Refusal::new(it.code, message(it.code)));
    for outcome in &mut card.records {
        (outcome.cause, outcome.result) = (None, None);
        match &mut outcome.receipt {
            Receipt::Accepted { created } => *created = None,
            Receipt::Refused { message } | Receipt::Unknown { message } => {
                *message = Default::default()
            }
            Receipt::NotSent { .. } => {}
        }
        if card.shown.records.iter().all(|it| it.id != outcome.id) {
            (outcome.id, outcome.url) = ("new".into(), None);
        }
    }
    Ok(card)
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
