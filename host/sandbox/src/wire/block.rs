//! A list handed to a guest as one block of memory.
//!
//! The canonical ABI asks the guest's allocator for each text and each list, some thirty-five times
//! for a process, and those calls take longer than deciding does. The SDK's allocator can be given
//! back the parts of one block as if each had been a block, and says so with [`MARK`]. For such a
//! guest the same layout is written into a single allocation. Any other gets the usual calls.
//!
//! A guest that claims this falsely corrupts only its own heap.

use std::any::Any;
use std::mem::MaybeUninit;

use wasmtime::ValRaw;
use wasmtime::component::__internal::{
    CanonicalAbiInfo, ComponentVariant, InstanceType, InterfaceType, LowerContext,
};
use wasmtime::component::{ComponentType, Lower};

use super::question::{Input, Item, Named, Process, Screen, Tool};
use crate::guest::State;

/// The custom section of a core module whose allocator accepts blocks.
pub(crate) const MARK: &str = "countersign-blocks";

/// A `list<T>`.
pub(crate) struct Block<T> {
    items: Vec<T>,
    /// At least the size of all that the list holds and points to.
    bytes: usize,
}

impl<T: Pack> FromIterator<T> for Block<T> {
    fn from_iter<Items: IntoIterator<Item = T>>(items: Items) -> Self {
        let items = Vec::from_iter(items);
        Self { bytes: items.beyond(), items }
    }
}

impl<T: Pack> Block<T> {
    /// Writes the list into the guest, and gives its address and length. `None` if the guest takes no blocks.
    fn write<U>(&self, cx: &mut LowerContext<'_, U>) -> wasmtime::Result<Option<[u32; 2]>> {
        let state = (cx.store.data() as &dyn Any).downcast_ref::<State>();
        if !state.is_some_and(|state| state.takes_blocks) {
            return Ok(None);
        }
        // Wasmtime checks that the block lies within the memory, so its addresses fit 32 bits.
        let free = cx.realloc(0, 0, LIST_ALIGNMENT as u32, self.bytes)?;
        Ok(Some(Writer { memory: cx.as_slice_mut(), free }.list(&self.items)))
    }
}

#[allow(unsafe_code, reason = "Wasmtime trusts a type's account of its own layout")]
// SAFETY: it is a `[T]` in every respect.
unsafe impl<T: ComponentType> ComponentType for Block<T> {
    type Lower = [ValRaw; 2];

    const ABI: CanonicalAbiInfo = <[T]>::ABI;

    fn typecheck(ty: &InterfaceType, types: &InstanceType<'_>) -> wasmtime::Result<()> {
        <[T]>::typecheck(ty, types)
    }
}

#[allow(unsafe_code, reason = "Wasmtime trusts a type to fill in what it is given")]
// SAFETY: both values of `flat` are written whenever lowering succeeds.
unsafe impl<T: Lower + Pack> Lower for Block<T> {
    fn linear_lower_to_flat<U>(
        &self,
        cx: &mut LowerContext<'_, U>,
        ty: InterfaceType,
        flat: &mut MaybeUninit<Self::Lower>,
    ) -> wasmtime::Result<()> {
        let Some(list) = self.write(cx)? else {
            return self.items.linear_lower_to_flat(cx, ty, flat);
        };
        flat.write(list.map(|word| ValRaw::u64(word.into())));
        Ok(())
    }

    /// Only the arguments of a decision are blocks, and they are few enough to be passed flat.
    fn linear_lower_to_memory<U>(
        &self,
        cx: &mut LowerContext<'_, U>,
        ty: InterfaceType,
        at: usize,
    ) -> wasmtime::Result<()> {
        self.items.linear_lower_to_memory(cx, ty, at)
    }
}

/// Enough for anything that is packed: nothing in it is wider than an address.
const LIST_ALIGNMENT: usize = 4;

pub(crate) struct Writer<'guest> {
    memory: &'guest mut [u8],
    /// Where the unwritten rest of the block begins.
    free: usize,
}

