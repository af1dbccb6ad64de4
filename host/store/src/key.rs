//! Encryption at rest.

use std::io;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use chacha20poly1305::aead::{Aead, Payload};
use chacha20poly1305::{KeyInit, XChaCha20Poly1305};
use countersign_core::digest::Digest;

use crate::error::{Cause, Error, StateError, StoreError};
use crate::folder::{StateFolder, at, private_file};

/// Long enough that random nonces do not collide.
const NONCE_BYTES: usize = 24;

/// The purpose (associated data) under which the fingerprint key is encrypted.
const FINGERPRINT_KEY: &str = "key for fingerprints";

/// Where a key is kept, as 32 bytes in base64.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum KeySource {
    Folder,
    File(PathBuf),
    /// The name of an environment variable.
    Variable(String),
}

impl KeySource {
    /// Whether `text` is safe to quote as a variable's name. A key or a URL is not.
    pub fn could_name_variable(text: &str) -> bool {
        !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    }

    pub(crate) fn read(&self, folder: &StateFolder) -> Result<Key, StateError> {
        match self {
            Self::Folder => Key::read(&folder.key()),
            Self::File(path) => Key::read(path),
            Self::Variable(name) => {
                let text = std::env::var_os(name).filter(|text| !text.is_empty());
                let text =
                    text.ok_or_else(|| StateError::KeyVariableUnset { name: name.clone() })?;
                Key::decode(text.as_encoded_bytes())
                    .ok_or_else(|| StateError::KeyVariableMalformed { name: name.clone() })
            }
        }
    }

    /// Reads the key, whose check value must equal `check`.
    pub(crate) fn read_matching(
        &self,
        folder: &StateFolder,
        check: &str,
    ) -> Result<Key, StateError> {
        // Finish a rotation that was interrupted after its commit.
        if *self == Self::Folder && Key::read(&folder.next_key()).is_ok_and(|it| it.check == check)
        {
            Key::promote_next_in(folder)?;
        }
        match (self.read(folder)?, self) {
            (key, _) if key.check == check => Ok(key),
            (_, Self::Folder) => Err(StateError::KeyWrong { path: folder.key() }),
            (_, Self::File(path)) => Err(StateError::KeyWrong { path: path.clone() }),
            (_, Self::Variable(name)) => Err(StateError::KeyVariableWrong { name: name.clone() }),
        }
    }
}

/// Subkeys derived from the store's key, which is never used directly.
pub(crate) struct Key {
    cipher: XChaCha20Poly1305,
    /// Derived from the store's first key and kept across rotations, since stored fingerprints
    /// cannot be recomputed.
    for_fingerprints: [u8; 32],
    check: String,
    decrypted_bytes: AtomicU64,
}

