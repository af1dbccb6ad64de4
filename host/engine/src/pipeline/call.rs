//! Handles one tool call: checks it, deduplicates it, charges its budgets, and dispatches it.

use countersign_core::action::{
    ActionKind, DESCRIBE_PROCESS, GET_RUN_STATUS, LIST_PROCESSES, OWN_TOOLS, READ_MORE,
    RUN_PROCESS, WITHDRAW_CARD,
};
use countersign_core::arguments;
use countersign_core::budget::Measure;
use countersign_core::card::CardStatus;
use countersign_core::conversation::Asked;
use countersign_core::cursor::Position;
use countersign_core::refusal::{Code, Hint, Refusal};
use countersign_core::result::ToolResult;
use countersign_store::{Entry, IdempotencyKey, StoredOutcome};
use serde_json::{Map, Value};

use crate::conversation::{ConversationTool, Mounted};
use crate::pipeline::admit::Checked;
use crate::pipeline::context::CallContext;
use crate::pipeline::conversation::{dispatch, host_card, hosted};
use crate::pipeline::refusals::{MAX_RESPELT, in_fixed_words, key_reused, outcome_unknown};
use crate::pipeline::{
    admit, announce, local_names, processes, propose, read, repeats, status, typed_tools, withdraw,
};
use crate::tool::ToolCall;

/// The maximum length of an idempotency key, a task or a call's id.
const MAX_LABEL: usize = 200;

pub(crate) async fn answer(
    cx: &CallContext<'_>,
    mut call: ToolCall,
    entry: &mut Entry,
) -> Result<ToolResult, Refusal> {
    let limits = &cx.services.settings.limits;
    let (max_bytes, max_depth) = (limits.argument_bytes.get(), limits.argument_depth.get());
    let mut given = arguments::bounded(call.arguments.take(), max_bytes, max_depth)?;
    for (what, label) in [("key", &call.key), ("call's id", &call.id), ("task", &call.task)] {
        check_label(what, label.as_deref())?;
    }
    name_in(cx, entry, &call);
    let from = &translate(cx, &mut call, &mut given, entry)?;
    if call.tool == RUN_PROCESS {
        cx.attempt.note_call(&cx.catalog, &given);
    }

    let checked = admit::admit_call(cx, &call, &given).await?;
    let (kind, name) = (cx.tools().kind_of(&call.tool), call.tool.as_str());
    let repeat = applies_once(cx, &checked, &call).then(|| repeats::key_of(cx, &call, &given));
    let is_whole = matches!(checked, Checked::Mounted(..)) && kind == ActionKind::Write;
    let may_outgrow = |entry: &Entry| {
        let is_hosts = |it: &String| cx.services.mounts.by_name.contains_key(it);
        is_whole || (name == GET_RUN_STATUS && entry.process.as_ref().is_some_and(is_hosts))
    };
    let is_evidence = match kind {
        ActionKind::Read | ActionKind::Resolve => name != GET_RUN_STATUS,
        // The only write tool that can also read is `update_plan`.
        _ => is_whole && repeat.is_none() && !cx.tools().makes_a_card(name),
    };
    let answer = match repeat {
        Some(repeat) => Box::pin(once(cx, &repeat, checked, &call, given, entry)).await,
        None => pay_and_make(cx, checked, &call, given, from.as_ref(), entry).await,
    };
    match answer {
        Err(refusal) if refusal.code == Code::NotFound => Err(in_fixed_words(refusal)),
        Err(refusal) => Err(with_hint(cx, refusal)?),
        // The size limit does not apply to a write's result, or to a stored plan.
        Ok(result) if result.size() > limits.result_bytes.get() && !may_outgrow(entry) => {
            let message =
                format!("The result is larger than the limit of {} bytes.", limits.result_bytes);
            Err(Refusal::new(Code::ResultTooLarge, message))
        }
        Ok(result) if is_evidence => {
            cx.spending().owe(Measure::EvidenceBytes, result.size() as u64);
            Ok(result)
        }
        answer => answer,
    }
}

