//! `countersign policy test`

use rstest::rstest;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::cli::{Ended, countersign, finish};
use crate::guests;
use crate::rig::Folder;
use crate::server::client;

/// Small guests alone, since each run of the command compiles them again.
const SET_UP: &str = r#"
policy = [{ folder = ".." }]
people.ann = {}
processes.restart = {}
"#;

fn step(expect: &str) -> String {
    format!("extends = \"_set-up.toml\"\n[[step]]\nrun = \"restart\"\nexpect.{expect}\n")
}

/// A policy's folder, `mine`, with one scenario that passes.
pub(crate) fn home() -> Folder {
    Folder::empty()
        .with("mine/policy.wasm", guests::allow_everything())
        .with("mine/Cargo.toml", "[package]")
        .with("mine/scenarios/_set-up.toml", SET_UP)
        .with("mine/scenarios/passes.toml", step("status = \"awaiting_confirmation\""))
}

fn with_a_failure() -> Folder {
    let text = format!("name = \"a <bad> \\u001b one\"\n{}", step("status = \"ok\""));
    home().with("mine/scenarios/deeper/fails.toml", text.replace("_set-up", "../_set-up"))
}

pub(crate) async fn test(home: &Folder, arguments: &[&str]) -> Ended {
    let arguments = [&["policy", "test"], arguments].concat();
    let temporary = Folder::empty();
    let child = countersign(home, &arguments).env("TMPDIR", temporary.path()).spawn().unwrap();
    let ended = finish(child, "").await;
    assert_eq!(temporary.path().read_dir().unwrap().count(), 0, "state was left behind");
    ended
}

#[tokio::test]
async fn a_failure_exits_with_one_and_is_reported_in_each_form() {
    let home = with_a_failure();

    let text = test(&home, &["mine", "--junit", "report.xml"]).await;
    assert_eq!((text.code, text.stderr.as_str()), (1, ""));
    for words in
        ["ok     passes (1 step)", "fails.toml:3: step 1, run restart", "1 passed, 1 failed"]
    {
        assert!(text.stdout.contains(words) && !text.stdout.contains('\u{1b}'), "{}", text.stdout);
    }

    let xml = std::fs::read_to_string(home.path().join("report.xml")).unwrap();
    for words in
        [r#"tests="2" failures="1""#, "a &lt;bad&gt;", r#"<failure message="step 1, run restart">"#]
    {
        assert!(xml.contains(words) && !xml.contains('\u{1b}'), "{xml}");
    }

    let json = test(&home, &["mine", "--json"]).await;
    let report: Value = serde_json::from_str(&json.stdout).unwrap();
    assert_eq!((json.code, &report["passed"], &report["failed"]), (1, &json!(1), &json!(1)));
    assert_eq!(
        report["scenarios"][0]["steps"][0]["mismatches"],
        json!([{"at": "status", "expected": "ok", "actual": "awaiting_confirmation"}])
    );
}

#[rstest]
#[case(&["mine", "--filter", "PASS"])]
#[case(&["mine/scenarios/passes.toml"])]
#[tokio::test]
async fn only_the_chosen_scenarios_run(#[case] arguments: &[&str]) {
    let ended = test(&with_a_failure(), arguments).await;
    assert!(ended.code == 0 && ended.stdout.ends_with("1 passed, 0 failed\n"), "{ended:?}");
}

#[tokio::test]
async fn a_rule_that_never_fired_is_named_and_fails_only_on_request() {
    let home = home().with("mine/policy.wasm", guests::Guest::new().rule("idle").build());
    home.write("mine/scenarios/passes.toml", step("code = \"unknown_tool\""));
    for (flags, code) in [(&["mine"][..], 0), (&["mine", "--coverage"], 1)] {
        let ended = test(&home, flags).await;
        assert!(ended.code == code && ended.stdout.contains("never fired: idle"), "{ended:?}");
    }
}

#[tokio::test]
async fn another_component_runs_in_the_place_of_the_policy() {
    let home = home().with("twin.wasm", guests::trapping_runnability());
    for replace in ["twin.wasm", "mine=twin.wasm"] {
        let ended = test(&home, &["mine", "--replace", replace]).await;
        assert!(ended.code == 1 && ended.stdout.contains("policy `mine` crashed"), "{ended:?}");
    }
}

#[tokio::test]
async fn a_policy_that_none_of_its_scenarios_loads_does_not_pass() {
    let home = home().with("other.wasm", guests::allow_everything());
    home.replace("mine/scenarios/_set-up.toml", "folder = \"..\"", "file = \"../../other.wasm\"");
    test(&home, &["mine"]).await.assert_failed(2, "is loaded by no scenario");
}

#[tokio::test]
async fn the_cache_outlasts_the_run() {
    let home = home();
    assert_eq!(test(&home, &["mine", "--cache", "compiled"]).await.code, 0);
    assert_eq!(home.path().join("compiled").read_dir().unwrap().count(), 1);
}

#[rstest]
#[case(&["empty"], "has no scenario")]
#[case(&["untested"], "has no scenario")]
#[case(&["missing"], "cannot be read")]
#[case(&["mine/scenarios/_set-up.toml"], "expects nothing")]
#[case(&["mine", "--filter", "pases"], "did you mean `passes`?")]
#[case(&["mine", "--replace", "other=mine"], "no scenario has a policy `other`")]
#[case(&["mine", "--replace", "mine", "--limit", "feul=1"], "unknown field `feul`")]
#[case(&["mine", "--replace", "mine", "--limit", "component_bytes=9"], "its limit is 9")]
#[case(&["mine", "--serve"], "takes one scenario")]
#[tokio::test]
async fn a_run_that_would_test_nothing_is_an_error(
    #[case] arguments: &[&str],
    #[case] words: &str,
) {
    let home = with_a_failure().with("empty/notes.txt", "").with("untested/Cargo.toml", "");
    test(&home, arguments).await.assert_failed(2, words);
}

#[tokio::test]
async fn a_served_scenario_takes_calls_on_its_port_and_steps_on_stdin() {
    let home = home();
    let arguments = ["policy", "test", "--serve", "mine/scenarios/_set-up.toml"];
    let mut child = countersign(&home, &arguments).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let mut next =
        async || serde_json::from_str::<Value>(&lines.next_line().await.unwrap().unwrap()).unwrap();

    let greeting = next().await;
    let url = greeting["url"].as_str().unwrap();
    assert!(url.starts_with("http://127.0.0.1:"), "{url}");
    let call =
        client().post(format!("{url}/v1/tools/run_process")).json(&json!({"process": "restart"}));
    let token = greeting["people"]["ann"]["assistant_token"].as_str().unwrap();
    let result = call.bearer_auth(token).send().await.unwrap().text().await.unwrap();
    let cards = greeting["cards_url"].as_str().unwrap();
    assert!(cards.contains(".localhost:") && result.contains(&format!("{cards}/")), "{result}");

    let steps =
        b"not JSON\n\n\xFF\n{\"confirm\": \"last\", \"expect\": {\"writes\": [\"restart\"]}}\r\n";
    child.stdin.as_mut().unwrap().write_all(steps).await.unwrap();
    for _ in 0..2 {
        assert!(next().await["error"].as_str().unwrap().starts_with("a step is one JSON object"));
    }
    let confirmed = next().await;
    assert_eq!(
        (&confirmed["passed"], &confirmed["gave"]["status"]),
        (&json!(true), &json!("finished"))
    );

    assert_eq!(finish(child, "").await.code, 1);
}
