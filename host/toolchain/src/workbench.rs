//! Signs and verifies a policy named on the command line.

use std::path::PathBuf;

use countersign_files::{ConfigError, TomlFile};
use countersign_policy::binary::{Outline, outline};
use countersign_policy::{
    Covered, Defect, Labels, Limits, LoadError, Policy, PolicyChoice, PolicyFiles, PrivateKey,
    PublicKey, Sandbox, SignatureError, SignatureFile, Signed,
};
use miette::Diagnostic;

/// A policy as it is shipped: component, settings and signature.
#[derive(Clone, Debug)]
pub struct PolicyBundle {
    pub policy: PolicyChoice,
    /// Overrides the default path of the signature file.
    pub signature: Option<PathBuf>,
}

/// A sandbox for examining one policy outside a gateway.
#[derive(Debug)]
pub struct Workbench {
    pub(super) sandbox: Sandbox,
    pub(super) limits: Limits,
}

impl Workbench {
    /// Each of `limits` is `KEY=N`, and replaces one of the defaults.
    pub fn new(cache: Option<PathBuf>, limits: &[String]) -> Result<Self, ConfigError> {
        let limits = TomlFile::decode("--limit".as_ref(), limits.join("\n").as_bytes())?.parse()?;
        let folder = cache.clone().unwrap_or_default();
        let sandbox =
            countersign_policy::sandbox(cache).map_err(|it| ConfigError::new(&folder, it))?;
        Ok(Self { sandbox, limits })
    }

    /// Signs the policy, if it is not stale and a gateway would load it with these settings.
    pub fn sign(
        &self,
        shipment: &PolicyBundle,
        labels: Labels,
        key: &PrivateKey,
    ) -> Result<Signed, ConfigError> {
        let (found, _) = self.find(shipment)?;
        let (file, covered) = (shipment.signature_of(&found)?, found.digests()?);
        super::require_current(&shipment.policy.source, &found.component)?;
        self.load(shipment, &found)?;
        file.sign(Covered::Policy(covered), labels, key)
    }

    /// Checks that one of `keys` signed the policy and its settings. Nothing is compiled or run.
    pub fn verify(
        &self,
        shipment: &PolicyBundle,
        keys: &[PublicKey],
    ) -> Result<Result<Signed, SignatureError>, ConfigError> {
        let (found, _) = self.find(shipment)?;
        let (file, covered) = (shipment.signature_of(&found)?, found.digests()?);
        file.verify(&Covered::Policy(covered), keys)
    }

    /// Reads the policy's files. Fails unless the component is complete and within the size limit.
    pub(super) fn find(
        &self,
        shipment: &PolicyBundle,
    ) -> Result<(PolicyFiles, Outline), ConfigError> {
        let mut found = shipment.policy.find(&self.limits)?;
        found.signature = shipment.signature.clone().map(SignatureFile::at).or(found.signature);
        let (size, limit) = (found.component.len() as u64, self.limits.component_bytes);
        // An oversized file is only partly read, so parsing would wrongly report it as truncated.
        let outline = if size > limit {
            Err(Defect::TooLarge { size, limit })
        } else {
            outline(&found.component)
        };
        match outline {
            Ok(outline) => Ok((found, outline)),
            Err(defect) => {
                Err(shipment.blame(&LoadError::Component { policy: found.name, defect }))
            }
        }
    }

    pub(super) fn load(
        &self,
        shipment: &PolicyBundle,
        found: &PolicyFiles,
    ) -> Result<Policy, ConfigError> {
        found.load(self.limits, &self.sandbox, |error| shipment.blame(error))
    }
}

impl PolicyBundle {
    pub(super) fn blame(&self, error: &LoadError) -> ConfigError {
        ConfigError::new(&self.policy.source, error).with_help(error.help())
    }

    fn signature_of<'a>(&self, found: &'a PolicyFiles) -> Result<&'a SignatureFile, ConfigError> {
        found.signature.as_ref().ok_or_else(|| {
            ConfigError::new(
                &self.policy.source,
                "a built-in policy needs no signature until it has settings",
            )
            .with_help(Some("name them with --settings"))
        })
    }
}
