//! Loads the policies that a configuration names into the sandbox.

use countersign_files::{ConfigError, TomlFile};
use countersign_sandbox::{Policy, Sandbox};
use toml::Spanned;

use crate::source::{PolicyFiles, PolicyTable, find};
use crate::standard::StandardSettings;
use crate::trust::{Trust, admit};
use crate::withdrawal::TrustRecord;

#[derive(Default)]
pub struct LoadedPolicies {
    pub in_force: Vec<Policy>,
    /// Evaluated alongside the others, but never enforced.
    pub monitored: Vec<Policy>,
    /// The pins and signatures under which each was loaded.
    pub admissions: Vec<TrustRecord>,
    /// The settings of each instance of the standard policy, whose names the gateway checks.
    pub standard: Vec<StandardSettings>,
}

impl LoadedPolicies {
    /// Loads every policy, or none.
    pub fn load(
        config: &TomlFile,
        trust: Option<&Trust>,
        tables: &[Spanned<PolicyTable>],
        sandbox: &Sandbox,
    ) -> Result<LoadedPolicies, ConfigError> {
        let mut all = LoadedPolicies::default();
        for (position, table) in tables.iter().enumerate() {
            let (policy, found) = load_table(config, trust, table, sandbox)?;
            let has_trust = trust.is_some();
            all.admissions.push(TrustRecord::new(position, table.get_ref(), &found, has_trust)?);
            let file = found.settings.ok().flatten();
            all.standard.extend(StandardSettings::of(&policy, file, table.get_ref().monitor));
            let peers =
                if table.get_ref().monitor { &mut all.monitored } else { &mut all.in_force };
            if peers.iter().any(|earlier| earlier.name() == policy.name()) {
                let message = format_args!("two policies are called `{}`", policy.name());
                return Err(config
                    .error(table.span(), message)
                    .with_help(Some("give one a `name`")));
            }
            peers.push(policy);
        }
        Ok(all)
    }
}

/// Loads the policy that `table` names, after checking its pins and any required signature.
pub fn load_table(
    config: &TomlFile,
    trust: Option<&Trust>,
    table: &Spanned<PolicyTable>,
    sandbox: &Sandbox,
) -> Result<(Policy, PolicyFiles), ConfigError> {
    let (span, found) = find(config, table)?;
    // Verify the same bytes that will be loaded, before the compiler sees them.
    admit(config, trust, table, &found)?;
    let policy = found.load(table.get_ref().limits, sandbox, |error| config.error(span, error))?;
    Ok((policy, found))
}