/// Adds what `refusal` could say of a field, if the person is shown that field.
fn with_hint(cx: &CallContext<'_>, mut refusal: Refusal) -> Result<Refusal, Refusal> {
    let Some(hint) = refusal.hint.take() else { return Ok(refusal) };
    let (of, hint) = *hint;
    let view = cx.view(&of.entity)?;
    Ok(match hint {
        Hint::Nearest(names) if view.is_clear(&of.field) => {
            let show = |name: String| view.show(&of.field, &name.into(), cx.redactor);
            refusal.with("nearest", Vec::from_iter(names.into_iter().filter_map(show)))
        }
        Hint::Error(words) if view.is_clear(&of.field) => {
            refusal.with("message", view.show(&of.field, &words.into(), cx.redactor))
        }
        Hint::Misshapen if view.treatment(&of.field).is_some() => {
            refusal.with("field", format!("{}.{}", of.entity, of.field))
        }
        _ => refusal,
    })
}

/// Rewrites a call of `read_more` or of a typed tool into the call that it stands for, so that every
/// check of that call applies. Returns the position at which a read goes on.
fn translate(
    cx: &CallContext<'_>,
    call: &mut ToolCall,
    given: &mut Map<String, Value>,
    entry: &mut Entry,
) -> Result<Option<Position>, Refusal> {
    if call.tool == READ_MORE {
        let position;
        (call.tool, *given, position) = read::more::resumed(cx, given)?;
        entry.continues = Some(call.tool.clone());
        return Ok(Some(position));
    }
    if [DESCRIBE_PROCESS, RUN_PROCESS].contains(&call.tool.as_str()) {
        local_names::in_arguments(cx.services.scope(), given)?;
    }
    let typed = call.tool.strip_prefix(typed_tools::PREFIX);
    let is_offered = || cx.services.settings.typed_tools && cx.tools().in_profile(RUN_PROCESS);
    if let Some(process) = typed.filter(|_| is_offered() && !cx.tools().is_taken(&call.tool)) {
        cx.attempt.note_change(&cx.catalog, process, given);
        *given = typed_tools::as_run_process(cx.processes(), process, given)?;
        call.tool = RUN_PROCESS.into();
        entry.tool = Some(RUN_PROCESS.into());
    }
    Ok(None)
}

async fn once(
    cx: &CallContext<'_>,
    repeat: &IdempotencyKey,
    checked: Checked<'_>,
    call: &ToolCall,
    given: Map<String, Value>,
    entry: &mut Entry,
) -> Result<ToolResult, Refusal> {
    let store = &cx.services.store;
    match repeats::earlier(cx.services, repeat).await? {
        None => {}
        Some(StoredOutcome::Result(result)) => {
            entry.repeated = true;
            return Ok(result.into());
        }
        Some(StoredOutcome::Card(id)) => {
            entry.repeated = true;
            let card = cx.card(&id).await?;
            return announce::announce_again(cx, &card, entry).await;
        }
        Some(StoredOutcome::Batch(_)) => return Err(key_reused()),
    }
    let answer = pay_and_make(cx, checked, call, given, None, entry).await;
    let kept = |refusal| ToolResult::refusal(&call.tool, refusal, cx.redactor).to_stored();
    let outcome = match &answer {
        // A proposal changes nothing, so one that failed can always be made again.
        _ if cx.tools().makes_a_card(&call.tool) => {
            entry.card.clone().filter(|_| answer.is_ok()).map(StoredOutcome::Card)
        }
        Ok(result) => Some(StoredOutcome::Result(result.to_stored())),
        Err(refusal) => match refusal.code {
            Code::OutcomeUnknown | Code::ProviderFault => {
                Some(StoredOutcome::Result(kept(refusal.clone())))
            }
            Code::StoreUnavailable => Some(StoredOutcome::Result(kept(outcome_unknown()))),
            _ => None,
        },
    };
    store.conversations().end_once(repeat, outcome.as_ref()).await?;
    answer
}

async fn pay_and_make(
    cx: &CallContext<'_>,
    checked: Checked<'_>,
    call: &ToolCall,
    mut given: Map<String, Value>,
    from: Option<&Position>,
    entry: &mut Entry,
) -> Result<ToolResult, Refusal> {
    let charges = cx.spending().charges(Measure::Calls, 1);
    if !charges.is_empty() && !only_follows_up(cx, &checked, call, &given).await? {
        cx.services.store.budgets().charge(&charges).await?;
    }
    let may_be_respelt = !matches!(checked, Checked::Mounted(..));
    let mut answer = make(cx, checked, call, &given, from, entry).await;
    // Policies compare ids as text, so they and the card must get the application's spelling.
    for _ in 0..MAX_RESPELT {
        if !may_be_respelt || !answer.as_ref().is_err_and(|it| it.respell(&mut given)) {
            break;
        }
        let checked = admit::admit_call(cx, call, &given).await?;
        answer = make(cx, checked, call, &given, from, entry).await;
    }
    answer
}

