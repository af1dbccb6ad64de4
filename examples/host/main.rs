//! A Rust host: it answers `search_resources` from its own wiki, adds two tools of its own,
//! checks every call, and keeps its model within a budget.
//!
//! ```sh
//! countersign demo --serve    # prints the shop's address
//! SHOP_URL=http://127.0.0.1:… cargo run --example host
//! ```

use std::error::Error;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use countersign_gateway::application::{Input, Kind};
use countersign_gateway::conversation::{
    Authoriser, ConversationTool, Denial, HostTool, Invocation, Provided, Provider,
};
use countersign_gateway::{ActionKind, Config, Gateway, ToolCall};
use secrecy::ExposeSecret;
use serde_json::{Value, json};

/// Stands where a call to the team's search service would.
struct Wiki;

#[async_trait]
impl Provider for Wiki {
    async fn call(&self, invocation: &Invocation) -> Provided {
        let pages = [("harbour", "Refunds take five days."), ("summit", "Refunds take two days.")];
        let query = invocation.arguments["query"].as_str().unwrap_or_default().to_lowercase();
        // The tenant comes from the credential, so no argument can reach another's pages.
        let hits = pages.iter().filter(|(tenant, text)| {
            invocation.tenant.as_deref() == Some(tenant) && text.to_lowercase().contains(&query)
        });
        Provided::Answer(json!({"rows": hits.map(|(_, text)| text).collect::<Vec<_>>()}))
    }
}

/// The model's notes on its task. Nobody else reads them, so they need no card.
#[derive(Default)]
struct Notes(Mutex<Vec<Value>>);

#[async_trait]
impl Provider for Notes {
    async fn call(&self, invocation: &Invocation) -> Provided {
        let mut notes = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        notes.push(invocation.arguments["text"].clone());
        Provided::Answer(json!({"notes": notes.len()}))
    }
}

/// Stands where a mail service would. It is called only once the person has confirmed a card.
#[derive(Default)]
struct Outbox(Mutex<Vec<Value>>);

#[async_trait]
impl Provider for Outbox {
    async fn call(&self, invocation: &Invocation) -> Provided {
        let mut sent = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        sent.push(invocation.arguments["text"].clone());
        Provided::Answer(json!({"sent": sent.len()}))
    }
}

/// Every call must belong to one of the host's tasks.
struct WithinATask;

#[async_trait]
impl Authoriser for WithinATask {
    async fn authorise(&self, invocation: &Invocation) -> Result<(), Denial> {
        invocation.task.as_ref().map(drop).ok_or_else(|| "the call names no task".into())
    }
}

/// Plays one turn against the gateway that `config` describes, and gives what a model would read.
pub async fn converse(config: &Path, state: &Path) -> Result<Vec<String>, Box<dyn Error>> {
    let write = |name: &str, description: &str| {
        let inputs = vec![Input::new("text", Kind::TEXT).required()];
        HostTool::new(name, description, ActionKind::Write, inputs)
    };
    let note = write("leave_note", "Keeps a note for later.").changes_only_the_conversation();
    let gateway = Gateway::builder(Config::load(config)?)
        .state(state)
        .provider(ConversationTool::SearchResources, Arc::new(Wiki))
        .tool(note, Arc::new(Notes::default()))
        .tool(write("send_reply", "Mails the customer."), Arc::new(Outbox::default()))
        .authoriser(Arc::new(WithinATask))
        .open()
        .await?;
    let tokens = gateway.add_person("support", "shop-token-of-support".into()).await?;
    let assistant = gateway.assistant(tokens.assistant.expose_secret()).await?;

    assistant.report_turn().await?;
    let reservation = assistant.reserve(5_000).await?;
    // A model would be called here, with `assistant.tools()`. These are the calls that it made.
    let made = [
        ("search_resources", json!({"query": "refunds"})),
        ("leave_note", json!({"text": "Asked about a refund."})),
        ("send_reply", json!({"text": "Refunds take five days."})),
        ("ask_user", json!({"question": "Which order?"})),
        ("list_orders", json!({})),
    ];
    assistant.settle(&reservation, 1_200).await?;

    let in_task = |(tool, arguments): (&str, Value)| {
        let mut call = ToolCall::new(tool, arguments);
        call.task = Some("ticket-81".into());
        call
    };
    let batch = assistant.batch(made.map(in_task).into(), None).await?;
    let mut results: Vec<_> = batch.calls.into_iter().map(|call| call.result).collect();
    results.push(assistant.call("list_orders", json!({})).await);

    // The person would read each card on its page. Their token is one that no model ever holds.
    let person = gateway.person(tokens.person.expose_secret()).await?;
    for card in person.cards().await? {
        person.confirm(&card.id, &card.digest.to_string()).await?;
        while !person.card(&card.id).await?.status.is_final() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        results.push(assistant.invoke(in_task(("get_run_status", json!({"card": card.id})))).await);
    }
    gateway.shutdown().await;
    Ok(results.iter().map(|result| result.text()).collect())
}

#[cfg(not(test))]
#[tokio::main]
async fn main() -> Result<(), Box<dyn Error>> {
    let config = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/host/countersign.toml");
    let state = tempfile::tempdir()?;
    for result in converse(&config, state.path()).await? {
        println!("{result}\n");
    }
    Ok(())
}
