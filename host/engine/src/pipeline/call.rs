//! One call: it is checked, authorised, known as a repeat or paid for, and then made.

use countersign_core::action::{
    ActionKind, DESCRIBE_PROCESS, GET_RUN_STATUS, LIST_PROCESSES, PROCESS_TOOLS, RUN_PROCESS,
};
use countersign_core::arguments::{self, Arguments};
use countersign_core::budget::Measure;
use countersign_core::card::CardStatus;
use countersign_core::refusal::{Code, Refusal};
use countersign_core::result::ToolResult;
use countersign_store::Entry;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::read::Read;
use super::tools::unknown_tool;
use super::turn::{Turn, not_found};
use crate::conversation::{ConversationTool, Invocation, Mounted};

/// How many ids of one call are corrected, each by making the call again.
const MAX_RESPELT: usize = 4;
/// The most characters of a key, a task or a call's id.
const MAX_LABEL: usize = 200;

/// A call, with what the assistant's host says of it. The model chooses only the first two fields.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ToolCall {
    /// The tool's name.
    pub tool: String,
    /// Its arguments.
    #[serde(default)]
    pub arguments: Value,
    /// An idempotency key. For a day, a write or a question with the same one is a repeat.
    pub key: Option<String>,
    /// The call's id in the conversation.
    pub id: Option<String>,
    /// The task that the conversation serves.
    pub task: Option<String>,
    /// The round of the conversation.
    pub round: Option<u64>,
}

impl ToolCall {
    /// A call of `tool`, of which nothing more is said.
    pub fn new(tool: impl Into<String>, arguments: Value) -> Self {
        Self { tool: tool.into(), arguments, ..Self::default() }
    }
}

/// Refuses a key, a task or an id that could not stand in a header.
pub(super) fn check_label(what: &str, label: Option<&str>) -> Result<(), Refusal> {
    let fits = |label: &str| {
        (1..=MAX_LABEL).contains(&label.len())
            && label.bytes().all(|byte| byte.is_ascii_graphic() || byte == b' ')
    };
    if label.is_none_or(fits) {
        return Ok(());
    }
    let message = format!("The {what} must be 1 to {MAX_LABEL} printable ASCII characters.");
    Err(Refusal::new(Code::InvalidValue, message))
}

