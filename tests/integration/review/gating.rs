//! The example CI script, on a repository with the example's set-up.

use std::path::{Path, PathBuf};
use std::process::Stdio;

use rstest::rstest;
use tokio::process::Command;

use super::cache;
use crate::cli::{Ended, finish};
use crate::rig::Folder;

const SETTINGS: &str = "ci/shop/standard.toml";
const SIGN: &str =
    r#""$COUNTERSIGN" policy sign ci/shop --key release.key --cache "$COUNTERSIGN_CACHE" >&2"#;

fn example() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/ci")
}

async fn shell(home: &Folder, script: &str) -> Ended {
    let mut command = Command::new("sh");
    command.args(["-ec", script]).current_dir(home.path()).env_clear().kill_on_drop(true);
    command.env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", home.path());
    command.env("COUNTERSIGN", env!("CARGO_BIN_EXE_countersign")).env("EXAMPLE", example());
    command.env("COUNTERSIGN_CACHE", cache());
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    finish(command.spawn().unwrap(), "").await
}

/// A repository whose `main` has the example.
async fn repository() -> Folder {
    let home = Folder::empty();
    let script = r#"
        cp -R "$EXAMPLE" ci
        git init -q -b main
        "$COUNTERSIGN" policy keygen release.key
    "#;
    sign_and_commit(&home, script).await;
    home
}

async fn sign_and_commit(home: &Folder, first: &str) {
    let commit = "git add ci\ngit -c user.name=Test -c user.email=test@example.com commit -qm Shop";
    let ended = shell(home, &format!("{first}\n{SIGN}\n{commit}")).await;
    assert_eq!(ended.code, 0, "{ended:?}");
}

async fn signed_and_gated(home: &Folder) -> Ended {
    shell(home, &format!("{SIGN}\nci/gate ci/shop release.key.pub main")).await
}

fn move_the_limit(home: &Folder, to: &str) {
    home.replace(SETTINGS, "500.", &format!("{to}."));
    home.replace("ci/shop/scenarios/changing.toml", "500.", &format!("{to}."));
}

#[tokio::test]
async fn the_gate_passes_a_signed_narrowing() {
    let home = repository().await;
    move_the_limit(&home, "400");

    let Ended { code, stdout, stderr } = signed_and_gated(&home).await;

    assert_eq!(code, 0, "{stdout}{stderr}");
    for words in [" caught, 0 survived", "**Verdict: narrower**", "Verified", "**Passed**"] {
        assert!(stdout.contains(words), "{words}\n{stdout}");
    }
}

#[rstest]
#[case::a_raised_limit(
    "max = 500.00",
    "max = 900.00",
    r#"- call `refund_order {"amount":501.00} on"#
)]
#[case::an_unmasked_field(
    "email = \"email\"",
    "email = \"show\"",
    "- field `order.email`: `shown as email` → `shown`"
)]
#[case::another_process(
    "[\"refund_order\"]",
    "[\"refund_order\", \"cancel_order\"]",
    "- process `cancel_order`: `hidden (standard/not-reviewed)` → `runnable`"
)]
#[case::a_higher_threshold(
    "above = 200.00",
    "above = 300.00",
    r#"- approval `refund_order {"amount":201.00} on"#
)]
#[case::longer_hours(
    "17:00",
    "18:00",
    ":00Z`: `refused (standard/outside-hours)` → `allowed`, for `no role`"
)]
#[case::rows_of_other_regions(
    "\"region\"\nunless_roles = [",
    "\"region\"\nunless_roles = [\"support\", ",
    r#"- row `order {"region":"other"}`: `hidden (standard/hidden-row)` → `kept`, for `role support with region "their region"`"#
)]
#[tokio::test]
async fn the_gate_fails_a_widening_with_its_counterexample(
    #[case] from: &str,
    #[case] to: &str,
    #[case] counterexample: &str,
) {
    let home = repository().await;
    home.replace(SETTINGS, from, to);

    let Ended { code, stdout, stderr } = signed_and_gated(&home).await;

    assert_eq!(code, 1, "{stdout}{stderr}");
    for words in [counterexample, "**Verdict: wider**", "**Failed: Tests and mutants, Diff**"] {
        assert!(stdout.contains(words), "{words}\n{stdout}");
    }
}

#[tokio::test]
#[ignore = "runs every mutant once more"]
async fn the_gate_fails_a_widening_whose_scenarios_were_changed_to_fit() {
    let home = repository().await;
    move_the_limit(&home, "900");

    let ended = signed_and_gated(&home).await;

    assert!(ended.code == 1 && ended.stdout.ends_with("**Failed: Diff**\n"), "{ended:?}");
}

#[tokio::test]
async fn the_gate_fails_a_widening_of_a_file_that_the_base_reads_from_the_change() {
    let home = repository().await;
    let absolute = format!("{:?}", home.path().join(SETTINGS));
    home.replace("ci/shop/countersign.toml", "\"standard.toml\"", &absolute);
    sign_and_commit(&home, "").await;
    home.replace(SETTINGS, "500.", "900.");

    let Ended { code, stdout, .. } = signed_and_gated(&home).await;

    assert!(code == 1 && stdout.contains("**Failed: Signature of the base"), "{stdout}");
}

#[tokio::test]
async fn the_gate_fails_what_does_not_build_is_not_tested_or_is_not_signed() {
    let home = repository().await.with("ci/shop/policies/mine/Cargo.toml", "not a manifest");
    home.replace(SETTINGS, "500.", "400.");

    let ended = shell(&home, "ci/gate ci/shop release.key.pub main").await;

    let last = "**Failed: Tests and mutants, Signature, Build**\n";
    assert!(ended.code == 1 && ended.stdout.ends_with(last), "{ended:?}");
    assert_eq!(shell(&home, "ci/gate ci/shop release.key.pub no-such-branch").await.code, 2);
}

#[rstest]
#[case::another_name(
    "--name other --serial 9",
    "It is signed as \"other\", and the base as \"shop\"."
)]
#[case::the_same_serial("--serial 1", "Its serial is 1, and must be above the base's 1.")]
#[tokio::test]
async fn the_gate_fails_a_signature_that_a_gateway_would_refuse_after_the_base(
    #[case] labels: &str,
    #[case] cause: &str,
) {
    let home = repository().await;
    home.replace(SETTINGS, "500.", "400.");
    let sign = format!("rm ci/shop/countersign.sig\n{SIGN} {labels}");

    let ended = shell(&home, &format!("{sign}\nci/gate ci/shop release.key.pub main")).await;

    assert!(ended.stdout.contains(cause) && ended.stdout.ends_with("Signature**\n"), "{ended:?}");
}
