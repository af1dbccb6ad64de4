//! Finds a program, and the files that it was installed with.

use std::env;
use std::ffi::OsStr;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

/// The parts of an installation, beside its `bin`. `share` is left out, since `~/.local/share`
/// holds other programs' secrets. So is the rest of `ssl`, where conda has OpenSSL's settings.
const PARTS: [&str; 8] = [
    "bin",
    "lib",
    "lib64",
    "libexec",
    "pyvenv.cfg",
    "ssl/cacert.pem",
    "ssl/cert.pem",
    "ssl/openssl.cnf",
];

/// How many interpreters are followed, as from a script to a virtual environment's Python.
const MAX_INTERPRETERS: usize = 4;

/// As much of a `#!` line as Linux reads.
const MAX_FIRST_LINE: u64 = 256;

/// The file that `name` stands for in `directory`. Links are kept, as virtual environments need.
pub(super) fn find(name: &str, directory: &Path, search_path: &OsStr) -> Option<PathBuf> {
    if name.contains('/') {
        return Some(directory.join(name)).filter(|path| path.is_file());
    }
    let mut candidates =
        env::split_paths(search_path).map(|folder| directory.join(folder).join(name));
    candidates.find(|path| path.is_file())
}

/// `executable`, its interpreters, and the installation of each.
pub(super) fn paths(executable: &Path, search_path: &OsStr) -> Vec<PathBuf> {
    let programs =
        std::iter::successors(Some(executable.to_owned()), |it| interpreter(it, search_path));
    let mut paths = Vec::new();
    for program in programs.take(1 + MAX_INTERPRETERS) {
        for file in program.canonicalize().into_iter().chain([program]) {
            // The outermost, since a package's dependencies are beside it.
            let packages =
                file.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
            paths.extend(packages.map(Path::to_owned));
            if let Some(prefix) = prefix(&file) {
                paths.extend(PARTS.map(|part| prefix.join(part)));
            }
            paths.push(file);
        }
    }
    paths.retain(|path| path.exists());
    paths
}

/// The folder that has `file` in its `bin`.
fn prefix(file: &Path) -> Option<&Path> {
    file.parent().filter(|folder| folder.ends_with("bin"))?.parent()
}

fn interpreter(script: &Path, search_path: &OsStr) -> Option<PathBuf> {
    let mut start = Vec::new();
    File::open(script).ok()?.take(MAX_FIRST_LINE).read_to_end(&mut start).ok()?;
    let start = String::from_utf8_lossy(start.strip_prefix(b"#!")?);
    // Where its path is long, a virtual environment's scripts start its Python through `sh`.
    if let Some(environment) = prefix(script).filter(|it| it.join("pyvenv.cfg").is_file()) {
        return Some(environment.join("bin/python"));
    }
    let mut words = start.lines().next()?.split_whitespace();
    let name = match words.next()? {
        first if first.ends_with("/env") => {
            words.find(|word| !word.starts_with('-') && !word.contains('='))?
        }
        first => first,
    };
    find(name, Path::new("/"), search_path)
}
