//! What a set-up's signature covers of the configuration, and which keys are trusted.

use std::env;
use std::path::Path;

use countersign_core::digest::Digest;
use countersign_files::ConfigError;
use countersign_policy::{
    Covered, FixedParts, Labels, LoadedPolicies, Parts, PrivateKey, PublicKey, Sandbox,
    SignatureError, SignatureSummary, Signed, Trust,
};
use countersign_toolchain::require_current;
use serde_json::Value;

use super::Config;
use super::binding::SetUp;

const KEYS_VARIABLE: &str = "COUNTERSIGN_TRUSTED_KEYS";

/// The keys that a signature leaves out, by table: addresses and local paths, which differ between
/// deployments. Every other key is covered, so a new one is safe by default. That includes the name
/// of each variable, which decides what secret goes to what address.
const NOT_COVERED: [(&str, &[&str]); 5] = [
    ("application", &["connector", "url", "link_url", "ca_file"]),
    ("observer", &["connector", "url", "ca_file"]),
    ("sign_in", &["ca_file"]),
    ("connect", &["authorize_url", "token_url", "ca_file"]),
    ("notify", &["url", "ca_file"]),
];

/// The same, at the top of the file. `trust` changes when keys are rotated, and `policy` is covered
/// together with the policies' files. `state` is covered, since that folder holds the serials, the
/// people and native code.
const NOT_COVERED_AT_TOP: [&str; 4] = ["public_url", "key_file", "trust", "policy"];

/// The signatures of a set-up.
#[doc(hidden)]
pub struct Signatures {
    /// Whether any key is trusted, by the file or from outside it.
    pub has_trust: bool,
    pub set_up: Option<SignatureSummary>,
    /// Each policy's own, in the configuration's order.
    pub policies: Vec<Option<SignatureSummary>>,
}

impl Config {
    /// Trusts only `keys`, whatever the file's `[trust]` says now or at a reload. Each is a public
    /// key as `ed25519:…`, or the path of a file that holds one.
    pub fn with_trusted_keys(
        self,
        keys: impl IntoIterator<Item = impl AsRef<Path>>,
    ) -> Result<Self, ConfigError> {
        let keys = keys.into_iter().map(|key| PublicKey::find(key.as_ref()));
        Ok(Self { outside_trust: Some(Trust::of(keys.collect::<Result<_, _>>()?)), ..self })
    }

    /// Takes the trusted keys from the environment, if it has any.
    pub(super) fn with_keys_of_environment(self) -> Result<Self, ConfigError> {
        let Some(value) = env::var_os(KEYS_VARIABLE) else { return Ok(self) };
        let (value, place) = (value.to_string_lossy(), Path::new(KEYS_VARIABLE));
        let keys = value.split([',', '\n']).map(str::trim).filter(|key| !key.is_empty());
        let keys = Vec::from_iter(keys);
        // An empty value is more likely a secret that failed to arrive than a wish to trust all.
        if keys.is_empty() {
            return Err(ConfigError::new(place, "is set, but names no key")
                .with_help(Some("give public keys or their files, separated by commas")));
        }
        // The error names no path, which could be a private key that was pasted by mistake.
        self.with_trusted_keys(keys).map_err(|error| ConfigError::new(place, error.cause()))
    }

    /// The keys that must have signed this set-up, if any must.
    pub(super) fn trust(&self) -> Option<&Trust> {
        self.outside_trust.as_ref().or(self.trust.as_ref())
    }

    /// Signs the set-up, if its files load and no policy is stale. It needs no address or secret.
    #[doc(hidden)]
    pub fn sign(
        &self,
        key: &PrivateKey,
        labels: Labels,
        sandbox: &Sandbox,
    ) -> Result<Signed, ConfigError> {
        let config = self.whole().before_signing().with_connectors_read();
        config.applications().iter().try_for_each(Self::check_before_signing)?;
        let files = config.files(config.fixed_parts())?;
        for (table, found) in files.policies() {
            if let Some(path) = table.file.as_ref().or(table.folder.as_ref()) {
                require_current(&config.file.beside(path.get_ref()), &found.component)?;
            }
        }
        let loaded = LoadedPolicies::load(&files, None, sandbox)?;
        for own in config.applications() {
            let names = SetUp::of_connector(&own, own.declared_catalog()?, &Default::default())?;
            let standard = own.own_policies(loaded.clone()).standard;
            names.under_review().require_bound(&standard, config.library().ok().as_ref())?;
        }
        files.signature().sign(files.covered()?, labels, key)
    }

