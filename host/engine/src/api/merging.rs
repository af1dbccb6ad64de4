//! The lists that span all of a gateway's applications. One that fails is named, and left out.

use std::sync::atomic::Ordering;
use std::time::Duration;

use countersign_core::action::{ActionKind, LIST_PROCESSES};
use countersign_core::budget::Allowance;
use countersign_core::redact::Redactor;
use countersign_core::refusal::{Code, Refusal};
use countersign_core::result::{Head, ToolResult, without_null_members};
use countersign_core::scope::CONNECT;
use countersign_core::sync::lock;
use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::api::assistant::Assistant;
use crate::pipeline::offered_processes::MAX_LISTED;
use crate::pipeline::refusals::unknown_tool;
use crate::pipeline::services::Services;
use crate::tool::{Tool, ToolCall};

/// The failures that concern one application.
const OF_ONE: [Code; 5] = [
    Code::NotConnected,
    Code::CredentialRejected,
    Code::ApplicationUnavailable,
    Code::ApplicationRefused,
    Code::PolicyFault,
];

/// The failures that concern one application, unless every application has the same.
const OF_SOME: [Code; 3] = [Code::NotAuthorised, Code::BudgetSpent, Code::Overloaded];

/// The failures that a list survives, given what `each` application answered. Any other is the
/// gateway's, and fails the whole list.
fn survivable(each: impl Iterator<Item = Option<Code>> + Clone) -> Vec<Code> {
    let of_some = OF_SOME.into_iter().filter(|code| each.clone().any(|it| it != Some(*code)));
    of_some.chain(OF_ONE).collect()
}

fn failure<T>(answer: &Result<Result<T, Refusal>, Refusal>) -> Option<Code> {
    answer.as_ref().and_then(Result::as_ref).err().map(|it| it.code)
}

impl Services {
    /// How long a list waits for this application, so that one which hangs delays it only so much.
    pub(crate) async fn in_time<T>(&self, answer: impl Future<Output = T>) -> Result<T, Refusal> {
        const PATIENCE: Duration = Duration::from_secs(5);
        if !self.scope().is_among_several() {
            return Ok(answer.await);
        }
        let late = |_| Refusal::new(Code::ApplicationUnavailable, "It did not answer in time.");
        tokio::time::timeout(PATIENCE, answer).await.map_err(late)
    }
}

impl Assistant {
    pub(super) async fn tools_of_all(&self) -> Result<Vec<Tool>, Refusal> {
        let mut tools = match self.services.mounts.by_name.is_empty() {
            true => Vec::new(),
            false => self.tools_here().await?,
        };
        let each = self.ask_each(|it| async move { it.tools_here().await }).await;
        let survivable = survivable(each.iter().map(|it| failure(&it.1)));
        for (services, listed) in each {
            match listed.flatten() {
                Ok(own) => tools.extend(own),
                Err(refusal) if survivable.contains(&refusal.code) => {
                    tools.push(stand_in(services, &refusal));
                }
                Err(refusal) => return Err(refusal),
            }
        }
        tools.sort_by(|one, other| one.name.cmp(&other.name));
        tools.dedup_by(|one, other| one.name == other.name);
        Ok(tools)
    }

    /// Answers a call of the [`stand_in`] called `name`.
    pub(super) async fn try_again(&self, name: &str) -> ToolResult {
        // So that the application is asked, if it can say who a person is.
        lock(&self.services.known.identities).remove(self.proof.person());
        let redactor = match self.tools_here().await.and(self.identify().await) {
            Ok((_, redactor)) => redactor,
            Err(refusal) => return ToolResult::refusal(name, bare(refusal), &Redactor::default()),
        };
        // Only after an outage, or any assistant could have all clients list their tools at will.
        if self.services.known.was_missed.swap(false, Ordering::Relaxed) {
            self.services.changes.send_replace(());
        }
        let next = Some("Its tools are offered. List the tools again.");
        ToolResult::answer(name, &Head { next, ..Head::OK }, json!({"connected": true}), &redactor)
    }

