//! Ed25519 signatures over a policy's component and its settings, in a file beside them.

mod key;

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use cap_std::ambient_authority;
use cap_std::fs::Dir;
use countersign_core::digest::Digest;
use countersign_files::{ConfigError, TomlFile, replace};
use miette::Diagnostic;
use serde::{Deserialize, Serialize};

pub use self::key::{PrivateKey, PublicKey};

/// Domain separation: a signature made for another purpose cannot pass as a policy signature.
const DOMAIN: &str = "countersign policy signature 1";
/// Room for hundreds of keys.
const FILE_BYTES: u64 = 64 << 10;

/// The digests that a signature covers. The audit log uses the same ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct SignedDigests {
    pub component: Digest,
    /// Independent of the settings' formatting and key order.
    pub settings: Digest,
}

impl SignedDigests {
    fn message(self) -> String {
        format!("{DOMAIN}\n{}\n{}\n", self.component, self.settings)
    }
}

/// Why a policy has no valid signature from a trusted key.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error, Diagnostic, Serialize)]
#[serde(tag = "reason", rename_all = "snake_case")]
pub enum SignatureError {
    #[error("is not signed: there is no {}", signature.display())]
    #[diagnostic(help("sign it with `countersign policy sign`"))]
    Unsigned {
        /// The path that was tried.
        signature: PathBuf,
    },
    #[error("is not signed by a trusted key")]
    #[diagnostic(help("`countersign policy inspect` shows who signed it"))]
    UntrustedKey,
    #[error("has a signature that names a trusted key, but was not made by it")]
    #[diagnostic(help("its file was altered or damaged; get it again from whoever signed"))]
    Invalid,
    #[error("is not the component that was signed, {signed}")]
    #[diagnostic(help("if the change is meant, sign it again"))]
    OtherComponent { signed: Digest },
    #[error("was signed with other settings, {signed}")]
    #[diagnostic(help(
        "name the settings that were signed or, if the change is meant, sign it again"
    ))]
    OtherSettings { signed: Digest },
}

/// Where a policy's signatures are, if it has any.
#[derive(Clone, Debug)]
pub struct SignatureFile {
    pub path: PathBuf,
    confined: bool,
}

impl SignatureFile {
    pub fn at(path: PathBuf) -> Self {
        Self { path, confined: false }
    }

    /// `policy.sig` for `policy.wasm`.
    pub(crate) fn beside(file: &Path) -> Self {
        Self::at(file.with_extension("sig"))
    }

    /// Forbids links that lead out of the file's folder, for a signature inside a policy's folder.
    pub(crate) fn confined(self) -> Self {
        Self { confined: true, ..self }
    }

    /// Returns the `trusted` key that signed `covered`. The outer error is a failure to read the
    /// file.
    pub fn verify(
        &self,
        covered: SignedDigests,
        trusted: &[PublicKey],
    ) -> Result<Result<PublicKey, SignatureError>, ConfigError> {
        Ok(match self.read()? {
            Some(signatures) => signatures.vouch(covered, trusted),
            None => Err(SignatureError::Unsigned { signature: self.path.clone() }),
        })
    }

    /// Adds a signature. Other keys' signatures are kept if they cover the same digests.
    ///
    /// A file that holds anything but signatures is never overwritten.
    pub fn sign(&self, covered: SignedDigests, key: &PrivateKey) -> Result<(), ConfigError> {
        let new = Signature { key: key.public()?, value: key.sign(covered.message().as_bytes())? };
        let mut signature = self.read()?.map(|earlier| earlier.signature).unwrap_or_default();
        signature.retain(|earlier| earlier.key != new.key && earlier.is_over(covered));
        signature.push(new);

        let SignedDigests { component, settings } = covered;
        toml::to_string(&Signatures { component, settings, signature })
            .map_err(io::Error::other)
            .and_then(|text| replace(&self.path, text.as_bytes()))
            .map_err(|error| {
                ConfigError::new(&self.path, format_args!("cannot be written: {error}"))
            })
    }

    pub fn read(&self) -> Result<Option<Signatures>, ConfigError> {
        let mut bytes = Vec::new();
        match self.open().and_then(|file| file.take(FILE_BYTES).read_to_end(&mut bytes)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(ConfigError::unreadable(&self.path, &error)),
            // Drop the parse error: it could quote a private key that was named by mistake.
            Ok(_) => TomlFile::decode(&self.path, &bytes)
                .and_then(|it| it.parse())
                .map(Some)
                .map_err(|_| {
                    ConfigError::new(&self.path, "is not a policy's signature, or is damaged")
                        .with_help(Some(
                            "get it again from whoever signed, or remove it and sign anew",
                        ))
                }),
        }
    }

    fn open(&self) -> io::Result<std::fs::File> {
        match self.path.parent().zip(self.path.file_name()).filter(|_| self.confined) {
            Some((folder, name)) => {
                Ok(Dir::open_ambient_dir(folder, ambient_authority())?.open(name)?.into_std())
            }
            None => std::fs::File::open(&self.path),
        }
    }
}

/// What a [`SignatureFile`] holds.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Signatures {
    component: Digest,
    settings: Digest,
    signature: Vec<Signature>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Signature {
    key: PublicKey,
    /// In base64.
    value: String,
}

impl Signatures {
    /// The digests that the file claims are signed. They are not verified here.
    pub fn covered(&self) -> SignedDigests {
        SignedDigests { component: self.component, settings: self.settings }
    }

    /// Each key that is named, and whether it really signed [`Signatures::covered`].
    pub fn signers(&self) -> impl Iterator<Item = (PublicKey, bool)> {
        self.signature.iter().map(|it| (it.key, it.is_over(self.covered())))
    }

    fn vouch(
        &self,
        actual: SignedDigests,
        trusted: &[PublicKey],
    ) -> Result<PublicKey, SignatureError> {
        let best = self.signers().filter(|(key, _)| trusted.contains(key)).max_by_key(|it| it.1);
        match best {
            None => Err(SignatureError::UntrustedKey),
            Some((_, false)) => Err(SignatureError::Invalid),
            _ if self.component != actual.component => {
                Err(SignatureError::OtherComponent { signed: self.component })
            }
            _ if self.settings != actual.settings => {
                Err(SignatureError::OtherSettings { signed: self.settings })
            }
            Some((key, true)) => Ok(key),
        }
    }
}

impl Signature {
    fn is_over(&self, covered: SignedDigests) -> bool {
        self.key.signed(covered.message().as_bytes(), &self.value)
    }
}
