//! A passkey's part in a confirmation or an approval.

use std::sync::Arc;

use countersign_core::passkey::Assertion;
use countersign_core::refusal::Refusal;
use countersign_identity::Ceremonies;
use countersign_webauthn::{Binding, Signed};
use tokio::sync::OnceCell;

/// The verified signature of one request. Its challenge can be used only once, so the request's
/// attempts share it.
#[derive(Default)]
pub(crate) struct SignedOnce(OnceCell<Arc<Signed>>);

impl SignedOnce {
    /// Verifies that `assertion` signs `binding`. Without one, fails if `person` needs a passkey.
    pub(super) async fn verify(
        &self,
        passkeys: &Ceremonies<'_>,
        person: &str,
        binding: Binding,
        assertion: Option<&Assertion>,
    ) -> Result<Option<Arc<Signed>>, Refusal> {
        let Some(assertion) = assertion else {
            return passkeys.accept(person, None).await.map(|()| None);
        };
        let signed = self.0.get_or_try_init(|| passkeys.verify(binding, assertion)).await?;
        Ok(Some(Arc::clone(signed)))
    }
}
