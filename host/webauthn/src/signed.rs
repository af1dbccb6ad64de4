//! A signature, with all that is needed to verify it.

use countersign_core::passkey::AssertionResponse;
use serde::{Deserialize, Serialize};

use crate::binding::Binding;
use crate::flaw::Flaw;
use crate::key::PublicKey;
use crate::party::RelyingParty;
use crate::response::{Answered, Response};

/// The audit log keeps this whole, so that it can be verified after its key was removed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Signed {
    pub key: PublicKey,
    pub origin: String,
    pub binding: Binding,
    /// Its client data has the challenge, and so the nonce.
    pub response: AssertionResponse,
}

impl Signed {
    /// Checks that a verified user of `key` signed `binding`, on a page at `origin`.
    pub fn verify(&self) -> Result<Answered, Flaw> {
        let party = RelyingParty { id: self.key.rp_id.clone(), origin: self.origin.clone() };
        let (client, data) = (&self.response.client_data_json, &self.response.authenticator_data);
        let checked = Response::check("webauthn.get", client, data, &party, &self.binding)?;
        self.key.verify(&checked.message, &self.response.signature)?;
        Ok(checked.answered)
    }
}
