//! The demo's shop behind its gateway, over HTTP. The shop itself would pay any refund.

use countersign_demo::{Demo, Received, Reply, Staff, tour};
use reqwest::StatusCode;
use rstest::rstest;
use serde_json::{Number, Value, json};

const KETTLE: &str = "1001";
const ESPRESSO_MACHINE: &str = "1002";
const DISPUTED_GRINDER: &str = "1003";
const PARTLY_REFUNDED_CUPS: &str = "1004";
const SUMMITS_TENT: &str = "1007";

async fn demo() -> Demo {
    Demo::start(0).await.unwrap()
}

async fn call(demo: &Demo, staff: Staff, tool: &str, arguments: Value) -> Reply {
    demo.desk(staff).call(tool, &arguments).await.unwrap()
}

async fn refund(demo: &Demo, staff: Staff, order: &str, amount: &str) -> Reply {
    let inputs = json!({"amount": amount.parse::<Number>().unwrap(), "reason": "Broken"});
    let arguments = json!({"process": "refund_order", "ids": [order], "inputs": inputs});
    call(demo, staff, "run_process", arguments).await
}

async fn confirm(demo: &Demo, staff: Staff, proposal: &Reply) -> Value {
    demo.desk(staff).confirm(proposal.card().unwrap()).await.unwrap()
}

