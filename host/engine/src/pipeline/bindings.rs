//! Tracks which names in a set of policies fail to resolve.

use std::collections::BTreeSet;
use std::sync::Arc;

use countersign_core::digest::Digest;
use countersign_core::policy::Closed;
use countersign_policy::{Severity, StandardSettings, Unbound};
use quick_cache::sync::Cache;

/// How many combinations of a person and a catalog are cached.
const MAX_REMEMBERED: usize = 4096;

pub(crate) struct Bindings {
    pub(crate) settings: Vec<StandardSettings>,
    pub(crate) closed: Cache<Digest, Arc<[Closed]>>,
    pub(crate) report: tokio::sync::Mutex<Report>,
}

/// The unresolved names to report to the operator.
#[derive(Default)]
pub(crate) struct Report {
    /// The version of the switches that the report applies to.
    switches_version: i64,
    /// The restrictions that failed to resolve for at least one person.
    broken: BTreeSet<String>,
    /// The names missing from every catalog seen so far. `None` before the first catalog.
    absent: Option<BTreeSet<String>>,
    /// The lines last written to the store.
    pub(crate) stored: Option<Vec<String>>,
    /// Whether this gateway only runs `check`. It sees one person, so its findings must not
    /// replace those of a gateway that serves.
    pub(crate) is_trial: bool,
}

impl Bindings {
    pub(crate) fn new(settings: Vec<StandardSettings>) -> Self {
        Self { settings, closed: Cache::new(MAX_REMEMBERED), report: Default::default() }
    }
}

impl Report {
    pub(crate) fn add(&mut self, unbound: &[Unbound], switches_version: i64) {
        if switches_version > self.switches_version {
            (self.switches_version, self.absent) = (switches_version, None);
            self.broken.clear();
        } else if switches_version < self.switches_version {
            return;
        }
        let lines = |severity| {
            let found = unbound.iter().filter(move |it| it.severity == severity);
            found.map(|it| (it.line().unwrap_or_else(|| it.subject.clone()), it))
        };
        let broken = lines(Severity::Restriction);
        self.broken.extend(broken.map(|(line, it)| format!("{line}: {}", it.consequence())));
        // Omits the suggested name, which differs from one person's catalog to another's.
        let absent = lines(Severity::Absent).map(|(line, it)| format!("{line}: {}", it.problem()));
        let mut absent: BTreeSet<_> = absent.collect();
        absent.retain(|line| self.absent.as_ref().is_none_or(|before| before.contains(line)));
        self.absent = Some(absent);
    }

    pub(crate) fn lines(&self) -> Vec<String> {
        self.broken.iter().chain(self.absent.iter().flatten()).cloned().collect()
    }
}
