//! Checks a call against the profile, its tool's schema, the policies and the host's authorisers.

use countersign_core::action::{
    DESCRIBE_PROCESS, GET_RUN_STATUS, LIST_PROCESSES, PROCESS_TOOLS, RUN_PROCESS, WITHDRAW_CARD,
};
use countersign_core::arguments;
use countersign_core::arguments::{ASK, Arguments};
use countersign_core::catalog::ReadTool;
use countersign_core::policy::Call;
use countersign_core::query::{self, Fields, Filters, Query};
use countersign_core::refusal::{Code, Refusal};
use countersign_core::view::View;
use countersign_store::HostCall;
use serde_json::{Map, Value};

use crate::conversation::{Invocation, Mounted};
use crate::pipeline::context::CallContext;
use crate::pipeline::offered_processes::unknown_process;
use crate::pipeline::offered_tools::{Offered, named};
use crate::pipeline::process_tools::RUN_KEYS;
use crate::pipeline::refusals::{not_found, unknown_tool};
use crate::pipeline::repeats;
use crate::tool::ToolCall;

/// A call that has passed every check that needs no request to the application.
pub(crate) enum Checked<'a> {
    Read(Box<Read<'a>>),
    Process,
    /// Has an [`Invocation`] if a host's provider or authoriser needs one.
    Mounted(&'a Mounted, Arguments, Option<Box<Invocation>>),
}

pub(crate) struct Read<'a> {
    pub(crate) tool: &'a ReadTool,
    pub(crate) view: View<'a>,
    pub(crate) filters: Filters,
    pub(crate) query: Query,
    /// The arguments as the assistant gave them, which a cursor holds.
    pub(crate) given: Map<String, Value>,
}

impl Read<'_> {
    /// The final arguments, as policies and authorisers see them.
    fn arguments(&self) -> Map<String, Value> {
        self.filters.arguments.as_map().clone().into_iter().chain(self.query.arguments()).collect()
    }
}

/// Runs the checks, and returns the checked call.
pub(crate) async fn admit_call<'a>(
    cx: &'a CallContext<'_>,
    call: &ToolCall,
    given: &Map<String, Value>,
) -> Result<Checked<'a>, Refusal> {
    let name = call.tool.as_str();
    if !cx.tools().in_profile(name) {
        return Err(unknown_tool());
    }
    let checked = match cx.services.mounts.by_name.get(name) {
        Some(mounted) => Checked::Mounted(mounted, check_mounted(cx, mounted, given)?, None),
        None if PROCESS_TOOLS.contains(&name) => {
            check_process_call(cx, name, given).map(|()| Checked::Process)?
        }
        None => Checked::Read(check_read(cx, name, given)?.into()),
    };
    let is_provided = matches!(&checked, Checked::Mounted(it, ..) if it.provider.is_some());
    if cx.services.authorisers.is_empty() && !is_provided {
        return Ok(checked);
    }
    let arguments = match &checked {
        Checked::Read(read) => &read.arguments(),
        Checked::Mounted(_, arguments, _) => arguments.as_map(),
        Checked::Process => given,
    };
    let invocation = Box::pin(authorise(cx, call, given, arguments)).await?;
    Ok(match checked {
        Checked::Mounted(it, arguments, _) => {
            Checked::Mounted(it, arguments, Some(invocation.into()))
        }
        checked => checked,
    })
}

fn check_process_call(
    cx: &CallContext<'_>,
    name: &str,
    given: &Map<String, Value>,
) -> Result<(), Refusal> {
    let keys: &[&str] = match name {
        // `list_processes` does its own check, reusing the verdicts that it needs for its list.
        LIST_PROCESSES if given.keys().all(|key| key == "query") => return Ok(()),
        GET_RUN_STATUS if cx.tools().offers_host_cards()? => &["card", "wait"],
        WITHDRAW_CARD if cx.tools().offers_host_cards()? => &["card"],
        _ if !cx.processes().anything_is_runnable()? => return Err(without_processes(cx, name)),
        LIST_PROCESSES => &["query"],
        DESCRIBE_PROCESS => &["process"],
        RUN_PROCESS => &RUN_KEYS,
        GET_RUN_STATUS => &["card", "wait"],
        _ => &["card"],
    };
    arguments::refuse_unknown_keys(given, keys, "")
}

/// The refusal of the process tool `name`, when nothing here is runnable. Another application may
/// be offering the tool.
fn without_processes(cx: &CallContext<'_>, name: &str) -> Refusal {
    match name {
        _ if !cx.services.scope().is_among_several() => unknown_tool(),
        DESCRIBE_PROCESS | RUN_PROCESS => unknown_process(),
        GET_RUN_STATUS | WITHDRAW_CARD => not_found(),
        _ => unknown_tool(),
    }
}