impl Key {
    pub(crate) fn read(path: &Path) -> Result<Self, StateError> {
        let text = std::fs::read(path).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => StateError::KeyMissing { path: path.into() },
            _ => at(path)(error),
        })?;
        Self::decode(&text).ok_or_else(|| StateError::KeyMalformed { path: path.into() })
    }

    /// A new key that is written nowhere.
    pub(crate) fn unsaved() -> Result<Self, StoreError> {
        Ok(Self::of(&random::<32>()?))
    }

    fn decode(text: &[u8]) -> Option<Self> {
        let text = countersign_files::decode_text(text).ok()?;
        let secret = BASE64_STANDARD.decode(text.trim()).ok().filter(|it| it.len() == 32)?;
        Some(Self::of(&secret))
    }

    fn of(secret: &[u8]) -> Self {
        let derive = |purpose: &str| *Digest::of_parts([purpose.as_bytes(), secret]).as_bytes();
        let for_fingerprints = derive("fingerprints");
        Self {
            cipher: XChaCha20Poly1305::new((&derive("encryption")).into()),
            check: Digest::of_parts([&for_fingerprints[..], b"key check"]).to_string(),
            for_fingerprints,
            decrypted_bytes: AtomicU64::new(0),
        }
    }

    /// Atomically writes a new random key to `path`.
    pub(crate) fn create(path: &Path) -> Result<(), Error> {
        let text = BASE64_STANDARD.encode(random::<32>()?) + "\n";
        let draft = path.with_extension("new");
        let write = || {
            let mut file = private_file(&draft)?;
            file.write_all(text.as_bytes())?;
            file.sync_all()?;
            rename_durably(&draft, path)
        };
        Ok(write().map_err(at(path))?)
    }

    /// Reads or creates `folder`'s next key. An existing one is kept, since it may be in use.
    pub(crate) fn next_in(folder: &StateFolder) -> Result<Self, Error> {
        if !folder.next_key().exists() {
            Self::create(&folder.next_key())?;
        }
        Ok(Self::read(&folder.next_key())?)
    }

    pub(crate) fn promote_next_in(folder: &StateFolder) -> Result<(), StateError> {
        rename_durably(&folder.next_key(), &folder.key()).map_err(at(&folder.key()))
    }

    /// The key check value, which identifies the key without revealing it.
    pub(crate) fn check(&self) -> &str {
        &self.check
    }

    /// Fails unless the store's `check` value is still this key's.
    pub(crate) fn require(&self, check: &str) -> Result<(), StoreError> {
        if check == self.check { Ok(()) } else { Err(Cause::KeyRotated.into()) }
    }

    pub(crate) fn decrypted_bytes(&self) -> u64 {
        self.decrypted_bytes.load(Ordering::Relaxed)
    }

    /// Encrypts the fingerprint key under `new_key`.
    pub(crate) fn seal_fingerprint_key(&self, new_key: &Self) -> Result<Vec<u8>, StoreError> {
        new_key.seal(FINGERPRINT_KEY, &self.for_fingerprints)
    }

    /// Replaces the fingerprint key with the one saved by a rotation, if any.
    pub(crate) fn with_fingerprint_key(self, sealed: Option<Vec<u8>>) -> Result<Self, StoreError> {
        let Some(sealed) = sealed else { return Ok(self) };
        let inherited = self.open(FINGERPRINT_KEY, &sealed)?.try_into();
        Ok(Self { for_fingerprints: inherited.map_err(|_| Cause::Damaged)?, ..self })
    }

    /// A keyed hash, which reveals nothing about `bytes` without the key.
    pub(crate) fn fingerprint(&self, bytes: &[u8]) -> Digest {
        Digest::of_parts([&self.for_fingerprints, bytes])
    }

    /// Encrypts `plain` with `purpose` as associated data, so it cannot be moved to another row.
    pub(crate) fn seal(&self, purpose: &str, plain: &[u8]) -> Result<Vec<u8>, StoreError> {
        let nonce = random::<NONCE_BYTES>()?;
        let payload = Payload { msg: plain, aad: purpose.as_bytes() };
        let sealed = self.cipher.encrypt((&nonce).into(), payload).map_err(|_| Cause::Damaged)?;
        Ok([&nonce[..], &sealed].concat())
    }

    pub(crate) fn open(&self, purpose: &str, sealed: &[u8]) -> Result<Vec<u8>, StoreError> {
        self.decrypted_bytes.fetch_add(sealed.len() as u64, Ordering::Relaxed);
        let (nonce, msg) = sealed.split_first_chunk::<NONCE_BYTES>().ok_or(Cause::Damaged)?;
        let payload = Payload { msg, aad: purpose.as_bytes() };
        Ok(self.cipher.decrypt(nonce.into(), payload).map_err(|_| Cause::Damaged)?)
    }
}

/// Renames a file, and on Unix syncs its folder.
fn rename_durably(from: &Path, to: &Path) -> io::Result<()> {
    std::fs::rename(from, to)?;
    #[cfg(unix)]
    if let Some(folder) = to.parent() {
        std::fs::File::open(folder)?.sync_all()?;
    }
    Ok(())
}

/// An id that cannot be guessed: 32 hexadecimal digits.
pub fn random_id() -> Result<String, StoreError> {
    Ok(format!("{:032x}", u128::from_le_bytes(random()?)))
}

/// The secret part of a token.
pub(crate) fn random_secret() -> Result<String, StoreError> {
    Ok(BASE64_URL_SAFE_NO_PAD.encode(random::<32>()?))
}

fn random<const BYTES: usize>() -> Result<[u8; BYTES], StoreError> {
    let mut bytes = [0; BYTES];
    getrandom::fill(&mut bytes).map_err(Cause::Random)?;
    Ok(bytes)
}
