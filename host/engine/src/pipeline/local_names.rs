//! Takes the application's name off the processes that a call names. Connectors and policies know
//! only their own names, so the same files serve a gateway of one application and of several.

use countersign_core::refusal::{Code, Refusal};
use countersign_core::scope::{self, Scope};
use serde_json::{Map, Value};

use crate::pipeline::offered_processes::unknown_process;
use crate::pipeline::select::argument;

/// Rewrites the arguments of `describe_process` or `run_process`. Refuses another application's name.
pub(crate) fn in_arguments(scope: &Scope, given: &mut Map<String, Value>) -> Result<(), Refusal> {
    if scope.name.is_none() {
        return Ok(());
    }
    if let Some(mut changes) = argument(given, "changes").map(|it| it.into_owned()) {
        let mut each =
            changes.as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut);
        each.try_for_each(|change| in_change(scope, change))?;
        given.insert("changes".into(), changes);
    }
    in_change(scope, given)
}

fn in_change(scope: &Scope, change: &mut Map<String, Value>) -> Result<(), Refusal> {
    let Some(Value::String(name)) = change.get_mut("process").filter(|it| *it != "") else {
        return Ok(());
    };
    *name = match scope.local(name) {
        Some(local) => local.into(),
        None if scope::split(name).is_some() => {
            let message = "A card belongs to one application. Propose a card for each.";
            return Err(Refusal::new(Code::InvalidValue, message));
        }
        None => return Err(unknown_process()),
    };
    Ok(())
}
