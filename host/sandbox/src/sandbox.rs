//! The entry point: turns component bytes and settings into a validated policy.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};

use countersign_core::digest::Digest;
use countersign_core::policy::Manifest;
use countersign_core::sync::lock;

use crate::cache::{Cache, Note};
use crate::engine::Engine;
use crate::error::printable;
use crate::guest::{Compiled, Program};
use crate::pool::{Pool, Reset};
use crate::settings::Settings;
use crate::{Defect, LoadError, Policy, PolicySource, binary, manifest};

#[derive(Clone, Debug, Default)]
pub struct SandboxOptions {
    /// A folder for caching compiled policies, created accessible to its owner only. If it cannot
    /// be created or written, policies are compiled each time.
    pub cache: Option<PathBuf>,
}

/// Loads policies. Clones share their instance pools and their compiled components.
#[derive(Clone)]
pub struct Sandbox(Arc<Shared>);

struct Shared {
    cache: Option<Cache>,
    retention: Retention,
    /// Weak, so that a pool is freed with its last component.
    engines: Mutex<BTreeMap<Pool, Weak<Engine>>>,
}

/// How long a compiled component is kept.
enum Retention {
    /// As long as the sandbox. Nothing is removed from the cache.
    All(Mutex<Vec<Arc<Compiled>>>),
    /// As long as a policy uses it.
    InUse,
    /// In the cache, until this owner loads another under the same name.
    UntilReplaced { owner: Digest },
}

impl Sandbox {
    /// For a command or a test, which compiles each component once however often it is loaded.
    ///
    /// Opens the cache, if there is one. Nothing else is started before the first policy is loaded.
    pub fn new(options: SandboxOptions) -> Result<Self, LoadError> {
        Self::open(options, Retention::All(Mutex::default()))
    }

    /// For a process whose policies are replaced as it runs. A component leaves memory with its
    /// last policy, and the cache at the next [`Self::prune_cache`].
    pub fn long_lived(options: SandboxOptions) -> Result<Self, LoadError> {
        Self::open(options, Retention::InUse)
    }

    /// For a process that makes one decision and exits. Compiling a JSON Schema would dominate its
    /// run time, so the cache also records which settings a component has accepted.
    ///
    /// `owner` identifies the program and its configuration. The cache keeps one build for each
    /// owner and policy name.
    pub fn short_lived(options: SandboxOptions, owner: Digest) -> Result<Self, LoadError> {
        Self::open(options, Retention::UntilReplaced { owner })
    }

    fn open(options: SandboxOptions, retention: Retention) -> Result<Self, LoadError> {
        let cache = options.cache.map(|folder| Cache::open(&folder, retention.is_short_lived()));
        let cache = cache.transpose()?.flatten();
        Ok(Self(Arc::new(Shared { cache, retention, engines: Mutex::default() })))
    }

    /// Checks the component against the contract, and the settings against the component.
    pub fn load(&self, source: PolicySource) -> Result<Policy, LoadError> {
        let (digest, compiled) = self.compile(&source)?;
        let note = match (&self.0.retention, &self.0.cache, &compiled.lease) {
            (Retention::UntilReplaced { owner }, Some(cache), Some(lease)) => {
                let key = Digest::of_parts([owner.as_bytes(), source.name.as_bytes()]);
                Some(Note { cache, key, entry: lease.name() })
            }
            _ => None,
        };
        Policy::new(source, digest, Arc::clone(&compiled), note)
    }

    /// Removes from a long-lived sandbox's cache the native code that no process uses. It reads the
    /// folder only if a component has been loaded or freed since the last call.
    pub fn prune_cache(&self) {
        if let (Retention::InUse, Some(cache)) = (&self.0.retention, &self.0.cache) {
            cache.prune();
        }
    }

    /// Removes the oldest builds that no process uses from the cache, until it fits in `max_bytes`.
    pub fn trim_cache(&self, max_bytes: u64) {
        self.0.cache.iter().for_each(|cache| cache.trim(max_bytes));
    }

    /// How many compiled components are in memory.
    pub fn components(&self) -> usize {
        let engines: Vec<_> = lock(&self.0.engines).values().filter_map(Weak::upgrade).collect();
        engines.iter().map(|engine| engine.components()).sum()
    }

    /// Reads a component's manifest without validating its settings.
    pub fn describe(&self, source: &PolicySource) -> Result<Manifest, LoadError> {
        let (_, compiled) = self.compile(source)?;
        let settings = Arc::new(Settings::index(&source.settings));
        manifest::read(&Program { compiled, settings, limits: source.limits })
            .map_err(|defect| source.blame(defect))
    }

    fn compile(&self, source: &PolicySource) -> Result<(Digest, Arc<Compiled>), LoadError> {
        let (size, limit) = (source.component.len() as u64, source.limits.component_bytes);
        if size > limit {
            return Err(source.blame(Defect::TooLarge { size, limit }));
        }
        binary::sections(&source.component).map_err(|defect| source.blame(defect))?;

        let digest = Digest::of(&source.component);
        let reset = match self.0.retention.is_short_lived() {
            true => Reset::Unmap,
            false => Reset::suiting(binary::initial_memory(&source.component)),
        };
        let engine = self.engine(Pool { reservation: source.limits.reservation(), reset })?;
        let compiled = engine.compile(&source.component, digest, self.0.cache.as_ref());
        let compiled = compiled.map_err(|defect| source.blame(defect))?;
        if let Retention::All(kept) = &self.0.retention {
            let mut kept = lock(kept);
            if !kept.iter().any(|it| Arc::ptr_eq(it, &compiled)) {
                kept.push(Arc::clone(&compiled));
            }
        }
        Ok((digest, compiled))
    }

    fn engine(&self, pool: Pool) -> Result<Arc<Engine>, LoadError> {
        let mut engines = lock(&self.0.engines);
        if let Some(engine) = engines.get(&pool).and_then(Weak::upgrade) {
            return Ok(engine);
        }
        let engine = Engine::new(pool).map_err(|error| LoadError::Engine(printable(error)))?;
        let engine = Arc::new(engine);
        engines.retain(|_, other| other.strong_count() > 0);
        engines.insert(pool, Arc::downgrade(&engine));
        Ok(engine)
    }
}

impl Retention {
    fn is_short_lived(&self) -> bool {
        matches!(self, Self::UntilReplaced { .. })
    }
}

impl fmt::Debug for Sandbox {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Sandbox").finish_non_exhaustive()
    }
}
