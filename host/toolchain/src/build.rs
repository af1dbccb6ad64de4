//! Builds a policy's source into a component.

use std::path::PathBuf;
use std::{fs, io};

use countersign_core::digest::Digest;
use countersign_files::replace;
use countersign_policy::binary::{custom_section, outline};
use serde::Serialize;
use wasm_encoder::{ComponentSection, CustomSection};

use super::cargo::Package;
use super::interpreter::{Interpreter, JAVASCRIPT, PYTHON};
use super::{BuildError, Language, embedded, sources};

pub(super) const COMPONENT_FILE: &str = "policy.wasm";
/// The custom section in which a component records the digest of its sources.
pub(super) const SOURCES_SECTION: &str = "countersign-sources";

/// A policy's source folder. The build output is `policy.wasm` in that folder.
#[derive(Debug)]
pub struct PolicyProject {
    folder: PathBuf,
    source: Source,
}

#[derive(Debug)]
enum Source {
    Rust(Package),
    Script(&'static Interpreter),
}

/// How a policy's `policy.wasm` compares with a fresh build.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Freshness {
    Identical,
    /// Same sources but different bytes, as from another compiler version.
    Different,
    /// Built from different sources.
    Stale,
    Missing,
}

#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct BuiltPolicy {
    pub path: PathBuf,
    #[serde(skip)]
    pub component: Vec<u8>,
    pub digest: Digest,
    /// The digest of the sources, the SDK and the WIT contract.
    pub sources: Digest,
    /// How the existing file at `path` compared with this build.
    pub previous: Freshness,
}

impl PolicyProject {
    /// Opens the policy in `folder`, and refreshes its copy of the embedded SDK if it uses one.
    pub fn open(folder: impl Into<PathBuf>) -> Result<Self, BuildError> {
        let folder = folder.into();
        let language = Language::of(&folder).ok_or_else(|| BuildError::NoPolicy(folder.clone()))?;
        embedded::provide_sdk(&folder, language)?;
        let source = match language {
            Language::Rust => Source::Rust(Package::at(&folder)?),
            Language::JavaScript => Source::Script(&JAVASCRIPT),
            Language::Python => Source::Script(&PYTHON),
        };
        Ok(Self { folder, source })
    }

    /// Fails unless builds are reproducible. A JavaScript or Python component is a snapshot of the
    /// interpreter's memory, which includes random seeds.
    pub fn require_reproducible(&self) -> Result<(), BuildError> {
        match self.source {
            Source::Rust(_) => Ok(()),
            Source::Script(interpreter) => Err(BuildError::NotReproducible(interpreter.language)),
        }
    }

    /// Compiles the policy without writing `policy.wasm`.
    ///
    /// A given Rust compiler produces the same bytes wherever the Cargo workspace is, provided that
    /// the policy's path dependencies are inside it.
    pub fn build(&self) -> Result<BuiltPolicy, BuildError> {
        // Installing writes a lock file, which the source digest covers, so it comes first.
        if let Source::Script(interpreter) = self.source {
            interpreter.install(&self.folder)?;
        }
        let sources = self.sources()?;
        let mut component = match &self.source {
            Source::Rust(package) => package.compile()?.labelled(Language::Rust)?,
            Source::Script(it) => (it.pack)(&self.folder)?.labelled(it.language)?,
        };
        let data = sources.as_bytes().into();
        CustomSection { name: SOURCES_SECTION.into(), data }.append_to_component(&mut component);
        // A crate without the SDK's macro still makes a component, which exports nothing.
        if outline(&component).unwrap_or_default().exports.is_empty() {
            return Err(BuildError::Component("it exports nothing".into()));
        }

        let path = self.folder.join(COMPONENT_FILE);
        let previous = match fs::read(&path) {
            Ok(previous) if previous == component => Freshness::Identical,
            Ok(previous) if records(&previous, sources) => Freshness::Different,
            Ok(_) => Freshness::Stale,
            Err(error) if error.kind() == io::ErrorKind::NotFound => Freshness::Missing,
            Err(error) => return Err(BuildError::file(&path)(error)),
        };
        Ok(BuiltPolicy { path, digest: Digest::of(&component), component, sources, previous })
    }

    /// Whether `component` records the digest of the current sources. Compiles nothing.
    pub fn is_source_of(&self, component: &[u8]) -> Result<bool, BuildError> {
        Ok(records(component, self.sources()?))
    }

    fn sources(&self) -> Result<Digest, BuildError> {
        let language = match self.source {
            Source::Rust(_) => Language::Rust,
            Source::Script(interpreter) => interpreter.language,
        };
        sources::digest(&self.folder, language)
    }
}

impl BuiltPolicy {
    /// Writes the component atomically, so that a running gateway never reads a partial file.
    pub fn save(&self) -> Result<(), BuildError> {
        replace(&self.path, &self.component).map_err(BuildError::file(&self.path))
    }
}

fn records(component: &[u8], sources: Digest) -> bool {
    custom_section(component, SOURCES_SECTION) == Some(sources.as_bytes())
}
