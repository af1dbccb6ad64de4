//! The harness as a library.

use countersign_gateway::harness::{Harness, Policy};
use futures_util::future::join_all;
use secrecy::ExposeSecret;
use serde_json::json;

use super::{DESK, HARNESS, extending, scenario};
use crate::guests;
use crate::rig::Folder;

const PAY: &str = "[[step]]\nrun = \"pay\"\ninputs.amount = 6\nexpect.rule = \"above-limit\"";

#[tokio::test]
async fn stages_that_are_open_at_once_share_neither_policies_nor_rows() {
    let desk = scenario(&extending(DESK, ""));
    let closed = desk.clone().with_policy(Policy::builtin("read-only"));
    let (mut open, mut closed) =
        tokio::try_join!(HARNESS.open(&desk), HARNESS.open(&closed)).unwrap();

    for step in [
        json!({"run": "discard", "ids": ["1"]}),
        json!({"confirm": "last", "expect": {"status": "finished"}}),
    ] {
        open.step(step).await.unwrap().assert_passed();
    }
    for step in [
        json!({"run": "discard", "ids": ["1"], "expect": {"rule": "read-only"}}),
        json!({"call": "read_task", "arguments": {"id": "1"}, "expect": {"status": "ok"}}),
    ] {
        closed.step(step).await.unwrap().assert_passed();
    }
}

#[tokio::test]
async fn each_stage_starts_with_a_store_of_its_own() {
    let desk = scenario(&extending(DESK, ""));
    let first = HARNESS.open(&desk).await.unwrap();
    let token = first.people().next().unwrap().1.assistant.expose_secret();
    let second = HARNESS.open(&desk).await.unwrap();
    assert!(first.gateway().assistant(token).await.is_ok());
    assert!(second.gateway().assistant(token).await.is_err());
}

#[tokio::test]
async fn a_harness_compiles_a_component_once() {
    let home = Folder::empty();
    let cache = home.path().join("cache");
    let policies = [Policy::component("guest", guests::allow_everything())];
    let desk = scenario(&extending(DESK, "")).with_policies(policies);
    // Each compilation leaves an entry, so an emptied cache shows whether there was another.
    let compiled_by = async |harness: &Harness| {
        assert!(join_all((0..3).map(|_| harness.open(&desk))).await.iter().all(Result::is_ok));
        cache
            .read_dir()
            .unwrap()
            .map(|it| std::fs::remove_file(it.unwrap().path()))
            .filter(Result::is_ok)
            .count()
    };

    let harness = Harness::with_cache(&cache).unwrap();
    assert_eq!(compiled_by(&harness).await, 1);
    assert_eq!(compiled_by(&harness.clone()).await, 0);
    assert_eq!(compiled_by(&Harness::with_cache(&cache).unwrap()).await, 1);
}

#[tokio::test]
async fn another_component_keeps_the_name_and_runs_under_its_own_limits() {
    let desk = scenario(&extending(DESK, PAY));
    let starved = Policy::builtin("standard").limits(json!({"fuel": 1, "fuel_per_item": 1}));
    let lenient = Policy::component("standard", guests::allow_everything());

    let with = async |policy| HARNESS.run(&desk.clone().with_component(policy).unwrap()).await;

    with(Policy::builtin("standard")).await.unwrap().assert_passed();
    assert!(with(starved).await.unwrap_err().to_string().contains("ran out of fuel"));
    assert!(!with(lenient).await.is_ok_and(|report| report.passed));
    assert!(desk.clone().with_component(Policy::builtin("read-only")).is_err());
}

#[tokio::test]
async fn coverage_counts_a_rule_that_fired_in_any_decision() {
    let report = HARNESS.run(&scenario(&extending(DESK, PAY))).await.unwrap();
    let [standard] = report.coverage.policies() else { panic!("{:?}", report.coverage) };
    let fired = standard.rules.iter().filter(|rule| rule.fired).map(|rule| rule.id.as_str());
    // No step names `unreviewed`, but it was judged to learn whether anything is runnable.
    assert_eq!(Vec::from_iter(fired), ["not-reviewed", "above-limit"]);
}

#[tokio::test]
async fn a_step_at_fault_is_an_error_and_the_stage_stays_open() {
    let mut stage = HARNESS.open(&scenario(&extending(DESK, ""))).await.unwrap();
    let error = stage.step(json!({"run": "jam", "expcet": {}})).await.unwrap_err();
    assert!(error.to_string().starts_with("the step: unknown field `expcet`"), "{error}");
    let report = stage.step(json!({"run": "jam"})).await.unwrap();
    assert_eq!((report.number, &report.gave["status"]), (1, &json!("awaiting_confirmation")));
}
