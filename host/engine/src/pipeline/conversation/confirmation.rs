//! `request_confirmation`: checks the model's description of a card against the card. Runs nothing.

use countersign_core::arguments::Arguments;
use countersign_core::card::{CardStatus, PendingEffects};
use countersign_core::conversation::{Operation, Wait};
use countersign_core::refusal::{Code, Refusal};
use countersign_core::result::ToolResult;
use countersign_store::{Entry, StoredCard};
use serde_json::json;

use crate::pipeline::context::CallContext;
use crate::pipeline::conversation::arguments::text;
use crate::pipeline::refusals::{drift, moved_on};
use crate::pipeline::{announce, select};

pub(crate) async fn request_confirmation(
    cx: &CallContext<'_>,
    tool: &str,
    arguments: &Arguments,
    entry: &mut Entry,
) -> Result<ToolResult, Refusal> {
    let card = card_as_claimed(cx, arguments).await?;
    *entry = card.about(entry.clone());
    let mut head = json!({"status": "", "card": card.id, "url": cx.services.card_url(&card.id)});
    head["status"] = match card.status {
        CardStatus::AwaitingConfirmation => {
            head["wait"] = json!(Wait::Confirmation);
            Wait::Confirmation.status()
        }
        CardStatus::AwaitingApproval
        | CardStatus::Rejected
        | CardStatus::Withdrawn
        | CardStatus::Expired => card.status.as_str(),
        // The outcome is reported by the receipts, not here.
        _ => "confirmed",
    }
    .into();
    let data = json!({"process": card.proposal.shown().label, "decided_at": card.decided_at});
    Ok(ToolResult::answer(tool, &head, data, cx.redactor))
}

/// The card that `arguments` name, if they describe it correctly and it is not out of date.
pub(crate) async fn card_as_claimed(
    cx: &CallContext<'_>,
    arguments: &Arguments,
) -> Result<StoredCard, Refusal> {
    let (store, person) = (&cx.services.store, &cx.holder.person);
    let id = text(arguments, "operation").unwrap_or_default();
    let card = cx.card(id).await?;
    announce::operation(cx, &card).admit(&Operation::claimed(arguments)?)?;
    if let Some(refusal) = &card.refusal {
        let message = "The person confirmed it, but it failed its final check. Nothing was sent.";
        return Err(Refusal::new(Code::Changed, message).with("refusal", refusal));
    }
    // A card for a host's tool has no run and no records that could have changed.
    if card.status == CardStatus::AwaitingConfirmation && card.proposal.host_call.is_none() {
        if let Some(continues) = &card.proposal.continues {
            let run = store.cards().run(person, &continues.run).await?;
            run.filter(|run| run.version == continues.version).ok_or_else(moved_on)?;
        }
        let mut earlier = PendingEffects::default();
        for part in Vec::from_iter(card.proposal.parts()) {
            let (process, _) = cx.processes().runnable(&part.change.shown.process)?;
            let (_, drifted) = select::read_again(cx, process, &part, &earlier).await?;
            if !drifted.is_empty() {
                return Err(drift(&drifted));
            }
            earlier.add(part.change.entity(), &part.change.steps);
        }
    }
    Ok(card)
}
