//! What an assistant can do: list its tools, and call them.

use std::sync::Arc;
use std::time::Duration;

use countersign_core::action::GET_RUN_STATUS;
use countersign_core::card::CardStatus;
use countersign_core::redact::Redactor;
use countersign_core::refusal::{Code, Refusal};
use countersign_core::result::ToolResult;
use countersign_store::{Entry, Event, Holder, TokenKind};
use futures_util::FutureExt;
use serde::Deserialize;
use serde_json::Value;

use crate::Error;
use crate::api::applications::Applications;
use crate::api::engine::Engine;
use crate::auth::{Proof, TokenUse};
use crate::pipeline::context::CallContext;
use crate::pipeline::refusals::connector_fault;
use crate::pipeline::services::Services;
use crate::pipeline::{audited, call, status};
use crate::tool::{Tool, ToolCall};

/// An assistant, acting for one person. It can propose a change, and has no way to confirm one.
///
/// Its token is checked again at each call, so it stops working as soon as the token does.
#[derive(Clone)]
pub struct Assistant {
    pub(crate) services: Arc<Services>,
    pub(super) proof: Proof,
    pub(super) applications: Applications,
}

impl Assistant {
    pub(crate) async fn of(
        Engine(services, applications): &Engine,
        token: &str,
        kept: TokenUse,
    ) -> Result<Self, Error> {
        let (proof, _) = Proof::of(&services.auth, TokenKind::Assistant, token, kept).await?;
        Ok(Self { services: Arc::clone(services), proof, applications: applications.clone() })
    }

    /// The tools that this assistant may call, sorted by name.
    pub async fn tools(&self) -> Result<Vec<Tool>, Refusal> {
        match self.applications.is_empty() {
            true => self.tools_here().await,
            false => Box::pin(self.tools_of_all()).await,
        }
    }

    pub(super) async fn tools_here(&self) -> Result<Vec<Tool>, Refusal> {
        self.detached(|this| async move {
            let (holder, redactor) = this.identify().await?;
            audited::run(&this.services, &holder, &redactor, Event::ListTools, async |cx, _| {
                cx.tools().list()
            })
            .await
        })
        .await
    }

    /// Calls the tool `name`. The call is in the audit log before this returns, and gets there even
    /// if the future is dropped. It changes nothing in the application.
    pub async fn call(&self, name: &str, arguments: Value) -> ToolResult {
        self.invoke(ToolCall::new(name, arguments)).await
    }

    /// Like [`Assistant::call`], with the host's metadata, such as an idempotency key.
    pub async fn invoke(&self, call: ToolCall) -> ToolResult {
        match self.applications.is_empty() {
            true => self.invoke_here(call).await,
            false => Box::pin(self.route(call)).await,
        }
    }

    pub(super) async fn invoke_here(&self, call: ToolCall) -> ToolResult {
        let given = call.arguments.as_object().filter(|_| call.tool == GET_RUN_STATUS);
        let wait = given.and_then(|it| status::arguments(it).ok()).filter(|it| !it.1.is_zero());
        let Some((card, patience)) = wait else { return self.answer(call).await };
        // The call is made before and after the wait, so only one that is allowed can wait at all.
        let first = self.answer(call.clone()).await;
        let is_open =
            CardStatus::deserialize(&first.head()["status"]).is_ok_and(|it| !it.is_final());
        match is_open && Box::pin(self.wait_for(&card, patience)).await {
            true => self.answer(call).await,
            false => first,
        }
    }

    /// Waits for `card` to close, for `patience` at most. False if it could not wait that long.
    async fn wait_for(&self, card: &str, patience: Duration) -> bool {
        let Ok(_slot) = self.admit_stream().await else { return false };
        let wait = tokio::time::timeout(patience, status::until_closed(&self.services, card));
        self.services.stopping.run_until_cancelled(wait).await.is_some()
    }

    /// The id of the person for whom this assistant acts.
    #[doc(hidden)]
    pub async fn person_id(&self) -> Result<String, Error> {
        Ok(self.proof.holder(&self.services.auth).await?.person)
    }

    async fn answer(&self, call: ToolCall) -> ToolResult {
        self.services.auth.retrying(|| self.answer_once(call), ToolResult::code).await
    }

    async fn answer_once(&self, call: ToolCall) -> ToolResult {
        let (this, name) = (self.clone(), call.tool.clone());
        let answer = self.spawn_detached(async move {
            let (tool, (holder, redactor)) = (call.tool.clone(), this.identify().await?);
            let call = async |cx: &CallContext<'_>, entry: &mut Entry| {
                let result = call::answer(cx, call, entry).await?;
                // A repeated call returns the first call's result, which may be a refusal.
                entry.outcome = result.code().map(|code| code.to_string());
                Ok(result)
            };
            let answer = audited::run(&this.services, &holder, &redactor, Event::Call, call).await;
            Ok(answer.unwrap_or_else(|refusal| ToolResult::refusal(&tool, refusal, &redactor)))
        });
        let refused = |refusal| ToolResult::refusal(&name, refusal, &Redactor::default());
        let result = answer.await.unwrap_or_else(refused);
        self.services.metrics.call(result.code());
        result
    }

    /// Runs `work` as a separate task, and again if the application rejected an OAuth token.
    pub(crate) async fn detached<Answer: Send + 'static, Work>(
        &self,
        work: impl FnOnce(Self) -> Work + Clone,
    ) -> Result<Answer, Refusal>
    where
        Work: Future<Output = Result<Answer, Refusal>> + Send + 'static,
    {
        let attempt = || self.spawn_detached(work(self.clone()));
        self.services.auth.retrying(attempt, |it| Some(it.as_ref().err()?.code)).await
    }

    /// Spawns `work` as a separate task. Otherwise a caller could disconnect after the application
    /// was read with the person's credential, and leave no audit entry.
    fn spawn_detached<Answer: Send + 'static, Work>(
        &self,
        work: Work,
    ) -> impl Future<Output = Result<Answer, Refusal>> + use<Answer, Work>
    where
        Work: Future<Output = Result<Answer, Refusal>> + Send + 'static,
    {
        // Boxed first, since it is large, and each wrapper around it would copy it.
        let task = self.services.runs.spawn(countersign_http::trace::carried(Box::pin(work)));
        let failed = |_| Err(connector_fault("failed before it had answered"));
        task.map(move |finished| finished.unwrap_or_else(failed))
    }

    pub(crate) async fn identify(&self) -> Result<(Holder, Arc<Redactor>), Refusal> {
        let holder = self.proof.holder(&self.services.auth).await.map_err(|error| match error {
            Error::Refused(refusal) => refusal,
            Error::Store(error) => error.into(),
            _ => {
                Refusal::new(Code::Unauthenticated, "The assistant's token is no longer accepted.")
            }
        })?;
        let redactor = self.services.redactor(&holder).await?;
        Ok((holder, redactor))
    }
}

impl std::fmt::Debug for Assistant {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Assistant").finish_non_exhaustive()
    }
}
