//! Ed25519 signatures over a policy or a whole set-up, in a file beside it.

mod key;
mod statement;
mod summary;

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use cap_std::ambient_authority;
use cap_std::fs::Dir;
use countersign_core::digest::Digest;
use countersign_files::{ConfigError, TomlFile, replace};
use miette::Diagnostic;
use serde::{Deserialize, Serialize};

pub use self::key::{PrivateKey, PublicKey};
pub use self::statement::{Covered, MAX_SERIAL, Parts, SignedDigests, Statement};
pub use self::summary::{SignatureSummary, SignerSummary};

/// Room for thousands of keys and parts.
const FILE_BYTES: u64 = 1 << 20;
/// The stems of the signature files that are called after their folder by default.
const USUAL_STEMS: [&str; 2] = ["policy", "countersign"];

/// A signature that was just made or verified.
#[derive(Clone, Debug, Serialize)]
pub struct Signed {
    pub signature: PathBuf,
    pub key: PublicKey,
    #[serde(flatten)]
    pub statement: Statement,
    /// Every key that made this statement, whether or not it is trusted.
    #[serde(skip)]
    pub signers: Vec<PublicKey>,
}

/// The name and serial for a new signature, where the signer chooses them.
#[derive(Clone, Debug, Default)]
pub struct Labels {
    pub name: Option<String>,
    pub serial: Option<u64>,
}

/// Why a policy or a set-up has no valid signature from a trusted key.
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
    #[diagnostic(help("its signature file lists the keys that signed it"))]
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
    #[error("differs from what was signed, in: {}", differing.join(", "))]
    #[diagnostic(help("if the change is meant, review it and sign again"))]
    OtherParts { differing: Vec<String> },
    #[error("has a policy's signature in the place of a set-up's, or the reverse")]
    #[diagnostic(help("get the right file from whoever signed"))]
    OtherKind,
}

