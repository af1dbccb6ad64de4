//! The SDKs, the WIT contract and the templates, embedded in this program.
//!
//! Each build rewrites the SDK under the policy's `.countersign` folder. That copy is never
//! committed, so a reviewer need not check it for edits.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use include_dir::{Dir, DirEntry, include_dir};
use toml::{Table, Value};

use super::{BuildError, Language};

static WIT: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../wit");
static RUST_SDK: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../guest-sdk/src");
static JS_SDK: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../guest-sdk/js");
static PYTHON_SDK: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../guest-sdk/python");
static TEMPLATES: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates");
const RUST_SDK_MANIFEST: &str = include_str!("../../../guest-sdk/Cargo.toml");
const WORKSPACE_MANIFEST: &str = include_str!("../../../Cargo.toml");
const WORKSPACE_LOCK: &str = include_str!("../../../Cargo.lock");

pub(super) const HOME: &str = ".countersign";

/// File contents by `/`-separated path.
pub(super) type Files = BTreeMap<String, Vec<u8>>;

pub(super) fn template(language: Language) -> Files {
    let mut files = Files::new();
    for folder in ["all", language.folder()].into_iter().filter_map(|it| TEMPLATES.get_dir(it)) {
        gather(folder, "", &mut files);
    }
    files
}

/// The SDK for `language` and the WIT contract, by path relative to [`HOME`].
pub(super) fn sdk(language: Language) -> Result<Files, BuildError> {
    let mut files = Files::new();
    gather(&WIT, "wit/", &mut files);
    match language {
        Language::JavaScript => gather(&JS_SDK, "sdk/", &mut files),
        Language::Python => gather(&PYTHON_SDK, "sdk/", &mut files),
        Language::Rust => {
            gather(&RUST_SDK, "sdk/src/", &mut files);
            let manifest = standalone_manifest().ok_or_else(|| {
                BuildError::file(Path::new("guest-sdk/Cargo.toml"))(
                    io::ErrorKind::InvalidData.into(),
                )
            })?;
            files.insert("sdk/Cargo.toml".into(), manifest.to_string().into());
        }
    }
    Ok(files)
}

/// Whether the Rust policy in `folder` depends on the embedded SDK.
pub(super) fn uses_embedded_sdk(folder: &Path) -> bool {
    let manifest = countersign_files::read_text(&folder.join("Cargo.toml"));
    manifest.is_ok_and(|it| it.contains(&format!("{HOME}/sdk")))
}

/// Writes the embedded SDK into `folder`, unless it holds a Rust policy that uses another copy.
pub(super) fn provide_sdk(folder: &Path, language: Language) -> Result<(), BuildError> {
    if language == Language::Rust {
        if !uses_embedded_sdk(folder) {
            return Ok(());
        }
        let manifest = fs::read(folder.join("Cargo.toml")).unwrap_or_default();
        // Start from the versions that the SDK was tested with. Cargo prunes unused packages.
        let lock = folder.join("Cargo.lock");
        if !lock.exists() && is_workspace_root(&manifest) {
            write(&lock, WORKSPACE_LOCK.as_bytes())?;
        }
    }
    let (home, mut files) = (folder.join(HOME), sdk(language)?);
    files.insert(".gitignore".into(), "*\n".into());
    if home.is_symlink() {
        fs::remove_file(&home).map_err(BuildError::file(&home))?;
    }
    for part in ["sdk", "wit", ".gitignore"] {
        remove_unexpected(&home.join(part), part, &files)?;
    }
    // Unchanged files keep their modification time, so that Cargo does not recompile them.
    let differs = |(name, content): &(&String, &Vec<u8>)| {
        fs::read(home.join(name)).ok().as_ref() != Some(content)
    };
    files.iter().filter(differs).try_for_each(|(name, content)| write(&home.join(name), content))
}

pub(super) fn write(path: &Path, content: &[u8]) -> Result<(), BuildError> {
    path.parent()
        .map_or(Ok(()), fs::create_dir_all)
        .and_then(|()| fs::write(path, content))
        .map_err(BuildError::file(path))
}

fn is_workspace_root(manifest: &[u8]) -> bool {
    toml::from_slice::<Table>(manifest).is_ok_and(|manifest| manifest.contains_key("workspace"))
}

/// Deletes anything not in `files`, such as a planted `build.rs` that Cargo would run. Symlinks are
/// deleted, never followed.
fn remove_unexpected(path: &Path, name: &str, files: &Files) -> Result<(), BuildError> {
    let Ok(found) = path.symlink_metadata() else { return Ok(()) };
    if found.is_dir() {
        for entry in path.read_dir().map_err(BuildError::file(path))?.flatten() {
            remove_unexpected(
                &entry.path(),
                &format!("{name}/{}", entry.file_name().display()),
                files,
            )?;
        }
    } else if found.is_symlink() || !files.contains_key(name) {
        fs::remove_file(path).map_err(BuildError::file(path))?;
    }
    Ok(())
}

fn gather(folder: &Dir, prefix: &str, files: &mut Files) {
    for entry in folder.entries() {
        let name = entry.path().file_name().unwrap_or_default().to_string_lossy();
        match entry {
            // Skip files left by editors and linters.
            _ if name.starts_with('.') || name.ends_with('~') || name == "__pycache__" => {}
            DirEntry::Dir(inner) => gather(inner, &format!("{prefix}{name}/"), files),
            DirEntry::File(file) => {
                // Git may have checked it out with either line ending.
                let text = String::from_utf8_lossy(file.contents()).replace("\r\n", "\n");
                files.insert(format!("{prefix}{name}"), text.into());
            }
        }
    }
}

/// The SDK's manifest, with its workspace-inherited values inlined.
fn standalone_manifest() -> Option<Table> {
    let root: Table = WORKSPACE_MANIFEST.parse().ok()?;
    let workspace = root.get("workspace")?;
    let mut manifest: Table = RUST_SDK_MANIFEST.parse().ok()?;
    manifest.retain(|key, _| !matches!(key, "lints" | "dev-dependencies"));
    for (key, section) in &mut manifest {
        inherit(section, workspace.get(if key == "package" { "package" } else { "dependencies" })?);
    }
    Some(manifest)
}

fn inherit(section: &mut Value, from: &Value) {
    for (key, value) in section.as_table_mut().into_iter().flatten() {
        match from.get(key) {
            Some(inherited) if value.get("workspace").is_some() => *value = inherited.clone(),
            _ => inherit(value, from),
        }
    }
}
