//! Describes a compiled policy for a reviewer.
//!
//! Imports, exports and metadata are parsed from the binary. The policy runs only to return its
//! manifest and validate its settings, in the sandbox and under its limits.

use std::path::PathBuf;
use std::sync::Arc;

use countersign_core::digest::Digest;
use countersign_core::policy::Manifest;
use countersign_core::text;
use countersign_files::ConfigError;
use countersign_policy::binary::{Outline, custom_section};
use countersign_policy::{PolicyFiles, PolicySource, PublicKey, SignatureFile};
use miette::Diagnostic;
use serde::Serialize;
use serde_json::json;
use wasm_metadata::Producers;

use super::build::SOURCES_SECTION;
use super::{PolicyBundle, Workbench};

#[derive(Debug, Serialize)]
pub struct Inspection {
    pub digest: Digest,
    pub size: usize,
    /// The languages and tools that built it. Self-reported.
    pub toolchain: Vec<String>,
    /// The digest of its sources. Self-reported.
    pub sources: Option<String>,
    pub imports: Vec<String>,
    pub exports: Vec<String>,
    /// The short names of the exported contract interfaces, except `manifest`.
    pub decisions: Vec<String>,
    /// `None` if the component is `refused`.
    pub manifest: Option<Manifest>,
    /// Why a gateway would refuse to load the component.
    pub refused: Option<Objection>,
    /// The digest of the settings, if they can be read.
    pub settings: Option<Digest>,
    /// Why a gateway would refuse these settings.
    pub settings_refused: Option<Objection>,
    /// The signature file's path, even if the file does not exist.
    pub signature_file: Option<PathBuf>,
    pub signature_unreadable: Option<Objection>,
    /// The signers in that file. They are not checked against any trusted keys.
    pub signers: Vec<Signer>,
}

#[derive(Debug, Serialize)]
pub struct Objection {
    pub message: String,
    pub help: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Signer {
    pub key: PublicKey,
    /// Whether the signature is valid for `key` over the digests in the signature file.
    pub genuine: bool,
    /// The name in the signature. `None` in format 1, whose serial is zero.
    pub name: Option<String>,
    pub serial: u64,
    /// Whether the signed digests match this component.
    pub covers_component: bool,
    /// Whether the signed digests match these settings.
    pub covers_settings: bool,
}

impl Workbench {
    /// Describes a component, even one that a gateway would refuse. Fails if there is no component.
    pub fn inspect(&self, shipment: &PolicyBundle) -> Result<Inspection, ConfigError> {
        let (found, Outline { imports, exports }) = self.find(shipment)?;
        let digest = Digest::of(&found.component);
        let settings = found.settings().ok().map(|settings| Digest::of_json(&settings));
        let (manifest, refused) = split(self.manifest(shipment, &found));
        let settings_refused = manifest.as_ref().and_then(|_| split(self.load(shipment, &found)).1);
        let signers = found.signature.as_ref().map(|file| signers(file, digest, settings));
        let (signers, signature_unreadable) = split(signers.unwrap_or(Ok(Vec::new())));
        Ok(Inspection {
            digest,
            size: found.component.len(),
            toolchain: toolchain(&found.component),
            sources: sources(&found.component),
            decisions: exports.iter().filter_map(|name| decision(name)).collect(),
            imports,
            exports,
            manifest,
            refused,
            settings,
            settings_refused,
            signature_file: found.signature.map(|file| file.path),
            signature_unreadable,
            signers: signers.unwrap_or_default(),
        })
    }

    fn manifest(
        &self,
        shipment: &PolicyBundle,
        found: &PolicyFiles,
    ) -> Result<Manifest, ConfigError> {
        let source = PolicySource {
            name: found.name.clone(),
            component: Arc::clone(&found.component),
            settings: found.settings().unwrap_or_else(|_| json!({})),
            limits: self.limits,
        };
        self.sandbox.describe(&source).map_err(|error| shipment.blame(&error))
    }
}

fn split<T>(result: Result<T, ConfigError>) -> (Option<T>, Option<Objection>) {
    match result {
        Ok(value) => (Some(value), None),
        Err(error) => {
            let help = error.help().map(|help| help.to_string());
            (None, Some(Objection { message: error.to_string(), help }))
        }
    }
}

fn signers(
    file: &SignatureFile,
    digest: Digest,
    of_settings: Option<Digest>,
) -> Result<Vec<Signer>, ConfigError> {
    let Some(signatures) = file.read()? else { return Ok(Vec::new()) };
    let signed = signatures.digests();
    let signers = signatures.signers().map(|(key, genuine)| Signer {
        key,
        genuine,
        name: signatures.statement.name.clone(),
        serial: signatures.statement.serial,
        covers_component: signed.is_some_and(|it| it.component == digest),
        covers_settings: signed.is_some_and(|it| Some(it.settings) == of_settings),
    });
    Ok(signers.collect())
}

fn toolchain(component: &[u8]) -> Vec<String> {
    let section = custom_section(component, "producers");
    let producers = section.and_then(|it| Producers::from_bytes(it, 0).ok()).unwrap_or_default();
    let fields = ["language", "sdk", "processed-by"].into_iter().filter_map(|it| producers.get(it));
    let named = |(name, version)| {
        text::one_line(&text::cut(format!("{name} {version}").trim(), 100)).into_owned()
    };
    fields.flat_map(|field| field.iter().map(named).collect::<Vec<_>>()).collect()
}

fn sources(component: &[u8]) -> Option<String> {
    let digest: &[u8; 32] = custom_section(component, SOURCES_SECTION)?.try_into().ok()?;
    Some(digest.iter().fold("sha256:".into(), |text, byte| format!("{text}{byte:02x}")))
}

fn decision(export: &str) -> Option<String> {
    let name = export.strip_prefix("countersign:policy/")?.split('@').next()?;
    (name != "manifest").then(|| name.into())
}
