//! What is off the whitelist is in none of QQQ's sentences or labels.

use rstest::rstest;
use serde_json::{Value, json};

use super::stand_in::{RUN, at, field, form, form_of, screen};
use super::{CONNECTOR, Site, restock};
use crate::upstream::Reply;

const QUOTE: &str = "Bolt costs unlisted-cost.";
const CONCEALED: &str = "Bolt costs [hidden].";

fn lines() -> Value {
    json!([{"status": "ERROR", "count": 1, "message": QUOTE}])
}

#[rstest]
#[case::review(at("review", json!({"validationSummary": lines()})))]
#[case::preview(at("review", json!({"previewMessage": QUOTE})))]
#[case::result(at("result", json!({"processResults": lines()})))]
#[case::error(json!({"type": "ERROR", "userFacingError": QUOTE}))]
#[tokio::test]
async fn a_hidden_column_is_taken_out_of_what_a_step_says(#[case] reply: Value) {
    let site = Site::start().await;
    site.qqq.step("form", reply);
    let card = site.begun().await;
    for told in [json!(card).to_string(), site.status(&card).await.1.to_string()] {
        assert!(told.contains(CONCEALED) && !told.contains("unlisted-cost"), "{told}");
    }
}

#[tokio::test]
async fn a_later_screen_shows_no_hidden_value_under_another_name_or_from_a_listed_record() {
    let site = Site::start().await;
    let mut next = form_of("next", &[field("memo")]);
    next["viewFields"] = json!([field("quoted"), field("other")]);
    next["components"]
        .as_array_mut()
        .unwrap()
        .push(screen("", "RECORD_LIST")["components"][0].take());
    site.qqq.surprise(next, json!({"quoted": QUOTE, "other": "By Acme Ltd", "memo": QUOTE}));
    let listed = json!({"code": "p9", "name": "Nut", "drawing": "Acme Ltd"});
    site.qqq.list(vec![json!({"tableName": "part", "values": listed})]);
    let run = site.begun().await;

    let status = site.status(&run).await.1;
    let values = &status["screen"]["values"];
    assert_eq!([&values[0]["value"], &values[1]["value"]], [CONCEALED, "By [hidden]"]);
    assert_eq!(status["inputs"]["required"], json!(["memo"]));
    let card = site.ann.propose(json!({"run": run.id, "inputs": {"memo": "Mine"}})).await;
    assert!(!json!([status, card]).to_string().contains("unlisted-cost"));
    site.assert_nothing_sent();
}

#[tokio::test]
async fn what_a_screen_says_of_every_record_is_left_alone() {
    let site = Site::start().await;
    let mut memo = field("memo");
    memo["defaultValue"] = "unlisted-cost".into();
    let mut next = form_of("next", &[memo]);
    next["label"] = "Check each unlisted cost".into();
    site.qqq.offer(json!({"frontendSteps": [form(), next]}));
    site.qqq.step("form", at("next", json!({})));

    let status = site.status(&site.begun().await).await.1;

    assert_eq!(status["screen"]["label"], "Check each unlisted cost");
    assert_eq!(status["inputs"]["properties"]["memo"]["default"], "unlisted-cost");
}

#[tokio::test]
async fn a_pending_card_outlasts_the_declaring_of_a_fixed_list() {
    let mut site = Site::start().await;
    let mut reason = field("reason");
    reason["possibleValueSourceName"] = "bits".into();
    site.qqq.offer(json!({"frontendSteps": [form_of("form", &[reason])]}));
    site.qqq.get("/processes/restock/possibleValues/reason", json!({"options": [{"id": "p1"}]}));
    let mut proposal = restock();
    proposal["inputs"]["reason"] = "p1".into();
    let card = site.ann.propose(proposal).await;

    site.folder.append("connector.toml", "[possible_values]\nenums = ['bits']");
    site.restart().await;
    site.ann.confirm(&card).await;

    assert_eq!(site.qqq.writes().last().unwrap(), r#"form {"reason":"p1"}"#);
}

/// A run whose first step was left working in the background.
async fn working(site: &Site) -> countersign_gateway::Card {
    site.qqq.step("form", json!({"type": "JOB_STARTED", "jobUUID": "j"}));
    site.qqq.upstream.on(&format!("GET {RUN}/status/j"), Reply::empty(503));
    site.begun().await
}

#[tokio::test]
async fn work_in_the_background_quotes_no_hidden_column_even_after_a_restart() {
    let mut site = Site::start().await;
    let card = working(&site).await;
    site.restart().await;

    site.qqq.get(&format!("{RUN}/status/j"), json!({"type": "RUNNING", "message": QUOTE}));
    assert_eq!(site.status(&card).await.1["message"], CONCEALED);
    site.qqq.get(&format!("{RUN}/status/j"), at("result", json!({"processResults": lines()})));
    assert_eq!(site.status(&card).await.1["screen"]["lines"][0]["message"], CONCEALED);
}

#[tokio::test]
async fn a_late_summary_of_records_that_are_gone_keeps_only_its_counts() {
    let site = Site::start().await;
    let card = working(&site).await;
    site.qqq.post("/qqq/v1/table/part/query", json!({"records": []}));
    site.qqq.get(&format!("{RUN}/status/j"), at("result", json!({"processResults": lines()})));

    let line = site.status(&card).await.1["screen"]["lines"][0].take();

    assert_eq!((&line["tone"], &line["count"]), (&json!("error"), &json!(1)));
    assert!(line["message"].as_str().unwrap().contains("left out"), "{line}");
}

#[rstest]
#[case::closed_table("vault", "", None, None)]
#[case::closed_table_by_another_name("keys", "tables.keys = 'vault'", None, None)]
#[case::open_table("part", "", Some("p1"), Some(CONCEALED_LABEL))]
#[case::open_table_by_another_name(
    "bits",
    "tables.bits = 'part'",
    Some("p1"),
    Some(CONCEALED_LABEL)
)]
#[case::undeclared("bits", "", Some("p1"), None)]
#[case::fixed_list("bits", "enums = ['bits']", Some("p1"), Some(LABEL))]
#[tokio::test]
async fn the_labels_of_possible_values_follow_their_tables_whitelist(
    #[case] source: &str,
    #[case] declared: &str,
    #[case] value: Option<&str>,
    #[case] label: Option<&str>,
) {
    let site = Site::with(&format!("{CONNECTOR}[possible_values]\n{declared}")).await;
    let mut reason = field("reason");
    reason["possibleValueSourceName"] = source.into();
    site.qqq.offer(json!({"frontendSteps": [form_of("form", &[reason])]}));
    let options = json!({"options": [{"id": "p1", "label": LABEL}]});
    site.qqq.get("/processes/restock/possibleValues/reason", options);

    let described = site.ann.data("describe_process", json!({"process": "restock"})).await;
    let first = &described["possible_values"]["reason"]["values"][0];
    assert_eq!((first["value"].as_str(), first["label"].as_str()), (value, label));

    let mut proposal = restock();
    proposal["inputs"]["reason"] = "p1".into();
    let card = site.ann.propose(proposal).await;
    assert_eq!(card.shown.inputs[0].meaning, label.map(Into::into));
    site.ann.confirm(&card).await;
    assert_eq!(site.qqq.writes().last().unwrap(), r#"form {"reason":"p1"}"#);
}

/// It draws on a shown column, a hidden one, and one that QQQ never sends.
const LABEL: &str = "Bolt (unlisted-cost, never sent) p1";
const CONCEALED_LABEL: &str = "Bolt ([hidden]) p1";
