//! Limits concurrent decisions to the pool's size, and drives the epoch for their deadlines.

use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;
use std::{io, thread};

use countersign_core::sync::lock;

const TICK_MS: u64 = 10;

/// A semaphore with one permit per pool slot.
///
/// The first decision starts a thread that advances the engine's epoch. That thread blocks while no
/// decision runs, and exits when the gate is dropped.
pub(crate) struct Gate(Arc<Shared>);

struct Shared {
    engine: wasmtime::Engine,
    slots: u32,
    state: Mutex<State>,
    slot_freed: Condvar,
    clock_needed: Condvar,
}

#[derive(Default)]
struct State {
    running: u32,
    waiting: u32,
    /// Whether a decision began since the last tick. Saves waking the clock for each short one.
    busy: bool,
    clock: Clock,
}

#[derive(Default, PartialEq)]
enum Clock {
    #[default]
    NotStarted,
    Ticking,
    Asleep,
    Ended,
}

/// A permit for one instance, released on drop.
pub(crate) struct Slot<'gate>(&'gate Shared);

impl Gate {
    pub fn new(engine: wasmtime::Engine, slots: u32) -> Self {
        Self(Arc::new(Shared {
            engine,
            slots,
            state: Mutex::default(),
            slot_freed: Condvar::new(),
            clock_needed: Condvar::new(),
        }))
    }

    /// Waits for a slot. Fails only if the clock's thread cannot be started.
    pub fn enter(&self) -> io::Result<Slot<'_>> {
        let mut state = lock(&self.0.state);
        while state.running == self.0.slots {
            state.waiting += 1;
            state = self.0.slot_freed.wait(state).unwrap_or_else(PoisonError::into_inner);
            state.waiting -= 1;
        }
        match state.clock {
            Clock::NotStarted => {
                let shared = Arc::clone(&self.0);
                thread::Builder::new()
                    .name("policy-deadline".into())
                    .spawn(move || shared.keep_time())?;
            }
            Clock::Asleep => self.0.clock_needed.notify_one(),
            Clock::Ticking | Clock::Ended => {}
        }
        state.clock = Clock::Ticking;
        state.busy = true;
        state.running += 1;
        Ok(Slot(&self.0))
    }

    /// The number of epochs that lasts at least `milliseconds`. The current one may be nearly over.
    pub fn epochs(milliseconds: u64) -> u64 {
        milliseconds.div_ceil(TICK_MS) + 1
    }
}

impl Shared {
    fn keep_time(&self) {
        loop {
            thread::sleep(Duration::from_millis(TICK_MS));
            self.engine.increment_epoch();

            let mut state = lock(&self.state);
            if state.clock == Clock::Ticking && state.running == 0 && !state.busy {
                state.clock = Clock::Asleep;
            }
            state.busy = false;
            let woken = self.clock_needed.wait_while(state, |state| state.clock == Clock::Asleep);
            if woken.unwrap_or_else(PoisonError::into_inner).clock == Clock::Ended {
                return;
            }
        }
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        let mut state = lock(&self.0.state);
        state.running -= 1;
        if state.waiting > 0 {
            self.0.slot_freed.notify_one();
        }
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        lock(&self.0.state).clock = Clock::Ended;
        self.0.clock_needed.notify_one();
    }
}
