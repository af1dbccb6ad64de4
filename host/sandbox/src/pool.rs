//! Wasmtime, set up so that a fresh instance for each decision is cheap and deterministic.

use wasmtime::{Config, Enabled, PoolingAllocationConfig, WasmBacktraceDetails};

const MIB: u64 = 1 << 20;

/// The total address space for a pool's memories. It is exceeded if two slots need more.
const POOL_BYTES: u64 = 256 * MIB;
/// How much of a memory stays resident between instances, since resetting it is cheaper than page
/// faults. It is enough for a question about a thousand processes.
const RESIDENT_BYTES: usize = 2 * MIB as usize;
const STACK_BYTES: usize = 512 * 1024;
// Room for the component of an interpreted language, which links a few dozen modules.
const CORE_INSTANCES: u32 = 64;
const TABLES: u32 = 4;
pub(crate) const TABLE_ELEMENTS: usize = 32 * 1024;

/// The parameters that identify an instance pool.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Pool {
    /// The most memory that an instance can have. It is compiled into the code.
    pub reservation: u64,
    pub reset: Reset,
}

/// How a memory is reset for the next instance. The variants differ only in cost.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reset {
    /// Overwrites all of it, which for a few pages is quicker than a system call.
    Whole,
    /// Asks the system which pages were written, and overwrites those.
    Written,
    /// Releases the pages, for a short-lived process that is unlikely to reuse them.
    Unmap,
}

impl Reset {
    pub fn suiting(initial_memory: u64) -> Self {
        if initial_memory <= 256 * 1024 { Self::Whole } else { Self::Written }
    }
}

impl Pool {
    /// How many instances it holds at once.
    pub fn slots(self) -> u32 {
        let bytes = if self.reset == Reset::Unmap { 0 } else { POOL_BYTES };
        u32::try_from(bytes / self.reservation).unwrap_or(0).max(2)
    }

    pub fn config(self) -> wasmtime::Result<Config> {
        let (Self { reservation, reset }, slots) = (self, self.slots());
        // Each total is `slots` times the per-component limit, so a slot always has room.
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
            .linear_memory_keep_resident(if reset == Reset::Unmap { 0 } else { RESIDENT_BYTES })
            .table_keep_resident(64 * 1024)
            .pagemap_scan(if reset == Reset::Written { Enabled::Auto } else { Enabled::No });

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
            // Remove the two sources of CPU-dependent results in WebAssembly.
            .cranelift_nan_canonicalization(true)
            .relaxed_simd_deterministic(true)
            // Unused, and they slow the hook's load of cached code. Windows needs unwind info.
            .generate_address_map(false)
            .native_unwind_info(cfg!(windows))
            .wasm_backtrace_details(WasmBacktraceDetails::Disable)
            .wasm_backtrace_max_frames(None);
        Ok(config)
    }
}
