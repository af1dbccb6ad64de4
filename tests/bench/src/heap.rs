//! The most heap that some work holds at once, on all threads.

use std::alloc::{GlobalAlloc, Layout};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicIsize};

use mimalloc::MiMalloc;

#[global_allocator]
static HEAP: Counting = Counting;

/// Counting would slow what is being timed, so it is off until asked for.
static IS_ON: AtomicBool = AtomicBool::new(false);
static HELD: AtomicIsize = AtomicIsize::new(0);
static PEAK: AtomicIsize = AtomicIsize::new(0);

/// The most bytes that `work` held, above those held when it began.
pub fn peak<T>(work: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<usize> {
    HELD.store(0, Relaxed);
    PEAK.store(0, Relaxed);
    IS_ON.store(true, Relaxed);
    let outcome = work();
    IS_ON.store(false, Relaxed);
    outcome.map(|_| PEAK.load(Relaxed).unsigned_abs())
}

struct Counting;

fn count(taken: usize, returned: usize) {
    if IS_ON.load(Relaxed) {
        let change = taken.cast_signed() - returned.cast_signed();
        PEAK.fetch_max(HELD.fetch_add(change, Relaxed) + change, Relaxed);
    }
}

// SAFETY: each method hands its arguments unchanged to the allocator that Countersign ships with.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(layout.size(), 0);
        unsafe { MiMalloc.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        count(layout.size(), 0);
        unsafe { MiMalloc.alloc_zeroed(layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(size, layout.size());
        unsafe { MiMalloc.realloc(block, layout, size) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(0, layout.size());
        unsafe { MiMalloc.dealloc(block, layout) }
    }
}
