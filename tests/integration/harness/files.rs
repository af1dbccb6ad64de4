//! Scenario files as people save them, and with the mistakes that people make.

use countersign_gateway::Error;
use countersign_gateway::harness::Scenario;
use miette::Diagnostic;
use rstest::rstest;

use super::{CONNECTED, DESK, HARNESS, extending, run};
use crate::rig::Folder;

const STEP: &str = "[[step]]\n\tlist = \"tools\"\n\texpect.status = \"ok\"\n";

/// Why `case.toml` does not run, with the help that comes with that.
async fn complaint(folder: &Folder) -> String {
    let ran = async { HARNESS.run(&Scenario::load(folder.path().join("case.toml"))?).await };
    let error: Error = ran.await.unwrap_err();
    format!("{error}; {}", error.help().map(|help| help.to_string()).unwrap_or_default())
}

#[rstest]
#[case::bom(|text: &str| format!("\u{FEFF}{text}").into_bytes())]
#[case::crlf(|text: &str| text.replace('\n', "\r\n").into_bytes())]
#[case::utf16(|text: &str| format!("\u{FEFF}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect())]
#[tokio::test]
async fn a_file_is_read_however_it_was_saved(#[case] save: fn(&str) -> Vec<u8>) {
    run(&Folder::empty().with("case.toml", save(&format!("{DESK}{STEP}")))).await.assert_passed();
}

#[rstest]
#[case("setp = []", "did you mean `step`?")]
#[case(r#"step = [{ confrim = "last" }]"#, "did you mean `confirm`?")]
#[case(r#"step = [{ run = "jam", expect.rul = "x" }]"#, "did you mean `rule`?")]
#[case(r#"step = [{ run = "jam", expect.reply = {} }]"#, "expects nothing")]
#[case(r#"step = [{ run = "jam", expect.writes = [{ request = "jam", bdy = 1 }] }]"#, "`bdy`")]
#[case(r#"step = [{ run = "jam", as = "anne" }]"#, "did you mean `ann`?")]
#[case(r#"step = [{ run = "jam", wait = "1s" }]"#, "both `run` and `wait`")]
#[case(r#"step = [{ call = "jam", inputs.a = 1 }]"#, "only for a step with `run`")]
#[case(r#"step = [{ run = "close", ids = [1] }]"#, "expected a string")]
#[case(r#"step = [{ name = "idle" }]"#, "does nothing")]
#[case(r#"step = [{ wait = "soon" }]"#, "`16m`")]
#[case(r#"step = [{ wait = "-1s" }]"#, "not a time to wait")]
#[case(r#"step = [{ change.task.1.stat = "x" }]"#, "did you mean `state`?")]
#[case(r#"step = [{ remove.tsak = ["1"] }]"#, "did you mean `task`?")]
#[case(r#"step = [{ people.bob.id = "9" }]"#, "not who they are")]
#[case(r#"reply = [{ to = "GET /" }]"#, "only for a scenario with a `connector`")]
#[case(r#"step = [{ people.bob.profile = "scheduled" }]"#, "or their assistant")]
#[case(r#"people.cy.id = "17""#, "same id")]
#[case(r#"people.cy.role = ["x"]"#, "did you mean `roles`?")]
#[case("rows.task.3.titel = 1", "did you mean `title`?")]
#[case(r#"entities.note.fields.size = "intger""#, "did you mean `integer`?")]
#[case(r#"processes.p = { entity = "task", effect.set.state = "{new}" }"#, "no input `new`")]
#[case("processes.p.effect.delete = true", "takes an entity's records")]
#[case("tools.t = {}", "exactly one of `list` and `read`")]
#[case(r#"policy = [{ builtin = "standrad" }]"#, "did you mean `standard`?")]
#[case(r#"policy = [{ builtin = "standard", settings.reviewd = [] }]"#, "reviewd")]
#[case(r#"policy = [{ builtin = "standard", settings = "none.toml" }]"#, "cannot be read")]
#[case(r#"policy = [{ builtin = "standard" }, { builtin = "standard" }]"#, "two policies")]
#[case(r#"policy = [{ file = "_base.toml" }]"#, "is not WebAssembly")]
#[case(r#"policy = [{ folder = "." }]"#, "policy.wasm: cannot be read")]
#[tokio::test]
async fn a_mistake_is_named_with_its_line(#[case] text: &str, #[case] words: &str) {
    let step = if text.starts_with("step") { "" } else { STEP };
    let complaint = complaint(&extending(DESK, &format!("{text}\n{step}"))).await;
    assert!(complaint.contains("case.toml:2: ") && complaint.contains(words), "{complaint}");
}

#[rstest]
#[case(r#"reply = [{ to = "/notes" }]"#, "case.toml:2: this is not a method and a path")]
#[case(r#"reply = [{ to = "GET /", status = 99 }]"#, "case.toml:2: a status is 200 to 599")]
#[case(r#"reply = [{ to = "GET /", json = 1, text = "" }]"#, "case.toml:2: give only one of")]
#[case("entities.task = {}", "case.toml:2: a scenario has a `connector` or")]
#[case("people.ann.whoami = true", "cannot add `ann`: there is no reply to `GET /me`")]
#[tokio::test]
async fn a_mistake_beside_a_connector_is_named(#[case] text: &str, #[case] words: &str) {
    let complaint = complaint(&extending(CONNECTED, &format!("{text}\n{STEP}"))).await;
    assert!(complaint.contains(words), "{complaint}");
}

#[rstest]
#[case::a_circle("extends = \"case.toml\"", STEP, "in a circle")]
#[case::shared_steps(STEP, STEP, "_base.toml:1: a file that another extends can have no steps")]
#[case::in_the_base("\nrows.task.1 = {}", STEP, "_base.toml:2: there is no entity `task`")]
#[case::no_step(DESK, "", "expects nothing")]
#[case::no_expectation(DESK, "[[step]]\nrun = \"jam\"\nexpect = {}", "expects nothing")]
#[tokio::test]
async fn a_scenario_that_is_no_test_is_refused(
    #[case] base: &str,
    #[case] text: &str,
    #[case] words: &str,
) {
    let complaint = complaint(&extending(base, text)).await;
    assert!(complaint.contains(words), "{complaint}");
}

#[tokio::test]
async fn the_manual_opens_with_a_scenario_that_passes() {
    let manual = include_str!("../../../docs/scenarios.md");
    let first = manual.split("```").nth(1).unwrap().strip_prefix("toml").unwrap();
    let component = include_bytes!("../../../examples/refund-policy/policy.wasm");
    let folder = Folder::empty().with("policy.wasm", component).with("scenarios/limit.toml", first);
    let scenario = Scenario::load(folder.path().join("scenarios/limit.toml")).unwrap();
    HARNESS.run(&scenario).await.unwrap().assert_passed();
}
