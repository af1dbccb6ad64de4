//! A software passkey for each of a scenario's people. It goes through the gateway's real checks.

use std::time::Duration;

use aws_lc_rs::signature::{Ed25519KeyPair, KeyPair};
use base64::Engine as _;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use countersign_core::digest::Digest;
use countersign_core::passkey::{
    Assertion, AssertionResponse, Authority, Registration, RegistrationResponse,
};
use countersign_engine::{Engine, Error, Person};
use secrecy::ExposeSecret;
use serde_json::{Value, json};

const EDDSA: i64 = -8;
/// What comes before an Ed25519 key in a `SubjectPublicKeyInfo`.
const SPKI_PREFIX: [u8; 12] = [0x30, 0x2a, 0x30, 5, 6, 3, 0x2b, 0x65, 0x70, 3, 0x21, 0];
const PRESENT_AND_VERIFIED: u8 = 0x05;
const HAS_CREDENTIAL: u8 = 0x40;

pub(super) struct SoftwarePasskey {
    key: Ed25519KeyPair,
    origin: String,
    host: String,
}

impl SoftwarePasskey {
    /// The passkey of `person`, whose id is `id`. It is enrolled on first use, as by the operator.
    pub(super) async fn of(engine: &Engine, person: &Person, id: &str) -> Result<Self, Error> {
        let (public, seed) = (engine.public_url(), engine.store().tag(&json!(["scenario", id])));
        let key = Ed25519KeyPair::from_seed_unchecked(Digest::of(seed).as_bytes());
        let passkey = Self {
            key: key.map_err(|error| Error::Invalid(format!("cannot make a passkey: {error}")))?,
            origin: public.origin().ascii_serialization(),
            host: public.host_str().unwrap_or_default().into(),
        };
        if person.passkeys().await?.passkeys.is_empty() {
            let issued = engine.store().passkeys().issue_code(id, Duration::from_secs(60)).await?;
            let code = issued.code.expose_secret();
            let new = passkey.register(&person.creation_challenge(Some(code)).await?);
            person.enrol_passkey("Scenario", &new, &Authority::Code(code.into())).await?;
        }
        Ok(passkey)
    }

    pub(super) fn sign(&self, options: &Value) -> Assertion {
        let (client, data) = (self.client_data("webauthn.get", options), self.data(0));
        let signature = self.key.sign(&[&data[..], &Digest::of(&client).as_bytes()[..]].concat());
        let response = AssertionResponse {
            client_data_json: encode(client),
            authenticator_data: encode(data),
            signature: encode(signature),
            user_handle: None,
        };
        Assertion { id: encode(self.id()), response }
    }

    fn register(&self, options: &Value) -> Registration {
        let (model, length) = ([0; 16], (self.id().len() as u16).to_be_bytes());
        let data = [&self.data(HAS_CREDENTIAL)[..], &model, &length, self.id()].concat();
        let response = RegistrationResponse {
            client_data_json: encode(self.client_data("webauthn.create", options)),
            authenticator_data: encode(data),
            public_key: encode([&SPKI_PREFIX[..], self.id()].concat()),
            public_key_algorithm: EDDSA,
        };
        Registration { id: encode(self.id()), response }
    }

    /// The public key serves as the credential's id.
    fn id(&self) -> &[u8] {
        self.key.public_key().as_ref()
    }

    fn client_data(&self, ceremony: &str, options: &Value) -> String {
        json!({"type": ceremony, "challenge": options["challenge"], "origin": self.origin})
            .to_string()
    }

    /// The authenticator's data, with a counter of zero.
    fn data(&self, flags: u8) -> Vec<u8> {
        [&Digest::of(&self.host).as_bytes()[..], &[PRESENT_AND_VERIFIED | flags], &[0; 4]].concat()
    }
}

fn encode(bytes: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}
