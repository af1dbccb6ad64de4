//! Every call leaves through here, with its tool's pin and the caller's own credential.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use async_trait::async_trait;
use countersign_connectors::refusals;
use countersign_connectors::routed::Reads;
use countersign_core::digest::Digest;
use countersign_core::refusal::{Code, Refusal};
use countersign_engine::consent::Approved;
use countersign_mcp_client::{Call, CallError, Failure, Reply, Servers, Tool};
use regex::Regex;
use reqwest::StatusCode;
use secrecy::{ExposeSecret, SecretString};
use serde_json::{Map, Value};

use crate::file::{Pins, Read};
use crate::reply::words;

tokio::task_local! {
    /// The kinds of content that the reads of one tool call have left out.
    static LEFT_OUT: RefCell<BTreeSet<&'static str>>;
}

/// A real server, or a scenario's stand-in.
#[async_trait]
pub trait ToolServer: Send + Sync {
    async fn tools(&self, credential: Option<&SecretString>) -> Result<Arc<[Tool]>, Failure>;

    /// Sends `call` at most once, and only if its tool's definition has the pinned digest.
    async fn call(
        &self,
        credential: Option<&SecretString>,
        call: Call<'_>,
    ) -> Result<Reply, CallError>;
}

#[async_trait]
impl ToolServer for Servers {
    async fn tools(&self, credential: Option<&SecretString>) -> Result<Arc<[Tool]>, Failure> {
        Servers::tools(self, credential).await
    }

    async fn call(
        &self,
        credential: Option<&SecretString>,
        call: Call<'_>,
    ) -> Result<Reply, CallError> {
        Servers::call(self, credential, call).await
    }
}

/// A server that is never reached.
pub struct Offline;

#[async_trait]
impl ToolServer for Offline {
    async fn tools(&self, _: Option<&SecretString>) -> Result<Arc<[Tool]>, Failure> {
        Err(Failure::Unreachable)
    }

    async fn call(&self, _: Option<&SecretString>, _: Call<'_>) -> Result<Reply, CallError> {
        Err(CallError::NotSent(Failure::Unreachable))
    }
}

pub(crate) struct Calls {
    pub(crate) server: Arc<dyn ToolServer>,
    pub(crate) pins: Pins,
    pub(crate) reads: HashMap<String, Read>,
    pub(crate) not_found: Option<Regex>,
}

impl Calls {
    pub(crate) async fn tools(&self, credential: &SecretString) -> Result<Arc<[Tool]>, Refusal> {
        self.server.tools(given(credential)).await.map_err(refusal)
    }

    /// The pin of `tool`, if the server's definition still has it.
    pub(crate) async fn require_open(
        &self,
        tool: &str,
        credential: &SecretString,
    ) -> Result<Digest, Refusal> {
        let pin = self.pins.get(tool).ok_or_else(refusals::undeclared)?.digest;
        let current = self.tools(credential).await?;
        Tool::require(&current, tool, pin).map_err(|failure| refusal_of(tool, failure))?;
        Ok(pin)
    }

    /// Calls a `tool` that the file says only reads. The inner error has the tool's own words.
    pub(crate) async fn read_only(
        &self,
        tool: &str,
        arguments: Map<String, Value>,
        credential: &SecretString,
    ) -> Result<Result<Reply, String>, Refusal> {
        let pin = self.pins.get(tool).ok_or_else(refusals::undeclared)?.digest;
        match self
            .server
            .call(given(credential), Call { tool, pin, arguments, is_write: false })
            .await
        {
            Ok(reply) if reply.is_error => Ok(Err(words(&reply))),
            Ok(reply) => Ok(Ok(reply)),
            Err(CallError::Sent(Failure::Rpc { message, .. })) => Ok(Err(message)),
            Err(CallError::Sent(failure) | CallError::NotSent(failure)) => {
                Err(refusal_of(tool, failure))
            }
        }
    }

    /// Sends the call that the `approved` step holds. `None` if it holds none.
    pub(crate) async fn write(
        &self,
        approved: &Approved,
        credential: &SecretString,
    ) -> Option<Result<Reply, CallError>> {
        let stored = &approved.step().request;
        let (tool, pin) = (stored["call"].as_str()?, stored["pin"].as_str()?.parse().ok()?);
        let arguments = stored["arguments"].as_object()?.clone();
        Some(
            self.server
                .call(given(credential), Call { tool, pin, arguments, is_write: true })
                .await,
        )
    }
}

#[async_trait]
impl Reads for Calls {
    async fn read(
        &self,
        path: &str,
        body: Map<String, Value>,
        credential: &SecretString,
    ) -> Result<Option<String>, Refusal> {
        let Read { tool, form, is_record, rows } =
            self.reads.get(path).ok_or_else(refusals::undeclared)?;
        let is_missing = |words: &str| self.not_found.as_ref().is_some_and(|it| it.is_match(words));
        let reply = match self.read_only(tool, body, credential).await? {
            Ok(reply) => reply,
            Err(words) if *is_record && is_missing(&words) => return Ok(None),
            // Its words could tell a hidden record from a missing one.
            Err(_) => return Err(refused_read()),
        };
        let _ = LEFT_OUT.try_with(|kinds| kinds.borrow_mut().extend(form.left_out(&reply)));
        let json = form.json(&reply);
        let Some(rows) = rows else { return Ok(Some(json)) };
        let json: Value = serde_json::from_str(&json).map_err(|_| refusals::not_json())?;
        match rows.find(&json).and_then(Value::as_array).map(Vec::as_slice) {
            Some([]) => Ok(None),
            Some([row]) => Ok(Some(row.to_string())),
            _ => Err(refusals::misshapen("`rows` is not a list of at most one record")),
        }
    }
}

/// What `reads` gives, with the kinds of content that they left out.
pub(crate) async fn noting_left_out<T>(reads: impl Future<Output = T>) -> (T, Vec<&'static str>) {
    let noted = async { (reads.await, LEFT_OUT.with(|kinds| kinds.take().into_iter().collect())) };
    LEFT_OUT.scope(RefCell::default(), noted).await
}

pub(crate) fn refused_read() -> Refusal {
    Refusal::new(Code::ApplicationRefused, "The MCP server answered this read with an error.")
}

/// An account that takes no credential has an empty one.
fn given(credential: &SecretString) -> Option<&SecretString> {
    Some(credential).filter(|it| !it.expose_secret().is_empty())
}

/// The refusal for a call of `tool`. Only the operator can open a closed one, so that is logged.
fn refusal_of(tool: &str, failure: Failure) -> Refusal {
    if matches!(failure, Failure::ToolChanged | Failure::ToolMissing) {
        tracing::warn!(tool, %failure, "a tool is closed; `countersign check` shows the difference");
    }
    refusal(failure)
}

fn refusal(failure: Failure) -> Refusal {
    let message = format!("This failed, because {failure}.");
    match failure {
        Failure::ToolChanged | Failure::ToolMissing => Refusal::new(
            Code::NotRunnable,
            "This is closed until the operator reviews it again, because the MCP server has changed \
             or removed a tool that it calls.",
        ),
        Failure::UnusableCredential => refusals::credential_rejected(),
        Failure::NotStarted | Failure::Unreachable => {
            Refusal::new(Code::ApplicationUnavailable, message)
        }
        Failure::Busy | Failure::TimedOut | Failure::Closed | Failure::Status(429 | 502..=504) => {
            Refusal::passing_fault(message)
        }
        Failure::Status(code) if let Ok(status) = StatusCode::from_u16(code) => {
            refusals::status(status)
        }
        _ => Refusal::unusable_reply(message),
    }
}
