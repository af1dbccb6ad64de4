//! Completes the catalog that the restated file gives.

use countersign_core::catalog::{Catalog, Parameter, Process, ReadTool};
use countersign_files::Place;
use indexmap::IndexMap;

use crate::file::{Action, Checked};

/// `restated`, in which each tool that takes inputs is still a process.
pub(crate) fn of(
    restated: &Catalog,
    actions: &IndexMap<String, Action>,
    top: &Place,
) -> Checked<Catalog> {
    let (mut tools, mut processes) = (Vec::from_iter(restated.tools().cloned()), Vec::new());
    for (name, action) in actions {
        let Some(mut process) = restated.process(name).cloned() else { continue };
        if action.only_reads {
            tools.push(tool(&process, &action.result));
            continue;
        }
        let place = top.at("processes").at(name);
        let is_judged =
            restated.entity(&action.result).is_some_and(|it| it.policy_fields().next().is_some());
        let problem = "no rule judges a process's result, so it has no field `for_policies`";
        place.at("result").ensure(!is_judged, problem)?;
        for (field, replace) in &action.replaces {
            replace.declare(
                field,
                &mut process,
                restated,
                &place.at("effect").at("replace").at(field),
            )?;
        }
        process.result = Some(action.result.clone());
        processes.push(process);
    }
    Ok(Catalog::new(restated.entities().cloned().collect(), tools, processes))
}

fn tool(process: &Process, result: &str) -> ReadTool {
    // These texts are the file's own.
    let description = process.description.as_ref().map(|it| it.plain()).unwrap_or_default();
    let mut tool = ReadTool::new(&process.name, description, result);
    tool.lists = Some(false);
    for input in process.inputs() {
        let mut parameter = Parameter::new(input.clone());
        parameter.description = input.help.as_ref().map(|help| help.plain().into());
        tool.parameters.push(parameter);
    }
    tool
}
