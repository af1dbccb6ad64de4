//! The SDKs, the contract and the templates, which this program carries with it.
//!
//! A policy's folder gets its SDK under `.countersign`, afresh at each build. Nobody commits that
//! copy, so a reviewer never has to wonder whether it was edited.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use include_dir::{Dir, DirEntry, include_dir};
use toml::{Table, Value};

use super::{BuildError, Language};

static WIT: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../wit");
static RUST_SDK: Dir = include_dir!("$CARGO_MANIFEST_DIR/../../guest-sdk/src");
static SDKS: Dir = include_dir!("$CARGO_MANIFEST_DIR/sdk");
static TEMPLATES: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates");
const RUST_SDK_MANIFEST: &str = include_str!("../../../guest-sdk/Cargo.toml");
const WORKSPACE_MANIFEST: &str = include_str!("../../../Cargo.toml");
const WORKSPACE_LOCK: &str = include_str!("../../../Cargo.lock");

pub(super) const HOME: &str = ".countersign";

/// Each file's content, by its path with `/` between the parts.
pub(super) type Files = BTreeMap<String, Vec<u8>>;

/// What every new policy in `language` starts with.
pub(super) fn template(language: Language) -> Files {
    let mut files = Files::new();
    for folder in ["all", language.folder()].into_iter().filter_map(|it| TEMPLATES.get_dir(it)) {
        gather(folder, "", &mut files);
    }
    files
}

/// The SDK for `language` and the contract, by their paths in [`HOME`].
pub(super) fn sdk(language: Language) -> Result<Files, BuildError> {
    let mut files = Files::new();
    gather(&WIT, "wit/", &mut files);
    match SDKS.get_dir(language.folder()) {
        Some(scripts) => gather(scripts, "sdk/", &mut files),
        None => {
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

/// Whether the Rust policy in `folder` has this program's SDK, and not one from elsewhere.
pub(super) fn has_own_sdk(folder: &Path) -> bool {
    let manifest = countersign_files::read_text(&folder.join("Cargo.toml"));
    manifest.is_ok_and(|it| it.contains(&format!("{HOME}/sdk")))
}

/// Makes the SDK in the policy's `folder` this program's. A Rust policy may have one elsewhere.
pub(super) fn provide_sdk(folder: &Path, language: Language) -> Result<(), BuildError> {
    if language == Language::Rust {
        if !has_own_sdk(folder) {
            return Ok(());
        }
        let manifest = fs::read(folder.join("Cargo.toml")).unwrap_or_default();
        // The versions that the SDK was tested with. Cargo drops the packages that it does not need.
        let lock = folder.join("Cargo.lock");
        if !lock.exists() && is_workspace_root(&manifest) {
            write(&lock, WORKSPACE_LOCK.as_bytes())?;
        }
    }
    let (home, mut files) = (folder.join(HOME), sdk(language)?);
    files.insert(".gitignore".into(), "*\n".into());
    for part in ["sdk", "wit"] {
        remove_strangers(&home.join(part), part, &files)?;
    }
    // A file that is right keeps its time, so that Cargo does not compile it again.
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

/// Cargo would run a `build.rs` that someone left there. Links are removed, and never followed.
fn remove_strangers(path: &Path, name: &str, files: &Files) -> Result<(), BuildError> {
    let Ok(found) = path.symlink_metadata() else { return Ok(()) };
    if found.is_dir() {
        for entry in path.read_dir().map_err(BuildError::file(path))?.flatten() {
            remove_strangers(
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
            // What an editor or a linter left in the checkout.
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

/// The SDK's manifest, with what it inherits from the workspace written out.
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
