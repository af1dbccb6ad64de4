//! What a browser returns from a passkey ceremony, in WebAuthn's JSON forms. Nothing here has been
//! verified. Binary values are base64url, and members that the gateway does not need are ignored.

use serde::{Deserialize, Serialize};

/// A passkey's signature: what `navigator.credentials.get()` gives, after `toJSON()`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Assertion {
    /// The credential's id.
    pub id: String,
    /// What its authenticator answered.
    pub response: AssertionResponse,
}

/// An authenticator's answer to a request for a signature.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct AssertionResponse {
    /// The challenge and the page's origin, as the browser wrote them.
    #[serde(rename = "clientDataJSON")]
    pub client_data_json: String,
    /// The host name's hash, the flags and the counter.
    pub authenticator_data: String,
    /// Covers `authenticator_data`, followed by the SHA-256 of `client_data_json`.
    pub signature: String,
    /// The user id that the passkey was made with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub user_handle: Option<String>,
}

/// A new passkey: what `navigator.credentials.create()` gives, after `toJSON()`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Registration {
    /// The credential's id.
    pub id: String,
    /// What its authenticator answered.
    pub response: RegistrationResponse,
}

/// An authenticator's answer to a request for a new passkey.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RegistrationResponse {
    /// The challenge and the page's origin, as the browser wrote them.
    #[serde(rename = "clientDataJSON")]
    pub client_data_json: String,
    /// The host name's hash, the flags, the counter and the credential.
    pub authenticator_data: String,
    /// A DER `SubjectPublicKeyInfo`.
    pub public_key: String,
    /// Its COSE number: -7, -8 or -257.
    pub public_key_algorithm: i64,
}

/// What allows a passkey to be enrolled or removed. A cookie or a token never does.
#[derive(Clone)]
pub enum Authority {
    /// The operator's one-time code.
    Code(String),
    /// A signature by one of the person's passkeys.
    Passkey(Assertion),
}
