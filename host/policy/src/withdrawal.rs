//! Detects withdrawn trust in running policies when the new configuration fails to load.
//!
//! An unrelated mistake in the file must not keep a withdrawn key or pin in force. So keys and pins
//! are parsed separately here, with error recovery.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use countersign_core::digest::Digest;
use countersign_files::{ConfigError, read_text};
use toml::de::{DeTable, DeValue};

use crate::signing::{Covered, PublicKey, SignatureFile, Signed, SignedDigests};
use crate::source::{PolicyFiles, PolicyTable};
use crate::trust::Trust;

/// The keys that identify a `[[policy]]` table. The first one present is used.
const LABEL_KEYS: [&str; 4] = ["name", "builtin", "file", "folder"];

/// The pins and signatures under which one policy was loaded.
#[derive(Clone)]
pub struct TrustRecord {
    pub(crate) name: String,
    pub(crate) application: Option<String>,
    pub monitor: bool,
    /// Its table's position in the file, and the value of its first key in [`LABEL_KEYS`].
    position: usize,
    label: Option<String>,
    covered: SignedDigests,
    was_pinned: bool,
    /// `None` for a built-in policy without settings, which needs no signature.
    signature: Option<SignatureFile>,
    set_up: Arc<SetUpProof>,
    /// The signers at load time, if `[trust]` required any. The file may since have been replaced.
    signers: Option<Vec<PublicKey>>,
}

/// What a signature must cover to vouch for the running set-up, with all its policies.
pub(super) struct SetUpProof {
    pub signature: SignatureFile,
    /// `None` if a part could not be read.
    pub covered: Option<Covered>,
    /// Whether the policies' own signatures are not enough.
    pub is_required: bool,
}

impl TrustRecord {
    pub(super) fn new(
        position: usize,
        table: &PolicyTable,
        found: &PolicyFiles,
        set_up: &Arc<SetUpProof>,
        signed: Option<&Signed>,
    ) -> Result<Self, ConfigError> {
        let covered = found.digests()?;
        let path = table.file.as_ref().or(table.folder.as_ref());
        let path = path.map(|path| path.get_ref().to_string_lossy().into_owned());
        let builtin = table.builtin.as_ref().map(|name| name.get_ref().clone());
        Ok(Self {
            name: found.name.clone(),
            application: table.application.as_ref().map(|it| it.get_ref().clone()),
            monitor: table.monitor,
            position,
            label: table.name.clone().or(builtin).or(path),
            covered,
            was_pinned: table.digest.is_some() || table.settings_digest.is_some(),
            signature: found.signature.clone(),
            set_up: Arc::clone(set_up),
            signers: signed.map(|it| it.signers.clone()),
        })
    }
}

/// What a configuration file says of keys and pins, whatever else is wrong with it.
pub struct StatedTrust {
    /// Whether the file is valid TOML. If it is not, a key or a pin may be missing by accident.
    is_legible: bool,
    trust: Option<StatedKeys>,
    tables: Vec<StatedTable>,
}

struct StatedKeys {
    keys: Vec<PublicKey>,
    /// Whether the table has no valid key, and is not an empty list either.
    is_malformed: bool,
}

struct StatedTable {
    label: Option<String>,
    application: Option<String>,
    monitor: bool,
    signature: Option<PathBuf>,
    /// The component's pin and the settings' pin. `Some(None)` is present but malformed.
    pins: [Option<Option<Digest>>; 2],
}

impl StatedTrust {
    /// `None` if the file cannot be opened, and so states nothing. Keys from `outside` the file
    /// replace its own.
    pub fn read(path: &Path, outside: Option<&Trust>) -> Option<Self> {
        std::fs::File::open(path).ok()?;
        let text = read_text(path);
        let (document, errors) = DeTable::parse_recoverable(text.as_deref().unwrap_or_default());
        let document = DeValue::Table(document.into_inner());
        let folder = path.parent().unwrap_or(Path::new(""));
        let tables = member(&document, "policy").into_iter().flat_map(items);
        let outside = outside.map(|it| StatedKeys { keys: it.keys.clone(), is_malformed: false });
        Some(Self {
            is_legible: text.is_ok() && errors.is_empty(),
            trust: outside.or_else(|| member(&document, "trust").map(StatedKeys::of)),
            tables: tables.map(|table| StatedTable::of(table, folder)).collect(),
        })
    }

