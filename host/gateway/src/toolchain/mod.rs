//! Builds a Rust policy into a component.

mod cargo;
mod sources;

use std::path::{Path, PathBuf};
use std::{fs, io};

use countersign_core::digest::Digest;
use countersign_sandbox::binary::custom_section;
use miette::Diagnostic;
use serde::Serialize;
use wasm_encoder::{ComponentSection, CustomSection};
use wit_component::ComponentEncoder;

use self::cargo::Package;

const COMPONENT_FILE: &str = "policy.wasm";
/// The custom section in which a component records the digest of its sources.
const SOURCES_SECTION: &str = "countersign-sources";

/// The folder of a policy written in Rust. Its component is `policy.wasm` there.
#[derive(Debug)]
pub struct PolicyProject {
    folder: PathBuf,
    package: Package,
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
    /// Reads the Cargo package in `folder`.
    pub fn open(folder: impl Into<PathBuf>) -> Result<Self, BuildError> {
        let folder = folder.into();
        Ok(Self { package: Package::at(&folder)?, folder })
    }

    /// Compiles the policy, and writes nothing outside Cargo's own folders.
    ///
    /// One compiler gives the same bytes wherever the Cargo workspace lies, provided that the
    /// policy's path dependencies lie inside it.
    pub fn build(&self) -> Result<BuiltPolicy, BuildError> {
        let sources = sources::digest(&self.package)?;
        let mut component = ComponentEncoder::default()
            .validate(true)
            .module(&self.package.compile()?)
            .and_then(|encoder| encoder.encode())
            .map_err(|error| BuildError::Component(format!("{error:#}")))?;
        let data = sources.as_bytes().into();
        CustomSection { name: SOURCES_SECTION.into(), data }.append_to_component(&mut component);
        // A crate without the SDK's macro still makes a component, which exports nothing.
        if !exports_anything(&component) {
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
        Ok(records(component, sources::digest(&self.package)?))
    }
}

impl BuiltPolicy {
    /// Writes the component by a rename, so that a running gateway never reads half of it.
    pub fn save(&self) -> Result<(), BuildError> {
        let draft = self.path.with_extension(format!("{}.draft", std::process::id()));
        fs::write(&draft, &self.component)
            .and_then(|()| fs::rename(&draft, &self.path))
            .inspect_err(|_| drop(fs::remove_file(&draft)))
            .map_err(BuildError::file(&self.path))
    }
}

fn records(component: &[u8], sources: Digest) -> bool {
    custom_section(component, SOURCES_SECTION) == Some(sources.as_bytes())
}

fn exports_anything(component: &[u8]) -> bool {
    wit_component::decode(component)
        .is_ok_and(|wit| wit.resolve().worlds.iter().any(|(_, world)| !world.exports.is_empty()))
}

/// Why a policy was not built.
#[derive(Debug, thiserror::Error, Diagnostic)]
#[non_exhaustive]
pub enum BuildError {
    /// The folder is not a Cargo package.
    #[error("{} holds no Rust policy", .0.display())]
    #[diagnostic(help("name the folder of a library package, with its Cargo.toml"))]
    NoPackage(PathBuf),
    /// Rust is not installed.
    #[error("`{program}` cannot be run")]
    #[diagnostic(help(
        "install Rust with rustup, then run `rustup target add wasm32-unknown-unknown`"
    ))]
    NoToolchain {
        /// `cargo` or `rustc`.
        program: &'static str,
        /// What the system said.
        source: io::Error,
    },
    /// Rust cannot compile to WebAssembly.
    #[error("Rust's wasm32-unknown-unknown target is not installed")]
    #[diagnostic(help("run `rustup target add wasm32-unknown-unknown`"))]
    NoTarget,
    /// Cargo failed, and has said why on standard error.
    #[error("`{command}` failed for {}", folder.display())]
    #[diagnostic(help("its own messages are above"))]
    Failed {
        /// What was run.
        command: &'static str,
        /// The policy's folder.
        folder: PathBuf,
    },
    /// The compiled module is not a policy.
    #[error("the compiled module cannot be made into a policy: {0}")]
    #[diagnostic(help(
        "a policy ends with `countersign_sdk::export!`, and imports nothing of its own"
    ))]
    Component(String),
    /// A file could not be read or written.
    #[error("cannot read or write {}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What the system said.
        source: io::Error,
    },
}

impl BuildError {
    fn file(path: &Path) -> impl FnOnce(io::Error) -> Self {
        |source| Self::File { path: path.into(), source }
    }
}
