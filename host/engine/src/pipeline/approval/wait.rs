//! Has a confirmed card wait for its approvers, and brings their approvals up to date.

use countersign_core::card::CardStatus;
use countersign_core::policy::Requirements;

use countersign_store::{ApprovalRequest, Entry, Event, StoredCard};

use super::approvers::{has_standing, is_passing, possible_approvers};
use crate::Error;
use crate::consent::{Confirmed, Countersignature};
use crate::pipeline::identify::Freshness;
use crate::pipeline::services::Services;

/// The approvals that are stored with `card`, but for that of `except`, each with its person's facts
/// as they are now. One has lapsed if its person can no longer be identified, or has lost their standing.
pub(crate) async fn earlier_approvals(
    services: &Services,
    card: &StoredCard,
    except: &str,
) -> Result<Vec<Countersignature>, Error> {
    let mut approvals = Vec::new();
    let stored = card.approval.as_ref().map_or(&[][..], |it| &it.approvals);
    for answer in stored {
        if answer.by.person == except {
            continue;
        }
        let restored = async {
            let holder = services.store.people().signer(&answer.by).await?;
            let holder = services.auth.renewed(holder.ok_or(Error::Unauthenticated)?).await?;
            let caller = services.identify(&holder, Freshness::Fresh).await?;
            let facts = Some(caller.identity.facts).filter(|it| has_standing(it, card));
            Ok(facts.and_then(|it| Countersignature::restore(card, &holder.person, it)))
        };
        match restored.await {
            Ok(approval) => approvals.extend(approval),
            Err(error) if is_passing(&error) => return Err(error),
            Err(_) => {}
        }
    }
    Ok(approvals)
}

/// `card` with those of `approvals` that count, given what it `needs` now, if that is known.
pub(crate) fn with_approvals(
    card: &StoredCard,
    needs: Option<&Requirements>,
    approvals: &[Countersignature],
) -> StoredCard {
    let mut answered = card.clone();
    if let Some(request) = &mut answered.approval {
        let needs = needs.unwrap_or(&request.needs).clone();
        let counted = approvals.iter().filter(|it| it.counts_for(card, &needs));
        request.approvals = counted.map(|it| it.stored(&needs)).collect();
        request.needs = needs;
    }
    answered
}

/// Makes a confirmation's `entry` that of the last of `approvals`, if there is one.
pub(crate) fn entry_for(entry: Entry, approvals: &[Countersignature]) -> Entry {
    let Some(last) = approvals.last() else { return entry };
    let approvers = approvals.iter().map(|it| it.signature().person.clone()).collect();
    let credential = Some(last.signature().token.id.clone());
    Entry { event: Event::Approve, approvers, credential, assertion: last.signed(), ..entry }
}

/// Stores that the `confirmed` card, which has passed its checks, waits for the rest of what it `needs`.
pub(crate) async fn begin(
    services: &Services,
    confirmed: &Confirmed,
    needs: &Requirements,
    approvals: &[Countersignature],
    entry: Entry,
) -> Result<(), Error> {
    let mut card = with_approvals(confirmed.card(), Some(needs), approvals);
    let mut request = match card.approval.take() {
        Some(request) => request,
        None => ApprovalRequest {
            version: 0,
            confirmed: confirmed.signature(&services.auth).await?,
            starts_job: confirmed.starts_job(),
            needs: needs.clone(),
            possible: Vec::new(),
            is_complete: false,
            approvals: Vec::new(),
            rejection: None,
        },
    };
    let missing = request.missing();
    (request.possible, request.is_complete) = possible_approvers(services, &card, &missing).await?;
    card.approval = Some(request);
    let entry = Entry { outcome: Some(CardStatus::AwaitingApproval.as_str().into()), ..entry };
    let lifetime = services.settings.limits.approval_lifetime();
    if !services.store.cards().await_approval(&card, lifetime, entry.clone()).await? {
        require_accepted(services, &entry).await?;
    }
    Ok(())
}

/// Fails if whoever gave the answer in `entry` has enrolled or lost a passkey since.
pub(crate) async fn require_accepted(services: &Services, entry: &Entry) -> Result<(), Error> {
    let person = entry.actor().map_or("", String::as_str);
    Ok(services.passkeys().accept(person, entry.assertion.as_deref()).await?)
}