/// A call that has passed every check that needs no word with the application.
pub(super) enum Checked<'a> {
    Read(Read<'a>),
    Process,
    /// With its invocation, if anyone but the gateway is to see it.
    Mounted(&'a Mounted, Arguments, Option<Box<Invocation>>),
}

impl Turn<'_> {
    pub(super) async fn call(
        &self,
        mut call: ToolCall,
        entry: &mut Entry,
    ) -> Result<ToolResult, Refusal> {
        let limits = &self.gateway.settings.limits;
        let (most_bytes, most_levels) = (limits.argument_bytes.get(), limits.argument_depth.get());
        let given = arguments::bounded(call.arguments.take(), most_bytes, most_levels)?;
        for (what, label) in [("key", &call.key), ("call's id", &call.id), ("task", &call.task)] {
            check_label(what, label.as_deref())?;
        }
        self.name_in(entry, &call);

        let checked = self.admit_call(&call, &given).await?;
        let (kind, name) = (self.kind_of(&call.tool), call.tool.as_str());
        let repeat = self.applies_once(&checked, &call).then(|| self.repeat(&call, &given));
        let is_whole = matches!(checked, Checked::Mounted(..)) && kind == ActionKind::Write;
        let may_outgrow = |entry: &Entry| {
            let is_hosts = |it: &String| self.gateway.mounts.by_name.contains_key(it);
            is_whole || (name == GET_RUN_STATUS && entry.process.as_ref().is_some_and(is_hosts))
        };
        let is_evidence = match kind {
            ActionKind::Read | ActionKind::Resolve => name != GET_RUN_STATUS,
            // The one write that can be a read is that of a plan.
            _ => is_whole && repeat.is_none() && !self.makes_a_card(name),
        };
        let answer = match repeat {
            Some(repeat) => Box::pin(self.once(&repeat, checked, &call, given, entry)).await,
            None => self.pay_and_make(checked, &call, given, entry).await,
        };
        match answer {
            Err(refusal) if refusal.code == Code::NotFound => Err(not_found()),
            // What a write answered is not withheld for its size, nor is a plan that was accepted.
            Ok(result) if result.size() > limits.result_bytes.get() && !may_outgrow(entry) => {
                let message = format!(
                    "The result is larger than the limit of {} bytes.",
                    limits.result_bytes
                );
                Err(Refusal::new(Code::ResultTooLarge, message))
            }
            Ok(result) if is_evidence => {
                self.owe(Measure::EvidenceBytes, result.size() as u64);
                Ok(result)
            }
            answer => answer,
        }
    }

    /// Names `call` in `entry`. A tool's name that is not known is the caller's text, and stays out.
    pub(super) fn name_in(&self, entry: &mut Entry, call: &ToolCall) {
        let name = call.tool.as_str();
        let is_known = PROCESS_TOOLS.contains(&name)
            || self.catalog.tool(name).is_some()
            || self.gateway.mounts.by_name.contains_key(name);
        let redacted = |label: &String| self.redactor.redact(label).into_owned();
        entry.tool = is_known.then(|| name.to_owned());
        (entry.task, entry.call_id) =
            (call.task.as_ref().map(redacted), call.id.as_ref().map(redacted));
    }

    pub(super) async fn pay_and_make(
        &self,
        checked: Checked<'_>,
        call: &ToolCall,
        mut given: Map<String, Value>,
        entry: &mut Entry,
    ) -> Result<ToolResult, Refusal> {
        let charges = self.charges(Measure::Calls, 1);
        if !charges.is_empty() && !self.only_follows_up(&checked, call, &given).await? {
            self.gateway.store.charge(&charges).await?;
        }
        let may_be_respelt = !matches!(checked, Checked::Mounted(..));
        let mut answer = self.make(checked, call, &given, entry).await;
        // Policies compare ids as text, so they must judge, and a card must show, the true spelling.
        for _ in 0..MAX_RESPELT {
            if !may_be_respelt || !answer.as_ref().is_err_and(|it| it.respell(&mut given)) {
                break;
            }
            answer = self.make(self.admit_call(call, &given).await?, call, &given, entry).await;
        }
        answer
    }

    /// Whether `call` only asks what became of a card or a question, which no budget may hide.
    async fn only_follows_up(
        &self,
        checked: &Checked<'_>,
        call: &ToolCall,
        given: &Map<String, Value>,
    ) -> Result<bool, Refusal> {
        let store = &self.gateway.store;
        let Checked::Mounted(Mounted { role, provider: None, .. }, arguments, _) = checked else {
            return Ok(call.tool == GET_RUN_STATUS);
        };
        Ok(match (role, arguments.get("operation").and_then(Value::as_str)) {
            (Some(ConversationTool::AskUser), _) => {
                store.was_asked(&self.repeat(call, given)).await?
            }
            (Some(ConversationTool::RequestConfirmation), Some(card)) => {
                let card = store.card(&self.holder.person, card).await?;
                card.is_some_and(|card| card.status != CardStatus::AwaitingConfirmation)
            }
            _ => false,
        })
    }

    /// Checks `call` against the profile, its tool's schema, the policies and the host's own check.
    pub(super) async fn admit_call(
        &self,
        call: &ToolCall,
        given: &Map<String, Value>,
    ) -> Result<Checked<'_>, Refusal> {
        let name = call.tool.as_str();
        if !self.in_profile(name) {
            return Err(unknown_tool());
        }
        let checked = match self.gateway.mounts.by_name.get(name) {
            Some(mounted) => Checked::Mounted(mounted, self.check_mounted(mounted, given)?, None),
            None if PROCESS_TOOLS.contains(&name) => {
                self.check_process_call(name, given).map(|()| Checked::Process)?
            }
            None => Checked::Read(self.check_read(name, given)?),
        };
        let is_provided = matches!(&checked, Checked::Mounted(it, ..) if it.provider.is_some());
        if self.gateway.authorisers.is_empty() && !is_provided {
            return Ok(checked);
        }
        let arguments = match &checked {
            Checked::Read(Read { arguments, .. }) | Checked::Mounted(_, arguments, _) => {
                arguments.as_map()
            }
            Checked::Process => given,
        };
        let invocation = Box::pin(self.authorise(call, given, arguments)).await?;
        Ok(match checked {
            Checked::Mounted(it, arguments, _) => {
                Checked::Mounted(it, arguments, Some(invocation.into()))
            }
            checked => checked,
        })
    }

    fn check_process_call(&self, name: &str, given: &Map<String, Value>) -> Result<(), Refusal> {
        let keys: &[&str] = match name {
            // It finds out for itself whether it is offered, from the verdicts that it lists.
            LIST_PROCESSES if given.keys().all(|key| key == "query") => return Ok(()),
            GET_RUN_STATUS if self.offers_host_cards()? => &["card"],
            _ if !self.anything_is_runnable()? => return Err(unknown_tool()),
            LIST_PROCESSES => &["query"],
            DESCRIBE_PROCESS => &["process"],
            RUN_PROCESS => &["process", "run", "inputs", "ids", "filter"],
            _ => &["card"],
        };
        arguments::refuse_unknown_keys(given, keys, "")
    }

    /// Without a key, a proposal is a repeat only while its card is pending, which the store sees to.
    fn applies_once(&self, checked: &Checked<'_>, call: &ToolCall) -> bool {
        match checked {
            _ if self.makes_a_card(&call.tool) => call.key.is_some(),
            Checked::Read(_) | Checked::Process => false,
            Checked::Mounted(mounted, arguments, _) => {
                let reads_a_plan = mounted.role == Some(ConversationTool::UpdatePlan)
                    && arguments.get("steps").is_none();
                mounted.tool.kind == ActionKind::Write && !reads_a_plan
            }
        }
    }

    /// Whether a call of `tool` answers with a card.
    pub(super) fn makes_a_card(&self, tool: &str) -> bool {
        let mounted = self.gateway.mounts.by_name.get(tool);
        tool == RUN_PROCESS || mounted.is_some_and(|mounted| mounted.card.is_some())
    }

    /// The rarer calls are boxed, so that a read does not carry room for them.
    async fn make(
        &self,
        checked: Checked<'_>,
        call: &ToolCall,
        given: &Map<String, Value>,
        entry: &mut Entry,
    ) -> Result<ToolResult, Refusal> {
        match (checked, call.tool.as_str()) {
            (Checked::Read(read), _) => self.read(read, call, entry).await,
            (Checked::Mounted(mounted, arguments, invocation), _) => {
                match (mounted.provider.as_deref().zip(invocation), &mounted.card) {
                    (Some((_, invocation)), Some(process)) => {
                        Box::pin(self.propose_call(process, *invocation, given, entry)).await
                    }
                    (Some((provider, invocation)), None) => {
                        Box::pin(self.hand_over(mounted, provider, &arguments, &invocation)).await
                    }
                    (None, _) => {
                        Box::pin(self.converse(mounted, &arguments, call, given, entry)).await
                    }
                }
            }
            (Checked::Process, LIST_PROCESSES) => self.list_processes(given),
            (Checked::Process, DESCRIBE_PROCESS) => {
                Box::pin(self.describe_process(given, entry)).await
            }
            (Checked::Process, RUN_PROCESS) => Box::pin(self.run_process(given, entry)).await,
            (Checked::Process, _) => Box::pin(self.get_run_status(given, entry)).await,
        }
    }
}
