//! Each policy of a set-up: what it is, what it decides, and who signed it.

use countersign_core::digest::Digest;
use countersign_core::policy::Rule;
use countersign_policy::{Limits, Policy, PolicyTable, SignatureSummary};
use serde::Serialize;
use serde_json::Value;

use super::Reviewed;

/// One policy, in force or monitored.
#[derive(Debug, Serialize)]
pub struct PolicyReport {
    /// What the configuration calls it.
    pub name: String,
    /// The name and version in its manifest.
    pub manifest: String,
    pub builtin: bool,
    pub monitor: bool,
    pub component: Digest,
    pub settings_digest: Digest,
    pub pinned: bool,
    /// Whether its sandbox limits are not the default ones.
    pub own_limits: bool,
    /// Its own signature. A gateway reads it only if the set-up has none.
    pub signature: Option<SignatureSummary>,
    pub decisions: Vec<&'static str>,
    pub rules: Vec<Rule>,
    pub settings: Value,
}

/// The policies, in the configuration's order.
pub(super) fn of(reviewed: &Reviewed) -> Vec<PolicyReport> {
    let mut in_force = reviewed.in_force.policies().iter();
    let mut monitored = reviewed.monitored.iter();
    let tables = reviewed.config.policy_tables().zip(&reviewed.signatures.policies);
    let each = tables.filter_map(|((table, _), signature)| {
        let policy = if table.monitor { monitored.next() } else { in_force.next() }?;
        Some(of_one(table, policy, signature.clone()))
    });
    each.collect()
}

fn of_one(
    table: &PolicyTable,
    policy: &Policy,
    signature: Option<SignatureSummary>,
) -> PolicyReport {
    let manifest = policy.manifest();
    let mut settings = policy.settings().clone();
    settings.sort_all_objects();
    PolicyReport {
        name: policy.name().into(),
        manifest: format!("{} {}", manifest.name, manifest.version),
        builtin: table.builtin.is_some(),
        monitor: table.monitor,
        component: policy.digest(),
        settings_digest: policy.settings_digest(),
        pinned: table.digest.is_some(),
        own_limits: table.limits != Limits::default(),
        signature,
        decisions: policy.decisions().map(|it| it.name()).collect(),
        rules: manifest.rules.clone(),
        settings,
    }
}
