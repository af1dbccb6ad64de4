//! One loaded policy.

use std::fmt;
use std::sync::Arc;

use countersign_core::digest::Digest;
use countersign_core::policy::Manifest;
use countersign_core::sync::lock;
use serde_json::{Map, Value, json};

use crate::cache::Note;
use crate::context::Context;
use crate::error::printable;
use crate::guest::{Compiled, Program};
use crate::settings::Settings;
use crate::wire::{BadSetting, Rulings, Size};
use crate::{Decision, Defect, Limits, LoadError, manifest, schema};

#[derive(Clone)]
pub struct PolicySource {
    /// What verdicts, faults and the audit log call it.
    pub name: String,
    pub component: Arc<[u8]>,
    /// `null` is treated as `{}`.
    pub settings: Value,
    pub limits: Limits,
}

impl PolicySource {
    pub(crate) fn blame(&self, defect: Defect) -> LoadError {
        LoadError::Component { policy: self.name.clone(), defect }
    }
}

/// A component that keeps to the contract, with settings that it has accepted. Cheap to clone.
#[derive(Clone)]
pub struct Policy(pub(crate) Arc<Loaded>);

pub(crate) struct Loaded {
    pub name: Arc<str>,
    pub program: Program,
    pub rulings: Rulings,
    source: PolicySource,
    digest: Digest,
    settings_digest: Digest,
    manifest: Manifest,
}

impl Policy {
    pub(crate) fn new(
        mut source: PolicySource,
        digest: Digest,
        compiled: Arc<Compiled>,
        note: Option<Note<'_>>,
    ) -> Result<Self, LoadError> {
        if source.settings.is_null() {
            source.settings = Map::new().into();
        }
        let settings = Arc::new(Settings::index(&source.settings));
        let program = Program { compiled, settings, limits: source.limits };
        let manifest = manifest::read(&program).map_err(|defect| source.blame(defect))?;

        let settings_digest = Digest::of_json(&source.settings);
        let host = env!("CARGO_PKG_VERSION").as_bytes();
        let accepted = Digest::of_parts([host, digest.as_bytes(), settings_digest.as_bytes()]);
        let asked = Digest::of_json(&json!([settings_digest, source.limits]));
        let is_known = match &note {
            Some(note) => note.is_current(accepted),
            None => lock(&program.compiled.accepted).contains(&asked),
        };
        if !is_known {
            let fault = fault_in_settings(&program, &manifest, &source.settings)
                .map_err(|defect| source.blame(defect))?;
            if let Some(BadSetting { pointer, message }) = fault {
                let message = printable(message);
                return Err(LoadError::Settings { policy: source.name, pointer, message });
            }
            lock(&program.compiled.accepted).insert(asked);
            note.inspect(|note| note.save(accepted));
        }

        let name = Arc::from(source.name.as_str());
        let rulings = Rulings::new(&name, &manifest);
        Ok(Self(Arc::new(Loaded {
            name,
            program,
            rulings,
            source,
            digest,
            settings_digest,
            manifest,
        })))
    }

    /// The same policy, as if it had been loaded under `name`.
    #[must_use]
    pub fn named(&self, name: &str) -> Self {
        let (loaded, name) = (&*self.0, Arc::<str>::from(name));
        Self(Arc::new(Loaded {
            rulings: Rulings::new(&name, &loaded.manifest),
            source: PolicySource { name: name.to_string(), ..loaded.source.clone() },
            name,
            program: loaded.program.clone(),
            digest: loaded.digest,
            settings_digest: loaded.settings_digest,
            manifest: loaded.manifest.clone(),
        }))
    }

    /// The name that it was loaded under.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub fn digest(&self) -> Digest {
        self.0.digest
    }

    /// The digest of its settings, whatever the order of their keys.
    pub fn settings_digest(&self) -> Digest {
        self.0.settings_digest
    }

    pub fn manifest(&self) -> &Manifest {
        &self.0.manifest
    }

    pub fn source(&self) -> &PolicySource {
        &self.0.source
    }

    pub fn component(&self) -> &Arc<[u8]> {
        &self.0.source.component
    }

    pub fn settings(&self) -> &Value {
        &self.0.source.settings
    }

    pub fn limits(&self) -> &Limits {
        &self.0.source.limits
    }

    /// The decision interfaces that it exports.
    pub fn decisions(&self) -> impl Iterator<Item = Decision> {
        self.0.program.compiled.exports.decisions.iter().map(|(decision, _)| *decision)
    }

    /// The settings as stored: JSON with sorted keys, which hashes to [`Self::settings_digest`].
    pub fn settings_json(&self) -> Vec<u8> {
        let mut settings = self.settings().clone();
        settings.sort_all_objects();
        settings.to_string().into()
    }
}

/// Validates `settings` against the schema, and then with the policy's `check-settings`.
fn fault_in_settings(
    program: &Program,
    manifest: &Manifest,
    settings: &Value,
) -> Result<Option<BadSetting>, Defect> {
    let fault = schema::first_fault(&manifest.settings_schema, settings);
    if let Some(fault) = fault.map_err(|problem| Defect::Manifest(printable(problem)))? {
        return Ok(Some(fault));
    }
    let size = Size { items: program.settings.count(), ..Size::default() };
    let (answer, _) =
        program.call(|it| Some(&it.check_settings), &Context::at_load().into(), size, ());
    answer.map(Result::<(), BadSetting>::err).map_err(Defect::Fault)
}

impl fmt::Debug for Policy {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("Policy")
            .field("name", &self.name())
            .field("digest", &self.digest())
            .finish()
    }
}

impl fmt::Debug for PolicySource {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("PolicySource").field("name", &self.name).finish_non_exhaustive()
    }
}
