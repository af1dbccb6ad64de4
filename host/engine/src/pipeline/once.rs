//! A repeated write is applied once, and each repeat is told what the first came to.

use std::time::Duration;

use countersign_core::refusal::{Code, Refusal};
use countersign_core::result::ToolResult;
use countersign_store::{Entry, Precedence, Remembered, Repeat};
use serde_json::{Map, Value, json};
use tokio::time::{Instant, sleep};

use super::call::Checked;
use super::turn::{Turn, not_found};
use super::{Shared, ToolCall};

/// For how long a caller's key is known.
pub(super) const KEY_LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);

const ASK_AGAIN_AFTER: Duration = Duration::from_millis(50);

impl Shared {
    /// What an earlier call came to, waiting for it if need be. `None` makes this one the first.
    pub(super) async fn earlier(&self, repeat: &Repeat) -> Result<Option<Remembered>, Refusal> {
        let out_of_patience = Instant::now() + self.settings.limits.reply_time();
        loop {
            match self.store.begin_once(repeat).await? {
                Precedence::First => return Ok(None),
                Precedence::Done(outcome) => return Ok(Some(outcome)),
                Precedence::KeyReused => return Err(key_reused()),
                Precedence::Begun if Instant::now() >= out_of_patience => return Err(unknown()),
                Precedence::Begun => sleep(ASK_AGAIN_AFTER).await,
            }
        }
    }
}

impl Turn<'_> {
    pub(super) fn repeat(&self, call: &ToolCall, given: &Map<String, Value>) -> Repeat {
        let unkeyed = self.gateway.settings.limits.card_lifetime();
        let lifetime = if call.key.is_some() { KEY_LIFETIME } else { unkeyed };
        let request = json!([call.tool, given]);
        self.gateway.store.repeat(self.holder, call.key.as_deref(), &request, lifetime)
    }

    pub(super) async fn once(
        &self,
        repeat: &Repeat,
        checked: Checked<'_>,
        call: &ToolCall,
        given: Map<String, Value>,
        entry: &mut Entry,
    ) -> Result<ToolResult, Refusal> {
        let store = &self.gateway.store;
        match self.gateway.earlier(repeat).await? {
            None => {}
            Some(Remembered::Result(result)) => {
                entry.repeated = true;
                return Ok(result.into());
            }
            Some(Remembered::Card(id)) => {
                entry.repeated = true;
                let card = store.card(&self.holder.person, &id).await?.ok_or_else(not_found)?;
                return self.announce_again(&card, entry).await;
            }
            Some(Remembered::Batch(_)) => return Err(key_reused()),
        }
        let answer = self.pay_and_make(checked, call, given, entry).await;
        let kept = |refusal| ToolResult::refusal(&call.tool, refusal, self.redactor).to_kept();
        let outcome = match &answer {
            // A proposal changes nothing, so one that failed can always be made again.
            _ if self.makes_a_card(&call.tool) => {
                entry.card.clone().filter(|_| answer.is_ok()).map(Remembered::Card)
            }
            Ok(result) => Some(Remembered::Result(result.to_kept())),
            Err(refusal) => match refusal.code {
                Code::OutcomeUnknown | Code::ProviderFault => {
                    Some(Remembered::Result(kept(refusal.clone())))
                }
                Code::StoreUnavailable => Some(Remembered::Result(kept(unknown()))),
                _ => None,
            },
        };
        store.end_once(repeat, outcome.as_ref()).await?;
        answer
    }
}

pub(super) fn key_reused() -> Refusal {
    Refusal::new(Code::KeyReused, "That idempotency key was used for another call.")
}

pub(super) fn unknown() -> Refusal {
    Refusal::new(
        Code::OutcomeUnknown,
        "It is not known whether this took effect. It will not be tried again. Do not report it \
         as done, or as failed.",
    )
}
