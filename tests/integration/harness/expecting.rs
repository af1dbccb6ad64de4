//! An expectation that does not hold fails, and the report says where.

use countersign_gateway::harness::Policy;
use rstest::rstest;

use super::{CONNECTED, DESK, HARNESS, at_the_desk, extending, run, scenario};
use crate::guests;

#[rstest]
#[case(r#"status = "rejected""#, "status")]
#[case(r#"code = "changed""#, "code")]
#[case(r#"rule = "above-limit""#, "rule")]
#[case(r#"card = "{absent}""#, "card")]
#[case(r#"card.refusal = "{absent}""#, "card.refusal")]
#[case(r#"card.shown.titel = "{null}""#, "card.shown.titel")]
#[case(r#"card.records = [{ id = "1" }]"#, "card.records")]
#[case(r#"card.records = [{ id = "1" }, { id = 2 }]"#, "card.records[1].id")]
#[case::none("writes = []", "writes")]
#[case::one_fewer(r#"writes = ["tag task/1"]"#, "writes")]
#[case::one_twice(r#"writes = ["tag task/1", "tag task/1"]"#, "writes")]
#[case::out_of_order(r#"writes = ["tag task/2", "tag task/1"]"#, "writes")]
#[case::without_the_reads(r#"requests = ["tag task/1", "tag task/2"]"#, "requests")]
#[case::as_another(r#"writes = [{ request = "tag task/1", as = "bob" }, "tag task/2"]"#, "writes")]
#[case::part_of_a_body(
    r#"writes = [{ request = "tag task/1", body = {} }, "tag task/2"]"#,
    "writes"
)]
#[tokio::test]
async fn what_was_not_given_is_a_mismatch(#[case] expect: &str, #[case] at: &str) {
    let steps = format!(
        r#"{{ run = "tag", ids = ["1", "2"], inputs.tag = "x" }}, {{ confirm = "last", expect.{expect} }}"#
    );
    let report = at_the_desk(&steps).await;
    let found = Vec::from_iter(report.steps[1].mismatches.iter().map(|it| it.at.as_str()));
    assert_eq!((report.passed, found), (false, vec![at]));
}

#[rstest]
#[case("above-limit", true)]
#[case("standard/above-limit", true)]
#[case("other/above-limit", false)]
#[case("limit", false)]
#[tokio::test]
async fn a_rule_is_named_with_or_without_its_policy(#[case] rule: &str, #[case] passes: bool) {
    let step = format!(r#"{{ run = "pay", inputs.amount = 6, expect.rule = "{rule}" }}"#);
    assert_eq!(at_the_desk(&step).await.passed, passes);
}

#[tokio::test]
async fn reads_between_writes_keep_no_order() {
    let step = r#"{ run = "close", ids = ["1", "2"], expect.requests = ["fetch task/2", "fetch task/1"] }"#;
    at_the_desk(step).await.assert_passed();
}

#[tokio::test]
async fn a_failure_shows_expected_and_actual_side_by_side() {
    let step = r#"{ name = "too much", run = "pay", inputs.amount = 6, expect = { status = "ok", card.id = "1" } }"#;
    let text = at_the_desk(step).await.to_string();
    let expected = r#"case.toml:3: step 1, too much
         │ expected   │ actual
  status │ "ok"       │ "refused"
  card   │ {"id":"1"} │ (absent)
  It gave: refused · policy_refused · standard/above-limit"#;
    assert!(text.contains(expected), "{text}");
}

#[rstest]
#[case(r#"status = "refused""#, false)]
#[case(r#"code = "policy_fault""#, true)]
#[case(r#"fault = "policy `endless` ran out of fuel""#, true)]
#[tokio::test]
async fn a_fault_fails_a_step_that_does_not_expect_one(#[case] expect: &str, #[case] passes: bool) {
    let folder = extending(DESK, &format!("[[step]]\nrun = \"jam\"\nexpect.{expect}"));
    let endless = Policy::component("endless", guests::endless_call_check());
    let report = HARNESS.run(&scenario(&folder).with_policy(endless)).await.unwrap();
    assert_eq!(report.passed, passes, "{report}");
}

#[tokio::test]
async fn a_request_with_no_reply_fails_its_step() {
    let step = "[[step]]\ncall = \"read_note\"\narguments.id = \"1\"\nexpect.status = \"refused\"";
    let report = run(&extending(CONNECTED, step)).await;
    assert!(!report.passed);
    assert_eq!(report.steps[0].mismatches[0].actual, Some(serde_json::json!(["GET /notes/1"])));
}
