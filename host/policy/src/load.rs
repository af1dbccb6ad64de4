//! Loads the policies that a configuration names into the sandbox.

use std::sync::Arc;

use countersign_core::serial::{SET_UP, SignedVersion};
use countersign_files::{ConfigError, TomlFile};
use countersign_sandbox::{Policy, Sandbox};
use toml::Spanned;

use crate::set_up::{Listed, SetUpFiles};
use crate::signing::Signed;
use crate::source::{PolicyFiles, PolicyTable, find};
use crate::standard::StandardSettings;
use crate::trust::{Trust, admit, admit_set_up, require_pins};
use crate::withdrawal::{SetUpProof, TrustRecord};

#[derive(Clone, Default)]
pub struct LoadedPolicies {
    pub in_force: Vec<Policy>,
    /// Evaluated alongside the others, but never enforced.
    pub monitored: Vec<Policy>,
    /// The pins and signatures under which each was loaded.
    pub admissions: Vec<TrustRecord>,
    /// The settings of each instance of the standard policy, whose names the gateway checks.
    pub standard: Vec<StandardSettings>,
    /// What the store must accept before these are enforced. Empty if no key is trusted.
    pub versions: Vec<SignedVersion>,
}

impl LoadedPolicies {
    /// Those that are for the application called `name`, or for all.
    #[must_use]
    pub fn of_application(&self, name: &str) -> Self {
        let mut own = self.clone();
        own.admissions.retain(|it| it.application.as_deref().is_none_or(|it| it == name));
        let is_own = |name: &str, monitor| {
            own.admissions.iter().any(|it| it.name == name && it.monitor == monitor)
        };
        own.in_force.retain(|it| is_own(it.name(), false));
        own.monitored.retain(|it| is_own(it.name(), true));
        own.standard.retain(|it| is_own(&it.top().document.label, it.monitor));
        own
    }

    /// Loads every policy, or none.
    pub fn load(
        files: &SetUpFiles<'_>,
        trust: Option<&Trust>,
        sandbox: &Sandbox,
    ) -> Result<LoadedPolicies, ConfigError> {
        let (config, mut all) = (files.config, LoadedPolicies::default());
        let whole = trust.map(|trust| admit_set_up(files, trust)).transpose()?.flatten();
        all.versions.extend(trust.map(|_| version_of_set_up(whole.as_ref())));
        let proof = Arc::new(SetUpProof {
            signature: files.signature(),
            covered: files.covered().ok(),
            is_required: whole.is_some() || files.fixed.has_connector,
        });
        for (position, Listed { table, span, found }) in files.policies.iter().enumerate() {
            require_pins(config, table, found)?;
            let own = if whole.is_some() { None } else { admit(config, trust, table, found)? };
            let PolicyTable { limits, monitor, .. } = *table.get_ref();
            let policy = found.load(limits, sandbox, |error| config.error(span.clone(), error))?;

            let signed = whole.as_ref().or(own.as_ref());
            all.admissions.push(TrustRecord::new(
                position,
                table.get_ref(),
                found,
                &proof,
                signed,
            )?);
            // A candidate's serial would otherwise outdate the policy that is still enforced.
            let place = format!("policy {}", found.name);
            all.versions.extend(own.filter(|_| !monitor).map(|it| it.statement.version(place)));
            let file = found.settings.clone().ok().flatten();
            all.standard.extend(StandardSettings::of(&policy, file, monitor));
            let peers = if monitor { &mut all.monitored } else { &mut all.in_force };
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

/// A set-up with no signature of its own has the lowest serial, so deleting one is a rollback.
fn version_of_set_up(signed: Option<&Signed>) -> SignedVersion {
    let (place, name, content) = (SET_UP.into(), String::new(), Default::default());
    match signed {
        Some(signed) => signed.statement.version(place),
        None => SignedVersion { place, name, serial: 0, content },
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
    require_pins(config, table, &found)?;
    admit(config, trust, table, &found)?;
    let policy = found.load(table.get_ref().limits, sandbox, |error| config.error(span, error))?;
    Ok((policy, found))
}
