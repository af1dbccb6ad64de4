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
static HEAP: Bump = Bump { used: Cell::new(0), live: Cell::new(0) };

struct Bump {
    /// Bytes from the base of the heap to the end of the newest block.
    used: Cell<usize>,
    /// Blocks not yet freed.
    live: Cell<usize>,
}

// SAFETY: a policy has one thread.
unsafe impl Sync for Bump {}

impl Bump {
    fn base() -> usize {
        (&raw mut __heap_base).expose_provenance()
    }

    fn top(&self) -> usize {
        Self::base() + self.used.get()
    }

    /// Makes `size` bytes from `start` the newest block, growing the memory if need be.
    fn claim(&self, start: usize, size: usize) -> Option<*mut u8> {
        let end = start.checked_add(size)?;
        let missing = end.div_ceil(PAGE).saturating_sub(wasm32::memory_size(0));
        if missing > 0 && wasm32::memory_grow(0, missing) == usize::MAX {
            return None;
        }
        self.used.set(end - Self::base());
        Some(ptr::with_exposed_provenance_mut(start))
    }
}

// SAFETY: a block starts aligned, at or above the end of every live block, and `claim` has
// checked that it ends inside the memory.
unsafe impl GlobalAlloc for Bump {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let mask = layout.align() - 1;
        let block =
            self.top().checked_add(mask).and_then(|start| self.claim(start & !mask, layout.size()));
        self.live.set(self.live.get() + usize::from(block.is_some()));
        block.unwrap_or(ptr::null_mut())
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        self.live.set(self.live.get() - 1);
        if self.live.get() == 0 {
            self.used.set(0);
        } else if block.addr() + layout.size() == self.top() {
            self.used.set(block.addr() - Self::base());
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if block.addr() + layout.size() == self.top() {
            return self.claim(block.addr(), size).unwrap_or(ptr::null_mut());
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
