//! Reads and validates a policy's manifest.

use std::collections::HashSet;

use countersign_core::policy::{Manifest, Rule};
use countersign_core::text::one_line;
use wasmtime::Store;
use wasmtime::component::{ComponentNamedList, Instance, Lift, Lower};

use crate::Defect;
use crate::contract::{Decision, Export, Exports};
use crate::error::printable;
use crate::guest::Program;
use crate::state::State;
use crate::wire::{
    BadSetting, Call, Description, Entity, Event, Item, Kept, Opinion, Pinned, Process, Refusal,
    Requirement, Reserved, Size, Subject, Verdict,
};

/// Checks the types of a policy's exports, and then asks for its manifest.
pub(crate) fn read(program: &Program) -> Result<Manifest, Defect> {
    let (answer, _) =
        program.run(&Default::default(), Size::default(), |store, instance, exports| {
            if let Err(mismatch) = check_types(store, instance, exports) {
                return Ok(Err(Defect::Mismatch(printable(mismatch))));
            }
            let describe = instance.get_typed_func(&mut *store, exports.describe)?;
            let (description,) = describe.call(store, ())?;
            Ok(check(description).map_err(|problem| Defect::Manifest(printable(problem))))
        });
    answer.map_err(Defect::Fault)?
}

/// Ids and reasons are logged and printed unescaped, so each must be one plain line.
fn check(
    Description { name, version, rules, settings_schema }: Description,
) -> Result<Manifest, String> {
    let is_line = |text: &str| !text.trim().is_empty() && one_line(text) == text;
    if !is_line(&name) || !is_line(&version) {
        return Err("its name and its version must each be one line of text".into());
    }
    let mut seen = HashSet::new();
    for rule in &rules {
        let id = &rule.id;
        if !(1..=64).contains(&id.len())
            || !id.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_.".contains(&it))
        {
            return Err(format!(
                "a rule's id must be up to 64 letters, digits, `-`, `_` and `.`, unlike `{id}`"
            ));
        }
        if !seen.insert(id) {
            return Err(format!("two rules have the id `{id}`"));
        }
        if !is_line(&rule.reason) {
            return Err(format!("the reason of rule `{id}` must be one line of text"));
        }
    }
    let settings_schema = serde_json::from_str(&settings_schema)
        .map_err(|error| format!("the schema of its settings is not JSON: {error}"))?;
    let rules = rules.into_iter().map(|rule| Rule { id: rule.id, reason: rule.reason }).collect();
    Ok(Manifest { name, version, rules, settings_schema })
}

/// Compares the type of each export with the contract's. This needs an instance.
fn check_types(
    store: &mut Store<State>,
    instance: Instance,
    exports: &Exports,
) -> Result<(), String> {
    let at = |name: &str, error: wasmtime::Error| format!("in `{name}`, {error:#}");
    check_type::<(), Description>(store, instance, &exports.describe)
        .and_then(|()| {
            check_type::<(), Result<(), BadSetting>>(store, instance, &exports.check_settings)
        })
        .map_err(|error| at("manifest", error))?;

    exports.decisions.iter().try_for_each(|(decision, export)| {
        let check = match decision {
            Decision::Runnability => check_type::<(Subject, Vec<Item>), Vec<Verdict>>,
            Decision::ReservedNames => check_type::<(Subject, Vec<Process>), Vec<Reserved>>,
            Decision::Whitelist => check_type::<(Subject, Entity), Vec<Kept>>,
            Decision::CallCheck => check_type::<(Subject, Call), Result<(), Refusal>>,
            Decision::RowFilter => {
                check_type::<(Subject, String, Vec<Pinned>), Option<Vec<Option<String>>>>
            }
            Decision::Approval => check_type::<(Subject, Call), Vec<Requirement>>,
            Decision::AgentHook => check_type::<(Event,), Opinion>,
        };
        check(store, instance, export).map_err(|error| at(decision.name(), error))
    })
}

fn check_type<Question, Answer>(
    store: &mut Store<State>,
    instance: Instance,
    export: &Export,
) -> wasmtime::Result<()>
where
    Question: ComponentNamedList + Lower,
    (Answer,): ComponentNamedList + Lift,
{
    instance.get_typed_func::<Question, (Answer,)>(store, export).map(drop)
}
