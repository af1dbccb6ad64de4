//! What an assistant can do: list its tools, and call them.

use std::sync::Arc;

use countersign_core::redact::Redactor;
use countersign_core::refusal::{Code, Refusal};
use countersign_core::result::ToolResult;
use countersign_core::sync::lock;
use countersign_store::{Entry, Event, Holder, TokenKind};
use futures_util::FutureExt;
use serde_json::Value;

use super::turn::{Turn, connector_fault};
use super::{Engine, Kept, Proof, Shared, Tool, ToolCall};
use crate::Error;

/// An assistant, acting for one person. It can propose a change, and has no way to confirm one.
///
/// Its token is checked again at each call, so it stops working as soon as the token does.
#[derive(Clone)]
pub struct Assistant {
    pub(super) gateway: Arc<Shared>,
    proof: Proof,
}

impl Assistant {
    pub async fn of(gateway: &Engine, token: &str, kept: Kept) -> Result<Self, Error> {
        let (proof, _) = Proof::of(&gateway.0, TokenKind::Assistant, token, kept).await?;
        Ok(Self { gateway: Arc::clone(&gateway.0), proof })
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
        self.invoke(ToolCall::new(name, arguments)).await
    }

    /// Like [`Assistant::call`], with what the assistant's host says of the call.
    pub async fn invoke(&self, call: ToolCall) -> ToolResult {
        let (this, name) = (self.clone(), call.tool.clone());
        let answer = self.outliving_the_caller(async move {
            let (tool, (holder, redactor)) = (call.tool.clone(), this.identify().await?);
            let call = async |turn: &Turn<'_>, entry: &mut Entry| {
                let result = turn.call(call, entry).await?;
                // A repeat is given what the first call came to, which may have been no success.
                entry.outcome = result.code().map(|code| code.to_string());
                Ok(result)
            };
            let answer = this.gateway.audited(&holder, &redactor, Event::Call, call).await;
            Ok(answer.unwrap_or_else(|refusal| ToolResult::refusal(&tool, refusal, &redactor)))
        });
        let refused = |refusal| ToolResult::refusal(&name, refusal, &Redactor::default());
        let result = answer.await.unwrap_or_else(refused);
        self.gateway.metrics.call(result.code());
        result
    }

    /// Does `work` as a task of its own. Otherwise a caller that hung up could have the application
    /// read as the person, and leave no entry.
    pub(super) fn outliving_the_caller<Answer: Send + 'static, Work>(
        &self,
        work: Work,
    ) -> impl Future<Output = Result<Answer, Refusal>> + use<Answer, Work>
    where
        Work: Future<Output = Result<Answer, Refusal>> + Send + 'static,
    {
        // Boxed first, since it is large, and each wrapper around it would copy it.
        let task = self.gateway.runs.spawn(countersign_http::trace::carried(Box::pin(work)));
        let failed = |_| Err(connector_fault("failed before it had answered"));
        task.map(move |finished| finished.unwrap_or_else(failed))
    }

    pub(super) async fn identify(&self) -> Result<(Holder, Arc<Redactor>), Refusal> {
        let holder = self.proof.holder(&self.gateway).await.map_err(|error| match error {
            Error::Refused(refusal) => refusal,
            Error::Store(error) => error.into(),
            _ => {
                Refusal::new(Code::Unauthenticated, "The assistant's token is no longer accepted.")
            }
        })?;
        let redactor = self.gateway.redactor(&holder).await?;
        Ok((holder, redactor))
    }
}

impl Shared {
    /// Does `work` in a turn of its own. An answer that cannot be recorded, or paid for, is not given.
    pub(super) async fn audited<Answer>(
        &self,
        holder: &Holder,
        redactor: &Redactor,
        event: Event,
        work: impl AsyncFnOnce(&Turn<'_>, &mut Entry) -> Result<Answer, Refusal>,
    ) -> Result<Answer, Refusal> {
        let admission = self.lanes.admit(&holder.person)?;
        let (mut entry, mut owed) = (holder.entry(event), Vec::new());
        let mut answer = match Turn::recent(self, holder, redactor).await {
            Ok(turn) => {
                let answer = admission.run(work(&turn, &mut entry)).await;
                entry = turn.attest(entry)?;
                owed.append(&mut lock(&turn.owed));
                answer
            }
            Err(refusal) => Err(refusal),
        };
        if answer.is_ok() && !owed.is_empty() {
            match self.store.record_charged(concluded(entry.clone(), None), owed).await? {
                Ok(()) => return answer,
                Err(spent) => answer = Err(spent),
            }
        }
        self.store.record(concluded(entry, answer.as_ref().err())).await?;
        answer
    }
}

/// `entry`, with the outcome of its call. A call that was refused has put nothing before a model.
fn concluded(mut entry: Entry, refusal: Option<&Refusal>) -> Entry {
    if let Some(refusal) = refusal {
        entry.touched.clear();
        entry.outcome = Some(refusal.code.to_string());
    }
    let outcome = entry.outcome.get_or_insert_with(|| "ok".into());
    tracing::debug!(
        person = entry.person,
        tool = entry.tool,
        rule = entry.rule,
        outcome,
        "answered"
    );
    entry
}

impl std::fmt::Debug for Assistant {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.debug_struct("Assistant").finish_non_exhaustive()
    }
}
