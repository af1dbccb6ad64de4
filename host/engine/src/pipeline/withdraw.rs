//! `withdraw_card`: the assistant takes back a card that is still pending.

use countersign_core::action::WITHDRAW_CARD;
use countersign_core::refusal::{Code, Refusal};
use countersign_core::result::{Head, ToolResult};
use countersign_store::{Entry, Event, StoredCard};
use serde_json::{Map, Value, json};

use crate::pipeline::context::CallContext;
use crate::pipeline::processes::only_argument;

pub(crate) async fn withdraw_card(
    cx: &CallContext<'_>,
    given: &Map<String, Value>,
    entry: &mut Entry,
) -> Result<ToolResult, Refusal> {
    let card = own_card(cx, only_argument("card", given)?).await?;
    *entry = card.about(entry.clone());
    let status = cx.services.store.cards().withdraw(&card, cx.entry(Event::Withdraw)).await?;
    if status.has_run() {
        return Err(too_late());
    }
    let url = cx.services.card_url(&card.id);
    let head = Head { status: status.as_str(), card: Some(&card.id), url: Some(&url), ..Head::OK };
    let data = json!({"process": card.proposal.shown().label});
    Ok(ToolResult::answer(WITHDRAW_CARD, &head, data, cx.redactor))
}

/// The card `id`, if this assistant proposed it.
pub(crate) async fn own_card(cx: &CallContext<'_>, id: &str) -> Result<StoredCard, Refusal> {
    let card = cx.card(id).await?;
    if card.proposal.by_person {
        let message = "The person asked for that card themselves. Only they can reject it.";
        return Err(Refusal::new(Code::NotAuthorised, message));
    }
    if card.proposal.assistant.label != cx.assistant.label {
        let message =
            "Another of the person's assistants proposed that card. The person can reject it.";
        return Err(Refusal::new(Code::NotAuthorised, message));
    }
    Ok(card)
}

pub(crate) fn too_late() -> Refusal {
    let message = "The person has already confirmed that card, so it was not withdrawn, and no new \
                   card was made. Call get_run_status.";
    Refusal::new(Code::Changed, message)
}
