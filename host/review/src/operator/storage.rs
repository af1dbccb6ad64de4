//! Moving a store to PostgreSQL, and changing its key or its sign-in provider.

use countersign_engine::Error;

use super::{KeySource, Operator};

impl Operator {
    /// Binds the store to the configured issuer and person claim. Browser sign-ins end and pending
    /// cards expire. Without `keep_credentials`, everyone must connect the application again.
    pub async fn rebind_sign_in(&self, keep_credentials: bool) -> Result<(), Error> {
        let sign_in = self.gateway()?.0.open_sign_in()?;
        let table = sign_in.map(|sign_in| sign_in.table);
        let table =
            table.ok_or_else(|| Error::Invalid("the configuration has no [sign_in]".into()))?;
        match self.store.people().rebind_sign_in(table.binding(), keep_credentials).await? {
            true => Ok(()),
            false => Err(Error::Invalid("the store is not bound to another sign-in".into())),
        }
    }

    /// Encrypts the store under the key at `new`, closes it, and counts the values.
    pub async fn rotate_key(self, new: KeySource) -> Result<u64, Error> {
        if new == KeySource::Folder && self.gateway()?.0.key != KeySource::Folder {
            return Err(Error::Invalid(
                "the configuration names the key, so name the new one: --to-file or --to-env"
                    .into(),
            ));
        }
        let count = self.store.rotate_key(&new).await;
        self.close().await;
        Ok(count?)
    }
}
