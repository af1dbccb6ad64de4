//! The types of `wit/policy.wit`.
//!
//! They are written out, not generated, so that a question borrows from the catalog and its text
//! is copied once, into the guest. Wasmtime compares them with each policy's own at load.

mod answer;
mod block;
mod hook;
mod question;

use wasmtime::Store;
use wasmtime::component::{ComponentNamedList, Instance, Lift, Lower};

pub(crate) use self::answer::{
    BadSetting, Description, Kept, Refusal, Reserved, Rulings, Verdict, each, whitelist,
};
pub(crate) use self::block::{Block, MARK as BLOCKS_MARK};
pub(crate) use self::hook::{Event, Opinion};
pub(crate) use self::question::{Call, Entity, Item, Node, Process, Size, Subject, Value};
use crate::Decision;
use crate::contract::{Export, Exports};
use crate::guest::State;

/// Compares the type of each export with the contract's. Only an instance can tell.
pub(crate) fn check_types(
    store: &mut Store<State>,
    instance: Instance,
    exports: &Exports,
) -> Result<(), String> {
    let at = |name: &str, error: wasmtime::Error| format!("in `{name}`, {error:#}");
    check::<(), Description>(store, instance, &exports.describe)
        .and_then(|()| {
            check::<(), Result<(), BadSetting>>(store, instance, &exports.check_settings)
        })
        .map_err(|error| at("manifest", error))?;

    exports.decisions.iter().try_for_each(|(decision, export)| {
        let check = match decision {
            Decision::Runnability => check::<(Subject, Vec<Item>), Vec<Verdict>>,
            Decision::ReservedNames => check::<(Subject, Vec<Process>), Vec<Reserved>>,
            Decision::Whitelist => check::<(Subject, Entity), Vec<Kept>>,
            Decision::CallCheck => check::<(Subject, Call), Result<(), Refusal>>,
            Decision::AgentHook => check::<(Event,), Opinion>,
        };
        check(store, instance, export).map_err(|error| at(decision.name(), error))
    })
}

fn check<Question, Answer>(
    store: &mut Store<State>,
    instance: Instance,
    export: &Export,
) -> wasmtime::Result<()>
where
    Question: ComponentNamedList + Lower,
    (Answer,): ComponentNamedList + Lift,
{
    instance.get_typed_func::<Question, (Answer,)>(store, export.index).map(drop)
}
