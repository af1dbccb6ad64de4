//! What a signature file says, for a reviewer. Nothing is admitted by this.

use countersign_files::ConfigError;
use serde::Serialize;

use super::{Covered, PublicKey, SignatureFile};

/// One signature file, compared with what is there now.
#[derive(Clone, Debug, Serialize)]
pub struct SignatureSummary {
    /// `None` in format 1.
    pub name: Option<String>,
    pub serial: u64,
    pub signers: Vec<SignerSummary>,
}

/// A key that a signature file names.
#[derive(Clone, Debug, Serialize)]
pub struct SignerSummary {
    pub key: PublicKey,
    /// Whether it signed exactly what is there now.
    pub valid: bool,
    pub trusted: bool,
}

impl SignatureSummary {
    /// Whether a trusted key signed exactly what is there now.
    pub fn vouches(&self) -> bool {
        self.signers.iter().any(|it| it.valid && it.trusted)
    }
}

impl SignatureFile {
    /// `None` if there is no such file.
    pub fn summary(
        &self,
        actual: &Covered,
        trusted: &[PublicKey],
    ) -> Result<Option<SignatureSummary>, ConfigError> {
        let Some(file) = self.read()? else { return Ok(None) };
        let signers = file.signers().map(|(key, is_genuine)| SignerSummary {
            key,
            valid: is_genuine && file.statement.covered == *actual,
            trusted: trusted.contains(&key),
        });
        let signers = signers.collect();
        Ok(Some(SignatureSummary {
            name: file.statement.name.clone(),
            serial: file.statement.serial,
            signers,
        }))
    }
}