/// Where a policy's or a set-up's signatures are, if it has any.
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
    pub fn beside(file: &Path) -> Self {
        Self::at(file.with_extension("sig"))
    }

    /// Forbids links that lead out of the file's folder, for a signature inside a policy's folder.
    pub(crate) fn confined(self) -> Self {
        Self { confined: true, ..self }
    }

    /// Checks that a `trusted` key signed `actual`. The outer error is a failure to read the file.
    pub fn verify(
        &self,
        actual: &Covered,
        trusted: &[PublicKey],
    ) -> Result<Result<Signed, SignatureError>, ConfigError> {
        Ok(match self.read()? {
            Some(file) => file.vouch(actual, trusted).map(|key| self.signed(key, file)),
            None => Err(SignatureError::Unsigned { signature: self.path.clone() }),
        })
    }

    /// Adds a signature. Other keys' signatures are kept if they make the same statement.
    ///
    /// Unless `labels` say otherwise, the name stays, and the serial rises if anything has changed.
    /// A file that holds anything but signatures is never overwritten.
    pub fn sign(
        &self,
        covered: Covered,
        labels: Labels,
        key: &PrivateKey,
    ) -> Result<Signed, ConfigError> {
        let (last, mut signature) = match self.read()? {
            Some(Signatures { statement, signature }) => (Some(statement), signature),
            None => (None, Vec::new()),
        };
        let name = labels.name.or_else(|| last.as_ref()?.name.clone());
        let name = name.or_else(|| self.usual_name());
        let next = last.map_or(1, |last| {
            last.serial + u64::from(last.name != name || last.covered != covered)
        });
        let statement = Statement { name, serial: labels.serial.unwrap_or(next), covered };
        if let Some(flaw) = statement.flaw() {
            let help = "choose them with --name and --serial";
            return Err(ConfigError::new(&self.path, flaw).with_help(Some(help)));
        }

        let (public, message) = (key.public()?, statement.message());
        signature.retain(|earlier| earlier.key != public && earlier.is_over(&message));
        signature.push(Signature { key: public, value: key.sign(message.as_bytes())? });
        let file = Signatures { statement, signature };
        toml::to_string(&file.document())
            .map_err(io::Error::other)
            .and_then(|text| replace(&self.path, text.as_bytes()))
            .map_err(|error| {
                ConfigError::new(&self.path, format_args!("cannot be written: {error}"))
            })?;
        Ok(self.signed(public, file))
    }

    pub fn read(&self) -> Result<Option<Signatures>, ConfigError> {
        let mut bytes = Vec::new();
        match self.open().and_then(|file| file.take(FILE_BYTES).read_to_end(&mut bytes)) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(ConfigError::unreadable(&self.path, &error)),
            // Drop the parse error: it could quote a private key that was named by mistake.
            Ok(_) => TomlFile::decode(&self.path, &bytes)
                .and_then(|it| it.parse())
                .ok()
                .and_then(Signatures::of)
                .map(Some)
                .ok_or_else(|| {
                    ConfigError::new(
                        &self.path,
                        "is not a policy's signature or a set-up's, or is damaged",
                    )
                    .with_help(Some("get it again from whoever signed, or remove it and sign anew"))
                }),
        }
    }

    fn signed(&self, key: PublicKey, file: Signatures) -> Signed {
        let signers = file.genuine_signers();
        Signed { signature: self.path.clone(), key, statement: file.statement, signers }
    }

    /// `refunds`, for both `refunds.sig` and `refunds/policy.sig`.
    fn usual_name(&self) -> Option<String> {
        let stem = self.path.file_stem()?.to_string_lossy();
        if !USUAL_STEMS.contains(&stem.as_ref()) {
            return Some(stem.into());
        }
        let folder = self.path.parent()?;
        // `.` and `..` have no name of their own.
        let own = folder.file_name().map(ToOwned::to_owned);
        let resolved =
            || Some(Path::new(".").join(folder).canonicalize().ok()?.file_name()?.to_owned());
        Some(own.or_else(resolved)?.to_string_lossy().into())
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
#[derive(Debug)]
pub struct Signatures {
    /// What the file claims is signed. It is not verified here.
    pub statement: Statement,
    signature: Vec<Signature>,
}

/// The file's keys.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    name: Option<String>,
    serial: Option<u64>,
    component: Option<Digest>,
    settings: Option<Digest>,
    parts: Option<Parts>,
    signature: Vec<Signature>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Signature {
    key: PublicKey,
    /// In base64.
    value: String,
}

impl Signatures {
    fn of(document: Document) -> Option<Self> {
        let Document { name, serial, component, settings, parts, signature } = document;
        let covered = match (component, settings, parts) {
            (Some(component), Some(settings), None) => {
                Covered::Policy(SignedDigests { component, settings })
            }
            (None, None, Some(parts)) => Covered::SetUp { parts },
            _ => return None,
        };
        let statement = Statement { name, serial: serial.unwrap_or(0), covered };
        statement.flaw().is_none().then_some(Self { statement, signature })
    }

    fn document(&self) -> Document {
        let Statement { name, serial, covered } = self.statement.clone();
        let (component, settings, parts) = match covered {
            Covered::Policy(it) => (Some(it.component), Some(it.settings), None),
            Covered::SetUp { parts } => (None, None, Some(parts)),
        };
        let signature = self.signature.clone();
        Document { name, serial: Some(serial), component, settings, parts, signature }
    }

    /// The digests that the file names, if it is a policy's. They are not verified here.
    pub fn digests(&self) -> Option<SignedDigests> {
        match self.statement.covered {
            Covered::Policy(digests) => Some(digests),
            Covered::SetUp { .. } => None,
        }
    }

    /// Each key that is named, and whether it really made the statement.
    pub fn signers(&self) -> impl Iterator<Item = (PublicKey, bool)> {
        let message = self.statement.message();
        self.signature.iter().map(move |it| (it.key, it.is_over(&message)))
    }

    /// The keys that really made the statement.
    pub fn genuine_signers(&self) -> Vec<PublicKey> {
        self.signers().filter_map(|(key, is_genuine)| is_genuine.then_some(key)).collect()
    }

    fn vouch(&self, actual: &Covered, trusted: &[PublicKey]) -> Result<PublicKey, SignatureError> {
        let best = self.signers().filter(|(key, _)| trusted.contains(key)).max_by_key(|it| it.1);
        match best {
            None => Err(SignatureError::UntrustedKey),
            Some((_, false)) => Err(SignatureError::Invalid),
            Some((key, true)) => self.statement.covered.difference(actual).map_or(Ok(key), Err),
        }
    }
}

impl Signature {
    fn is_over(&self, message: &str) -> bool {
        self.key.signed(message.as_bytes(), &self.value)
    }
}
