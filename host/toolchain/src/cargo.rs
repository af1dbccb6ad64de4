//! Builds a Rust policy with Cargo.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::{env, fs};

use serde::Deserialize;
use serde_json::Value;
use wit_component::ComponentEncoder;

use super::program::{RUST, Tool};
use super::{BuildError, Compiled};

const CARGO: Tool = Tool { program: "cargo", install: RUST };
const RUSTC: Tool = Tool { program: "rustc", install: RUST };

const TARGET: &str = "wasm32-unknown-unknown";

/// The build profile, passed on the command line so that manifests need not define it. Integer
/// overflow panics, as in the policy's native tests, and a panic traps.
const PROFILE: &[&str] = &[
    "inherits='release'",
    "opt-level=3",
    "lto=true",
    "codegen-units=1",
    "overflow-checks=true",
    "panic='abort'",
    "strip=true",
    "debug=false",
];

/// At this size the stack, data and initial heap fit in two Wasm pages, which the host resets
/// quickly. The stack comes first in memory, so a stack overflow traps.
const DEFAULT_STACK_KIB: u64 = 64;
const STACK_KIB: RangeInclusive<u64> = 4..=8192;

/// A package in the output of `cargo metadata`.
#[derive(Debug, Deserialize)]
pub(super) struct Package {
    manifest_path: PathBuf,
    metadata: Value,
    #[serde(skip)]
    workspace: PathBuf,
}

impl Package {
    pub fn at(folder: &Path) -> Result<Self, BuildError> {
        #[derive(Deserialize)]
        struct Workspace {
            packages: Vec<Package>,
            workspace_root: PathBuf,
        }

        let no_package = || BuildError::NoPolicy(folder.into());
        let manifest = folder.join("Cargo.toml").canonicalize().map_err(|_| no_package())?;
        let listing = CARGO
            .run(folder, |cargo| cargo.args(["metadata", "--no-deps", "--format-version=1"]))?;
        let Workspace { packages, workspace_root } =
            serde_json::from_str(&listing).map_err(|_| no_package())?;
        let package = packages
            .into_iter()
            .find(|it| it.manifest_path.canonicalize().is_ok_and(|it| it == manifest));
        Ok(Self { workspace: workspace_root, ..package.ok_or_else(no_package)? })
    }

    fn folder(&self) -> &Path {
        self.manifest_path.parent().unwrap_or(&self.manifest_path)
    }

    /// Compiles the package's library to a component.
    pub fn compile(&self) -> Result<Compiled, BuildError> {
        let module = self.module()?;
        let component = ComponentEncoder::default()
            .validate(true)
            .module(&module)
            .and_then(|mut encoder| encoder.encode())
            .map_err(|error| BuildError::Component(format!("{error:#}")))?;
        let version = RUSTC.run(self.folder(), |rustc| rustc.arg("--version"))?;
        Ok(Compiled::by(component, &version))
    }

    fn stack_bytes(&self) -> Result<u64, BuildError> {
        let Some(given) = self.metadata.pointer("/countersign/stack_kib") else {
            return Ok(DEFAULT_STACK_KIB << 10);
        };
        let kib = given.as_u64().filter(|kib| STACK_KIB.contains(kib));
        kib.map(|kib| kib << 10).ok_or_else(|| BuildError::Stack(self.manifest_path.clone()))
    }

    fn module(&self) -> Result<Vec<u8>, BuildError> {
        let stack = format!("-Clink-arg=-zstack-size={}", self.stack_bytes()?);
        let ask = |question: &str| {
            let answer = RUSTC
                .run(self.folder(), |rustc| rustc.args(["--target", TARGET, "--print", question]));
            answer.map(|path| PathBuf::from(path.trim_end()))
        };
        if !ask("target-libdir")?.is_dir() {
            return Err(BuildError::NoTarget);
        }

        // Fetches dependencies: the registry folder must exist before it can be remapped.
        CARGO.run(self.folder(), |cargo| {
            cargo.args(["tree", "--edges=no-dev", "--target", TARGET])
        })?;
        let flags = self.remappings(&ask("sysroot")?)?.join("\x1f");
        let messages = CARGO.run(self.folder(), |cargo| {
            cargo
                .args([
                    "rustc",
                    "--lib",
                    "--crate-type=cdylib",
                    "--profile=policy",
                    "--target",
                    TARGET,
                ])
                .args(PROFILE.iter().map(|setting| format!("--config=profile.policy.{setting}")))
                .args(["--message-format=json-render-diagnostics", "--", &stack])
                // Overrides any flags in the environment or in Cargo's configuration.
                .env("CARGO_ENCODED_RUSTFLAGS", flags)
                .env("CARGO_INCREMENTAL", "0")
        })?;
        let module = messages.lines().rev().find_map(module_in);
        let module = module.ok_or_else(|| BuildError::NoPolicy(self.folder().into()))?;
        fs::read(&module).map_err(BuildError::file(&module))
    }

    /// Flags that keep local paths out of panic locations. rustc applies the last one that matches.
    fn remappings(&self, sysroot: &Path) -> Result<Vec<String>, BuildError> {
        let home = env::var_os("CARGO_HOME")
            .map(PathBuf::from)
            .or_else(|| Some(env::home_dir()?.join(".cargo")));
        // A registry's folder is named after its URL, which differs behind a mirror.
        let registries = home
            .iter()
            .filter_map(|home| home.join("registry/src").read_dir().ok())
            .flatten()
            .flatten();
        // If the standard library's sources are installed, rustc records their local path.
        let version = RUSTC.run(self.folder(), |rustc| rustc.arg("-vV"))?;
        let commit =
            version.lines().find_map(|line| line.strip_prefix("commit-hash: ")).unwrap_or_default();

        let remap = |from: &Path, to: &str| format!("--remap-path-prefix={}={to}", from.display());
        let mut flags = vec![remap(&self.workspace, "")];
        flags.extend(home.iter().map(|home| remap(home, "/cargo")));
        flags.extend(registries.map(|registry| remap(&registry.path(), "/registry")));
        flags.push(remap(&sysroot.join("lib/rustlib/src/rust"), &format!("/rustc/{commit}")));
        Ok(flags)
    }
}

fn module_in(message: &str) -> Option<PathBuf> {
    #[derive(Deserialize)]
    struct Artifact {
        filenames: Vec<PathBuf>,
    }

    let Artifact { filenames } = serde_json::from_str(message).ok()?;
    filenames.into_iter().find(|file| file.extension().is_some_and(|extension| extension == "wasm"))
}
