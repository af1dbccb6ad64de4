//! The policies that a configuration names.

use std::path::PathBuf;

use countersign_files::ConfigError;
use countersign_policy::{LoadedPolicies, Sandbox};

use super::Config;

impl Config {
    /// Loads every policy, or none.
    #[doc(hidden)]
    pub fn load_policies(&self, sandbox: &Sandbox) -> Result<LoadedPolicies, ConfigError> {
        LoadedPolicies::load(&self.file, self.trust.as_ref(), &self.policies, sandbox)
    }

    /// Every file whose change could change the policies, whether or not it exists yet.
    pub(crate) fn policy_files(&self) -> Vec<PathBuf> {
        let named = self.policies.iter().flat_map(|table| table.get_ref().files(&self.file));
        [self.file.path().to_owned()].into_iter().chain(named).collect()
    }

    /// A copy that does not require signatures, for a review, which happens before signing.
    #[doc(hidden)]
    pub fn before_signing(&self) -> Self {
        let mut config = Self { trust: None, ..self.clone() };
        config.policies.iter_mut().for_each(|table| table.get_mut().signature = None);
        config
    }
}