    /// Why the file withdraws trust from the policy loaded under `admission`, if it does.
    pub fn withdraws(&self, admission: &TrustRecord) -> Option<String> {
        let table = self.table_of(admission);
        let why = self.against_pins(admission, table).or(self.against_signers(admission, table))?;
        Some(format!("policy `{}` {why}", admission.name))
    }

    /// The policy's table or, if it was pinned and that is gone, the one that took its place.
    fn table_of(&self, admission: &TrustRecord) -> Option<&StatedTable> {
        let same_mode = |table: &&StatedTable| {
            table.monitor == admission.monitor && table.application == admission.application
        };
        let own = self.tables.iter().filter(same_mode).find(|it| it.label == admission.label);
        own.or(self.tables.get(admission.position).filter(|_| admission.was_pinned))
    }

    fn against_pins(&self, admission: &TrustRecord, table: Option<&StatedTable>) -> Option<&str> {
        let pins = table.map_or([None; 2], |table| table.pins);
        let actual = [admission.covered.component, admission.covered.settings];
        if pins.iter().zip(actual).any(|(pin, actual)| pin.is_some_and(|it| it != Some(actual))) {
            return Some("does not have the pinned digests");
        }
        (admission.was_pinned && !self.is_legible && pins == [None; 2])
            .then_some("has a pin that cannot be read")
    }

    fn against_signers(
        &self,
        admission: &TrustRecord,
        table: Option<&StatedTable>,
    ) -> Option<&str> {
        let SetUpProof { signature: whole, covered, is_required } = &*admission.set_up;
        let own = if *is_required { None } else { Some(admission.signature.as_ref()?) };
        let was_signed = admission.signers.is_some();
        let Some(StatedKeys { keys, is_malformed }) = &self.trust else {
            return (was_signed && !self.is_legible).then_some("needs keys that cannot be read");
        };
        if *is_malformed && !was_signed {
            return None;
        }
        // A new key may have signed the running policy since it was loaded.
        let named = table.and_then(|table| table.signature.clone()).map(SignatureFile::at);
        let policy = Covered::Policy(admission.covered);
        let own = own.into_iter().flat_map(|own| named.iter().chain([own]));
        let since = own.map(|file| (file, &policy)).chain(covered.iter().map(|it| (whole, it)));
        let since = since.flat_map(|(file, covered)| signers(file, covered));
        let mut all = admission.signers.iter().flatten().copied().chain(since);
        (!all.any(|key| keys.contains(&key))).then_some("is not signed by a trusted key")
    }
}

impl StatedKeys {
    fn of(table: &DeValue<'_>) -> Self {
        let list = member(table, "keys");
        let texts = list.into_iter().flat_map(items).filter_map(DeValue::as_str);
        let keys: Vec<_> = texts.filter_map(|key| key.parse().ok()).collect();
        let is_empty_list = list.and_then(DeValue::as_array).is_some_and(|list| list.is_empty());
        Self { is_malformed: keys.is_empty() && !is_empty_list, keys }
    }
}

impl StatedTable {
    fn of(table: &DeValue<'_>, folder: &Path) -> Self {
        let text = |key| member(table, key)?.as_str();
        let pin = |key| member(table, key).map(|pin| pin.as_str()?.parse().ok());
        Self {
            label: LABEL_KEYS.into_iter().find_map(text).map(String::from),
            application: text("application").map(String::from),
            monitor: member(table, "monitor").and_then(DeValue::as_bool) == Some(true),
            signature: text("signature").map(|path| folder.join(path)),
            pins: ["digest", "settings_digest"].map(pin),
        }
    }
}

/// The keys whose signature in `file` is valid for `covered`.
fn signers(file: &SignatureFile, covered: &Covered) -> Vec<PublicKey> {
    let signatures = file.read().ok().flatten().filter(|it| it.statement.covered == *covered);
    signatures.map(|it| it.genuine_signers()).unwrap_or_default()
}

fn member<'a, 'text>(table: &'a DeValue<'text>, key: &str) -> Option<&'a DeValue<'text>> {
    Some(table.get(key)?.get_ref())
}

/// The items of a list. Anything else counts as a list of one.
fn items<'a, 'text>(value: &'a DeValue<'text>) -> Vec<&'a DeValue<'text>> {
    value.as_array().map_or(vec![value], |list| list.iter().map(|item| item.get_ref()).collect())
}