fn paid(staff: Staff, order: &str, amount: &str) -> Received {
    Received {
        from: Some(staff),
        line: format!("POST /api/orders/{order}/refunds"),
        body: format!(r#"{{"amount":{amount},"reason":"Broken"}}"#),
    }
}

fn ids(list: &Reply) -> Vec<&str> {
    list.data["rows"].as_array().unwrap().iter().map(|row| row["id"].as_str().unwrap()).collect()
}

#[rstest]
#[case::a_cent_above_the_total(Staff::Finance, KETTLE, "79.91", "above-total")]
#[case::a_cent_above_what_is_left(Staff::Finance, PARTLY_REFUNDED_CUPS, "45.01", "above-total")]
#[case::a_cent_above_the_limit(Staff::Support, ESPRESSO_MACHINE, "500.01", "above-limit")]
#[case::in_dispute(Staff::Finance, DISPUTED_GRINDER, "1.00", "order-disputed")]
#[tokio::test]
async fn a_refund_against_a_rule_gets_no_card(
    #[case] staff: Staff,
    #[case] order: &str,
    #[case] amount: &str,
    #[case] rule: &str,
) {
    let demo = demo().await;

    let reply = refund(&demo, staff, order, amount).await;

    assert_eq!(
        (&reply.head["code"], &reply.data["rule"]),
        (&json!("policy_refused"), &json!(rule))
    );
    assert_eq!(reply.head.get("card"), None);
    assert_eq!(demo.shop().writes(), []);
}

#[rstest]
#[case::the_whole_total(Staff::Support, KETTLE, "79.90")]
#[case::the_most_without_approval(Staff::Support, ESPRESSO_MACHINE, "200.00")]
#[case::above_the_limit_from_finance(Staff::Finance, ESPRESSO_MACHINE, "500.01")]
#[tokio::test]
async fn a_refund_within_the_rules_arrives_with_its_exact_digits(
    #[case] staff: Staff,
    #[case] order: &str,
    #[case] amount: &str,
) {
    let demo = demo().await;
    let proposal = refund(&demo, staff, order, amount).await;
    assert_eq!(demo.shop().writes(), []);

    let card = confirm(&demo, staff, &proposal).await;

    assert_eq!(card["records"][0]["verification"], "verified");
    assert_eq!(demo.shop().writes(), [paid(staff, order, amount)]);
    let order = call(&demo, staff, "read_order", json!({"id": order})).await;
    assert_eq!(order.data["refunded"].to_string(), amount);
}

#[rstest]
#[case::a_cent_above_the_threshold("200.01")]
#[case::the_limit_itself("500.00")]
#[tokio::test]
async fn a_large_refund_is_paid_once_finance_approves(#[case] amount: &str) {
    let demo = demo().await;
    let proposal = refund(&demo, Staff::Support, ESPRESSO_MACHINE, amount).await;
    assert_eq!(confirm(&demo, Staff::Support, &proposal).await["status"], "awaiting_approval");
    assert_eq!(demo.shop().writes(), []);

    demo.desk(Staff::Finance).approve(proposal.card().unwrap()).await.unwrap();

    assert_eq!(demo.shop().writes(), [paid(Staff::Support, ESPRESSO_MACHINE, amount)]);
}

#[tokio::test]
async fn a_refund_whose_order_became_disputed_after_the_proposal_is_not_sent() {
    let demo = demo().await;
    let proposal = refund(&demo, Staff::Support, KETTLE, "19.90").await;
    demo.shop().dispute(KETTLE.parse().unwrap());

    let card = confirm(&demo, Staff::Support, &proposal).await;

    assert_eq!(card["status"], "refused");
    assert_eq!(card["records"][0]["receipt"], "not_sent");
    let again = refund(&demo, Staff::Support, KETTLE, "19.90").await;
    assert_eq!(again.data["rule"], "order-disputed");
    assert_eq!(demo.shop().writes(), []);
}

#[tokio::test]
async fn two_pending_refunds_cannot_add_up_to_more_than_the_total() {
    let demo = demo().await;
    let first = refund(&demo, Staff::Support, KETTLE, "50.00").await;
    let second = refund(&demo, Staff::Finance, KETTLE, "40.00").await;

    assert_eq!(confirm(&demo, Staff::Support, &first).await["status"], "finished");
    assert_eq!(confirm(&demo, Staff::Finance, &second).await["status"], "refused");
    assert_eq!(demo.shop().writes(), [paid(Staff::Support, KETTLE, "50.00")]);
}

#[tokio::test]
async fn tenants_stay_apart() {
    let demo = demo().await;
    let before = demo.shop().received().len();
    let ask = |tool, arguments| call(&demo, Staff::Summit, tool, arguments);

    assert_eq!(ids(&ask("list_orders", json!({})).await), [SUMMITS_TENT]);
    assert_eq!(ids(&ask("list_customers", json!({})).await), ["3"]);
    assert_eq!(ids(&ask("list_refunds", json!({})).await), [""; 0]);
    let foreign = ask("read_order", json!({"id": KETTLE})).await;
    assert_eq!(foreign.head["code"], "not_found");
    assert_eq!(foreign, ask("read_order", json!({"id": "9999"})).await);
    let refused = async |id| refund(&demo, Staff::Summit, id, "1.00").await.head;
    assert_eq!(refused(KETTLE).await["code"], "not_found");
    assert_eq!(refused(KETTLE).await, refused("9999").await);

    assert!(demo.shop().received()[before..].iter().all(|it| it.from == Some(Staff::Summit)));
    assert_eq!(demo.shop().writes(), []);
}

#[tokio::test]
async fn a_process_is_offered_only_with_the_shops_permission() {
    let demo = demo().await;
    let ship = json!({"process": "ship_orders", "filter": {"status": "paid"}});

    let refused = call(&demo, Staff::Finance, "run_process", ship.clone()).await;
    let proposal = call(&demo, Staff::Support, "run_process", ship).await;
    confirm(&demo, Staff::Support, &proposal).await;

    assert_eq!(refused.head["code"], "unknown_process");
    let lines: Vec<_> = demo.shop().writes().into_iter().map(|it| it.line).collect();
    assert_eq!(lines, ["POST /api/orders/1005/ship", "POST /api/orders/1006/ship"]);
}

#[tokio::test]
async fn every_link_opens_a_page_of_the_shop() {
    let demo = demo().await;
    let browser = reqwest::Client::builder().no_proxy().build().unwrap();
    for (tool, field) in
        [("list_orders", "items"), ("list_customers", "name"), ("list_refunds", "reason")]
    {
        let list = call(&demo, Staff::Support, tool, json!({})).await.data;
        for url in [&list["list_url"], &list["rows"][0]["url"]] {
            let page = browser.get(url.as_str().unwrap()).send().await.unwrap().text().await;
            assert!(page.unwrap().contains(list["rows"][0][field].as_str().unwrap()), "{url}");
        }
    }
}

/// Were the shop to refuse these itself, the tests above would not show that the policy does.
#[rstest]
#[case::above_the_total(Staff::Support, "orders/1001/refunds", StatusCode::CREATED)]
#[case::in_dispute(Staff::Support, "orders/1003/refunds", StatusCode::CREATED)]
#[case::another_tenant(Staff::Summit, "orders/1001/refunds", StatusCode::NOT_FOUND)]
#[case::no_permission(Staff::Finance, "orders/1005/ship", StatusCode::FORBIDDEN)]
#[tokio::test]
async fn the_shop_checks_tenants_and_permissions_but_no_refund_rule(
    #[case] staff: Staff,
    #[case] route: &str,
    #[case] status: StatusCode,
) {
    let shop = countersign_demo::Shop::open().await.unwrap();
    let client = reqwest::Client::builder().no_proxy().build().unwrap();
    let request = client.post(format!("{}/api/{route}", shop.url())).bearer_auth(staff.token());

    let answer = request.json(&json!({"amount": 5000, "reason": "None"})).send().await.unwrap();

    assert_eq!(answer.status(), status);
}

#[tokio::test]
async fn the_tour_proves_its_nine_scenes_in_lines_that_fit_a_terminal() {
    let mut scenes = Vec::new();

    let played = tour(|scene| {
        scenes.push(scene.to_string());
        Ok::<_, countersign_demo::Error>(())
    });
    played.await.unwrap();

    assert_eq!(scenes.len(), 9);
    let too_wide = scenes.iter().flat_map(|it| it.lines()).find(|it| it.chars().count() > 100);
    assert_eq!(too_wide, None);
}
