//! Finds the code that a command names besides its program, such as an interpreter's script.

use std::env;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::Program;

/// These run their first argument that is no option, which may be a folder. A version may follow.
const INTERPRETERS: [&str; 11] =
    ["bash", "bun", "dash", "node", "nodejs", "perl", "php", "python", "ruby", "sh", "tsx"];

const EXTENSIONS: &str = "cjs cts dll jar js lua mjs mts php pl py pyc pyz rb sh so ts wasm";

/// The variables that list where code is loaded from.
const SEARCH_PATHS: &str =
    "CLASSPATH LD_LIBRARY_PATH LD_PRELOAD NODE_PATH PATH PERL5LIB PYTHONPATH RUBYLIB";

/// The files and folders of code that the arguments and the environment of `program` name.
///
/// An argument may as well name data, such as a database, so code is told by its look or its place.
pub(super) fn named_by(program: &Program) -> Vec<PathBuf> {
    let Program { command, directory, environment, .. } = program;
    let mut paths = Vec::new();
    let mut awaits_script = command.first().is_some_and(|name| is_interpreter(name));
    for word in command.iter().skip(1) {
        let is_option = word.starts_with('-');
        let value = word.split_once('=').filter(|_| is_option).map_or(&**word, |it| it.1);
        let path = directory.join(value);
        if (awaits_script && !is_option && path.exists()) || looks_like_code(&path) {
            paths.push(path);
        }
        if !is_option {
            awaits_script = is_interpreter(word);
        }
    }
    let lists = SEARCH_PATHS.split(' ').filter_map(|name| environment.get(name));
    paths.extend(lists.flat_map(env::split_paths).map(|folder| directory.join(folder)));
    paths
}

fn is_interpreter(word: &str) -> bool {
    let name = word.rsplit('/').next().unwrap_or(word);
    INTERPRETERS.contains(&name.trim_end_matches(|it: char| it.is_ascii_digit() || it == '.'))
}

fn looks_like_code(path: &Path) -> bool {
    let has_extension = |extension| path.extension().is_some_and(|it| it == extension);
    let has_shebang = || {
        let mut start = [0; 2];
        File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == *b"#!"
    };
    path.is_file() && (EXTENSIONS.split(' ').any(has_extension) || has_shebang())
}
