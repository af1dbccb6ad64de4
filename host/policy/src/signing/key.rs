//! Ed25519 keys. Private keys are PKCS #8 PEM, as OpenSSL writes them. Public keys are one line.

use std::fmt;
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use aws_lc_rs::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use countersign_files::{ConfigError, read_text};
use serde::{Deserialize, Serialize};

const PREFIX: &str = "ed25519:";
const PEM_BEGIN: &str = "-----BEGIN PRIVATE KEY-----";
const PEM_END: &str = "-----END PRIVATE KEY-----";

/// A public key, written as `ed25519:` and its 32 bytes in base64.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct PublicKey([u8; 32]);

/// The text is not a public key. It may be a private key, so the error does not include it.
#[derive(Debug, thiserror::Error)]
#[error("a public key is `ed25519:` followed by 32 bytes in base64, as `policy keygen` prints it")]
pub struct NotAPublicKey;

impl PublicKey {
    /// Reads `given` as a key if it starts with `ed25519:`, and otherwise as a key file's path.
    pub fn find(given: &Path) -> Result<Self, ConfigError> {
        let (place, key) = match given.to_str().filter(|text| text.starts_with(PREFIX)) {
            Some(text) => (Path::new("--key"), text.parse()),
            None => (given, read_text(given)?.trim().parse()),
        };
        key.map_err(|error| ConfigError::new(place, error))
    }

    /// Whether `signature`, in base64, is this key's over `message`.
    pub(super) fn signed(self, message: &[u8], signature: &str) -> bool {
        let key = UnparsedPublicKey::new(&ED25519, self.0);
        BASE64_STANDARD.decode(signature).is_ok_and(|it| key.verify(message, &it).is_ok())
    }
}

impl FromStr for PublicKey {
    type Err = NotAPublicKey;

    fn from_str(text: &str) -> Result<Self, NotAPublicKey> {
        let bytes = text.strip_prefix(PREFIX).and_then(|it| BASE64_STANDARD.decode(it).ok());
        bytes.and_then(|bytes| bytes.try_into().ok()).map(Self).ok_or(NotAPublicKey)
    }
}

impl TryFrom<String> for PublicKey {
    type Error = NotAPublicKey;

    fn try_from(text: String) -> Result<Self, NotAPublicKey> {
        text.parse()
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{PREFIX}{}", BASE64_STANDARD.encode(self.0))
    }
}

impl From<PublicKey> for String {
    fn from(key: PublicKey) -> Self {
        key.to_string()
    }
}

/// A key that signs, and the file that it is kept in.
pub struct PrivateKey {
    pair: Ed25519KeyPair,
    path: PathBuf,
}

impl PrivateKey {
    /// Generates a key at `path`, readable only by its owner, and writes the public key to
    /// [`PrivateKey::public_file`]. Fails if either file exists.
    pub fn create(path: &Path) -> Result<Self, ConfigError> {
        let failed = |_| ConfigError::new(path, "the system could not make a key");
        let key = Self { pair: Ed25519KeyPair::generate().map_err(failed)?, path: path.into() };
        // The 48 bytes make one line of PEM.
        let document = BASE64_STANDARD.encode(key.pair.to_pkcs8v1().map_err(failed)?);
        let public = format!("{}\n", key.public()?);
        write_new(path, 0o600, &format!("{PEM_BEGIN}\n{document}\n{PEM_END}\n"))?;
        write_new(&key.public_file(), 0o644, &public)
            .inspect_err(|_| drop(fs::remove_file(path)))?;
        Ok(key)
    }

    pub fn read(path: &Path) -> Result<Self, ConfigError> {
        let pair = from_pem(&read_text(path)?).ok_or_else(|| {
            ConfigError::new(path, "is not an Ed25519 private key in unencrypted PKCS #8 PEM")
                .with_help(Some("`countersign policy keygen FILE` makes one"))
        })?;
        Ok(Self { pair, path: path.into() })
    }

    pub fn public(&self) -> Result<PublicKey, ConfigError> {
        let bytes = self.pair.public_key().as_ref().try_into();
        bytes.map(PublicKey).map_err(|_| ConfigError::new(&self.path, "has no public key"))
    }

    /// Its own path with `.pub` added.
    pub fn public_file(&self) -> PathBuf {
        self.path.with_added_extension("pub")
    }

    /// The signature over `message`, in base64.
    pub(super) fn sign(&self, message: &[u8]) -> Result<String, ConfigError> {
        let signature = self.pair.try_sign(message);
        Ok(BASE64_STANDARD
            .encode(signature.map_err(|_| ConfigError::new(&self.path, "cannot sign"))?))
    }
}

fn from_pem(text: &str) -> Option<Ed25519KeyPair> {
    let (body, _) = text.split_once(PEM_BEGIN)?.1.split_once(PEM_END)?;
    let document = BASE64_STANDARD.decode(body.split_whitespace().collect::<String>()).ok()?;
    Ed25519KeyPair::from_pkcs8(&document).ok()
}

fn write_new(path: &Path, mode: u32, text: &str) -> Result<(), ConfigError> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, mode);
    let written = options.write(true).create_new(true).open(path).and_then(|mut file| {
        let written = file.write_all(text.as_bytes()).and_then(|()| file.sync_all());
        written.inspect_err(|_| drop(fs::remove_file(path)))
    });
    written.map_err(|error| match error.kind() {
        io::ErrorKind::AlreadyExists => {
            ConfigError::new(path, "already exists, and a key never replaces a file")
                .with_help(Some("choose another name"))
        }
        _ => ConfigError::new(path, format_args!("cannot be written: {error}")),
    })
}
