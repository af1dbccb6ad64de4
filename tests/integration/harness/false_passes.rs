//! A scenario does not pass for a wrong reason, nor without running what it was asked to test.

use countersign_gateway::harness::Policy;
use rstest::rstest;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

use super::command::{home, test};
use super::{CONNECTED, DESK, HARNESS, at_the_desk, extending, run, scenario};
use crate::cli::{countersign, finish};
use crate::guests::{self, Guest};
use crate::server::client;

#[rstest]
#[case(r#"run = "clsoe", ids = ["1"]"#, "unknown_process")]
#[case(r#"run = "close", ids = ["11"]"#, "not_found")]
#[case(r#"run = "close", filter.state = "opne""#, "no_records")]
#[case(r#"run = "pay", inputs.amuont = 6"#, "unknown_key")]
#[case(r#"run = "pay", inputs.amount = "six""#, "invalid_value")]
#[case(r#"call = "read_tsak""#, "unknown_tool")]
#[case(r#"call = "read_task""#, "missing_input")]
#[tokio::test]
async fn a_refusal_for_a_slip_passes_only_where_its_code_is_expected(
    #[case] step: &str,
    #[case] code: &str,
) {
    let steps = format!(
        r#"{{ {step}, expect = {{ status = "refused", writes = [] }} }}, {{ {step}, expect.code = "{code}" }}"#
    );
    let report = at_the_desk(&steps).await;
    assert_eq!((report.steps[0].passed, report.steps[1].passed), (false, true), "{report}");
    assert!(report.to_string().contains(&format!("expect `code = \"{code}\"`")), "{report}");
}

