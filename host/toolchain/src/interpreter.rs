//! Builds a JavaScript or Python policy, with tools installed in the policy's folder.
//!
//! Each SDK has a build script that detects the decisions the policy implements, and packs it.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use countersign_core::digest::Digest;
use countersign_policy::binary::sections;
use wasm_encoder::{Component, ComponentInstanceSection, ComponentSectionId, RawSection};

use super::program::Tool;
use super::{BuildError, Compiled, Language};

const GET_NODE: &str =
    "install Node.js 20 or later with npm, as by `apt install nodejs npm` or `brew install node`";
const GET_PYTHON: &str = "install Python 3.11 or later with venv, as by `apt install python3-venv` or `brew install python`";

const NODE: Tool = Tool { program: "node", install: GET_NODE };
const NPM: Tool =
    Tool { program: if cfg!(windows) { "npm.cmd" } else { "npm" }, install: GET_NODE };
const SYSTEM_PYTHON: Tool =
    Tool { program: if cfg!(windows) { "python" } else { "python3" }, install: GET_PYTHON };

const VENV: &str = ".countersign/venv";
const OUTPUT: &str = ".countersign/built.wasm";

pub(super) static JAVASCRIPT: Interpreter = Interpreter {
    language: Language::JavaScript,
    extensions: &["js", "mjs", "json"],
    pins: &["package.json", "package-lock.json"],
    tools: "node_modules",
    install: |folder| {
        // None of the tools needs an install script.
        let flags = ["--include=dev", "--ignore-scripts", "--no-audit", "--no-fund"];
        NPM.run(folder, |npm| npm.arg("install").args(flags)).map(drop)
    },
    pack: |folder| {
        NODE.run(folder, |node| node.args([".countersign/sdk/build.js", OUTPUT]))?;
        let version =
            NODE.run(folder, |node| node.args(["--print", "`node ${process.versions.node}`"]))?;
        Ok(Compiled::by(take_output(folder)?, &version))
    },
};

pub(super) static PYTHON: Interpreter = Interpreter {
    language: Language::Python,
    extensions: &["py", "txt"],
    pins: &["requirements.txt"],
    tools: VENV,
    install: |folder| {
        SYSTEM_PYTHON.run(folder, |python| python.args(["-m", "venv", "--clear", VENV]))?;
        let pip = ["install", "--quiet", "--disable-pip-version-check", "-r", "requirements.txt"];
        in_venv(folder, "pip", |command| command.args(pip)).map(drop)
    },
    pack: |folder| {
        let version = in_venv(folder, "componentize-py", |command| command.arg("--version"))?;
        in_venv(folder, "python", |python| python.args([".countersign/sdk/build.py", OUTPUT]))?;
        Ok(Compiled::by(without_initialiser(&take_output(folder)?)?, &version))
    },
};

/// A language whose components embed their interpreter.
#[derive(Debug)]
pub(super) struct Interpreter {
    pub language: Language,
    /// The extensions of source files.
    pub extensions: &'static [&'static str],
    /// The files that pin the tools' versions. The first must exist.
    pins: &'static [&'static str],
    /// The folder that the tools are installed in.
    tools: &'static str,
    install: fn(&Path) -> Result<(), BuildError>,
    /// Packs the policy in a folder with its interpreter.
    pub pack: fn(&Path) -> Result<Compiled, BuildError>,
}

impl Interpreter {
    /// Installs the pinned tools, unless they are already installed.
    pub fn install(&self, folder: &Path) -> Result<(), BuildError> {
        let receipt = folder.join(self.tools).join(".countersign-pins");
        if fs::read_to_string(&receipt).ok() != Some(self.wanted(folder)?) {
            tracing::info!(
                into = self.tools,
                "installing the tools that build {} policies",
                self.language
            );
            (self.install)(folder)?;
            // Written last, so that an interrupted installation is retried.
            fs::write(&receipt, self.wanted(folder)?).map_err(BuildError::file(&receipt))?;
        }
        Ok(())
    }

    /// A digest of the pin files and the folder's path. Installed scripts break if they are moved.
    fn wanted(&self, folder: &Path) -> Result<String, BuildError> {
        let mut parts = vec![absolute(folder)?.into_os_string().into_encoded_bytes()];
        for (index, path) in self.pins.iter().map(|name| folder.join(name)).enumerate() {
            match fs::read(&path) {
                Ok(pins) => parts.push(pins),
                Err(error) if index == 0 => return Err(BuildError::file(&path)(error)),
                Err(_) => {}
            }
        }
        Ok(Digest::of_parts(parts).to_string())
    }
}

fn take_output(folder: &Path) -> Result<Vec<u8>, BuildError> {
    let output = folder.join(OUTPUT);
    let component = fs::read(&output).and_then(|bytes| fs::remove_file(&output).map(|()| bytes));
    component.map_err(BuildError::file(&output))
}

/// Removes the export that componentize-py used to initialise the interpreter, since the sandbox
/// refuses unknown exports. An empty instance replaces it, to preserve the later indices.
fn without_initialiser(component: &[u8]) -> Result<Vec<u8>, BuildError> {
    /// The start of an export section with one entry: an instance named `exports`.
    const INITIALISER: &[u8] = b"\x01\x00\x07exports\x05";

    let mut stand_in = ComponentInstanceSection::new();
    stand_in.export_items::<&str, _>([]);
    let mut kept = Component::new();
    for (id, data) in sections(component).map_err(|it| BuildError::Component(format!("it {it}")))? {
        match id == u8::from(ComponentSectionId::Export) && data.starts_with(INITIALISER) {
            true => kept.section(&stand_in),
            false => kept.section(&RawSection { id, data }),
        };
    }
    Ok(kept.finish())
}

fn in_venv(
    folder: &Path,
    program: &str,
    configure: impl FnOnce(&mut Command) -> &mut Command,
) -> Result<String, BuildError> {
    let venv = absolute(folder)?.join(VENV);
    let program = venv.join(if cfg!(windows) { "Scripts" } else { "bin" }).join(program);
    let install = "list componentize-py in requirements.txt, delete .countersign, and build again";
    Tool { program, install }.run(folder, |command| {
        configure(command.env("VIRTUAL_ENV", &venv).env("PYTHONDONTWRITEBYTECODE", "1"))
    })
}

fn absolute(folder: &Path) -> Result<PathBuf, BuildError> {
    folder.canonicalize().map_err(BuildError::file(folder))
}
