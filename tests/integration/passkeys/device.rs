//! A software authenticator, with the browser around it.

use aws_lc_rs::encoding::{AsDer, PublicKeyX509Der};
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::rsa::KeySize;
use aws_lc_rs::signature::{
    ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair, Ed25519KeyPair, KeyPair, RSA_PKCS1_SHA256,
    RsaKeyPair,
};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use countersign_gateway::passkey::{Assertion, Registration};
use countersign_gateway::{Digest, Gateway};
use serde_json::{Value, json};

pub const PRESENT: u8 = 1;
pub const VERIFIED: u8 = 4;
pub const HAS_CREDENTIAL: u8 = 64;

enum Key {
    Es256(EcdsaKeyPair),
    EdDsa(Ed25519KeyPair),
    Rs256(RsaKeyPair),
}

pub struct Device {
    key: Key,
    pub id: Vec<u8>,
    pub origin: String,
    /// Zero stays zero, as on a synced passkey.
    pub counter: u32,
}

/// What a device is about to sign, for a test to spoil.
pub struct Draft {
    pub client: Value,
    pub rp_id: String,
    pub flags: u8,
    pub counter: u32,
}

impl Device {
    pub fn at(gateway: &Gateway) -> Self {
        Self::using(-7, gateway)
    }

    pub fn using(algorithm: i64, gateway: &Gateway) -> Self {
        let key = match algorithm {
            -7 => Key::Es256(EcdsaKeyPair::generate(&ECDSA_P256_SHA256_ASN1_SIGNING).unwrap()),
            -8 => Key::EdDsa(Ed25519KeyPair::generate().unwrap()),
            _ => Key::Rs256(RsaKeyPair::generate(KeySize::Rsa2048).unwrap()),
        };
        let (id, origin) = (fastrand::u128(..).to_be_bytes().into(), gateway.public_url().origin());
        Self { key, id, origin: origin.ascii_serialization(), counter: 1 }
    }

    pub fn create(&mut self, options: &Value) -> Registration {
        self.create_with(options, |_| ())
    }

    pub fn create_with(&mut self, options: &Value, spoil: impl FnOnce(&mut Draft)) -> Registration {
        let mut draft = self.draft("webauthn.create", options, &options["rp"]["id"]);
        draft.flags |= HAS_CREDENTIAL;
        spoil(&mut draft);
        let length = (self.id.len() as u16).to_be_bytes();
        let data = [&draft.data()[..], &[0; 16], &length, &self.id].concat();
        let (algorithm, spki): (i64, Result<PublicKeyX509Der<'static>, _>) = match &self.key {
            Key::Es256(key) => (-7, key.public_key().as_der()),
            Key::EdDsa(key) => (-8, key.public_key().as_der()),
            Key::Rs256(key) => (-257, key.public_key().as_der()),
        };
        let response = json!({
            "clientDataJSON": encode(draft.client.to_string()),
            "authenticatorData": encode(data),
            "publicKey": encode(spki.unwrap().as_ref()),
            "publicKeyAlgorithm": algorithm,
            "transports": ["internal"],
        });
        serde_json::from_value(self.credential(response)).unwrap()
    }

    pub fn sign(&mut self, options: &Value) -> Assertion {
        self.sign_with(options, |_| ())
    }

    pub fn sign_with(&mut self, options: &Value, spoil: impl FnOnce(&mut Draft)) -> Assertion {
        let mut draft = self.draft("webauthn.get", options, &options["rpId"]);
        spoil(&mut draft);
        let (client, random) = (draft.client.to_string(), SystemRandom::new());
        let message = [&draft.data()[..], &Digest::of(&client).as_bytes()[..]].concat();
        let signature = match &self.key {
            Key::Es256(key) => key.sign(&random, &message).unwrap().as_ref().to_vec(),
            Key::EdDsa(key) => key.sign(&message).as_ref().to_vec(),
            Key::Rs256(key) => {
                let mut signature = vec![0; key.public_modulus_len()];
                key.sign(&RSA_PKCS1_SHA256, &random, &message, &mut signature).unwrap();
                signature
            }
        };
        let response = json!({
            "clientDataJSON": encode(client),
            "authenticatorData": encode(draft.data()),
            "signature": encode(signature),
            "userHandle": null,
        });
        serde_json::from_value(self.credential(response)).unwrap()
    }

    fn draft(&mut self, ceremony: &str, options: &Value, rp_id: &Value) -> Draft {
        self.counter += u32::from(self.counter > 0);
        let client = json!({
            "type": ceremony, "challenge": options["challenge"], "origin": self.origin,
            "crossOrigin": false, "a_member_of_the_browsers_own": "is ignored",
        });
        let rp_id = rp_id.as_str().unwrap().into();
        Draft { client, rp_id, flags: PRESENT | VERIFIED, counter: self.counter }
    }

    fn credential(&self, response: Value) -> Value {
        json!({"id": encode(&self.id), "type": "public-key", "response": response})
    }
}

impl Draft {
    fn data(&self) -> Vec<u8> {
        [&Digest::of(&self.rp_id).as_bytes()[..], &[self.flags], &self.counter.to_be_bytes()]
            .concat()
    }
}

pub fn encode(bytes: impl AsRef<[u8]>) -> String {
    BASE64_URL_SAFE_NO_PAD.encode(bytes)
}
