//! A new policy, from its template.

use std::path::{Path, PathBuf};

use super::{BuildError, Language, embedded};

/// What the templates call the policy.
const PLACEHOLDER: &str = "my-policy";

/// Makes `folder` a policy with one rule, settings and a scenario, and returns its files.
/// The policy takes the folder's name.
pub fn create_policy(folder: &Path, language: Language) -> Result<Vec<PathBuf>, BuildError> {
    let whole = folder.canonicalize().unwrap_or_else(|_| folder.into());
    let name = whole.file_name().and_then(|name| name.to_str()).filter(|name| is_name(name));
    let name = name.ok_or_else(|| BuildError::BadName(folder.into()))?;
    if folder.exists() && !folder.read_dir().is_ok_and(|mut entries| entries.next().is_none()) {
        return Err(BuildError::Exists(folder.into()));
    }

    let mut made = Vec::new();
    for (file, content) in embedded::template(language) {
        // Under their own names, these two would act on the checkout that holds them.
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

/// Whether Cargo and npm both take it for a package's name.
fn is_name(name: &str) -> bool {
    name.len() <= 50
        && name.starts_with(|first: char| first.is_ascii_lowercase())
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_'))
}
