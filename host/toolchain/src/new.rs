//! Creates a policy from a template.

use std::path::{Path, PathBuf};

use super::{BuildError, Language, embedded};

/// The policy's name in the templates.
const PLACEHOLDER: &str = "my-policy";

/// Creates a policy with one rule, settings and a scenario in `folder`, and returns the new files.
/// The policy is named after the folder.
pub fn create_policy(folder: &Path, language: Language) -> Result<Vec<PathBuf>, BuildError> {
    let whole = folder.canonicalize().unwrap_or_else(|_| folder.into());
    let name = whole.file_name().and_then(|name| name.to_str()).filter(|name| is_name(name));
    let name = name.ok_or_else(|| BuildError::BadName(folder.into()))?;
    if folder.exists() && !folder.read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
        return Err(BuildError::Exists(folder.into()));
    }

    let mut made = Vec::new();
    for (file, content) in embedded::template(language) {
        // Stored under other names, so that Git and Cargo ignore them in this repository.
        let path = folder.join(match file.as_str() {
            "gitignore" => ".gitignore",
            "manifest.toml" => "Cargo.toml",
            file => file,
        });
        let text = String::from_utf8_lossy(&content).replace(PLACEHOLDER, name);
        embedded::write(&path, text.as_bytes())?;
        made.push(path);
    }
    embedded::provide_sdk(folder, language)?;
    made.sort();
    Ok(made)
}

/// Whether `name` is a valid package name for both Cargo and npm.
fn is_name(name: &str) -> bool {
    name.len() <= 50
        && name.starts_with(|first: char| first.is_ascii_lowercase())
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_'))
}
