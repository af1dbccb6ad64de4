//! Finds the application that a call is for, where a gateway has several.
//!
//! Routing grants nothing. The application that gets a call checks all of it, and refuses any name,
//! card or cursor that is not its own. The gateway's own services answer what is for none.

use std::sync::Arc;

use countersign_core::action::{
    DESCRIBE_PROCESS, GET_RUN_STATUS, LIST_PROCESSES, OWN_TOOLS, READ_MORE, RUN_PROCESS,
    WITHDRAW_CARD,
};
use countersign_core::result::ToolResult;
use countersign_core::scope;
use serde_json::{Map, Value};

use crate::api::assistant::Assistant;
use crate::conversation::ConversationTool;
use crate::pipeline::select::argument;
use crate::pipeline::services::Services;
use crate::tool::ToolCall;

/// What in a call's arguments shows its application.
enum Clue {
    /// A process's name or a cursor, which begins with the application's name.
    Name(String),
    Card(String),
}

impl Assistant {
    pub(super) async fn route(&self, mut call: ToolCall) -> ToolResult {
        if call.tool == LIST_PROCESSES {
            return self.processes_of_all(call).await;
        }
        if let Some((services, local)) = self.owner_of_tool(&call.tool) {
            let (local, within) = (local.to_owned(), self.within(services));
            let name = std::mem::replace(&mut call.tool, local.clone());
            return match local == scope::CONNECT {
                true => within.try_again(&name).await,
                false => within.invoke_here(call).await.renamed(&local, &name),
            };
        }
        let services = match call.arguments.as_object().and_then(|it| self.clue(&call.tool, it)) {
            Some(Clue::Name(name)) => self.owner_of_name(name.trim()),
            Some(Clue::Card(id)) => self.owner_of_card(&id).await,
            None => None,
        };
        self.within(services.unwrap_or(&self.services)).invoke_here(call).await
    }

    /// The application that has a tool of its own by this `name`, and what it calls that tool.
    fn owner_of_tool<'a>(&self, name: &'a str) -> Option<(&Arc<Services>, &'a str)> {
        let is_common =
            |it| OWN_TOOLS.contains(&it) || self.services.mounts.by_name.contains_key(it);
        let (application, local) = scope::split(name).filter(|it| !is_common(it.1))?;
        Some((self.applications.named(application).filter(|_| !is_common(name))?, local))
    }

    fn owner_of_name(&self, name: &str) -> Option<&Arc<Services>> {
        self.applications.named(scope::split(name)?.0)
    }

    /// If the card cannot be read, the call meets the same failure, and reports it.
    async fn owner_of_card(&self, id: &str) -> Option<&Arc<Services>> {
        let card = self.services.store.cards().card(self.proof.person(), id).await.ok()??;
        self.applications.of(&card.proposal.scope)
    }

    fn clue(&self, tool: &str, given: &Map<String, Value>) -> Option<Clue> {
        let text = |key| Some(given.get(key)?.as_str().filter(|it| !it.is_empty())?.to_owned());
        let confirmation = self.services.mounts.of(ConversationTool::RequestConfirmation);
        match tool {
            READ_MORE => text("cursor").map(Clue::Name),
            DESCRIBE_PROCESS => text("process").map(Clue::Name),
            GET_RUN_STATUS | WITHDRAW_CARD => text("card").map(Clue::Card),
            RUN_PROCESS => match (argument(given, "changes"), text("undo").or(text("run"))) {
                (Some(changes), _) => Some(Clue::Name(changes[0]["process"].as_str()?.into())),
                (None, Some(card)) => Some(Clue::Card(card)),
                (None, None) => text("process").map(Clue::Name),
            },
            _ if confirmation?.tool.name == tool => text("operation").map(Clue::Card),
            _ => None,
        }
    }
}
