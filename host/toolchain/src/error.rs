use std::io;
use std::path::{Path, PathBuf};

use miette::Diagnostic;

use super::Language;

/// Why a policy was not made or built.
#[derive(Debug, thiserror::Error, Diagnostic)]
#[non_exhaustive]
pub enum BuildError {
    /// The name cannot be a package's.
    #[error("{} cannot be the name of a policy", .0.display())]
    #[diagnostic(help("begin with a letter, and use up to 50 of a-z, 0-9, `-` and `_`"))]
    BadName(PathBuf),
    /// Something would be overwritten.
    #[error("{} already exists, and is not an empty folder", .0.display())]
    #[diagnostic(help("choose another name"))]
    Exists(PathBuf),
    /// The folder has no source.
    #[error("{} holds no policy", .0.display())]
    #[diagnostic(help(
        "name a folder with a library's Cargo.toml, a policy.js or a policy.py; `countersign policy new` makes one"
    ))]
    NoPolicy(PathBuf),
    /// The manifest asks for a stack that cannot be had.
    #[error("`stack_kib` in {} is not a whole number from 4 to 8192", .0.display())]
    Stack(PathBuf),
    /// The bytes cannot be held to the source.
    #[error("a {0} policy builds to other bytes each time, so they cannot be checked")]
    #[diagnostic(help("build it from the reviewed source, and sign what that gives"))]
    NotReproducible(Language),
    /// A program is not installed.
    #[error("`{program}` cannot be run")]
    NoToolchain {
        /// Its name.
        program: String,
        /// How to get it.
        #[help]
        install: &'static str,
        /// What the system said.
        source: io::Error,
    },
    /// Rust cannot compile to WebAssembly.
    #[error("Rust's wasm32-unknown-unknown target is not installed")]
    #[diagnostic(help("run `rustup target add wasm32-unknown-unknown`"))]
    NoTarget,
    /// A program failed, and has said why on standard error.
    #[error("`{command}` failed for {}", folder.display())]
    #[diagnostic(help("its own messages are above"))]
    Failed {
        /// What was run.
        command: String,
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
    pub(super) fn file(path: &Path) -> impl FnOnce(io::Error) -> Self {
        |source| Self::File { path: path.into(), source }
    }
}
