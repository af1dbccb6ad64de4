//! What a card's person, their assistant and an approver are told of its approval.

use countersign_core::card::{Approval, ApproverAnswer, CardStatus};
use countersign_store::{StoreError, StoredAnswer, StoredCard};

use crate::pipeline::services::Services;

const NOBODY: &str = "Nobody whom the gateway knows could approve this card: it takes another person \
    who has the role, and who may see all that the card shows. It expires unless such a person answers.";

/// `None` if `card` needs nothing but its person's confirmation.
pub(crate) async fn of(
    services: &Services,
    card: &StoredCard,
) -> Result<Option<Approval>, StoreError> {
    let Some(request) = &card.approval else { return Ok(beforehand(card)) };
    let mut approval = Approval::of(&request.needs);
    (approval.confirmed_at, approval.starts_job) = (Some(request.confirmed.at), request.starts_job);
    for answer in &request.approvals {
        approval.approved_by.push(named(services, answer).await?);
    }
    if let Some(answer) = &request.rejection {
        approval.rejected_by = Some(named(services, answer).await?);
    }
    if card.status != CardStatus::AwaitingApproval {
        return Ok(Some(approval));
    }
    let mut unfilled = request.missing();
    approval.waiting_for = Vec::from_iter(unfilled.clone());
    for possible in &request.possible {
        if !possible.roles.is_disjoint(&unfilled)
            && stored_name(services, &possible.person).await?.is_some()
        {
            unfilled = &unfilled - &possible.roles;
        }
    }
    if request.is_complete && !unfilled.is_empty() {
        (approval.no_approver_for, approval.message) = (Vec::from_iter(unfilled), Some(NOBODY));
    }
    Ok(Some(approval))
}

/// What `card` will need, while it waits for its person.
pub(crate) fn beforehand(card: &StoredCard) -> Option<Approval> {
    let needs = card.proposal.needs();
    (card.status == CardStatus::AwaitingConfirmation && !needs.is_empty())
        .then(|| Approval::of(&needs))
}

/// What the model should tell its person about a card with this `status` and `approval`.
pub(crate) fn next_step(status: CardStatus, approval: Option<&Approval>) -> Option<&'static str> {
    let approval = approval?;
    Some(match status {
        CardStatus::AwaitingConfirmation if approval.roles.is_empty() => {
            "The person must confirm this card with a passkey."
        }
        CardStatus::AwaitingConfirmation => {
            "Once the person has confirmed this card, someone else must approve it, as `approval` says. Tell the person."
        }
        CardStatus::AwaitingApproval if approval.message.is_some() => {
            "The person has confirmed, but nobody was found who could approve. Nothing was sent. Tell the person."
        }
        CardStatus::AwaitingApproval => {
            "The person has confirmed. Nothing is sent until someone else approves, which may take hours."
        }
        _ => return None,
    })
}

/// What `person` is called, or their id if they are not in the store.
pub(crate) async fn name_of(services: &Services, person: &str) -> Result<String, StoreError> {
    Ok(stored_name(services, person).await?.unwrap_or_else(|| person.into()))
}

async fn stored_name(services: &Services, person: &str) -> Result<Option<String>, StoreError> {
    Ok(services.store.people().holder_with_id(person, "").await?.map(|holder| holder.name))
}

async fn named(services: &Services, answer: &StoredAnswer) -> Result<ApproverAnswer, StoreError> {
    let name = name_of(services, &answer.by.person).await?;
    Ok(ApproverAnswer::new(name, Vec::from_iter(answer.roles.clone()), answer.by.at))
}
