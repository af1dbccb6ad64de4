//! The checks that a signature and a new passkey share: of the client's data, and of the
//! authenticator's.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use countersign_core::digest::Digest;
use serde::Deserialize;

use crate::binding::Binding;
use crate::flaw::Flaw;
use crate::party::RelyingParty;

const MAX_CLIENT_DATA: usize = 2048;
/// Fits the longest credential id, an RSA key of 8,192 bits, and extensions.
const MAX_AUTHENTICATOR_DATA: usize = 4096;

const USER_PRESENT: u8 = 1;
const USER_VERIFIED: u8 = 1 << 2;
const BACKUP_ELIGIBLE: u8 = 1 << 3;
const BACKED_UP: u8 = 1 << 4;
const HAS_CREDENTIAL: u8 = 1 << 6;

pub(crate) const MALFORMED_DATA: Flaw = Flaw::Malformed("authenticatorData");

/// What is left for the store to check of a sound response.
#[derive(Clone, Debug)]
pub struct Answered {
    pub nonce: String,
    pub counter: u32,
}

impl Answered {
    /// Whether the counter has gone up from `last`. A synced passkey always counts zero. Otherwise
    /// a count that does not rise is the sign of a cloned key.
    pub fn follows(&self, last: u32) -> bool {
        self.counter > last || (self.counter, last) == (0, 0)
    }
}

/// A response whose ceremony, origin, host name, binding and flags are right.
pub(crate) struct Response {
    pub(crate) answered: Answered,
    /// The bytes that an assertion's signature covers.
    pub(crate) message: Vec<u8>,
    /// A new passkey's attested credential data.
    pub(crate) credential: Option<Vec<u8>>,
}

/// Browsers add members of their own, which are ignored.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClientData {
    r#type: String,
    challenge: String,
    origin: String,
    cross_origin: Option<bool>,
    top_origin: Option<String>,
}

impl Response {
    pub(crate) fn check(
        ceremony: &str,
        client_data: &str,
        authenticator_data: &str,
        party: &RelyingParty,
        binding: &Binding,
    ) -> Result<Self, Flaw> {
        let json = decode("clientDataJSON", client_data, MAX_CLIENT_DATA)?;
        let client: ClientData =
            serde_json::from_slice(&json).map_err(|_| Flaw::Malformed("clientDataJSON"))?;
        require(client.r#type == ceremony, Flaw::Type)?;
        require(client.origin == party.origin, Flaw::Origin)?;
        let is_framed = client.cross_origin == Some(true) || client.top_origin.is_some();
        require(!is_framed, Flaw::CrossOrigin)?;
        let nonce = binding.nonce_in(&client.challenge)?;

        let data = decode("authenticatorData", authenticator_data, MAX_AUTHENTICATOR_DATA)?;
        let (host, rest) = data.split_first_chunk::<32>().ok_or(MALFORMED_DATA)?;
        let (&flags, rest) = rest.split_first().ok_or(MALFORMED_DATA)?;
        let (&counter, rest) = rest.split_first_chunk::<4>().ok_or(MALFORMED_DATA)?;
        let has = |flag: u8| flags & flag != 0;
        require(host == Digest::of(&party.id).as_bytes(), Flaw::RelyingParty)?;
        require(has(USER_PRESENT), Flaw::NotPresent)?;
        require(has(USER_VERIFIED), Flaw::NotVerified)?;
        require(has(BACKUP_ELIGIBLE) || !has(BACKED_UP), MALFORMED_DATA)?;
        Ok(Self {
            answered: Answered { nonce, counter: u32::from_be_bytes(counter) },
            message: [&data[..], &Digest::of(json).as_bytes()[..]].concat(),
            credential: has(HAS_CREDENTIAL).then(|| rest.to_vec()),
        })
    }
}

/// Decodes the base64url `text` of the member `name`, which may have `limit` bytes.
pub(crate) fn decode(name: &'static str, text: &str, limit: usize) -> Result<Vec<u8>, Flaw> {
    require(text.len() <= (limit * 4).div_ceil(3), Flaw::TooLong(name, limit))?;
    let bytes = BASE64_URL_SAFE_NO_PAD.decode(text).ok().filter(|it| !it.is_empty());
    bytes.ok_or(Flaw::Malformed(name))
}

pub(crate) fn require(holds: bool, flaw: Flaw) -> Result<(), Flaw> {
    if holds { Ok(()) } else { Err(flaw) }
}
