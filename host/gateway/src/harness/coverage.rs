//! Which rules fired.

use std::fmt;

use countersign_core::digest::Digest;
use countersign_core::text::one_line;
use serde::Serialize;

use super::trail::{self, Trail};

/// The SDK's rule for item kinds that a later gateway may add. No scenario can trigger it.
const UNKNOWN_KIND: &str = "unknown-kind";

/// Each policy that was loaded, and which rules of its manifest fired in some decision.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(transparent)]
pub struct Coverage(Vec<PolicyCoverage>);

/// One component, whatever names and settings it was loaded with.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PolicyCoverage {
    /// The name that it was first loaded under.
    pub policy: String,
    /// The digest of its component.
    pub digest: Digest,
    /// Whether it was only ever loaded as a built-in policy.
    pub builtin: bool,
    /// Every rule of its manifest.
    pub rules: Vec<RuleCoverage>,
}

/// One rule of a manifest.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct RuleCoverage {
    /// The rule's id.
    pub id: String,
    /// The rule's fixed reason.
    pub reason: String,
    /// Whether any verdict cited the rule.
    pub fired: bool,
}

impl Coverage {
    /// The policies, in the order in which they were first loaded.
    pub fn policies(&self) -> &[PolicyCoverage] {
        &self.0
    }

    /// The rules that never fired, as `policy/rule`. Those of built-in policies are left out.
    pub fn missed(&self) -> Vec<String> {
        let own = self.0.iter().filter(|policy| !policy.builtin);
        own.flat_map(|it| it.missed().map(|rule| format!("{}/{}", it.policy, rule.id))).collect()
    }

    /// Adds what another run covered.
    pub fn merge(&mut self, other: &Self) {
        other.0.iter().cloned().for_each(|policy| self.add(policy));
    }

    pub(super) fn note_loaded(&mut self, policy: &countersign_policy::Policy, builtin: bool) {
        let rules = policy.manifest().rules.iter().filter(|it| it.id != UNKNOWN_KIND).cloned();
        let rules = rules.map(|it| RuleCoverage { id: it.id, reason: it.reason, fired: false });
        let (digest, policy) = (policy.digest(), policy.name().into());
        self.add(PolicyCoverage { policy, digest, builtin, rules: rules.collect() });
    }

    pub(super) fn note_fired(&mut self, trail: &Trail) {
        for (entry, evidence) in &trail.0 {
            let in_force = entry.policies.as_deref().unwrap_or_default();
            let cited = evidence.iter().flat_map(trail::fired).filter_map(|it| it.rsplit_once('/'));
            for (name, id) in cited {
                let digest = in_force.iter().find(|it| it.name == name).map(|it| it.component);
                let policy = self.0.iter_mut().filter(|it| Some(it.digest) == digest);
                policy.flat_map(|it| &mut it.rules).for_each(|rule| rule.fired |= rule.id == id);
            }
        }
    }

    fn add(&mut self, new: PolicyCoverage) {
        let Some(known) = self.0.iter_mut().find(|it| it.digest == new.digest) else {
            return self.0.push(new);
        };
        known.builtin &= new.builtin;
        known.rules.iter_mut().zip(new.rules).for_each(|(rule, new)| rule.fired |= new.fired);
    }
}

impl PolicyCoverage {
    fn missed(&self) -> impl Iterator<Item = &RuleCoverage> {
        self.rules.iter().filter(|rule| !rule.fired)
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for policy in &self.0 {
            let (missed, all) = (Vec::from_iter(policy.missed()), policy.rules.len());
            let built_in = if policy.builtin { " (built in)" } else { "" };
            let name = one_line(&policy.policy);
            writeln!(out, "{name}{built_in}: {} of {all} rules fired", all - missed.len())?;
            if policy.builtin && !missed.is_empty() {
                let ids = Vec::from_iter(missed.iter().map(|rule| rule.id.as_str()));
                writeln!(out, "  never fired: {}", ids.join(", "))?;
                continue;
            }
            for rule in missed {
                writeln!(out, "  never fired: {}  {}", rule.id, rule.reason)?;
            }
        }
        Ok(())
    }
}
