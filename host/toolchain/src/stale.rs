//! Refuses a `policy.wasm` that was not built from the sources beside it.
//!
//! Otherwise someone who reviewed the sources would test or sign different code.

use std::error::Error;
use std::path::Path;

use countersign_files::ConfigError;
use countersign_policy::binary::custom_section;
use countersign_policy::{Policy, PolicyChoice, Sandbox};

use super::build::{COMPONENT_FILE, SOURCES_SECTION};
use super::manifest::Manifest;
use super::{Language, sources};

/// Loads `choice`, unless it is stale.
pub fn load_current(choice: &PolicyChoice, sandbox: &Sandbox) -> Result<Policy, ConfigError> {
    let policy = choice.load(sandbox)?;
    require_current(&choice.source, policy.component()).map(|()| policy)
}

/// Fails if `component`, which was read from the file or folder at `path`, is stale.
///
/// A component passes unchecked if it has no sources beside it or `policy build` did not make it.
pub fn require_current(path: &Path, component: &[u8]) -> Result<(), ConfigError> {
    let file = if path.is_dir() { path.join(COMPONENT_FILE) } else { path.into() };
    let folder = Path::new(".").join(file.with_file_name(""));
    let language = language_of(&folder).filter(|_| file.ends_with(COMPONENT_FILE));
    let (Some(language), Some(recorded)) = (language, custom_section(component, SOURCES_SECTION))
    else {
        return Ok(());
    };
    let records = |built| {
        sources::digest_as_built(&folder, language, built).map(|it| recorded == it.as_bytes())
    };
    // Ignore reports written since the build, as by `policy test --json > report.json`.
    match records(None).and_then(|is_same| Ok(is_same || records(sources::modified(&file))?)) {
        Ok(true) => Ok(()),
        Ok(false) => Err(ConfigError::new(
            &file,
            "is stale: its sources or the SDK changed since it was built",
        )
        .with_help(Some("build it again with `countersign policy build`"))),
        Err(error) => {
            let cause = error.source().map(|it| format!(": {it}")).unwrap_or_default();
            let message = format_args!("cannot be compared with its sources: {error}{cause}");
            Err(ConfigError::new(&file, message))
        }
    }
}

/// Whether `folder` holds a policy, built or not.
pub fn holds_policy(folder: &Path) -> bool {
    folder.join(COMPONENT_FILE).is_file() || language_of(folder).is_some()
}

/// A Rust package counts as a policy only if it depends on the SDK or on `wit-bindgen`.
fn language_of(folder: &Path) -> Option<Language> {
    let is_policy = |it: Manifest| it.depends_on("countersign-sdk") || it.depends_on("wit-bindgen");
    Language::of(folder)
        .filter(|it| *it != Language::Rust || Manifest::read(folder).ok().is_none_or(is_policy))
}
