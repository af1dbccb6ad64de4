//! A passkey's public half.

use aws_lc_rs::signature::{
    ECDSA_P256_SHA256_ASN1, ED25519, ParsedPublicKey, RSA_PKCS1_2048_8192_SHA256,
    VerificationAlgorithm,
};
use countersign_core::digest::Digest;
use countersign_core::passkey::Registration;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::binding::Binding;
use crate::flaw::Flaw;
use crate::party::RelyingParty;
use crate::response::{Answered, MALFORMED_DATA, Response, decode, require};

const ES256: i64 = -7;
const EDDSA: i64 = -8;
const RS256: i64 = -257;
/// The COSE numbers of the algorithms that are accepted, the preferred first.
pub const ALGORITHMS: [i64; 3] = [ES256, EDDSA, RS256];

/// WebAuthn's own limit.
const MAX_CREDENTIAL_ID: usize = 1023;
/// These two fit RSA with 8,192 bits.
const MAX_PUBLIC_KEY: usize = 1100;
const MAX_SIGNATURE: usize = 1024;
/// The authenticator's model, which comes before the credential.
const AAGUID_BYTES: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PublicKey {
    /// The id that its authenticator gave it, in base64url.
    pub credential: String,
    /// The only host name at which a browser will use it.
    pub rp_id: String,
    pub algorithm: i64,
    /// A DER `SubjectPublicKeyInfo`, in base64url.
    pub spki: String,
}

impl PublicKey {
    /// Checks a new passkey of `person`'s.
    ///
    /// No attestation is asked for, so nothing here is signed, and it shows nothing of who made the
    /// key. That is for the operator's code, or an existing passkey, to show.
    pub fn register(
        Registration { id, response }: &Registration,
        party: &RelyingParty,
        person: &str,
    ) -> Result<(Self, Answered), Flaw> {
        let (client, data) = (&response.client_data_json, &response.authenticator_data);
        let checked =
            Response::check("webauthn.create", client, data, party, &Binding::create(person))?;
        let attested = checked.credential.as_deref().and_then(attested_id).ok_or(MALFORMED_DATA)?;
        require(decode("id", id, MAX_CREDENTIAL_ID)? == attested, Flaw::Malformed("id"))?;
        let key = Self {
            credential: id.clone(),
            rp_id: party.id.clone(),
            algorithm: response.public_key_algorithm,
            spki: response.public_key.clone(),
        };
        key.parse()?;
        Ok((key, checked.answered))
    }

    /// The id by which the gateway's pages, commands and log name it.
    pub fn id(&self) -> String {
        key_id(&self.credential)
    }

    pub fn digest(&self) -> Digest {
        Digest::of_json(&json!(self))
    }

    pub(crate) fn verify(&self, message: &[u8], signature: &str) -> Result<(), Flaw> {
        let signature = decode("signature", signature, MAX_SIGNATURE)?;
        self.parse()?.verify_sig(message, &signature).map_err(|_| Flaw::Signature)
    }

    fn parse(&self) -> Result<ParsedPublicKey, Flaw> {
        let algorithm: &'static dyn VerificationAlgorithm = match self.algorithm {
            ES256 => &ECDSA_P256_SHA256_ASN1,
            EDDSA => &ED25519,
            RS256 => &RSA_PKCS1_2048_8192_SHA256,
            _ => return Err(Flaw::Algorithm),
        };
        ParsedPublicKey::new(algorithm, decode("publicKey", &self.spki, MAX_PUBLIC_KEY)?)
            .map_err(|_| Flaw::Malformed("publicKey"))
    }
}

/// The gateway's id for the passkey whose own id, which can be long, is `credential`.
pub fn key_id(credential: &str) -> String {
    format!("{:.32}", Digest::of(credential).hex())
}

fn attested_id(attested: &[u8]) -> Option<&[u8]> {
    let (&length, rest) = attested.get(AAGUID_BYTES..)?.split_first_chunk::<2>()?;
    rest.get(..usize::from(u16::from_be_bytes(length)))
}