pub(crate) fn check_read<'a>(
    cx: &'a CallContext<'_>,
    name: &str,
    given: &Map<String, Value>,
) -> Result<Read<'a>, Refusal> {
    let Offered { tool, view, parameters } = cx.tools().offered_tool(name)?;
    let own: Vec<_> = parameters.iter().map(|it| it.input.name.as_str()).collect();
    let shared = query::KEYS.into_iter().filter(|key| tool.is_list() && !own.contains(key));
    let known: Vec<_> = own.iter().copied().chain(shared).collect();
    if given.contains_key("cursor") && !own.contains(&"cursor") {
        return Err(Refusal::about(Code::UnknownKey, "cursor", "goes to read_more, by itself."));
    }
    arguments::refuse_unknown_keys(given, &known, "")?;

    let present = || {
        let all = arguments::without_nulls(parameters.iter().map(|it| &it.input), given, |_| false);
        all.into_iter().filter(|(_, value)| !value.is_null())
    };
    let (filters, asked) = present().partition(|(key, _)| own.contains(&&**key));
    let fields = Fields::new(&view, tool.fields.as_deref(), cx.redactor);
    let query = Query::parse(&asked, &fields, cx.services.settings.limits.max_list_rows())?;
    let filters = query.filters((&parameters, &tool.parameters), filters, "", &fields)?;

    let read = Read { tool, view, filters, query, given: present().collect() };
    cx.call_check().check_read_call(tool, read.arguments())?;
    cx.call_check().check_conditions(&tool.entity, &read.filters.arguments, &read.query)?;
    Ok(read)
}

pub(crate) fn check_mounted(
    cx: &CallContext<'_>,
    mounted: &Mounted,
    given: &Map<String, Value>,
) -> Result<Arguments, Refusal> {
    cx.judge.allow(named(mounted), unknown_tool)?;
    let given = &arguments::without_nulls(&mounted.inputs, given, |input| input.nullable);
    let arguments = Arguments::check(&mounted.inputs, given, "").map_err(|mut refusal| {
        // The model writes these tools' arguments itself, so drop the hint to ask the person.
        if let (Some(_), Some(message)) = (mounted.role, refusal.message.strip_suffix(ASK)) {
            refusal.message = message.trim_end().to_owned().into();
        }
        refusal
    })?;
    mounted.role.iter().try_for_each(|role| role.check(&arguments))?;
    let call = Call {
        kind: "tool".into(),
        name: mounted.tool.name.clone(),
        entity: None,
        arguments: arguments.as_map().clone(),
        ..Call::default()
    };
    cx.call_check().check_call(call, &mounted.inputs, true).map(|()| arguments)
}

/// Builds the [`Invocation`] for `call`, and returns it if every authoriser allows it.
pub(crate) async fn authorise(
    cx: &CallContext<'_>,
    call: &ToolCall,
    given: &Map<String, Value>,
    arguments: &Map<String, Value>,
) -> Result<Invocation, Refusal> {
    let said = HostCall {
        task: call.task.clone(),
        call_id: call.id.clone(),
        round: call.round,
        fingerprint: repeats::key_of(cx, call, given).fingerprint,
    };
    ask_authorisers(cx, &call.tool, said, arguments).await
}

/// Like [`authorise`], with the host's metadata for the call given as `said`.
pub(crate) async fn ask_authorisers(
    cx: &CallContext<'_>,
    tool: &str,
    said: HostCall,
    arguments: &Map<String, Value>,
) -> Result<Invocation, Refusal> {
    let subject = cx.judge.subject();
    let invocation = Invocation {
        tenant: subject.facts.tenant.clone(),
        person: subject.id.clone(),
        application: cx.services.scope().name.clone(),
        assistant: subject.assistant.clone(),
        profile: subject.profile.clone(),
        task: said.task,
        call_id: said.call_id,
        round: said.round,
        tool: tool.into(),
        kind: cx.tools().kind_of(tool),
        arguments: arguments.clone(),
        fingerprint: said.fingerprint,
        budgets: cx.spending().allowances().await?,
    };
    for authoriser in &cx.services.authorisers {
        let reason = match cx.services.call_host(authoriser.authorise(&invocation)).await {
            Ok(Ok(())) => continue,
            Ok(Err(denial)) => cx.redactor.redact(&denial.to_string()).into_owned(),
            Err(how) => format!("the authoriser {how}"),
        };
        tracing::info!(tool = invocation.tool, reason, "a call was not authorised");
        return Err(Refusal::new(Code::NotAuthorised, "This call is not authorised."));
    }
    Ok(invocation)
}
