//! The digest of what a policy is built from.
//!
//! Compilers differ in their bytes, so this is how a committed component is known to be current.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use countersign_core::digest::Digest;

use super::BuildError;
use super::cargo::Package;
use super::embedded::Files;

const SOURCES: [&str; 3] = ["Cargo.toml", "build.rs", "src"];

/// Covers the package and those that it reaches by path, as it does the SDK. Of each it covers
/// [`SOURCES`], and the paths that its manifest lists as `package.metadata.countersign.sources`.
pub(super) fn of_package(policy: &Package) -> Result<Digest, BuildError> {
    let mut packages = BTreeMap::new();
    gather(policy, &mut packages)?;
    // Sorted by content, so that where each package lies has no effect.
    let mut digests: Vec<_> = packages.into_values().collect();
    digests.sort();
    Ok(Digest::of_parts(digests.iter().map(Digest::as_bytes)))
}

/// Covers the files beneath `folder` that have one of these extensions, the SDK and the contract.
pub(super) fn of_scripts(
    folder: &Path,
    extensions: &[&str],
    sdk: Files,
) -> Result<Digest, BuildError> {
    let wanted = |path: &Path| match path.is_dir() {
        true => {
            !["node_modules", "scenarios"].iter().any(|name| path.ends_with(name))
                && !path.join("pyvenv.cfg").exists()
        }
        false => extensions.iter().any(|extension| path.extension() == Some(extension.as_ref())),
    };
    let mut files = sdk;
    read(folder, ".".into(), &wanted, &mut files)?;
    Ok(digest(&files))
}

fn digest(files: &Files) -> Digest {
    Digest::of_parts(files.iter().flat_map(|(name, content)| [name.as_bytes(), content]))
}

fn gather(package: &Package, packages: &mut BTreeMap<PathBuf, Digest>) -> Result<(), BuildError> {
    let listed =
        package.metadata.pointer("/countersign/sources").and_then(|paths| paths.as_array());
    let listed = listed.into_iter().flatten().filter_map(|path| path.as_str());
    let usual = SOURCES.into_iter().filter(|name| package.folder().join(name).exists());

    let mut files = BTreeMap::new();
    for name in usual.chain(listed) {
        read(&package.folder().join(name), name.into(), &|_| true, &mut files)?;
    }
    packages.insert(package.folder().into(), digest(&files));

    let compiled_in = package.dependencies.iter().filter(|it| it.kind.as_deref() != Some("dev"));
    for folder in compiled_in.filter_map(|dependency| dependency.path.as_ref()) {
        if !packages.contains_key(folder) {
            gather(&Package::at(folder)?, packages)?;
        }
    }
    Ok(())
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
        // What editors and file managers leave behind is no source.
        if !file.starts_with('.') && !file.ends_with('~') && wanted(&entry.path()) {
            read(&entry.path(), format!("{name}/{file}"), wanted, files)?;
        }
    }
    Ok(())
}
