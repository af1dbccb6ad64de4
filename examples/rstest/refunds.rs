use countersign_gateway::harness::{Harness, Policy, Scenario};
use rstest::{fixture, rstest};
use serde_json::{Value, json};

const REFUNDS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/refund-policy");

#[fixture]
#[once]
fn harness() -> Harness {
    Harness::new().unwrap()
}

#[rstest]
#[case::within_the_limit(100, json!({"status": "awaiting_confirmation"}))]
#[case::above_it(50, json!({"rule": "above-limit", "writes": []}))]
#[tokio::test]
async fn support_refunds_up_to_a_limit(
    harness: &Harness,
    #[case] limit: u32,
    #[case] expect: Value,
) {
    let policy = Policy::at(REFUNDS).settings(json!({"support_limit": limit}));
    let shop = Scenario::load(format!("{REFUNDS}/scenarios/_shop.toml")).unwrap();
    let mut stage = harness.open(&shop.with_policy(policy)).await.unwrap();

    let refund = json!({
        "as": "sam",
        "run": "refund_order",
        "ids": ["1"],
        "inputs": {"amount": 80},
        "expect": expect,
    });
    stage.step(refund).await.unwrap().assert_passed();
}
