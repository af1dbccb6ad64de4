//! Wasmtime, set up so that a fresh instance for each decision is cheap and deterministic.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use countersign_core::digest::Digest;
use wasmtime::component::{Component, InstancePre, Linker};
use wasmtime::{Config, Enabled, PoolingAllocationConfig, WasmBacktraceDetails};

use crate::cache::Cache;
use crate::contract::Exports;
use crate::error::printable;
use crate::gate::Gate;
use crate::guest::State;
use crate::limits::MIB;
use crate::{Defect, facts};

/// The address space that a pool's memories take together, unless two alone need more.
const POOL_BYTES: u64 = 256 * MIB;
const STACK_BYTES: usize = 512 * 1024;
// Room for the component of an interpreted language, which links a few dozen modules.
const CORE_INSTANCES: u32 = 64;
const TABLES: u32 = 4;
pub(crate) const TABLE_ELEMENTS: usize = 32 * 1024;

/// One pool of instances, and the components compiled for it.
pub(crate) struct Engine {
    linker: Linker<State>,
    gate: Arc<Gate>,
    compiled: Mutex<HashMap<Digest, Arc<OnceLock<Compilation>>>>,
}

type Compilation = Result<Arc<Compiled>, Defect>;

/// A component that keeps to the contract, ready to be instantiated.
pub(crate) struct Compiled {
    pub pre: InstancePre<State>,
    pub exports: Exports,
    pub gate: Arc<Gate>,
}

impl Engine {
    /// An engine whose instances can each have `reservation` bytes of memory.
    pub fn new(reservation: u64) -> wasmtime::Result<Self> {
        let slots = u32::try_from(POOL_BYTES / reservation)?.max(2);
        let engine = wasmtime::Engine::new(&config(reservation, slots)?)?;
        let mut linker = Linker::new(&engine);
        facts::link(&mut linker)?;
        Ok(Self { linker, gate: Arc::new(Gate::new(engine, slots)), compiled: Mutex::default() })
    }

    /// Threads that ask for one component share one compilation, and hold up no other.
    pub fn compile(&self, bytes: &[u8], digest: Digest, cache: Option<&Cache>) -> Compilation {
        let mut compiled = self.compiled.lock().unwrap_or_else(PoisonError::into_inner);
        let once = Arc::clone(compiled.entry(digest).or_default());
        drop(compiled);
        once.get_or_init(|| self.compile_anew(bytes, digest, cache)).clone()
    }

    fn compile_anew(&self, bytes: &[u8], digest: Digest, cache: Option<&Cache>) -> Compilation {
        let engine = self.linker.engine();
        let compile = || {
            tracing::debug!(%digest, "compiling a policy");
            Component::from_binary(engine, bytes)
        };
        let component = match cache {
            Some(cache) => cache.get_or_compile(engine, digest, compile),
            None => compile(),
        };
        let component = component.map_err(|error| Defect::Invalid(printable(error)))?;
        let exports = Exports::of(&component)?;
        let pre = self
            .linker
            .instantiate_pre(&component)
            .map_err(|error| Defect::Mismatch(printable(error)))?;
        Ok(Arc::new(Compiled { pre, exports, gate: Arc::clone(&self.gate) }))
    }
}

fn config(reservation: u64, slots: u32) -> wasmtime::Result<Config> {
    // Every total is a multiple of what one component may have, so whoever holds a slot finds room.
    let mut pool = PoolingAllocationConfig::new();
    pool.total_component_instances(slots)
        .max_core_instances_per_component(CORE_INSTANCES)
        .total_core_instances(slots * CORE_INSTANCES)
        .max_tables_per_component(TABLES)
        .total_tables(slots * TABLES)
        .table_elements(TABLE_ELEMENTS)
        // The limit on memory is for each memory, so a second would double it.
        .max_memories_per_component(1)
        .total_memories(slots)
        .max_memory_size(reservation.try_into()?)
        // Wiping the few pages that a decision touched is cheaper than faulting them in again.
        .linear_memory_keep_resident(256 * 1024)
        .table_keep_resident(64 * 1024)
        .pagemap_scan(Enabled::Auto);

    let mut config = Config::new();
    config
        .allocation_strategy(pool)
        .memory_reservation(reservation)
        .memory_reservation_for_growth(0)
        .memory_guard_size(64 * 1024)
        .memory_may_move(false)
        .consume_fuel(true)
        .epoch_interruption(true)
        .max_wasm_stack(STACK_BYTES)
        // The two places where WebAssembly lets processors differ.
        .cranelift_nan_canonicalization(true)
        .relaxed_simd_deterministic(true)
        // Nothing reads these, and the hook loads cached code at every call. Windows needs the second.
        .generate_address_map(false)
        .native_unwind_info(cfg!(windows))
        .wasm_backtrace_details(WasmBacktraceDetails::Disable)
        .wasm_backtrace_max_frames(None);
    Ok(config)
}
