//! A pool of instances, and the components compiled for it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use countersign_core::digest::Digest;
use wasmtime::component::{Component, InstancePre};

use crate::cache::Cache;
use crate::contract::Exports;
use crate::error::printable;
use crate::gate::Gate;
use crate::guest::State;
use crate::lanes::{Lane, Lanes};
use crate::pool::Pool;
use crate::{Defect, binary, wire};

pub(crate) struct Engine {
    lanes: Arc<Lanes>,
    compiled: Mutex<HashMap<Digest, Arc<OnceLock<Compilation>>>>,
}

type Compilation = Result<Arc<Compiled>, Defect>;

/// A component that keeps to the contract, ready to be instantiated.
pub(crate) struct Compiled {
    lanes: Arc<Lanes>,
    first: Linked,
    /// For each further lane, a copy that is made when it is first needed. `None` if that failed.
    others: Box<[OnceLock<Option<Linked>>]>,
    /// Whether its allocator accepts a [`Block`](wire::Block).
    pub takes_blocks: bool,
}

/// A component in one lane.
pub(crate) struct Linked {
    pub pre: InstancePre<State>,
    pub exports: Exports,
}

impl Engine {
    pub fn new(pool: Pool) -> wasmtime::Result<Self> {
        Ok(Self { lanes: Arc::new(Lanes::new(pool)?), compiled: Mutex::default() })
    }

    /// Threads that ask for one component share one compilation, and hold up no other.
    pub fn compile(&self, bytes: &[u8], digest: Digest, cache: Option<&Cache>) -> Compilation {
        let mut compiled = self.compiled.lock().unwrap_or_else(PoisonError::into_inner);
        let once = Arc::clone(compiled.entry(digest).or_default());
        drop(compiled);
        once.get_or_init(|| self.compile_anew(bytes, digest, cache)).clone()
    }

    fn compile_anew(&self, bytes: &[u8], digest: Digest, cache: Option<&Cache>) -> Compilation {
        let engine = self.lanes.first().linker.engine();
        let compile = || {
            tracing::debug!(%digest, "compiling a policy");
            Component::from_binary(engine, bytes)
        };
        let component = match cache {
            Some(cache) => cache.get_or_compile(engine, digest, compile),
            None => compile(),
        };
        let component = component.map_err(|error| Defect::Invalid(printable(error)))?;
        Ok(Arc::new(Compiled {
            lanes: Arc::clone(&self.lanes),
            first: Linked::new(&component, self.lanes.first())?,
            others: (1..self.lanes.count()).map(|_| OnceLock::new()).collect(),
            takes_blocks: binary::has_module_with(bytes, wire::BLOCKS_MARK),
        }))
    }
}

impl Compiled {
    /// What it exports. To call one, take it from the [`Linked`] that is instantiated.
    pub fn exports(&self) -> &Exports {
        &self.first.exports
    }

    /// The component in the lane that this thread should take, and that lane's gate.
    pub fn for_this_thread(&self) -> (&Linked, &Gate) {
        let number = self.lanes.choose();
        let other = || {
            let (copy, lane) = (self.others.get(number.checked_sub(1)?)?, self.lanes.get(number)?);
            Some((copy.get_or_init(|| self.first.copy_to(lane)).as_ref()?, &lane.gate))
        };
        other().unwrap_or((&self.first, &self.lanes.first().gate))
    }
}

impl Linked {
    fn new(component: &Component, lane: &Lane) -> Result<Self, Defect> {
        let exports = Exports::of(component)?;
        let pre = lane.linker.instantiate_pre(component);
        Ok(Self { pre: pre.map_err(|error| Defect::Mismatch(printable(error)))?, exports })
    }

    #[allow(unsafe_code, reason = "native code passes between engines only as bytes")]
    fn copy_to(&self, lane: &Lane) -> Option<Self> {
        let code = self.pre.component().serialize().ok()?;
        // SAFETY: Wasmtime has just written these bytes.
        let component = unsafe { Component::deserialize(lane.linker.engine(), code) }.ok()?;
        Self::new(&component, lane).ok()
    }
}
