//! What an assistant can do: list its tools, and call them.

use std::sync::Arc;

use countersign_core::action::{
    DESCRIBE_PROCESS, GET_RUN_STATUS, LIST_PROCESSES, PROCESS_TOOLS, RUN_PROCESS,
};
use countersign_core::arguments;
use countersign_core::digest::Digest;
use countersign_core::redact::Redactor;
use countersign_core::refusal::{Code, Refusal};
use countersign_core::result::ToolResult;
use serde_json::{Map, Value};

use super::identify::Facts;
use super::tools::unknown_tool;
use super::turn::{Turn, connector_fault, not_found};
use super::{Shared, Tool};
use crate::store::{Entry, Event, Holder, TokenKind};

/// How many ids of one call are corrected, each by making the call again.
const MOST_RESPELT: usize = 4;

/// An assistant, acting for one person. It can propose a change, and has no way to confirm one.
///
/// Its token is checked again at each call, so it stops working as soon as the token does.
#[derive(Clone)]
pub struct Assistant {
    gateway: Arc<Shared>,
    token: Digest,
}

impl Assistant {
    pub(super) fn new(gateway: Arc<Shared>, token: Digest) -> Self {
        Self { gateway, token }
    }

    /// The tools that this assistant may call, sorted by name.
    pub async fn tools(&self) -> Result<Vec<Tool>, Refusal> {
        let this = self.clone();
        self.outliving_the_caller(async move {
            let (holder, redactor) = this.identify().await?;
            this.gateway
                .audited(&holder, &redactor, Event::ListTools, async |turn, _| turn.tools())
                .await
        })
        .await
    }

    /// Calls the tool `name`. The call is in the audit log before this returns, and gets there even
    /// if the future is dropped. It changes nothing in the application.
    pub async fn call(&self, name: &str, arguments: Value) -> ToolResult {
        let (this, tool) = (self.clone(), name.to_owned());
        let answer = self.outliving_the_caller(async move {
            let (holder, redactor) = this.identify().await?;
            let call =
                async |turn: &Turn<'_>, entry: &mut Entry| turn.call(&tool, arguments, entry).await;
            let answer = this.gateway.audited(&holder, &redactor, Event::Call, call).await;
            Ok(answer.unwrap_or_else(|refusal| ToolResult::refusal(&tool, refusal, &redactor)))
        });
        answer
            .await
            .unwrap_or_else(|refusal| ToolResult::refusal(name, refusal, &Redactor::default()))
    }

    /// Does `work` as a task of its own. Otherwise a caller that hung up could have the application
    /// read as the person, and leave no entry.
    async fn outliving_the_caller<Answer: Send + 'static>(
        &self,
        work: impl Future<Output = Result<Answer, Refusal>> + Send + 'static,
    ) -> Result<Answer, Refusal> {
        let finished = self.gateway.runs.spawn(work).await;
        finished.unwrap_or_else(|_| Err(connector_fault("failed before it had answered")))
    }

    async fn identify(&self) -> Result<(Holder, Arc<Redactor>), Refusal> {
        let ended =
            || Refusal::new(Code::Unauthenticated, "The assistant's token is no longer accepted.");
        let holder =
            self.gateway.store.holder(TokenKind::Assistant, self.token).await?.ok_or_else(ended)?;
        let redactor = self.gateway.redactor(&holder).await?;
        Ok((holder, redactor))
    }
}

impl Shared {
    /// Does `work` in a turn of its own. An answer that cannot be recorded is not given.
    pub(super) async fn audited<Answer>(
        &self,
        holder: &Holder,
        redactor: &Redactor,
        event: Event,
        work: impl AsyncFnOnce(&Turn<'_>, &mut Entry) -> Result<Answer, Refusal>,
    ) -> Result<Answer, Refusal> {
        let mut entry = holder.entry(event);
        let answer = match Turn::begin(self, holder, &holder.token, redactor, Facts::Recent).await {
            Ok(turn) => {
                let answer = work(&turn, &mut entry).await;
                entry = turn.attest(entry)?;
                answer
            }
            Err(refusal) => Err(refusal),
        };
        let outcome =
            answer.as_ref().map_or_else(|refusal| refusal.code.to_string(), |_| "ok".into());
        if answer.is_err() {
            entry.touched.clear();
        }
        tracing::debug!(
            person = entry.person,
            tool = entry.tool,
            rule = entry.rule,
            outcome,
            "answered"
        );
        self.store.record(Entry { outcome: Some(outcome), ..entry }).await?;
        answer
    }
}

impl std::fmt::Debug for Assistant {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Assistant").finish_non_exhaustive()
    }
}

impl Turn<'_> {
    async fn call(
        &self,
        name: &str,
        arguments: Value,
        entry: &mut Entry,
    ) -> Result<ToolResult, Refusal> {
        let limits = &self.gateway.config.limits;
        let mut given = arguments::bounded(
            arguments,
            limits.argument_bytes.get(),
            limits.argument_depth.get(),
        )?;
        // Any other name is the caller's own text, and stays out of the log.
        let is_process_tool = PROCESS_TOOLS.contains(&name);
        entry.tool =
            (is_process_tool || self.catalog.tool(name).is_some()).then(|| name.to_owned());
        if is_process_tool && name != LIST_PROCESSES && !self.anything_is_runnable()? {
            return Err(unknown_tool());
        }
        let mut answer = self.dispatch(name, &given, entry).await;
        // Policies compare ids as text, so they must judge, and a card must show, the true spelling.
        for _ in 0..MOST_RESPELT {
            if !answer.as_ref().is_err_and(|refusal| refusal.respell(&mut given)) {
                break;
            }
            answer = self.dispatch(name, &given, entry).await;
        }
        match answer {
            Err(refusal) if refusal.code == Code::NotFound => Err(not_found()),
            Ok(result) if result.size() > limits.result_bytes.get() => Err(Refusal::new(
                Code::ResultTooLarge,
                format!("The result is larger than the limit of {} bytes.", limits.result_bytes),
            )),
            answer => answer,
        }
    }

    async fn dispatch(
        &self,
        name: &str,
        given: &Map<String, Value>,
        entry: &mut Entry,
    ) -> Result<ToolResult, Refusal> {
        match name {
            LIST_PROCESSES => self.list_processes(given),
            DESCRIBE_PROCESS => self.describe_process(given, entry).await,
            RUN_PROCESS => self.run_process(given, entry).await,
            GET_RUN_STATUS => self.get_run_status(given, entry).await,
            _ => self.read(name, given, entry).await,
        }
    }
}
