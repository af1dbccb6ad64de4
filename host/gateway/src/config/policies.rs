//! The policies that a configuration names.

use std::path::PathBuf;

use countersign_files::{ConfigError, TomlFile};
use countersign_policy::{
    FixedParts, LoadedPolicies, Sandbox, SetUpFiles, SignatureFile, StatedTrust,
};

use super::Config;

impl Config {
    /// Loads every policy, or none.
    #[doc(hidden)]
    pub fn load_policies(&self, sandbox: &Sandbox) -> Result<LoadedPolicies, ConfigError> {
        LoadedPolicies::load(&self.files(self.fixed_parts())?, self.trust(), sandbox)
    }

    /// Loads every policy for a gateway that keeps the rest of `running`.
    pub(crate) fn reload_policies(
        &self,
        running: &Self,
        sandbox: &Sandbox,
    ) -> Result<LoadedPolicies, ConfigError> {
        let kept = running.fixed_parts();
        let is_signed_whole =
            self.trust().is_some() && (kept.has_connector || self.signature_path().exists());
        // New policies beside the old connector would be a set-up that nobody has signed.
        if is_signed_whole && self.fixed_parts().digests? != kept.digests.clone()? {
            self.load_policies(sandbox)?;
            let problem = "the signed set-up changed outside its policies, which takes a restart";
            return Err(ConfigError::new(self.path(), problem));
        }
        LoadedPolicies::load(&self.files(kept)?, self.trust(), sandbox)
    }

    /// The file as it is now, under the same keys from outside it.
    pub(crate) fn read_again(&self) -> Result<Self, ConfigError> {
        let outside_trust = self.outside_trust.clone();
        Ok(Self { outside_trust, ..Self::of(TomlFile::read(self.path())?)? })
    }

    /// The keys and pins as they are now, even if the file does not load.
    pub(crate) fn stated_trust(&self) -> Option<StatedTrust> {
        StatedTrust::read(self.path(), self.outside_trust.as_ref())
    }

    /// Every file whose change could change the policies, whether or not it exists yet.
    pub(crate) fn policy_files(&self) -> Vec<PathBuf> {
        let mut files = vec![self.path().to_owned()];
        files.extend(self.policies.iter().flat_map(|table| table.get_ref().files(&self.file)));
        if self.trust().is_some() {
            let own = self.application.iter().map(|it| &it.get_ref().connector);
            let connectors = own.chain(self.observer.iter().map(|it| &it.get_ref().connector));
            files.extend(connectors.map(|path| self.file.beside(path.get_ref())));
            files.push(self.signature_path());
        }
        files
    }

    /// A copy that does not require signatures, for a review, which happens before signing.
    #[doc(hidden)]
    pub fn before_signing(&self) -> Self {
        let mut config = Self { trust: None, outside_trust: None, ..self.clone() };
        config.policies.iter_mut().for_each(|table| table.get_mut().signature = None);
        config
    }

    pub(super) fn files(&self, fixed: FixedParts) -> Result<SetUpFiles<'_>, ConfigError> {
        SetUpFiles::read(&self.file, &self.policies, fixed)
    }

    fn signature_path(&self) -> PathBuf {
        SignatureFile::beside(self.path()).path
    }
}
