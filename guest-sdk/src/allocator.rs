//! A bump allocator.
//!
//! An instance lives for one decision, so there is little to gain from reusing memory. The stock
//! allocator also grows the memory on first use, which costs the host two system calls a decision.
#![allow(unsafe_code, reason = "an allocator hands out raw memory")]

use std::alloc::{GlobalAlloc, Layout};
use std::arch::wasm32;
use std::cell::Cell;
use std::ptr;

const PAGE: usize = 64 * 1024;

unsafe extern "C" {
    /// Placed by the linker after the stack and the static data.
    static mut __heap_base: u8;
}

#[global_allocator]
static HEAP: Bump = Bump { top: Cell::new(0), end: Cell::new(0) };

/// Both addresses are zero until the first block is asked for.
struct Bump {
    /// The end of the newest block.
    top: Cell<usize>,
    /// The end of the memory, when it was last looked at.
    end: Cell<u64>,
}

// SAFETY: a policy has one thread.
unsafe impl Sync for Bump {}

impl Bump {
    fn base() -> usize {
        (&raw mut __heap_base).expose_provenance()
    }

    /// Where a new block would start and end. Neither sum can overflow in 64 bits.
    #[inline]
    fn next(&self, layout: Layout) -> (u64, u64) {
        let mask = (layout.align() as u64).wrapping_sub(1);
        let start = (self.top.get() as u64).wrapping_add(mask) & !mask;
        (start, start.wrapping_add(layout.size() as u64))
    }

    /// Makes a block of what [`Self::next`] gave, which must end inside the memory.
    #[inline]
    fn claim(&self, start: u64, end: u64) -> *mut u8 {
        self.top.set(end as usize);
        ptr::with_exposed_provenance_mut(start as usize)
    }

    #[cold]
    #[inline(never)]
    fn alloc_beyond_the_end(&self, layout: Layout) -> *mut u8 {
        self.top.set(self.top.get().max(Self::base()));
        let (start, end) = self.next(layout);
        if self.reach(end) { self.claim(start, end) } else { ptr::null_mut() }
    }

    /// Grows the memory, if need be, until `end` is an address within it.
    fn reach(&self, end: u64) -> bool {
        let Ok(end) = usize::try_from(end) else { return false };
        let missing = end.div_ceil(PAGE).saturating_sub(wasm32::memory_size(0));
        let is_there = missing == 0 || wasm32::memory_grow(0, missing) != usize::MAX;
        self.end.set((wasm32::memory_size(0) as u64 * PAGE as u64).min(usize::MAX as u64));
        is_there
    }

    #[inline]
    fn is_newest(&self, block: *mut u8, layout: Layout) -> bool {
        block.addr().wrapping_add(layout.size()) == self.top.get()
    }
}

// SAFETY: a block starts aligned, at or above the end of every live block, and ends inside the
// memory. None is empty, so the first is beyond the end, and so starts above the base.
unsafe impl GlobalAlloc for Bump {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        match self.next(layout) {
            (start, end) if end <= self.end.get() => self.claim(start, end),
            _ => self.alloc_beyond_the_end(layout),
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if self.is_newest(block, layout) {
            self.top.set(block.addr());
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if self.is_newest(block, layout) {
            let end = block.addr() as u64 + size as u64;
            if end > self.end.get() && !self.reach(end) {
                return ptr::null_mut();
            }
            self.top.set(end as usize);
            return block;
        }
        if size <= layout.size() {
            return block;
        }
        // SAFETY: the caller promises that `size` suits this alignment, and the new block lies above the old.
        unsafe {
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            if !moved.is_null() {
                ptr::copy_nonoverlapping(block, moved, layout.size());
                self.dealloc(block, layout);
            }
            moved
        }
    }
}
