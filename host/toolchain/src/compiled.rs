//! A compiler's output, and the metadata that identifies the compiler.

use wasm_metadata::Producers;

use crate::{BuildError, Language};

pub(super) struct Compiled {
    component: Vec<u8>,
    compiler: (String, String),
}

impl Compiled {
    /// `version` is the compiler's `--version` output: its name, then its version number.
    pub(super) fn by(component: Vec<u8>, version: &str) -> Self {
        let (name, version) = version.trim().split_once(' ').unwrap_or((version, ""));
        Self { component, compiler: (name.into(), version.into()) }
    }

    /// Records the language and compiler in the `producers` section, which `policy inspect` reads.
    pub(super) fn labelled(self, language: Language) -> Result<Vec<u8>, BuildError> {
        let mut producers = Producers::empty();
        producers.add("language", &language.to_string(), "");
        producers.add("processed-by", &self.compiler.0, &self.compiler.1);
        producers
            .add_to_wasm(&self.component)
            .map_err(|it| BuildError::Component(format!("{it:#}")))
    }
}
