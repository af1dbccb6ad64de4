//! The committed policies: current, rebuildable, and right in every scenario.

mod build;
mod new;
mod scale;
mod scenarios;

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use countersign_sandbox::{BUILTINS, builtin};
use countersign_toolchain::PolicyProject;
use rstest::rstest;

const STANDARD: &str = "policies/standard";
const READ_ONLY: &str = "policies/read-only";
const REFUNDS: &str = "examples/refund-policy";
const RUNAWAY: &str = "examples/runaway-policy";

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(path)
}

fn committed(folder: &str) -> Vec<u8> {
    fs::read(in_repository(folder).join("policy.wasm")).unwrap()
}

/// Builds share one target folder, to compile the SDK's macros once, and so they take turns.
fn turn_to_build() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

fn fresh(folder: &str) -> Vec<u8> {
    let _turn = turn_to_build();
    match PolicyProject::open(in_repository(folder)).and_then(|project| project.build()) {
        Ok(built) => built.component,
        Err(error) => panic!("{:?}", miette::Report::new(error)),
    }
}

#[rstest]
fn a_committed_component_is_not_stale(
    #[values(
        STANDARD,
        READ_ONLY,
        REFUNDS,
        RUNAWAY,
        "policies/shell-guard",
        "examples/git-policy",
        "tests/fixtures/echo-policy",
        "tests/fixtures/opinion-policy"
    )]
    folder: &str,
) {
    let current = PolicyProject::open(in_repository(folder))
        .unwrap()
        .is_source_of(&committed(folder))
        .unwrap();
    assert!(
        current,
        "its source, the SDK or the contract changed: run `cargo run -- policy build {folder}`"
    );
}

#[test]
fn the_embedded_policies_are_the_committed_ones() {
    for name in BUILTINS {
        assert!(builtin(name).unwrap() == committed(&format!("policies/{name}")), "{name}");
    }
    assert_eq!(builtin("../standard"), None);
}