#[rstest]
#[case(r#"{ run = "pay", inputs.amount = 6 }"#, false)]
#[case(r#"{ run = "pay", inputs.amount = 6, expect.writes = [] }"#, false)]
#[case(r#"{ run = "pay", inputs.amount = 6, expect.card = "{absent}" }"#, false)]
#[case(r#"{ run = "pay", inputs.amount = 6, expect.status = "refused" }"#, true)]
#[case(r#"{ run = "unreviewed", expect.status = "refused" }"#, true)]
#[case(r#"{ run = "close", ids = ["1"] }, { remove.task = ["1"] }, { confirm = "last" }"#, false)]
#[case(
    r#"{ run = "close", ids = ["1"] }, { remove.task = ["1"] },
       { confirm = "last", expect.status = "refused" }, { look = "last" }"#,
    true
)]
#[tokio::test]
async fn a_refusal_fails_a_step_that_does_not_expect_one(
    #[case] steps: &str,
    #[case] passes: bool,
) {
    let report = at_the_desk(&format!(r#"{steps}, {{ run = "jam", expect.writes = [] }}"#)).await;
    assert_eq!(report.passed, passes, "{report}");
}

#[rstest]
#[case(r#"call = "read_task", arguments.id = "1", expect.reply.cots"#, "did you mean `cost`?")]
#[case(r#"call = "read_task", arguments.id = "1", expect.reply.amount"#, "a key `amount`")]
#[case(r#"run = "jam", expect.card.shown.scren"#, "did you mean `screen`?")]
#[case(
    r#"call = "describe_process", arguments.process = "pay", expect.reply.inputs.properties.amuont"#,
    "did you mean `amount`?"
)]
#[tokio::test]
async fn a_key_that_nothing_could_have_is_not_found_absent(
    #[case] step: &str,
    #[case] words: &str,
) {
    let report = at_the_desk(&format!(r#"{{ {step} = "{{absent}}" }}"#)).await;
    assert!(!report.passed && report.to_string().contains(words), "{report}");
}

#[rstest]
#[case(r#"call = "list_tasks", expect.reply.cost"#, "`reply` never has a key `cost`")]
#[case(r#"call = "list_tasks", expect.reply.title"#, "`reply` never has a key `title`")]
#[case(r#"call = "read_task", arguments.id = "1", expect.reply.rows"#, "a key `rows`")]
#[case(r#"run = "close", ids = ["1"], expect.card.shown.cost"#, "`card.shown` never has")]
#[case(r#"run = "close", ids = ["1"], expect.reply.state"#, "a key `state`")]
#[case(r#"call = "describe_process", arguments.process = "pay", expect.reply.amount"#, "`amount`")]
#[case(
    r#"call = "describe_process", arguments.process = "pay", expect.reply.inputs.amount"#,
    "`reply.inputs` never has"
)]
#[tokio::test]
async fn a_key_is_not_found_absent_at_a_level_where_it_could_never_be(
    #[case] step: &str,
    #[case] words: &str,
) {
    let right = r#"{ call = "read_task", arguments.id = "1", expect.reply.cost = "{absent}" },
                   { call = "list_tasks", expect.reply.unavailable = "{absent}" }"#;
    let report = at_the_desk(&format!(r#"{right}, {{ {step} = "{{absent}}" }}"#)).await;
    let passed = Vec::from_iter(report.steps.iter().map(|it| it.passed));
    assert!(passed == [true, true, false] && report.to_string().contains(words), "{report}");
}

#[tokio::test]
async fn a_key_that_the_application_sends_can_be_expected_absent() {
    let text = r#"
        reply = [{ to = "GET /notes/1", json = { id = "1", text = "Hi", author_hash = "x" } }]
        step = [{ call = "read_note", arguments.id = "1", expect.reply.author_hash = "{absent}" }]"#;
    run(&extending(CONNECTED, text)).await.assert_passed();
}

#[tokio::test]
async fn a_version_under_another_name_takes_the_place_of_its_policy() {
    let looser = Guest::new().call_check(guests::ALLOW).build();
    let steps = r#"step = [
        { run = "jam", expect.rule = "rules/no" },
        { swap.file = "next.wasm" },
        { run = "jam", expect.status = "awaiting_confirmation" },
        { confirm = "last", expect.writes = ["jam"] },
    ]"#;
    let folder = extending(DESK, steps).with("next.wasm", &looser);
    let strict = |name| Policy::component(name, guests::refusing_call_check("No."));
    let desk = scenario(&folder).with_policy(strict("rules"));
    HARNESS.run(&desk).await.unwrap().assert_passed();

    let replaced = desk.clone().with_policy(Policy::component("next", looser));
    let report = HARNESS.run(&replaced).await.unwrap();
    assert_eq!(report.steps[0].gave["status"], "awaiting_confirmation");

    let twice = HARNESS.run(&desk.with_policies([strict("one"), strict("other")])).await;
    assert!(twice.unwrap_err().to_string().contains("`one` or `other`"));
}

#[rstest]
#[tokio::test]
async fn scenarios_that_leave_out_the_policy_or_its_settings_do_not_pass(
    #[values("mine", "mine/scenarios")] path: &str,
) {
    let home = home().with("mine/settings.toml", "most = 1");
    let set_up = |from, to| home.replace("mine/scenarios/_set-up.toml", from, to);
    assert_eq!(test(&home, &[path]).await.code, 0);

    set_up("folder = \"..\"", "file = \"../policy.wasm\"");
    test(&home, &[path]).await.assert_failed(2, "settings.toml: is loaded by no scenario");
    set_up("wasm\"", "wasm\", settings = \"../settings.toml\"");
    assert_eq!(test(&home, &[path]).await.code, 0);

    home.write("other.wasm", guests::allow_everything());
    set_up("../policy.wasm", "../../other.wasm");
    test(&home, &[path]).await.assert_failed(2, "policy.wasm: is loaded by no scenario");
}

#[cfg(unix)]
#[tokio::test]
async fn scenarios_in_a_linked_folder_are_run_once() {
    let failing = "policy = [{ folder = '../../../mine' }]\nstep = [{ list = 'tools', expect.tools = ['x'] }]";
    let home = home().with("shared/all/scenarios/fails.toml", failing);
    for (target, link) in [("shared/all/scenarios", "shared"), ("mine/scenarios", "again")] {
        let link = home.path().join("mine/scenarios").join(link);
        std::os::unix::fs::symlink(home.path().join(target), link).unwrap();
    }
    let ended = test(&home, &["mine"]).await;
    assert!(ended.code == 1 && ended.stdout.ends_with("1 passed, 1 failed\n"), "{ended:?}");
}

#[rstest]
#[case("test mine")]
#[case("test mine/scenarios/passes.toml")]
#[case("test other.toml --replace mine")]
#[case("sign mine --key key")]
#[case("sign mine/policy.wasm --key key")]
#[case("eval mine call.toml")]
#[case("diff other.wasm mine")]
#[tokio::test]
async fn a_component_that_was_built_from_other_sources_is_refused(#[case] words: &str) {
    let other =
        "policy = [{ file = 'other.wasm' }]\nstep = [{ list = 'tools', expect.tools = [] }]";
    let home = home()
        .with("mine/policy.wasm", include_bytes!("../../../examples/refund-policy/policy.wasm"))
        .with("mine/Cargo.toml", "dependencies.countersign-sdk.path = '.countersign/sdk'")
        .with("mine/src/lib.rs", "// Other rules.")
        .with("other.wasm", guests::refusing_call_check("No."))
        .with("other.toml", other)
        .with("call.toml", "call.process = 'restart'");
    let policy = async |words: &str| {
        let words = Vec::from_iter(["policy"].into_iter().chain(words.split(' ')));
        finish(countersign(&home, &words).spawn().unwrap(), "").await
    };
    policy("keygen key").await;
    policy(words).await.assert_failed(2, "policy.wasm: is stale");
    assert!(!home.path().join("mine/policy.sig").exists());
}

#[tokio::test]
async fn a_run_that_ends_in_an_error_replaces_the_earlier_junit_report() {
    let home = home();
    let report = || std::fs::read_to_string(home.path().join("report.xml")).unwrap();
    assert_eq!(test(&home, &["mine", "--junit", "report.xml"]).await.code, 0);
    assert!(report().contains(r#"failures="0" errors="0""#));

    home.append("mine/scenarios/passes.toml", "expcet = 1");
    assert_eq!(test(&home, &["mine", "--junit", "report.xml"]).await.code, 2);
    assert!(report().contains(r#"errors="1""#) && report().contains("expcet"), "{}", report());
}

#[rstest]
#[case(guests::ALLOW, 0)]
#[case("unreachable", 1)]
#[tokio::test]
async fn a_fault_after_the_last_step_fails_a_served_scenario(
    #[case] check: &str,
    #[case] code: i32,
) {
    let guest = Guest::new().runnability(guests::ALLOW_EACH).call_check(check);
    let home = home().with("mine/policy.wasm", guest.build());
    let arguments = ["policy", "test", "--serve", "mine/scenarios/_set-up.toml"];
    let mut child = countersign(&home, &arguments).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let greeting: Value = lines.next_line().await.unwrap().unwrap().parse().unwrap();

    let call = client().post(format!("{}/v1/tools/run_process", greeting["url"].as_str().unwrap()));
    let token = greeting["people"]["ann"]["assistant_token"].as_str().unwrap();
    call.json(&json!({"process": "restart"})).bearer_auth(token).send().await.unwrap();

    let ended = finish(child, "").await;
    assert_eq!((ended.code, ended.stderr.contains("after the last step")), (code, code == 1));
}
