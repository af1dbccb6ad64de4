//! From a policy's source to its component.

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

/// The folder of a policy's source. Its component is `policy.wasm` there.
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
    /// The same bytes.
    Identical,
    /// It records the same sources but has other bytes, as from another compiler.
    Different,
    /// It was built from other sources.
    Stale,
    /// There is none.
    Missing,
}

/// A component, fresh from its sources.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct BuiltPolicy {
    /// Where it belongs.
    pub path: PathBuf,
    /// Its bytes.
    #[serde(skip)]
    pub component: Vec<u8>,
    /// Their digest.
    pub digest: Digest,
    /// The digest of its sources, the SDK and the contract.
    pub sources: Digest,
    /// How the file at `path` compared with it, when it was built.
    pub previous: Freshness,
}

impl PolicyProject {
    /// Reads the policy in `folder`, and brings the SDK there up to date if it uses this program's.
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

    /// Fails unless every build of one source gives the same bytes. An interpreter's component
    /// is a snapshot of its memory, with whatever random seeds it drew at the start.
    pub fn require_reproducible(&self) -> Result<(), BuildError> {
        match self.source {
            Source::Rust(_) => Ok(()),
            Source::Script(interpreter) => Err(BuildError::NotReproducible(interpreter.language)),
        }
    }

    /// Compiles the policy, and leaves its `policy.wasm` as it is.
    ///
    /// One Rust compiler gives the same bytes wherever the Cargo workspace lies, provided that the
    /// policy's path dependencies lie inside it.
    pub fn build(&self) -> Result<BuiltPolicy, BuildError> {
        // Installing writes a lock file, which is among the sources.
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

    /// Whether `component` records the sources that are here now. Compiles nothing.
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
    /// Writes the component by a rename, so that a running gateway never reads half of it.
    pub fn save(&self) -> Result<(), BuildError> {
        replace(&self.path, &self.component).map_err(BuildError::file(&self.path))
    }
}

fn records(component: &[u8], sources: Digest) -> bool {
    custom_section(component, SOURCES_SECTION) == Some(sources.as_bytes())
}
