//! Creates, builds, inspects and signs policies, outside a gateway.

mod build;
mod cargo;
mod compiled;
mod embedded;
mod error;
mod inspect;
mod interpreter;
mod manifest;
mod new;
mod program;
mod sources;
mod stale;
mod workbench;

use std::fmt;
use std::path::Path;

pub use self::build::{BuiltPolicy, Freshness, PolicyProject};
use self::compiled::Compiled;
pub use self::error::BuildError;
pub use self::inspect::{Inspection, Objection, Signer};
pub use self::new::create_policy;
pub use self::stale::{holds_policy, load_current, require_current};
pub use self::workbench::{PolicyBundle, Workbench};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Rust,
    /// Packed with its engine by componentize-js.
    JavaScript,
    /// Packed with its interpreter by componentize-py.
    Python,
}

impl Language {
    fn of(folder: &Path) -> Option<Self> {
        [("Cargo.toml", Self::Rust), ("policy.js", Self::JavaScript), ("policy.py", Self::Python)]
            .into_iter()
            .find_map(|(file, language)| folder.join(file).is_file().then_some(language))
    }

    /// The language's subfolder in `templates` and `sdk`.
    fn folder(self) -> &'static str {
        match self {
            Self::Rust => "rust",
            Self::JavaScript => "js",
            Self::Python => "python",
        }
    }
}

impl fmt::Display for Language {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, formatter)
    }
}