    /// `list_processes`. It takes a row of each application in turn, so the best matches come first.
    pub(super) async fn processes_of_all(&self, call: ToolCall) -> ToolResult {
        // Each part was redacted when it was sealed.
        let refused = |refusal| ToolResult::refusal(LIST_PROCESSES, refusal, &Redactor::default());
        let (mut lists, mut unavailable) = (Vec::new(), Vec::new());
        let call = &call;
        let each = self.ask_each(|it| async move { it.invoke_here(call.clone()).await }).await;
        let survivable = survivable(each.iter().map(|it| it.1.as_ref().ok()?.code()));
        for (services, result) in each {
            let result = result.unwrap_or_else(refused);
            match result.code() {
                None => lists.extend(result.data()),
                Some(Code::UnknownTool) => {}
                Some(code) if survivable.contains(&code) => {
                    let (application, message) =
                        (&services.scope().name, &result.head()["message"]);
                    unavailable.push(
                        json!({"application": application, "code": code, "message": message}),
                    );
                }
                Some(_) => return result,
            }
        }
        if lists.is_empty() && unavailable.is_empty() {
            return refused(unknown_tool());
        }
        let ranked =
            lists.iter().flat_map(|it| it["rows"].as_array().into_iter().flatten().enumerate());
        let mut rows = Vec::from_iter(ranked);
        rows.sort_by_key(|(rank, _)| *rank);
        let unmatched: u64 =
            lists.iter().filter_map(|it| it["others_without_query"].as_u64()).sum();
        let page = |count: usize| {
            Value::from(without_null_members([
                ("rows", rows.iter().take(count).map(|(_, row)| (*row).clone()).collect()),
                ("more", (count < rows.len() || lists.iter().any(|it| it["more"] == true)).into()),
                ("others_without_query", rows.is_empty().then_some(unmatched).into()),
                ("unavailable", json!(Some(&unavailable).filter(|it| !it.is_empty()))),
            ]))
        };
        let bounds = (rows.len().min(MAX_LISTED), self.services.settings.limits.result_bytes.get());
        ToolResult::fitted(LIST_PROCESSES, &Head::OK, bounds, &Redactor::default(), page).0
    }

    /// The budgets of the applications that answer. One that they share appears once.
    pub(super) async fn add_budgets_of_all(&self, all: &mut Vec<Allowance>) -> Result<(), Refusal> {
        let each = self.ask_each(|it| async move { it.budgets_here().await }).await;
        let survivable = survivable(each.iter().map(|it| failure(&it.1)));
        for (services, own) in each {
            let own =
                own.flatten().or_else(|it| survivable.contains(&it.code).then(Vec::new).ok_or(it));
            for mut allowance in own? {
                allowance.process =
                    allowance.process.map(|it| services.scope().qualified(&it).into());
                if all.iter().all(|known| known.budget != allowance.budget) {
                    all.push(allowance);
                }
            }
        }
        Ok(())
    }

    /// Asks all applications at once. A question that is late still ends, and is logged.
    async fn ask_each<Answer: Future>(
        &self,
        ask: impl Fn(Self) -> Answer,
    ) -> Vec<(&Services, Result<Answer::Output, Refusal>)> {
        let each = self.applications.iter().map(|it| it.in_time(ask(self.within(it))));
        let answers = join_all(Vec::from_iter(each)).await;
        self.applications.iter().map(|it| &**it).zip(answers).collect()
    }
}

/// `refusal` without what the application said, for a caller that has no redactor.
fn bare(refusal: Refusal) -> Refusal {
    Refusal::new(refusal.code, refusal.message)
}

/// Clients keep a list of tools, so without this a model would never learn of the application.
fn stand_in(services: &Services, refusal: &Refusal) -> Tool {
    let scope = services.scope();
    let name = scope.name.as_deref().unwrap_or_default();
    let description = match refusal.code {
        Code::NotConnected | Code::CredentialRejected => format!(
            "Says how the person can connect their account in `{name}`. Call it when they ask for \
             anything there, and pass its message on. Its tools then replace this one."
        ),
        _ => {
            services.known.was_missed.store(true, Ordering::Relaxed);
            format!(
                "The tools of `{name}` could not be listed. Call this when the person asks for \
                 anything there. If it answers again, its tools replace this one."
            )
        }
    };
    let input_schema = json!({"type": "object", "properties": {}, "additionalProperties": false});
    Tool {
        name: scope.qualified(CONNECT).into(),
        description,
        input_schema,
        kind: ActionKind::Resolve,
    }
}