/// Dispatches the call. Rarer branches are boxed, to keep a read's future small.
async fn make(
    cx: &CallContext<'_>,
    checked: Checked<'_>,
    call: &ToolCall,
    given: &Map<String, Value>,
    from: Option<&Position>,
    entry: &mut Entry,
) -> Result<ToolResult, Refusal> {
    match (checked, call.tool.as_str()) {
        (Checked::Read(read), _) => read::answer(cx, *read, call, from, entry).await,
        (Checked::Mounted(mounted, arguments, invocation), _) => {
            match (mounted.provider.as_deref().zip(invocation), &mounted.card) {
                (Some((_, invocation)), Some(process)) => {
                    Box::pin(host_card::propose_call(cx, process, *invocation, given, entry)).await
                }
                (Some((provider, invocation)), None) => {
                    Box::pin(hosted::hand_over(cx, mounted, provider, &arguments, &invocation))
                        .await
                }
                (None, _) => {
                    Box::pin(dispatch::converse(cx, mounted, &arguments, call, given, entry)).await
                }
            }
        }
        (Checked::Process, LIST_PROCESSES) => processes::list_processes(cx, given),
        (Checked::Process, DESCRIBE_PROCESS) => {
            Box::pin(processes::describe_process(cx, given, entry)).await
        }
        (Checked::Process, RUN_PROCESS) => {
            Box::pin(propose::run_process(cx, call, given, entry)).await
        }
        (Checked::Process, WITHDRAW_CARD) => {
            Box::pin(withdraw::withdraw_card(cx, given, entry)).await
        }
        (Checked::Process, _) => Box::pin(status::get_run_status(cx, given, entry)).await,
    }
}

/// Whether `call` only withdraws a card, or asks what became of a card or a question.
/// No budget may block that.
async fn only_follows_up(
    cx: &CallContext<'_>,
    checked: &Checked<'_>,
    call: &ToolCall,
    given: &Map<String, Value>,
) -> Result<bool, Refusal> {
    let store = &cx.services.store;
    let Checked::Mounted(Mounted { role, provider: None, .. }, arguments, _) = checked else {
        return Ok([GET_RUN_STATUS, WITHDRAW_CARD].contains(&call.tool.as_str()));
    };
    Ok(match (role, arguments.get("operation").and_then(Value::as_str)) {
        (Some(ConversationTool::AskUser), _) if arguments.get(Asked::ID).is_some() => true,
        (Some(ConversationTool::AskUser), _) => {
            store.conversations().was_asked(&repeats::key_of(cx, call, given)).await?
        }
        (Some(ConversationTool::RequestConfirmation), Some(card)) => {
            let card = store.cards().card(&cx.holder.person, card).await?;
            card.is_some_and(|card| card.status != CardStatus::AwaitingConfirmation)
        }
        _ => false,
    })
}

/// Whether `call` goes through [`once`]. The store itself deduplicates pending cards with no key.
fn applies_once(cx: &CallContext<'_>, checked: &Checked<'_>, call: &ToolCall) -> bool {
    match checked {
        _ if cx.tools().makes_a_card(&call.tool) => call.key.is_some(),
        Checked::Read(_) | Checked::Process => false,
        Checked::Mounted(mounted, arguments, _) => {
            let reads_a_plan = mounted.role == Some(ConversationTool::UpdatePlan)
                && arguments.get("steps").is_none();
            mounted.tool.kind == ActionKind::Write && !reads_a_plan
        }
    }
}

/// Copies `call`'s names into `entry`. An unknown tool name is untrusted text, and is left out.
pub(crate) fn name_in(cx: &CallContext<'_>, entry: &mut Entry, call: &ToolCall) {
    let name = call.tool.as_str();
    let is_known = OWN_TOOLS.contains(&name) || cx.tools().is_taken(name);
    let redacted = |label: &String| cx.redactor.redact(label).into_owned();
    entry.tool = is_known.then(|| name.to_owned());
    (entry.task, entry.call_id) =
        (call.task.as_ref().map(redacted), call.id.as_ref().map(redacted));
}

/// Refuses an idempotency key, a task or a call's id that would not be valid in an HTTP header.
pub(crate) fn check_label(what: &str, label: Option<&str>) -> Result<(), Refusal> {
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
