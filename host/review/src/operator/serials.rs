//! Going back to an earlier signed set-up.

use countersign_core::serial::SignedVersion;
use countersign_engine::Error;

use super::Operator;

impl Operator {
    /// Lets the store load the configured files, though it has loaded later ones, and logs that.
    /// A trusted key must have signed them. Returns the versions that would have been refused.
    pub async fn roll_back_signatures(&self) -> Result<Vec<SignedVersion>, Error> {
        let versions = self.gateway()?.0.load_policies(&self.sandbox)?.versions;
        if versions.is_empty() {
            return Err(Error::Invalid(
                "no key is trusted, so no serial is checked; give the gateway's keys with --trust"
                    .into(),
            ));
        }
        Ok(self.store.serials().roll_back(&versions).await?)
    }
}
