//! Cards for a host's own tools. They are stored, claimed and run like any other card: only their
//! checks and their single step differ.

use std::sync::Arc;

use countersign_core::arguments::Arguments;
use countersign_core::card::{Delivery, Receipt, Shown, Step};
use countersign_core::catalog::Process;
use countersign_core::form::Form;
use countersign_core::policy::{Call, Requirements, Reserved};
use countersign_core::refusal::{Code, Refusal};
use countersign_core::result::ToolResult;
use countersign_store::{Change, Entry, HostCall, Proposal};
use serde_json::{Map, Value, json};

use crate::consent::Approved;
use crate::conversation::{Invocation, Provided, Provider};
use crate::pipeline::announce::announce;
use crate::pipeline::change_check::Beside;
use crate::pipeline::context::CallContext;
use crate::pipeline::refusals::changed;
use crate::pipeline::select::Selection;
use crate::pipeline::services::Services;
use crate::pipeline::{admit, change, change_check, propose};

/// A host tool call that the person confirmed, and that passed every check again.
pub(crate) struct ConfirmedCall {
    provider: Arc<dyn Provider>,
    invocation: Invocation,
}

/// Creates the card for `invocation`. `process` represents the tool.
pub(crate) async fn propose_call(
    cx: &CallContext<'_>,
    process: &Process,
    invocation: Invocation,
    given: &Map<String, Value>,
    entry: &mut Entry,
) -> Result<ToolResult, Refusal> {
    let inputs = showable(cx, process, &invocation.arguments)?;
    let shown = Shown::new(process, &inputs, given, cx.redactor);
    let step = Step::new(Vec::new(), json!({"host_tool": process.name}));
    let Invocation { task, call_id, round, fingerprint, .. } = invocation;
    let mut change =
        change::build(cx, process, inputs, &Selection::default(), &[], vec![step], shown)?;
    change.named.clear();
    change.discloses = Some(Vec::new());
    change.needs = requirements(cx, &change).await?;
    let host_call = Some(HostCall { task, call_id, round, fingerprint });
    let proposal = Proposal { host_call, ..propose::of_one(cx, change) };
    announce(cx, &propose::store_card(cx, proposal, None).await?, None, entry).await
}

/// What the policies require of the card whose `change` is a call of a host's tool.
pub(crate) async fn requirements(
    cx: &CallContext<'_>,
    change: &Change,
) -> Result<Requirements, Refusal> {
    let (name, arguments) = (change.shown.process.clone(), change.inputs.clone());
    let inputs = cx.services.mounts.by_name.get(&name).map_or(&[][..], |it| &it.inputs);
    let call = Call { kind: "tool".into(), name, arguments, ..Call::default() };
    change_check::requirements(cx, inputs, call, Beside::Nothing).await
}

/// Repeats the checks of the host tool call in `proposal`, at confirmation.
pub(crate) async fn decide_call_again(
    cx: &CallContext<'_>,
    proposal: &Proposal,
    said: &HostCall,
) -> Result<ConfirmedCall, Refusal> {
    let name = &proposal.first.shown.process;
    let withdrawn = || Refusal::new(Code::UnknownTool, "This tool is no longer offered.");
    let mounted = cx.services.mounts.by_name.get(name).ok_or_else(withdrawn)?;
    let (process, provider) =
        mounted.card.as_ref().zip(mounted.provider.clone()).ok_or_else(withdrawn)?;
    let arguments = admit::check_mounted(cx, mounted, &proposal.first.inputs)
        .map_err(|refusal| if refusal.code == Code::UnknownTool { withdrawn() } else { refusal })?;
    let inputs = showable(cx, process, arguments.as_map())?;
    let shown = Shown::new(process, &inputs, &proposal.first.inputs, cx.redactor);
    if *inputs.as_map() != proposal.first.inputs || shown.text != proposal.first.shown.text {
        return Err(changed("The tool's definition"));
    }
    let invocation = admit::ask_authorisers(cx, name, said.clone(), inputs.as_map()).await?;
    Ok(ConfirmedCall { provider, invocation })
}

/// `arguments`, if a card can show each exactly as the provider will get it.
fn showable(
    cx: &CallContext<'_>,
    process: &Process,
    arguments: &Map<String, Value>,
) -> Result<Arguments, Refusal> {
    Form::new(process, Reserved::default(), &|_| true)?.fill(arguments, cx.redactor)
}

impl ConfirmedCall {
    /// Calls the provider. Consuming the step's `Approved` limits this to once per card.
    pub(crate) async fn execute(&self, services: &Services, _: Approved) -> Delivery {
        let fault = |how: &str| {
            tracing::error!(tool = self.invocation.tool, "a provider {how}");
            Receipt::Unknown { message: format!("The tool's provider {how}.").into() }
        };
        let (receipt, result) = match services.call_host(self.provider.call(&self.invocation)).await
        {
            Ok(Provided::Answer(data)) => (Receipt::Accepted { created: None }, Some(data)),
            Ok(Provided::Refused(Refusal { message, data, .. })) => (
                Receipt::Refused { message: message.as_ref().into() },
                (!data.is_empty()).then(|| data.into()),
            ),
            Ok(Provided::Unknown(message)) => (Receipt::Unknown { message }, None),
            Ok(Provided::Wait(..)) => (fault("answered with a wait of the wrong kind"), None),
            Err(how) => (fault(how), None),
        };
        Delivery { result, ..receipt.into() }
    }
}
