//! A client of the gateway's REST routes.

use std::time::Duration;

use countersign_gateway::Tokens;
use reqwest::RequestBuilder;
use secrecy::{ExposeSecret, SecretString};
use serde::Serialize;
use serde_json::{Value, json};

use crate::{Demo, Error, Staff};

/// One of the staff, and their assistant. Each has a token of their own.
#[derive(Clone, Copy, Debug)]
pub struct Desk<'a> {
    pub(crate) demo: &'a Demo,
    pub(crate) staff: Staff,
    pub(crate) tokens: &'a Tokens,
    pub(crate) investigation: &'a SecretString,
}

/// A tool's result, taken apart.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Reply {
    /// Its first line: the gateway's own words.
    pub head: Value,
    /// What its envelope holds, or null.
    pub data: Value,
}

impl Desk<'_> {
    /// The assistant's token, which calls tools.
    pub fn assistant_token(&self) -> &str {
        self.tokens.assistant.expose_secret()
    }

    /// The token of a second assistant, which only reads and plans, on a small budget.
    pub fn investigation_token(&self) -> &str {
        self.investigation.expose_secret()
    }

    /// The person's token, which signs in to the card page.
    pub fn person_token(&self) -> &str {
        self.tokens.person.expose_secret()
    }

    /// Calls `tool`, as the assistant.
    pub async fn call(&self, tool: &str, arguments: &Value) -> Result<Reply, Error> {
        let request = self.demo.http.post(self.route(&format!("tools/{tool}"))).json(arguments);
        let result = answer(request.bearer_auth(self.assistant_token())).await?;
        Reply::parse(&result)
            .ok_or_else(|| Error::Untrue { claim: "a tool result", found: result.to_string() })
    }

    /// Reads a card, as the person.
    pub async fn card(&self, card: &str) -> Result<Value, Error> {
        let request = self.demo.http.get(self.route(&format!("cards/{card}")));
        answer(request.bearer_auth(self.person_token())).await
    }

    /// Confirms a card as it was shown, as the person, and returns once its run is over.
    pub async fn confirm(&self, card: &str) -> Result<Value, Error> {
        self.countersign(card, "confirm").await
    }

    /// Approves someone else's card as it was shown, and returns once its run is over.
    pub async fn approve(&self, card: &str) -> Result<Value, Error> {
        self.countersign(card, "approve").await
    }

    async fn countersign(&self, card: &str, verb: &str) -> Result<Value, Error> {
        let shown = json!({"digest": self.card(card).await?["digest"]});
        let request = self.card_request(card, verb).json(&shown);
        let mut state = answer(request.bearer_auth(self.person_token())).await?;
        while state["status"] == "running" {
            tokio::time::sleep(Duration::from_millis(10)).await;
            state = self.card(card).await?;
        }
        Ok(state)
    }

    /// The request to confirm or approve `card`, as yet without a token or a body.
    pub(crate) fn card_request(&self, card: &str, verb: &str) -> RequestBuilder {
        self.demo.http.post(self.route(&format!("cards/{card}/{verb}")))
    }

    fn route(&self, path: &str) -> String {
        format!("{}/v1/{path}", self.demo.url())
    }
}

impl Reply {
    /// The card that it announces.
    pub fn card(&self) -> Result<&str, Error> {
        let found = || Error::Untrue { claim: "a card", found: json!(self).to_string() };
        self.head["card"].as_str().ok_or_else(found)
    }

    fn parse(result: &Value) -> Option<Self> {
        let mut lines = result["content"][0]["text"].as_str()?.lines();
        let head = serde_json::from_str(lines.next()?).ok()?;
        let data = lines.nth(1).map_or(Ok(Value::Null), serde_json::from_str).ok()?;
        Some(Self { head, data })
    }
}

async fn answer(request: RequestBuilder) -> Result<Value, Error> {
    Ok(request.send().await?.error_for_status()?.json().await?)
}
