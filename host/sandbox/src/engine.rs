//! A pool of instances, and the components compiled for it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use countersign_core::digest::Digest;
use countersign_core::sync::lock;
use wasmtime::component::{Component, Linker};

use crate::cache::Cache;
use crate::contract::Exports;
use crate::error::{Defect, printable};
use crate::facts;
use crate::gate::Gate;
use crate::guest::Compiled;
use crate::pool::Pool;
use crate::state::State;

pub(crate) struct Engine {
    linker: Linker<State>,
    pub gate: Gate,
    /// Weak, so that a component is freed with the last policy that uses it.
    compiled: Mutex<HashMap<Digest, Arc<Mutex<Weak<Compiled>>>>>,
}

type Compilation = Result<Arc<Compiled>, Defect>;

impl Engine {
    pub fn new(pool: Pool) -> wasmtime::Result<Self> {
        let engine = wasmtime::Engine::new(&pool.config()?)?;
        let mut linker = Linker::new(&engine);
        facts::link(&mut linker)?;
        Ok(Self { linker, gate: Gate::new(engine, pool.slots()), compiled: Mutex::default() })
    }

    /// Concurrent calls for one component share a compilation, and do not block other components.
    pub fn compile(
        self: &Arc<Self>,
        bytes: &[u8],
        digest: Digest,
        cache: Option<&Cache>,
    ) -> Compilation {
        let slot = {
            let mut slots = lock(&self.compiled);
            // A slot that another call holds may be in the middle of its compilation.
            slots.retain(|_, slot| Arc::strong_count(slot) > 1 || lock(slot).strong_count() > 0);
            Arc::clone(slots.entry(digest).or_default())
        };
        let mut slot = lock(&slot);
        let compiled =
            slot.upgrade().map_or_else(|| self.compile_anew(bytes, digest, cache), Ok)?;
        *slot = Arc::downgrade(&compiled);
        Ok(compiled)
    }

    /// How many of its components are in memory.
    pub fn components(&self) -> usize {
        let slots: Vec<_> = lock(&self.compiled).values().cloned().collect();
        slots.iter().filter(|slot| lock(slot).strong_count() > 0).count()
    }

    fn compile_anew(
        self: &Arc<Self>,
        bytes: &[u8],
        digest: Digest,
        cache: Option<&Cache>,
    ) -> Compilation {
        let engine = self.linker.engine();
        let compile = || {
            tracing::debug!(%digest, "compiling a policy");
            Component::from_binary(engine, bytes)
        };
        let compiled = match cache {
            Some(cache) => cache.get_or_compile(engine, digest, compile),
            None => compile().map(|component| (component, None)),
        };
        let (component, lease) = compiled.map_err(|error| Defect::Invalid(printable(error)))?;
        let exports = Exports::of(&component)?;
        let pre = self.linker.instantiate_pre(&component);
        let pre = pre.map_err(|error| Defect::Mismatch(printable(error)))?;
        Ok(Arc::new(Compiled {
            pre,
            exports,
            engine: Arc::clone(self),
            lease,
            accepted: Mutex::default(),
        }))
    }
}