impl Writer<'_> {
    fn put(&mut self, at: usize, bytes: &[u8]) {
        self.memory[at..at + bytes.len()].copy_from_slice(bytes);
    }

    fn put_pair(&mut self, at: usize, pair: [u32; 2]) {
        self.put(at, pair.map(u32::to_le_bytes).as_flattened());
    }

    fn list<T: Pack>(&mut self, items: &[T]) -> [u32; 2] {
        const { assert!(T::ALIGN32 as usize <= LIST_ALIGNMENT) };
        let start = self.free.next_multiple_of(LIST_ALIGNMENT);
        self.free = start + items.len() * T::SIZE32;
        for (index, item) in items.iter().enumerate() {
            item.pack(start + index * T::SIZE32, self);
        }
        [start as u32, items.len() as u32]
    }
}

/// A value that can lay itself out as the canonical ABI does.
pub(crate) trait Pack: ComponentType {
    /// The most bytes that [`Self::pack`] takes from the rest of the block.
    fn beyond(&self) -> usize;

    /// Writes the value at `at`, and what it points to in the rest of the block.
    fn pack(&self, at: usize, writer: &mut Writer<'_>);
}

impl Pack for bool {
    fn beyond(&self) -> usize {
        0
    }

    fn pack(&self, at: usize, writer: &mut Writer<'_>) {
        writer.put(at, &[u8::from(*self)]);
    }
}

impl Pack for str {
    fn beyond(&self) -> usize {
        self.len()
    }

    fn pack(&self, at: usize, writer: &mut Writer<'_>) {
        writer.put_pair(at, [writer.free as u32, self.len() as u32]);
        writer.put(writer.free, self.as_bytes());
        writer.free += self.len();
    }
}

impl<T: Pack> Pack for [T] {
    fn beyond(&self) -> usize {
        LIST_ALIGNMENT + self.iter().map(|item| T::SIZE32 + item.beyond()).sum::<usize>()
    }

    fn pack(&self, at: usize, writer: &mut Writer<'_>) {
        let list = writer.list(self);
        writer.put_pair(at, list);
    }
}

impl<T: Pack> Pack for Option<T> {
    fn beyond(&self) -> usize {
        self.as_ref().map_or(0, T::beyond)
    }

    fn pack(&self, at: usize, writer: &mut Writer<'_>) {
        self.is_some().pack(at, writer);
        if let Some(value) = self {
            value.pack(at + Self::PAYLOAD_OFFSET32, writer);
        }
    }
}

impl Pack for Item<'_> {
    fn beyond(&self) -> usize {
        match self {
            Self::Process(process) => process.beyond(),
            Self::Tool(tool) => tool.beyond(),
            Self::Other(named) => named.beyond(),
        }
    }

    fn pack(&self, at: usize, writer: &mut Writer<'_>) {
        let payload = at + Self::PAYLOAD_OFFSET32;
        let (case, ()) = match self {
            Self::Process(process) => (0, process.pack(payload, writer)),
            Self::Tool(tool) => (1, tool.pack(payload, writer)),
            Self::Other(named) => (2, named.pack(payload, writer)),
        };
        writer.put(at, &[case]);
    }
}

macro_rules! pack_as_target {
    ($(impl$(<$parameter:ident $(: ?$unsized:ident)?>)? for $pointer:ty;)+) => {$(
        impl$(<$parameter: Pack $(+ ?$unsized)?>)? Pack for $pointer {
            fn beyond(&self) -> usize {
                (**self).beyond()
            }

            fn pack(&self, at: usize, writer: &mut Writer<'_>) {
                (**self).pack(at, writer);
            }
        }
    )+};
}

pack_as_target! {
    impl<T: ?Sized> for &T;
    impl<T> for Vec<T>;
    impl for String;
}

/// Each record's fields must stand in the contract's order.
macro_rules! pack_records {
    ($($record:ident { $($field:ident),+ })+) => {$(
        impl Pack for $record<'_> {
            fn beyond(&self) -> usize {
                0 $(+ self.$field.beyond())+
            }

            fn pack(&self, mut at: usize, writer: &mut Writer<'_>) {
                let Self { $($field),+ } = self;
                $(pack_field($field, &mut at, writer);)+
            }
        }
    )+};
}

pack_records! {
    Process {
        name, entity, creates, builtin, hidden, reachable, owner, data_access, denied_channels,
        permission, screens
    }
    Screen { name, components, inputs }
    Input { name, kind, required, has_default }
    Tool { name, action, entity }
    Named { kind, name }
}

fn pack_field<T: Pack>(field: &T, at: &mut usize, writer: &mut Writer<'_>) {
    let start = at.next_multiple_of(T::ALIGN32 as usize);
    field.pack(start, writer);
    *at = start + T::SIZE32;
}
