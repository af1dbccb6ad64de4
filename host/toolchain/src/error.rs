use std::io;
use std::path::{Path, PathBuf};

use miette::Diagnostic;

use super::Language;

/// Why a policy could not be created or built.
#[derive(Debug, thiserror::Error, Diagnostic)]
#[non_exhaustive]
pub enum BuildError {
    #[error("{} cannot be the name of a policy", .0.display())]
    #[diagnostic(help("begin with a letter, and use up to 50 of a-z, 0-9, `-` and `_`"))]
    BadName(PathBuf),
    #[error("{} already exists, and is not an empty folder", .0.display())]
    #[diagnostic(help("choose another name"))]
    Exists(PathBuf),
    #[error("{} holds no policy", .0.display())]
    #[diagnostic(help(
        "name a folder with a library's Cargo.toml, a policy.js or a policy.py; `countersign policy new` makes one"
    ))]
    NoPolicy(PathBuf),
    #[error("`stack_kib` in {} is not a whole number from 4 to 8192", .0.display())]
    Stack(PathBuf),
    #[error("a {0} policy builds to other bytes each time, so they cannot be checked")]
    #[diagnostic(help("build it from the reviewed source, and sign what that gives"))]
    NotReproducible(Language),
    #[error("`{program}` cannot be run")]
    NoToolchain {
        program: String,
        #[help]
        install: &'static str,
        source: io::Error,
    },
    #[error("Rust's wasm32-unknown-unknown target is not installed")]
    #[diagnostic(help("run `rustup target add wasm32-unknown-unknown`"))]
    NoTarget,
    #[error("`{command}` failed for {}", folder.display())]
    #[diagnostic(help("its own messages are above"))]
    Failed { command: String, folder: PathBuf },
    #[error("the compiled module cannot be made into a policy: {0}")]
    #[diagnostic(help(
        "a policy ends with `countersign_sdk::export!`, and imports nothing of its own"
    ))]
    Component(String),
    #[error("cannot read or write {}", path.display())]
    File { path: PathBuf, source: io::Error },
}

impl BuildError {
    pub(super) fn file(path: &Path) -> impl FnOnce(io::Error) -> Self {
        |source| Self::File { path: path.into(), source }
    }
}
