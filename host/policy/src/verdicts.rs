//! A cache of one policy set's recent answers.
//!
//! A policy is a pure function of the subject (with the minute), the catalog and the question, so the
//! key is the digest of all three, and fuel usage is the same each time. A reload starts an empty cache.

use std::any::Any;
use std::sync::Arc;

use countersign_core::catalog::Catalog;
use countersign_core::digest::Digest;
use countersign_core::policy::{Decided, Requirements, Reserved, Run, Subject, Verdict, Whitelist};
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use serde::Serialize;

const MAX_BYTES: u64 = 1 << 20;
/// The approximate fixed size of an entry, in bytes.
const OVERHEAD: usize = 256;

pub struct VerdictCache(Cache<Digest, Cached, BySize>);

#[derive(Clone)]
struct Cached {
    decided: Arc<dyn Any + Send + Sync>,
    bytes: usize,
}

#[derive(Clone)]
struct BySize;

impl Weighter<Digest, Cached> for BySize {
    fn weight(&self, _: &Digest, kept: &Cached) -> u64 {
        kept.bytes as u64
    }
}

/// The digest of a policy's inputs other than the question: the subject and the catalog.
#[derive(Clone, Copy)]
pub struct CacheScope(Digest);

impl CacheScope {
    pub fn of(subject: &Subject, catalog: &Catalog) -> Option<Self> {
        let subject = serde_json::to_vec(subject).ok()?;
        Some(Self(Digest::of_parts([&subject[..], catalog.digest().as_bytes()])))
    }

    /// The key of the answer to `question`.
    pub fn with(self, question: &impl Serialize) -> Option<Digest> {
        Some(Digest::of_parts([&self.0.as_bytes()[..], &serde_json::to_vec(question).ok()?]))
    }
}

impl Default for VerdictCache {
    fn default() -> Self {
        Self(Cache::with_weighter(MAX_BYTES as usize / (2 * OVERHEAD), MAX_BYTES, BySize))
    }
}

impl VerdictCache {
    pub fn recall<T: Cacheable>(&self, key: Digest) -> Option<Decided<T>> {
        self.0.get(&key)?.decided.downcast_ref().cloned()
    }

    /// Caches `decided`. Faults are not cached, since a missed deadline may be transient.
    pub fn keep<T: Cacheable>(&self, key: Digest, decided: &Decided<T>) {
        if let Some(bytes) = decided.answer.as_ref().ok().and_then(T::bytes) {
            let bytes = OVERHEAD + bytes + decided.runs.len() * size_of::<Run>();
            self.0.insert(key, Cached { decided: Arc::new(decided.clone()), bytes });
        }
    }
}

/// An answer of the policies.
pub trait Cacheable: Clone + Send + Sync + 'static {
    /// The approximate size in memory, or `None` if it must not be cached.
    fn bytes(&self) -> Option<usize>;
}

impl Cacheable for Verdict {
    /// Refusals are not cached: their messages may quote data that must not outlive an erasure.
    fn bytes(&self) -> Option<usize> {
        (!matches!(self, Self::Refuse(..))).then_some(size_of::<Self>())
    }
}

impl Cacheable for Requirements {
    /// Only the usual answer is cached, which is that nothing is required.
    fn bytes(&self) -> Option<usize> {
        self.is_empty().then_some(size_of::<Self>())
    }
}

impl Cacheable for Reserved {
    fn bytes(&self) -> Option<usize> {
        let names = self.names.iter().chain(&self.patterns);
        Some(size_of::<Self>() + names.map(|name| bytes_of(name)).sum::<usize>())
    }
}

impl Cacheable for Arc<Whitelist> {
    fn bytes(&self) -> Option<usize> {
        Some(self.iter().map(|(field, _)| bytes_of(field)).sum())
    }
}

impl<T: Cacheable> Cacheable for Option<T> {
    fn bytes(&self) -> Option<usize> {
        self.iter().map(T::bytes).sum()
    }
}

impl<T: Cacheable> Cacheable for Vec<T> {
    fn bytes(&self) -> Option<usize> {
        self.iter().map(T::bytes).sum()
    }
}

/// Estimates the size of `name` in a B-tree, assuming half-full nodes.
fn bytes_of(name: &str) -> usize {
    2 * size_of::<String>() + name.len()
}
