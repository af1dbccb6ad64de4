//! The digest of a policy's sources.
//!
//! Output varies between compilers, so this digest is what shows that a component is up to date.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use countersign_core::digest::Digest;

use super::embedded::{self, Files, HOME};
use super::interpreter::{JAVASCRIPT, PYTHON};
use super::manifest::Manifest;
use super::{BuildError, Language};

const SOURCES: [&str; 3] = ["Cargo.toml", "build.rs", "src"];

/// Extensions that may be either a script's data files or reports written by commands.
const DATA: [&str; 2] = ["json", "txt"];

/// The digest that a build of the policy in `folder` would record. Nothing is run or written.
pub(super) fn digest(folder: &Path, language: Language) -> Result<Digest, BuildError> {
    digest_as_built(folder, language, None)
}

/// Like [`digest`], but skips data files modified at or after `built`. If the result matches the
/// recorded digest, the skipped files were not part of the build.
pub(super) fn digest_as_built(
    folder: &Path,
    language: Language,
    built: Option<SystemTime>,
) -> Result<Digest, BuildError> {
    let interpreter = match language {
        Language::Rust => return of_package(folder),
        Language::JavaScript => &JAVASCRIPT,
        Language::Python => &PYTHON,
    };
    let has = |path: &Path, extensions: &[&str]| {
        extensions.iter().any(|extension| path.extension() == Some(extension.as_ref()))
    };
    let is_later = |path: &Path| built.zip(modified(path)).is_some_and(|(built, it)| it >= built);
    let is_source =
        |path: &Path| has(path, interpreter.extensions) && !(has(path, &DATA) && is_later(path));
    of_scripts(folder, &is_source, embedded::sdk(language)?)
}

pub(super) fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|it| it.modified()).ok()
}

/// Covers the package and its transitive path dependencies, such as the SDK. For each, it covers
/// [`SOURCES`] and the paths in `package.metadata.countersign.sources`.
fn of_package(folder: &Path) -> Result<Digest, BuildError> {
    let policy = canonical(folder)?;
    let uses_embedded_sdk = embedded::uses_embedded_sdk(&policy);
    let is_own_sdk = |path: &Path| {
        let owner = path.ancestors().nth(2).and_then(|it| it.canonicalize().ok());
        uses_embedded_sdk
            && path.ends_with(Path::new(HOME).join("sdk"))
            && owner.as_ref() == Some(&policy)
    };

    let (mut packages, mut waiting) = (BTreeMap::<PathBuf, Digest>::new(), vec![policy.clone()]);
    while let Some(path) = waiting.pop() {
        if is_own_sdk(&path) {
            packages.insert(HOME.into(), of_embedded_sdk()?);
            continue;
        }
        let folder = canonical(&path)?;
        if packages.contains_key(&folder) {
            continue;
        }
        let (manifest, mut files) = (Manifest::read(&folder)?, Files::new());
        let usual = SOURCES.into_iter().filter(|name| folder.join(name).exists());
        for name in usual.chain(manifest.listed_sources()) {
            read(&folder.join(name), name.into(), &|_| true, &mut files)?;
        }
        waiting.extend(manifest.path_dependencies(&folder)?);
        packages.insert(folder, of_files(&files));
    }
    // Sorted by digest, so that the packages' locations do not affect the result.
    let mut digests: Vec<_> = packages.into_values().collect();
    digests.sort();
    Ok(Digest::of_parts(digests.iter().map(Digest::as_bytes)))
}

/// The digest of the embedded SDK as a build would write it. A fresh checkout has no copy on disk.
fn of_embedded_sdk() -> Result<Digest, BuildError> {
    let from_the_package = |(name, content): (String, Vec<u8>)| {
        (name.strip_prefix("sdk/").map_or_else(|| format!("../{name}"), Into::into), content)
    };
    let mut files: Files =
        embedded::sdk(Language::Rust)?.into_iter().map(from_the_package).collect();
    let manifest = Manifest::decode(files.get("Cargo.toml").map_or(&[][..], Vec::as_slice))?;
    let covered = Vec::from_iter(SOURCES.into_iter().chain(manifest.listed_sources()));
    files.retain(|name, _| covered.iter().any(|it| Path::new(name).starts_with(it)));
    Ok(of_files(&files))
}

/// Covers the sources beneath `folder`, the SDK and the contract.
fn of_scripts(
    folder: &Path,
    is_source: &dyn Fn(&Path) -> bool,
    sdk: Files,
) -> Result<Digest, BuildError> {
    let wanted = |path: &Path| match path.is_dir() {
        true => {
            !["node_modules", "scenarios"].iter().any(|name| path.ends_with(name))
                && !path.join("pyvenv.cfg").exists()
        }
        false => is_source(path),
    };
    let mut files = sdk;
    read(folder, ".".into(), &wanted, &mut files)?;
    Ok(of_files(&files))
}

fn of_files(files: &Files) -> Digest {
    Digest::of_parts(files.iter().flat_map(|(name, content)| [name.as_bytes(), content]))
}

fn canonical(folder: &Path) -> Result<PathBuf, BuildError> {
    folder.canonicalize().map_err(BuildError::file(folder))
}

fn read(
    path: &Path,
    name: String,
    wanted: &dyn Fn(&Path) -> bool,
    files: &mut Files,
) -> Result<(), BuildError> {
    if !path.is_dir() {
        let content = fs::read(path).map_err(BuildError::file(path))?;
        // Git may check text out with either line ending.
        let content = String::from_utf8(content)
            .map_or_else(|it| it.into_bytes(), |it| it.replace("\r\n", "\n").into());
        files.insert(name, content);
        return Ok(());
    }
    for entry in path.read_dir().map_err(BuildError::file(path))? {
        let entry = entry.map_err(BuildError::file(path))?;
        let file = entry.file_name().to_string_lossy().into_owned();
        // Skip hidden files and editor backups.
        if !file.starts_with('.') && !file.ends_with('~') && wanted(&entry.path()) {
            read(&entry.path(), format!("{name}/{file}"), wanted, files)?;
        }
    }
    Ok(())
}
