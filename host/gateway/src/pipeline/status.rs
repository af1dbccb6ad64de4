//! `get_run_status`: it reports, and moves nothing on.

use std::collections::BTreeMap;

use countersign_core::action::GET_RUN_STATUS;
use countersign_core::refusal::Refusal;
use countersign_core::result::{Head, ToolResult};
use serde_json::{Map, Value, json};

use super::processes::only_argument;
use super::turn::{Turn, not_found};
use crate::store::Entry;

impl Turn<'_> {
    pub(super) async fn get_run_status(
        &self,
        given: &Map<String, Value>,
        entry: &mut Entry,
    ) -> Result<ToolResult, Refusal> {
        let id = only_argument("card", given)?;
        let stored =
            self.gateway.store.card(&self.holder.person, id).await?.ok_or_else(not_found)?;
        *entry = stored.about(entry.clone());
        let card = self.gateway.present(stored).await?;

        let mut receipts = BTreeMap::<&str, usize>::new();
        for outcome in &card.records {
            *receipts.entry(outcome.receipt.as_str()).or_default() += 1;
        }
        let members = [
            ("process", json!(card.shown.label)),
            ("proposed_at", json!(card.created_at)),
            ("expires_at", json!(card.decided_at.is_none().then_some(card.expires_at))),
            ("decided_at", json!(card.decided_at)),
            ("refusal", json!(card.refusal)),
            ("receipts", json!(receipts)),
            ("records", json!(card.records)),
        ];
        let data =
            members.into_iter().filter(|(_, it)| !it.is_null()).map(|(key, it)| (key.into(), it));
        let head =
            Head { status: card.status.as_str(), card: Some(&card.id), url: Some(&card.url) };
        Ok(self.answer_list(GET_RUN_STATUS, &head, data.collect(), "records").0)
    }
}
