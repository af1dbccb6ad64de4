//! The cards that a person can ask for themselves: an undo, and the next card of a run.
//!
//! Each is a call of `run_process` within the rights of the assistant that proposed the earlier card,
//! under the policies now in force. So it gives an ordinary card, and changes nothing.

use std::time::Duration;

use countersign_core::action::RUN_PROCESS;
use countersign_core::refusal::{Code, Refusal};
use countersign_store::{Entry, Event, Holder, StoredCard, Token};
use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::Error;
use crate::api::person::Person;
use crate::pipeline::card::Card;
use crate::pipeline::context::CallContext;
use crate::pipeline::refusals::{connector_fault, unknown_tool, writes_stopped};
use crate::pipeline::{audited, call, undo};
use crate::tool::ToolCall;

/// How long an action's page waits to learn whether it can be undone.
const TRIAL_TIME: Duration = Duration::from_secs(5);

const NOT_OVER: &str = "That card is not over, so there is nothing to undo yet.";

/// Whether an undo would give a card now.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct UndoOffer {
    /// Whether any of the action can be undone.
    pub can_undo: bool,
    /// Why not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

impl Person {
    /// Proposes the reverse of what their card `id` changed. The new card waits for confirmation.
    pub async fn undo(&self, id: &str) -> Result<Card, Error> {
        if !self.find(id).await?.1.status.is_final() {
            return Err(Refusal::new(Code::InvalidValue, NOT_OVER).into());
        }
        self.follow_up(id, json!({"undo": id})).await
    }

    /// Tries [`Person::undo`] with fresh reads, and makes no card. Fails if it cannot tell in time.
    pub async fn undo_offer(&self, id: &str) -> Result<UndoOffer, Error> {
        let this = &self.for_card(id).await?;
        let (services, (holder, card)) = (&this.services, this.find(id).await?);
        if !card.status.is_final() {
            return Ok(UndoOffer { can_undo: false, reason: Some(NOT_OVER.into()) });
        }
        let holder = as_proposer(holder, &card);
        let (redactor, call) =
            (services.redactor(&holder).await?, run_process(json!({"undo": id})));
        let trial = Box::pin(async {
            if services.store.switches().are_writes_stopped().await? {
                return Err(writes_stopped());
            }
            let cx = CallContext::for_call(services, &holder, &redactor).await?;
            if !cx.tools().in_profile(RUN_PROCESS) {
                return Err(unknown_tool());
            }
            undo::reverse_of(&cx, &call, id, &Map::new()).await.map(drop)
        });
        let tried = tokio::time::timeout(TRIAL_TIME, audited::unlogged(services, &holder, trial));
        let late =
            |_| Refusal::new(Code::ApplicationUnavailable, "The records were not read in time.");
        match tried.await.map_err(late)? {
            Ok(()) => Ok(UndoOffer { can_undo: true, reason: None }),
            Err(it) if it.is_transient() || UNDECIDED.contains(&it.code) => Err(it.into()),
            Err(it) => {
                Ok(UndoOffer { can_undo: false, reason: Some(for_person(it).message.into()) })
            }
        }
    }

    /// The card that takes the halted run of their card `id` past its screen: the one that is open
    /// already, or else a new one with the screen's defaults.
    pub async fn next_card(&self, id: &str) -> Result<Card, Error> {
        let (holder, card) = self.find(id).await?;
        let in_run = self.services.store.cards().listed_in_run(&holder.person, card.run()).await?;
        match in_run.iter().find(|it| !it.status.is_final()) {
            Some(open) => self.card(&open.id).await,
            None => self.follow_up(id, json!({"run": id})).await,
        }
    }

    async fn follow_up(&self, id: &str, arguments: Value) -> Result<Card, Error> {
        let this = &self.for_card(id).await?;
        let attempt = || async {
            let (holder, card) = this.find(id).await?;
            let (services, holder) = (this.services.clone(), as_proposer(holder, &card));
            let call = run_process(arguments.clone());
            // Spawned, so that the call is logged even if the browser hangs up.
            let proposed =
                this.services.runs.spawn(countersign_http::trace::carried(Box::pin(async move {
                    let redactor = services.redactor(&holder).await?;
                    let propose = async |cx: &CallContext<'_>, entry: &mut Entry| {
                        call::answer(cx, call, entry).await.map(|_| entry.card.clone())
                    };
                    audited::run(&services, &holder, &redactor, Event::Call, propose).await
                })));
            let card =
                proposed.await.map_err(|_| connector_fault("failed before it had answered"))?;
            card.map_err(for_person)?.ok_or(Error::NotFound)
        };
        this.card(&this.services.auth.retrying(attempt, Error::refusal_code).await?).await
    }
}

/// The codes that say nothing of whether an undo is possible.
const UNDECIDED: [Code; 4] =
    [Code::ApplicationUnavailable, Code::RateLimited, Code::CredentialRejected, Code::NotConnected];

/// `holder`, as policies see the assistant that proposed `card`. The log still names their own token.
fn as_proposer(holder: Holder, card: &StoredCard) -> Holder {
    let token = Token { id: holder.token.id.clone(), ..card.proposal.assistant.clone() };
    Holder { token, ..holder }
}

fn run_process(arguments: Value) -> ToolCall {
    ToolCall { by_person: true, ..ToolCall::new(RUN_PROCESS, arguments) }
}

/// Rewords a refusal that tells a model which tool to call next.
fn for_person(mut refusal: Refusal) -> Refusal {
    refusal.message = match refusal.code {
        Code::UnknownTool | Code::UnknownProcess => "This is no longer offered to your assistant.".into(),
        Code::MissingInput => "The next screen needs your input. Give it to your assistant, which will propose the card.".into(),
        Code::NoRecords => {
            let lists = ["left_out", "cannot_be_undone"].map(|key| refusal.data.get(key));
            let items = lists.into_iter().flatten().filter_map(Value::as_array).flatten();
            let mut message = refusal.message.to_string();
            // These are the gateway's own sentences.
            for reason in items.filter_map(|it| it["reason"].as_str()) {
                if !message.contains(reason) {
                    message = format!("{message} {reason}");
                }
            }
            message.into()
        }
        _ => return refusal,
    };
    refusal
}
