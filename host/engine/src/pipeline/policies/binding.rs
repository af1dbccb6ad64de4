//! Closes, for one person, whatever a restriction that names nothing may have meant, and tells
//! the operator.

use std::collections::BTreeSet;
use std::sync::Arc;

use countersign_core::catalog::Catalog;
use countersign_core::digest::Digest;
use countersign_core::policy::Closed;
use countersign_core::refusal::Refusal;
use countersign_policy::{Severity, StandardSettings, Unbound};
use countersign_store::Holder;
use quick_cache::sync::Cache;

use super::Policies;
use crate::Error;
use crate::connector::Caller;
use crate::name_check::Person;
use crate::pipeline::identify::Facts;
use crate::pipeline::turn::Turn;
use crate::pipeline::{Engine, Shared};

/// How many combinations of a person and a catalog are remembered.
const MAX_REMEMBERED: usize = 4096;

/// What has been found out about the names in one set of policies.
pub(super) struct Bindings {
    pub(super) settings: Vec<StandardSettings>,
    closed: Cache<Digest, Arc<[Closed]>>,
    report: tokio::sync::Mutex<Report>,
}

/// What the operator is told.
#[derive(Default)]
struct Report {
    /// The switches that it holds for.
    switches_version: i64,
    /// The restrictions that did not bind for someone.
    broken: BTreeSet<String>,
    /// The names that nobody's catalog has had, once there has been a catalog.
    absent: Option<BTreeSet<String>>,
    /// What the store was last given.
    stored: Option<Vec<String>>,
    /// Whether this gateway only runs `check`. It sees one person, so its findings must not
    /// replace those of a gateway that serves.
    is_trial: bool,
}

impl Bindings {
    pub(super) fn new(settings: Vec<StandardSettings>) -> Self {
        Self { settings, closed: Cache::new(MAX_REMEMBERED), report: Default::default() }
    }
}

impl Report {
    fn add(&mut self, unbound: &[Unbound], switches_version: i64) {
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
        // Without the nearest name, which differs from one person's catalog to another's.
        let absent = lines(Severity::Absent).map(|(line, it)| format!("{line}: {}", it.problem()));
        let mut absent: BTreeSet<_> = absent.collect();
        absent.retain(|line| self.absent.as_ref().is_none_or(|before| before.contains(line)));
        self.absent = Some(absent);
    }

    fn lines(&self) -> Vec<String> {
        self.broken.iter().chain(self.absent.iter().flatten()).cloned().collect()
    }
}

impl Turn<'_> {
    /// Closes what must be closed to this person, for whom `whole` is the application's catalog.
    pub(crate) async fn close_unbound(&mut self, whole: &Catalog) -> Result<(), Refusal> {
        let policies = Arc::clone(self.judge.policies());
        let (bindings, version) = (&policies.bindings, self.holder.switches_version);
        let key = self.binding_key(whole);
        if let Some(closed) = bindings.closed.get(&key) {
            self.judge.close(closed);
            return Ok(());
        }
        let unbound = self.gateway.unbound(&policies, self.holder, &self.caller, whole).await?;

        let mut report = bindings.report.lock().await;
        report.add(&unbound, version);
        let lines = report.lines();
        if !report.is_trial && report.stored.as_ref() != Some(&lines) {
            for problem in
                lines.iter().filter(|it| !report.stored.iter().flatten().any(|known| known == *it))
            {
                tracing::error!(problem, "a restriction names nothing");
            }
            let connector = self.gateway.application.digest();
            self.gateway.store.note_unbound(&policies.digests, connector, &lines).await?;
            report.stored = Some(lines);
        }
        let closed: Arc<[Closed]> = unbound.into_iter().flat_map(|it| it.closes).collect();
        bindings.closed.insert(key, Arc::clone(&closed));
        self.judge.close(closed);
        Ok(())
    }

    /// The same for a turn whose catalog may be only a part. A part lacks more names than the
    /// whole, so the whole is read only if the part would close something.
    pub(crate) async fn close_unbound_in_part(&mut self) -> Result<(), Refusal> {
        let policies = self.judge.policies();
        let unbound =
            self.gateway.unbound(policies, self.holder, &self.caller, &self.catalog).await?;
        if unbound.iter().all(|it| it.closes.is_empty()) {
            return Ok(());
        }
        let whole = self.gateway.application.catalog(&self.caller).await?;
        self.close_unbound(&whole).await
    }

    /// Stands for all that the check depends on beside the policies.
    fn binding_key(&self, catalog: &Catalog) -> Digest {
        let (identity, digest) = (&self.caller.identity, catalog.digest().hex());
        let version = self.holder.switches_version.to_string();
        let tenant = identity.facts.tenant.as_deref().unwrap_or_default();
        let fixed =
            [digest.as_str(), &version, &identity.id, &identity.name, &self.holder.name, tenant];
        Digest::of_parts(fixed.into_iter().chain(identity.facts.roles.iter().map(String::as_str)))
    }
}

impl Shared {
    async fn unbound(
        &self,
        policies: &Policies,
        holder: &Holder,
        Caller { identity, .. }: &Caller,
        catalog: &Catalog,
    ) -> Result<Vec<Unbound>, Refusal> {
        let names = [identity.name.as_str(), &holder.name, &identity.id];
        let mut keys = self.names.mistaken_keys(&identity.id, names);
        if !keys.is_empty() {
            // One person's name may be another's id.
            let members = self.store.members().await?;
            keys.retain(|key| members.iter().all(|member| member.id != *key));
        }
        let person = Person { id: &identity.id, mistaken_keys: keys, facts: &identity.facts };
        let switches = self.switches(holder).await?;
        Ok(self.names.for_person(&policies.bindings.settings, catalog, &person, &switches.set))
    }
}

impl Engine {
    /// The restrictions that have been found to name nothing since the policies were loaded, each
    /// with its line and what is closed because of it. `countersign status` prints the same.
    ///
    /// Only what cannot be known at load appears here, such as a name that is missing from an
    /// [`Application`](crate::connector::Application)'s catalog. It is found when someone calls.
    pub async fn unbound_restrictions(&self) -> Vec<String> {
        let policies = self.0.policies();
        policies.bindings.report.lock().await.lines()
    }

    /// Every name that names nothing for the person called `name`, for `check`. From here on,
    /// this gateway leaves what `status` says alone.
    pub async fn unbound_for(&self, name: &str) -> Result<Vec<Unbound>, Error> {
        let holder = self.0.holder_named(name, "check").await?;
        let caller = self.0.identify(&holder, Facts::Recent).await?;
        let (catalog, policies) = (self.0.application.catalog(&caller).await?, self.0.policies());
        policies.bindings.report.lock().await.is_trial = true;
        Ok(self.0.unbound(&policies, &holder, &caller, &catalog).await?)
    }
}
