//! A compiled policy on its way to a gateway: inspected, signed, verified, pinned and trusted.

mod inspecting;
mod serials;
mod set_ups;
mod signing;
mod trusting;
mod withdrawing;

use std::fs;

use countersign_gateway::Digest;
use rstest::rstest;
use serde_json::{Value, json};

use crate::cli::{Ended, countersign, finish};
use crate::guests::{ALLOW, Guest};
use crate::rig::Folder;

const SETTINGS: &str = "mine/settings.toml";
const COMPONENT: &str = "mine/policy.wasm";
const SIGNATURE: &str = "mine/policy.sig";

/// Runs `countersign policy` with `words`, which hold no quoted space.
async fn policy(folder: &Folder, words: &str) -> Ended {
    let words: Vec<_> = ["policy"].into_iter().chain(words.split(' ')).collect();
    finish(countersign(folder, &words).spawn().unwrap(), "").await
}

/// The exit code and the JSON report.
async fn report(folder: &Folder, words: &str) -> (i32, Value) {
    let ended = policy(folder, &format!("{words} --json")).await;
    (ended.code, serde_json::from_str(&ended.stdout).unwrap_or_else(|_| panic!("{ended:?}")))
}

async fn succeed(folder: &Folder, words: &str) -> Value {
    let (code, report) = report(folder, words).await;
    assert_eq!(code, 0, "{report}");
    report
}

fn guest() -> Guest {
    let schema =
        r#"{"properties": {"limit": {"type": "number"}, "unit": {}}, "required": ["limit"]}"#;
    Guest::new().schema(schema).call_check(ALLOW)
}

/// Adds the policy `mine`, and the keys `ours` and `theirs`.
async fn with_policy_and_keys(folder: Folder) -> Folder {
    let folder =
        folder.with(COMPONENT, guest().build()).with(SETTINGS, "limit = 500\nunit = \"EUR\"\n");
    succeed(&folder, "keygen ours").await;
    succeed(&folder, "keygen theirs").await;
    folder
}

fn text(folder: &Folder, name: &str) -> String {
    fs::read_to_string(folder.path().join(name)).unwrap().trim().into()
}

#[rstest]
#[case::empty(Vec::new(), "is an empty file", "policy build")]
#[case::cut(guest().build()[..100].to_vec(), "is cut short", "copy or build it again")]
#[case::text(b"limit = 5".to_vec(), "is not WebAssembly", "name the `policy.wasm`")]
#[case::core_module(wat::parse_str("(module)").unwrap(), "is a core WebAssembly module", "makes the component")]
#[tokio::test]
async fn what_is_no_component_gets_its_own_message_from_each_command(
    #[case] bytes: Vec<u8>,
    #[case] cause: &str,
    #[case] help: &str,
) {
    let folder = with_policy_and_keys(Folder::empty()).await.with(COMPONENT, bytes);
    for command in ["inspect mine", "sign mine --key ours", "verify mine --key ours.pub"] {
        let ended = policy(&folder, command).await;
        ended.assert_failed(2, cause);
        ended.assert_failed(2, help);
    }
}

#[rstest]
#[case::wasi(guest().importing("wasi:clocks", "wall-clock"), "wasi:clocks/wall-clock", "with WASI switched off")]
#[case::another_major_version(
    guest().amending("@1.1.0", "@2.0.0").looks_up("has-role", "(param i32 i32) (result i32)"),
    "countersign:policy/facts@2.0.0",
    "build it against `countersign:policy@1.1.0`"
)]
#[tokio::test]
async fn a_component_that_would_be_refused_is_inspected_but_never_signed(
    #[case] guest: Guest,
    #[case] import: &str,
    #[case] help: &str,
) {
    let folder = with_policy_and_keys(Folder::empty()).await.with(COMPONENT, guest.build());

    let (code, found) = report(&folder, "inspect mine").await;
    assert_eq!(
        (code, &found["manifest"], &found["decisions"]),
        (1, &Value::Null, &json!(["call-check"]))
    );
    assert!(found["imports"].as_array().unwrap().contains(&import.into()), "{found}");
    assert!(found["refused"]["help"].as_str().unwrap().contains(help), "{found}");

    policy(&folder, "sign mine --key ours").await.assert_failed(2, help);
    assert!(!folder.path().join(SIGNATURE).exists());
}