    fn check_before_signing(&self) -> Result<(), ConfigError> {
        self.declared_catalog()?.iter().try_for_each(|catalog| self.check_switches(catalog))?;
        self.check_observer()
    }

    /// Checks that one of `keys` signed the set-up. Nothing is compiled or run.
    #[doc(hidden)]
    pub fn verify(
        &self,
        keys: &[PublicKey],
    ) -> Result<Result<Signed, SignatureError>, ConfigError> {
        let whole = self.whole();
        let files = whole.files(whole.fixed_parts())?;
        files.signature().verify(&files.covered()?, keys)
    }

    /// What the signature files say, whether or not a gateway would accept them.
    #[doc(hidden)]
    pub fn signatures(&self) -> Result<Signatures, ConfigError> {
        let whole = self.whole();
        let files = whole.files(whole.fixed_parts())?;
        let keys = self.trust().map(Trust::keys).unwrap_or_default();
        let mut policies = Vec::new();
        for (_, found) in files.policies().filter(|(table, _)| self.is_under(table)) {
            let actual = Covered::Policy(found.digests()?);
            let own = found.signature.as_ref().map(|file| file.summary(&actual, keys));
            policies.push(own.transpose()?.flatten());
        }
        let set_up = files.signature().summary(&files.covered()?, keys)?;
        Ok(Signatures { has_trust: self.trust().is_some(), set_up, policies })
    }

    /// The connector's digest in a signature of this set-up.
    #[doc(hidden)]
    pub fn signed_connector_digest(&self) -> Result<Option<Digest>, ConfigError> {
        Ok(self.connector_digests()?.get("connector").copied())
    }

    /// What a signature covers besides the policies.
    pub(super) fn fixed_parts(&self) -> FixedParts {
        let has_connector =
            self.application.is_some() || self.observer.is_some() || self.has_several();
        FixedParts { digests: self.fixed_digests(), has_connector }
    }

    fn fixed_digests(&self) -> Result<Parts, ConfigError> {
        let mut parts = Parts::new();
        let document = self.file.json()?;
        let members = document.as_object().into_iter().flatten();
        for (key, value) in members.filter(|(key, _)| !NOT_COVERED_AT_TOP.contains(&key.as_str())) {
            parts.insert(format!("configuration {key}"), Digest::of_json(&covered(key, value)));
        }
        for own in &self.views {
            let name = own.name().unwrap_or_default();
            let each = own.connector_digests()?.into_iter();
            parts.extend(each.map(|(part, digest)| (format!("{part} of {name}"), digest)));
        }
        parts.extend(self.connector_digests()?);
        Ok(parts)
    }

    fn connector_digests(&self) -> Result<Parts, ConfigError> {
        let mut parts = Parts::new();
        let files =
            [("connector", self.connector_file()?), ("observer connector", self.observers_file()?)];
        for (part, file) in files {
            if let Some(file) = file {
                parts.insert(part.into(), Digest::of_json(&file.json()?));
            }
        }
        // A child's command and rights are relative to this folder.
        if let Some(table) = self.application.as_ref().filter(|_| self.has_child()) {
            let folder = table.get_ref().connector.get_ref().parent().unwrap_or(Path::new(""));
            parts.insert("connector folder".into(), Digest::of(folder.display().to_string()));
        }
        Ok(parts)
    }
}

/// The `value` of the top-level `key`, without the members that are not covered.
fn covered(key: &str, value: &Value) -> Value {
    // The address may hold a password. Adding one would replace the store, so that much is covered.
    if key == "database" {
        return Value::Null;
    }
    if let ("applications", Value::Object(all)) = (key, value) {
        let each = all.iter().map(|(name, own)| (name.clone(), covered_of_application(own)));
        return Value::Object(each.collect());
    }
    let mut value = value.clone();
    let left_out = NOT_COVERED.iter().find(|(table, _)| *table == key);
    if let (Some((_, left_out)), Some(members)) = (left_out, value.as_object_mut()) {
        members.retain(|member, _| !left_out.contains(&member.as_str()));
    }
    value
}

/// Likewise for one of several applications, with the tables beneath it.
fn covered_of_application(table: &Value) -> Value {
    let mut table = covered("application", table);
    for (key, value) in table.as_object_mut().into_iter().flatten() {
        *value = covered(key, value);
    }
    table
}
