//! Each policy of a set-up: what it is, what it decides, and who signed it.

use countersign_core::digest::Digest;
use countersign_core::policy::Rule;
use countersign_engine::Error;
use countersign_policy::{Limits, Policy, PolicyTable, PublicKey, SignatureFile, SignedDigests};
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
    pub signers: Vec<SignerReport>,
    pub decisions: Vec<&'static str>,
    pub rules: Vec<Rule>,
    pub settings: Value,
}

/// A key that a signature file names.
#[derive(Debug, Serialize)]
pub struct SignerReport {
    pub key: PublicKey,
    /// Whether it signed exactly what is there now.
    pub valid: bool,
    pub trusted: bool,
}

/// The policies, in the configuration's order.
pub(super) fn of(reviewed: &Reviewed) -> Result<Vec<PolicyReport>, Error> {
    let mut in_force = reviewed.in_force.policies().iter();
    let mut monitored = reviewed.monitored.iter();
    let each = reviewed.config.policy_tables().filter_map(|(table, _)| {
        let policy = if table.monitor { monitored.next() } else { in_force.next() }?;
        Some(of_one(reviewed, table, policy))
    });
    each.collect()
}

fn of_one(
    reviewed: &Reviewed,
    table: &PolicyTable,
    policy: &Policy,
) -> Result<PolicyReport, Error> {
    let manifest = policy.manifest();
    let mut settings = policy.settings().clone();
    settings.sort_all_objects();
    Ok(PolicyReport {
        name: policy.name().into(),
        manifest: format!("{} {}", manifest.name, manifest.version),
        builtin: table.builtin.is_some(),
        monitor: table.monitor,
        component: policy.digest(),
        settings_digest: policy.settings_digest(),
        pinned: table.digest.is_some(),
        own_limits: table.limits != Limits::default(),
        signers: signers(reviewed, table, policy)?,
        decisions: policy.decisions().map(|it| it.name()).collect(),
        rules: manifest.rules.clone(),
        settings,
    })
}

fn signers(
    reviewed: &Reviewed,
    table: &PolicyTable,
    policy: &Policy,
) -> Result<Vec<SignerReport>, Error> {
    let file = table.files(reviewed.config.file()).into_iter().next().map(SignatureFile::at);
    let Some(signatures) = file.map(|it| it.read()).transpose()?.flatten() else {
        return Ok(Vec::new());
    };
    let actual = SignedDigests { component: policy.digest(), settings: policy.settings_digest() };
    let trusted = reviewed.configuration["trust"]["keys"].as_array();
    let each = signatures.signers().map(|(key, is_genuine)| SignerReport {
        key,
        valid: is_genuine && signatures.covered() == actual,
        trusted: trusted.is_some_and(|keys| keys.contains(&key.to_string().into())),
    });
    Ok(each.collect())
}
