//! Which account the application is called with, and so who says whose call it is.

use std::sync::LazyLock;

use countersign_core::policy::Facts;
use countersign_core::refusal::{Code, Refusal};
use countersign_store::Holder;
use secrecy::SecretString;

use crate::connector::{Application, Identity};

#[derive(Clone, Debug)]
pub enum Account {
    /// Each person's own, which the application's whoami identifies.
    Personal,
    /// Each person's own, but the application cannot say whose it is.
    Unverified,
    /// One for everyone. Its credential is empty if the application takes none.
    Shared(SecretString),
    /// For the gateway's own tools, where it has several applications. They call none.
    None,
}

impl Account {
    pub fn is_shared(&self) -> bool {
        matches!(self, Self::Shared(_))
    }

    /// The credential of everyone, if people have none of their own.
    pub fn shared_credential(&self) -> Option<&SecretString> {
        static EMPTY: LazyLock<SecretString> = LazyLock::new(SecretString::default);
        match self {
            Self::None => Some(&EMPTY),
            Self::Shared(credential) => Some(credential),
            Self::Personal | Self::Unverified => None,
        }
    }

    /// Who `holder` is, with the facts that the application gives. Refuses a personal `credential`
    /// that is no longer theirs.
    pub async fn identify(
        &self,
        application: &dyn Application,
        holder: &Holder,
        credential: &SecretString,
    ) -> Result<Identity, Refusal> {
        if !matches!(self, Self::Personal) {
            // The name goes into requests, and the gateway's own may be one that the person chose.
            return Ok(Identity::new(&holder.person, &holder.person, Facts::default()));
        }
        let identity = application.whoami(credential).await?;
        if Some(&identity.id) != holder.own_account() {
            let message = match holder.scope.is_among_several() {
                true => "The stored credential is not of an account that the person is linked to.",
                false => {
                    "The stored credential now belongs to someone else. The person must be added again."
                }
            };
            return Err(Refusal::new(Code::CredentialRejected, message));
        }
        Ok(identity)
    }
}
