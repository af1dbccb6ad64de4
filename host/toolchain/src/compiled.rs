//! A component as its compiler left it.

use wasm_metadata::Producers;

use crate::{BuildError, Language};

/// What a compiler made, and which compiler that was.
pub(super) struct Compiled {
    component: Vec<u8>,
    compiler: (String, String),
}

impl Compiled {
    /// `version` is what the compiler prints for `--version`: its name, and then its number.
    pub(super) fn by(component: Vec<u8>, version: &str) -> Self {
        let (name, version) = version.trim().split_once(' ').unwrap_or((version, ""));
        Self { component, compiler: (name.into(), version.into()) }
    }

    /// Names the language and the compiler where `policy inspect` and other tools look for them.
    pub(super) fn labelled(self, language: Language) -> Result<Vec<u8>, BuildError> {
        let mut producers = Producers::empty();
        producers.add("language", &language.to_string(), "");
        producers.add("processed-by", &self.compiler.0, &self.compiler.1);
        producers
            .add_to_wasm(&self.component)
            .map_err(|it| BuildError::Component(format!("{it:#}")))
    }
}
