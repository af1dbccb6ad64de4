//! Runs an external compiler or installer.

use std::path::Path;
use std::process::{Command, Stdio};

use super::BuildError;

pub(super) const RUST: &str =
    "install Rust with rustup, then run `rustup target add wasm32-unknown-unknown`";

/// An external program, with installation advice for when it is missing.
pub(super) struct Tool<Program = &'static str> {
    pub program: Program,
    pub install: &'static str,
}

impl<Program: AsRef<Path>> Tool<Program> {
    /// Runs the program in the policy's folder, so that its toolchain file applies, and returns
    /// standard output. Standard error is inherited.
    pub fn run(
        &self,
        folder: &Path,
        configure: impl FnOnce(&mut Command) -> &mut Command,
    ) -> Result<String, BuildError> {
        let program = self.program.as_ref();
        let mut command = Command::new(program);
        let output = configure(command.current_dir(folder).stderr(Stdio::inherit())).output();
        let output = output.map_err(|source| BuildError::NoToolchain {
            program: program.display().to_string(),
            install: self.install,
            source,
        })?;
        if !output.status.success() {
            let arguments = command.get_args().take(2);
            let words: Vec<_> = program.file_name().into_iter().chain(arguments).collect();
            let command = words.join(" ".as_ref()).to_string_lossy().into();
            return Err(BuildError::Failed { command, folder: folder.into() });
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}
