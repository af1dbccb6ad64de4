//! Encryption at rest.

use std::io::{self, Write};
use std::path::Path;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use chacha20poly1305::aead::{Aead, Payload};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305};
use countersign_core::digest::Digest;

use super::error::Cause;
use super::folder::{at, private_file};
use super::{StateError, StoreError};
use crate::Error;

/// Long enough to be chosen at random for every value.
const NONCE_BYTES: usize = 24;

/// The store's key. It is never used directly: each use has a key derived for it.
pub(super) struct Key {
    cipher: XChaCha20Poly1305,
    for_fingerprints: Digest,
}

impl Key {
    /// Reads the key at `path`.
    pub(super) fn read(path: &Path) -> Result<Self, StateError> {
        let text = std::fs::read(path).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => StateError::KeyMissing { path: path.into() },
            _ => at(path)(error),
        })?;
        let secret = BASE64_STANDARD.decode(text.trim_ascii()).ok().filter(|it| it.len() == 32);
        let secret = secret.ok_or_else(|| StateError::KeyMalformed { path: path.into() })?;
        let derive = |purpose: &str| Digest::of_parts([purpose.as_bytes(), &secret]);
        Ok(Self {
            cipher: XChaCha20Poly1305::new(derive("encryption").as_bytes().into()),
            for_fingerprints: derive("fingerprints"),
        })
    }

    /// Writes a new key to `path`, whole or not at all.
    pub(super) fn create(path: &Path) -> Result<(), Error> {
        let text = BASE64_STANDARD.encode(random::<32>()?) + "\n";
        let draft = path.with_extension("new");
        let write = || {
            let mut file = private_file(&draft)?;
            file.write_all(text.as_bytes())?;
            file.sync_all()?;
            std::fs::rename(&draft, path)?;
            #[cfg(unix)]
            path.parent()
                .map(std::fs::File::open)
                .transpose()?
                .map(|it| it.sync_all())
                .transpose()?;
            Ok(())
        };
        Ok(write().map_err(at(path))?)
    }

    /// A digest that tells nothing of `bytes` to someone without the key.
    pub(super) fn fingerprint(&self, bytes: &[u8]) -> Digest {
        Digest::of_parts([self.for_fingerprints.as_bytes(), bytes])
    }

    /// Encrypts `plain` for one `purpose`, so that it cannot be moved to another row.
    pub(super) fn seal(&self, purpose: &str, plain: &[u8]) -> Result<Vec<u8>, StoreError> {
        let nonce = random::<NONCE_BYTES>()?;
        let payload = Payload { msg: plain, aad: purpose.as_bytes() };
        let sealed = self.cipher.encrypt((&nonce).into(), payload).map_err(|_| Cause::Damaged)?;
        Ok([&nonce[..], &sealed].concat())
    }

    pub(super) fn open(&self, purpose: &str, sealed: &[u8]) -> Result<Vec<u8>, StoreError> {
        let (nonce, msg) = sealed.split_first_chunk::<NONCE_BYTES>().ok_or(Cause::Damaged)?;
        let payload = Payload { msg, aad: purpose.as_bytes() };
        Ok(self.cipher.decrypt(nonce.into(), payload).map_err(|_| Cause::Damaged)?)
    }
}

/// An id that cannot be guessed: 32 hexadecimal digits.
pub(crate) fn random_id() -> Result<String, StoreError> {
    Ok(format!("{:032x}", u128::from_le_bytes(random()?)))
}

/// The secret part of a token.
pub(super) fn random_secret() -> Result<String, StoreError> {
    Ok(BASE64_URL_SAFE_NO_PAD.encode(random::<32>()?))
}

fn random<const BYTES: usize>() -> Result<[u8; BYTES], StoreError> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).map_err(Cause::Random)?;
    Ok(bytes)
}
