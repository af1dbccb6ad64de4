//! `request_confirmation`: it holds a model to a card's facts, and runs nothing.

use countersign_core::arguments::Arguments;
use countersign_core::card::CardStatus;
use countersign_core::conversation::{Operation, Wait};
use countersign_core::refusal::{Code, Refusal};
use countersign_core::result::ToolResult;
use countersign_store::{Entry, StoredCard};
use serde_json::json;

use super::text;
use crate::pipeline::confirm::drift;
use crate::pipeline::resume::moved_on;
use crate::pipeline::turn::{Turn, not_found};

impl Turn<'_> {
    pub(super) async fn request_confirmation(
        &self,
        tool: &str,
        arguments: &Arguments,
        entry: &mut Entry,
    ) -> Result<ToolResult, Refusal> {
        let card = self.card_as_claimed(arguments).await?;
        *entry = card.about(entry.clone());
        let mut head =
            json!({"status": "", "card": card.id, "url": self.gateway.card_url(&card.id)});
        head["status"] = match card.status {
            CardStatus::AwaitingConfirmation => {
                head["wait"] = json!(Wait::Confirmation);
                Wait::Confirmation.status()
            }
            CardStatus::Rejected | CardStatus::Expired => card.status.as_str(),
            // What came of it is for the receipts to say.
            _ => "confirmed",
        }
        .into();
        let data = json!({"process": card.proposal.shown.label, "decided_at": card.decided_at});
        Ok(ToolResult::answer(tool, &head, data, self.redactor))
    }

    /// The card that `arguments` name, if it is as they say and has not been overtaken.
    pub(super) async fn card_as_claimed(
        &self,
        arguments: &Arguments,
    ) -> Result<StoredCard, Refusal> {
        let (store, person) = (&self.gateway.store, &self.holder.person);
        let id = text(arguments, "operation").unwrap_or_default();
        let card = store.card(person, id).await?.ok_or_else(not_found)?;
        self.operation(&card).admit(&Operation::claimed(arguments)?)?;
        if let Some(refusal) = &card.refusal {
            let message =
                "The person confirmed it, but it failed its final check. Nothing was sent.";
            return Err(Refusal::new(Code::Changed, message).with("refusal", refusal));
        }
        // A card of a host's tool has no run and no records that could have moved on.
        if card.status == CardStatus::AwaitingConfirmation && card.proposal.host_call.is_none() {
            if let Some(continues) = &card.proposal.continues {
                let run = store.run(person, &continues.run).await?;
                run.filter(|run| run.version == continues.version).ok_or_else(moved_on)?;
            }
            let (process, _) = self.runnable(&card.proposal.shown.process)?;
            let (_, drifted) = self.read_again(process, &card.proposal).await?;
            if !drifted.is_empty() {
                return Err(drift(&drifted));
            }
        }
        Ok(card)
    }

    /// A version is keyed, since a watched field need not be one that the assistant may see.
    pub(crate) fn operation(&self, card: &StoredCard) -> Operation {
        let version = |pin| format!("{:.12}", self.gateway.store.tag(&json!([card.id, pin])));
        Operation::of(&card.proposal.shown, card.proposal.pins.iter().map(version))
    }
}
