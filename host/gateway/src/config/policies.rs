//! The policies that a configuration names.

use std::path::PathBuf;

use countersign_files::{ConfigError, TomlFile};
use countersign_policy::{
    FixedParts, LoadedPolicies, PolicyTable, Sandbox, SetUpFiles, SignatureFile, StatedTrust,
};

use super::Config;

impl Config {
    /// Loads every policy, or none.
    #[doc(hidden)]
    pub fn load_policies(&self, sandbox: &Sandbox) -> Result<LoadedPolicies, ConfigError> {
        // A signature covers the whole file.
        let whole = self.whole();
        let all = LoadedPolicies::load(&whole.files(whole.fixed_parts())?, self.trust(), sandbox)?;
        Ok(self.own_policies(all))
    }

    /// Whether the policy in `table` applies to this configuration's application, or to one of them.
    pub(super) fn is_under(&self, table: &PolicyTable) -> bool {
        self.name()
            .zip(table.application.as_ref())
            .is_none_or(|(own, named)| own == named.get_ref())
    }

    /// Those of `all` that apply to this configuration's application.
    pub(crate) fn own_policies(&self, all: LoadedPolicies) -> LoadedPolicies {
        self.name_among_several().map(|name| all.of_application(name)).unwrap_or(all)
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
            files.extend(self.views.iter().chain([self]).flat_map(Self::connector_paths));
            files.push(self.signature_path());
        }
        files
    }

    fn connector_paths(&self) -> impl Iterator<Item = PathBuf> {
        let own = self.application.iter().map(|it| &it.get_ref().connector);
        let connectors = own.chain(self.observer.iter().map(|it| &it.get_ref().connector));
        connectors.map(|path| self.file.beside(path.get_ref()))
    }

    /// A copy that does not require signatures, for a review, which happens before signing.
    #[doc(hidden)]
    pub fn before_signing(&self) -> Self {
        let mut config = Self { trust: None, outside_trust: None, ..self.clone() };
        config.policies.iter_mut().for_each(|table| table.get_mut().signature = None);
        config.views = self.views.iter().map(Self::before_signing).collect();
        config.whole = self.whole.as_ref().map(|it| it.before_signing().into());
        config
    }

    pub(super) fn files(&self, fixed: FixedParts) -> Result<SetUpFiles<'_>, ConfigError> {
        SetUpFiles::read(&self.file, &self.policies, fixed)
    }

    fn signature_path(&self) -> PathBuf {
        SignatureFile::beside(self.path()).path
    }
}
