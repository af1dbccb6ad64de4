//! One pool, split between several of Wasmtime's engines.
//!
//! Making an instance writes to dozens of counters in its engine and its component. Two threads that
//! share those decide no faster than one, so threads that decide at once each take a lane.

use std::cell::Cell;
use std::num::NonZero;
use std::sync::OnceLock;
use std::thread;

use wasmtime::component::Linker;

use crate::facts;
use crate::gate::Gate;
use crate::guest::State;
use crate::pool::{Pool, Reset};

pub(crate) struct Lanes {
    pool: Pool,
    first: Lane,
    /// Each is made when it is first needed. `None` if that failed.
    others: Box<[OnceLock<Option<Lane>>]>,
}

/// An engine, and its share of the pool's slots.
pub(crate) struct Lane {
    pub linker: Linker<State>,
    pub gate: Gate,
}

impl Lanes {
    pub fn new(pool: Pool) -> wasmtime::Result<Self> {
        // A lane has its own copy of each policy's code, and an interpreter's is tens of megabytes.
        let count = match pool.reset {
            Reset::Whole => thread::available_parallelism().map_or(1, NonZero::get),
            Reset::Written | Reset::Unmap => 1,
        };
        let count = count.next_power_of_two().min(pool.slots() as usize / 2);
        let others = (1..count).map(|_| OnceLock::new()).collect();
        Ok(Self { pool, first: Lane::new(pool, count)?, others })
    }

    pub fn count(&self) -> usize {
        1 + self.others.len()
    }

    pub fn first(&self) -> &Lane {
        &self.first
    }

    /// The lane with this number, unless it cannot be made.
    pub fn get(&self, number: usize) -> Option<&Lane> {
        let Some(other) = number.checked_sub(1) else { return Some(&self.first) };
        self.others.get(other)?.get_or_init(|| Lane::new(self.pool, self.count()).ok()).as_ref()
    }

    /// The number of the lane that this thread last took, unless another is less busy.
    pub fn choose(&self) -> usize {
        thread_local!(static USUAL: Cell<usize> = const { Cell::new(0) });
        let usual = USUAL.get() % self.count();
        if self.count() == 1 || self.load(usual) == 0 {
            return usual;
        }
        let from_usual = (usual..self.count()).chain(0..usual);
        USUAL.set(from_usual.min_by_key(|&number| self.load(number)).unwrap_or(usual));
        USUAL.get()
    }

    fn load(&self, number: usize) -> u32 {
        match number.checked_sub(1).map(|other| self.others[other].get()) {
            None => self.first.gate.load(),
            Some(None) => 0,
            Some(Some(lane)) => lane.as_ref().map_or(u32::MAX, |lane| lane.gate.load()),
        }
    }
}

impl Lane {
    fn new(pool: Pool, lanes: usize) -> wasmtime::Result<Self> {
        let slots = pool.slots() / u32::try_from(lanes)?;
        let engine = wasmtime::Engine::new(&pool.config(slots)?)?;
        let mut linker = Linker::new(&engine);
        facts::link(&mut linker)?;
        Ok(Self { linker, gate: Gate::new(engine, slots) })
    }
}
