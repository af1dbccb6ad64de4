//! The host functions. A policy can import nothing else.

use countersign_core::policy::FaultKind;
use wasmtime::component::{Linker, WasmStr};
use wasmtime::{StoreContextMut, Trap, bail};

use crate::context::{Measured, Others};
use crate::shell;
use crate::state::{Halted, State};
use crate::wire::{Node, Size};

/// The functions that [`link`] defines in `facts`.
pub(crate) const LOOKUPS: &[&str] = &[
    "setting",
    "setting-contains",
    "has-role",
    "has-permission",
    "attribute",
    "time",
    "application",
    "related",
    "other-changes",
];

/// The approximate cost of a host call, in instructions. Each byte copied costs one more.
const LOOKUP_FUEL: u64 = 200;

/// Parsing a byte is far more work than copying it.
const PARSE_FUEL_PER_BYTE: u64 = 20;

/// Finding the time in a zone parses that zone's rules.
const ZONE_FUEL: u64 = 50_000;

type Store<'a> = StoreContextMut<'a, State>;

pub(crate) fn link(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    let mut shell = linker.instance("countersign:policy/shell@1.1.0")?;
    shell.func_wrap("parse", |mut store: Store, (line,): (WasmStr,)| {
        let line = line.to_str(&store)?.into_owned();
        charge(&mut store, LOOKUP_FUEL + line.len() as u64 * PARSE_FUEL_PER_BYTE)?;
        let mut size = Size::default();
        let script = size.script(shell::parse(&line));
        charge(&mut store, size.bytes)?;
        Ok((script,))
    })?;

    let mut facts = linker.instance("countersign:policy/facts@1.1.0")?;
    facts.func_wrap("setting", |mut store: Store, (pointer,): (WasmStr,)| {
        let node = look_up(&mut store, &pointer, |state, pointer| {
            state.settings.nodes.get(pointer).cloned()
        })?;
        charge(&mut store, node.as_ref().map_or(0, Node::bytes))?;
        Ok((node,))
    })?;
    facts.func_wrap(
        "setting-contains",
        |mut store: Store, (pointer, text): (WasmStr, WasmStr)| {
            let (pointer, text) = (pointer.to_str(&store)?, text.to_str(&store)?);
            let found = store
                .data()
                .settings
                .lists
                .get(&*pointer)
                .is_some_and(|list| list.contains(&*text));
            let bytes = (pointer.len() + text.len()) as u64;
            charge(&mut store, LOOKUP_FUEL + bytes)?;
            Ok((found,))
        },
    )?;
    facts.func_wrap("has-role", |mut store: Store, (role,): (WasmStr,)| {
        Ok((look_up(&mut store, &role, |state, role| state.context.facts.roles.contains(role))?,))
    })?;
    facts.func_wrap("has-permission", |mut store: Store, (name,): (WasmStr,)| {
        Ok((look_up(&mut store, &name, |state, name| {
            state.context.facts.permissions.contains(name)
        })?,))
    })?;
    facts.func_wrap("attribute", |mut store: Store, (name,): (WasmStr,)| {
        let value = look_up(&mut store, &name, |state, name| {
            state.context.facts.attributes.get(name).cloned()
        })?;
        charge(&mut store, value.as_ref().map_or(0, |value| value.len() as u64))?;
        Ok((value,))
    })?;
    facts.func_wrap("time", |mut store: Store, (zone,): (WasmStr,)| {
        charge(&mut store, ZONE_FUEL)?;
        Ok((look_up(&mut store, &zone, |state, zone| state.context.time_in(zone))?,))
    })?;
    facts.func_wrap("application", |mut store: Store, (): ()| {
        let name = store.data().context.application.clone();
        charge(&mut store, LOOKUP_FUEL + name.as_ref().map_or(0, |name| name.len() as u64))?;
        Ok((name,))
    })?;
    facts.func_wrap("related", |mut store: Store, (name,): (WasmStr,)| {
        let found = look_up(&mut store, &name, |state, name| {
            let (name, records) =
                state.context.related.get_key_value(name).ok_or(FaultKind::NotRelated)?;
            records.clone().ok_or_else(|| FaultKind::Unread(name.clone()))
        })?;
        answer(&mut store, found.map_err(Halted::Fault))
    })?;
    facts.func_wrap("other-changes", |mut store: Store, (): ()| {
        charge(&mut store, LOOKUP_FUEL)?;
        let found = match &store.data().context.others {
            Others::None => Ok(Measured::default()),
            Others::Known(changes) => Ok(changes.clone()),
            Others::Later => Err(Halted::Abstained),
        };
        answer(&mut store, found)
    })
}

/// Charges for what was `found`, or ends the decision.
fn answer<T>(store: &mut Store, found: Result<Measured<T>, Halted>) -> wasmtime::Result<(T,)> {
    match found {
        Ok((answer, bytes)) => charge(store, bytes).map(|()| (answer,)),
        Err(halted) => {
            store.data_mut().halted = Some(halted);
            bail!("the look-up has no answer")
        }
    }
}

fn look_up<T>(
    store: &mut Store,
    key: &WasmStr,
    find: impl FnOnce(&State, &str) -> T,
) -> wasmtime::Result<T> {
    let key = key.to_str(&*store)?;
    let (found, bytes) = (find(store.data(), &key), key.len() as u64);
    charge(store, LOOKUP_FUEL + bytes)?;
    Ok(found)
}

fn charge(store: &mut Store, fuel: u64) -> wasmtime::Result<()> {
    let left = store.get_fuel()?.checked_sub(fuel);
    store.set_fuel(left.unwrap_or(0))?;
    left.map(drop).ok_or_else(|| Trap::OutOfFuel.into())
}
