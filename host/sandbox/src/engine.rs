//! A pool of instances, and the components compiled for it.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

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
    gate: Arc<Gate>,
    compiled: Mutex<HashMap<Digest, Arc<OnceLock<Compilation>>>>,
}

type Compilation = Result<Arc<Compiled>, Defect>;

impl Engine {
    pub fn new(pool: Pool) -> wasmtime::Result<Self> {
        let engine = wasmtime::Engine::new(&pool.config()?)?;
        let mut linker = Linker::new(&engine);
        facts::link(&mut linker)?;
        let gate = Arc::new(Gate::new(engine, pool.slots()));
        Ok(Self { linker, gate, compiled: Mutex::default() })
    }

    /// Concurrent calls for one component share a compilation, and do not block other components.
    pub fn compile(&self, bytes: &[u8], digest: Digest, cache: Option<&Cache>) -> Compilation {
        let once = Arc::clone(lock(&self.compiled).entry(digest).or_default());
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
        let pre = self.linker.instantiate_pre(&component);
        let pre = pre.map_err(|error| Defect::Mismatch(printable(error)))?;
        Ok(Arc::new(Compiled { pre, exports, gate: Arc::clone(&self.gate) }))
    }
}
