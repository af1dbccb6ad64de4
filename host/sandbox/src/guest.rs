//! One instance under its limits. Every call into a policy goes through here.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use countersign_core::digest::Digest;
use countersign_core::policy::FaultKind;
use wasmtime::component::{ComponentNamedList, Instance, InstancePre, Lift, Lower};
use wasmtime::{Store, Trap, bail};

use crate::Limits;
use crate::context::Context;
use crate::contract::{Export, Exports};
use crate::engine::Engine;
use crate::gate::{Gate, Slot};
use crate::lease::Lease;
use crate::settings::Settings;
use crate::state::{Halted, Memory, State};
use crate::wire::Size;

/// A component that keeps to the contract, ready to be instantiated.
pub(crate) struct Compiled {
    pub pre: InstancePre<State>,
    pub exports: Exports,
    pub engine: Arc<Engine>,
    /// `None` if it is not in a cache.
    pub lease: Option<Lease>,
    /// The settings that it has accepted, each with the limits under which it was asked.
    pub accepted: Mutex<HashSet<Digest>>,
}

/// A compiled policy with its settings and limits: all that is needed to run it.
#[derive(Clone)]
pub(crate) struct Program {
    pub compiled: Arc<Compiled>,
    pub settings: Arc<Settings>,
    pub limits: Limits,
}

/// What one run used.
#[derive(Default)]
pub(crate) struct Spent {
    pub fuel: u64,
    pub memory: u64,
    pub abstained: bool,
}

/// A store and its pool slot. Field order matters: the store must drop before the slot is released.
struct Guest<'program> {
    store: Store<State>,
    _slot: Slot<'program>,
}

impl Program {
    /// Calls one export in a fresh instance.
    pub fn call<Question, Answer>(
        &self,
        export: impl FnOnce(&Exports) -> Option<&Export>,
        context: &Arc<Context>,
        size: Size,
        question: Question,
    ) -> (Result<Answer, FaultKind>, Spent)
    where
        Question: ComponentNamedList + Lower,
        (Answer,): ComponentNamedList + Lift,
    {
        self.run(context, size, |store, instance, exports| {
            let Some(export) = export(exports) else { bail!("no such export") };
            let function = instance.get_typed_func::<Question, (Answer,)>(&mut *store, export)?;
            Ok(function.call(store, question)?.0)
        })
    }

    /// Runs `work` in a fresh instance, which is always discarded afterwards.
    pub fn run<Answer>(
        &self,
        context: &Arc<Context>,
        size: Size,
        work: impl FnOnce(&mut Store<State>, Instance, &Exports) -> wasmtime::Result<Answer>,
    ) -> (Result<Answer, FaultKind>, Spent) {
        let fuel = self.limits.fuel_for(size.items);
        let mut guest = match self.admit(context, size) {
            Ok(guest) => guest,
            Err(fault) => return (Err(fault), Spent::default()),
        };
        let (store, Compiled { pre, exports, .. }) = (&mut guest.store, &*self.compiled);
        let answer = store
            .set_fuel(fuel)
            .and_then(|()| pre.instantiate(&mut *store))
            .and_then(|instance| work(store, instance, exports));

        let State { memory, halted, .. } = store.data();
        let spent = Spent {
            fuel: fuel - store.get_fuel().unwrap_or(0),
            memory: memory.size,
            abstained: matches!(halted, Some(Halted::Abstained)),
        };
        let classify = |error| match halted {
            Some(Halted::Fault(fault)) => fault.clone(),
            _ => fault(&error, memory),
        };
        (answer.map_err(classify), spent)
    }

    /// Waits for a pool slot, and creates a store with every limit set except fuel.
    fn admit(&self, context: &Arc<Context>, size: Size) -> Result<Guest<'_>, FaultKind> {
        if size.bytes > self.limits.input_bytes {
            return Err(FaultKind::InputSize);
        }
        let slot =
            self.compiled.engine.gate.enter().map_err(|error| {
                FaultKind::Crashed(format!("no thread for its deadline: {error}"))
            })?;

        let memory = Memory { size: 0, limit: self.limits.memory_bytes, refused: false };
        let (settings, context) = (Arc::clone(&self.settings), Arc::clone(context));
        let state = State { settings, context, memory, halted: None };
        let mut store = Store::new(self.compiled.pre.engine(), state);
        store.limiter(|state| &mut state.memory);
        store.set_epoch_deadline(Gate::epochs(self.limits.deadline_ms));
        let answer_bytes = self.limits.answer_bytes_for(size.answers);
        store.set_hostcall_fuel(answer_bytes.try_into().unwrap_or(usize::MAX));
        Ok(Guest { store, _slot: slot })
    }
}

/// Classifies `error`. Guest text is never included, since it could quote a hidden field.
fn fault(error: &wasmtime::Error, memory: &Memory) -> FaultKind {
    match error.downcast_ref::<Trap>() {
        _ if memory.refused => FaultKind::Memory,
        Some(Trap::OutOfFuel) => FaultKind::Fuel,
        Some(Trap::Interrupt) => FaultKind::Deadline,
        Some(Trap::StackOverflow) => FaultKind::Stack,
        Some(Trap::UnreachableCodeReached) => FaultKind::Crashed("it panicked or aborted".into()),
        Some(trap) => FaultKind::Crashed(trap.to_string()),
        // Wasmtime's error type is private. If its wording changes, the call is still refused.
        None if error.root_cause().to_string().contains("hostcalls") => FaultKind::AnswerSize,
        None => FaultKind::Malformed("it is not a value of the contract's types".into()),
    }
}
