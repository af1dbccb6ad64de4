//! Which screens halt a run, and what a card shows of them.

use countersign_gateway::Code;
use countersign_gateway::tooling::Selection;
use rstest::rstest;
use serde_json::{Value, json};

use super::stand_in::{at, field, form_of, parts, required, review, screen};
use super::{Site, restock};
use crate::upstream::Reply;

#[rstest]
#[case::optional_form(form_of("next", &[field("extra")]))]
#[case::values(json!({"name": "next", "viewFields": [field("fee")]}))]
#[case::text(json!({"name": "next", "components": [{"type": "HELP_TEXT", "values": {"text": "Mind"}}]}))]
#[case::records(screen("next", "RECORD_LIST"))]
#[tokio::test]
async fn a_screen_with_anything_that_was_not_on_the_card_halts_the_run(#[case] next: Value) {
    let site = Site::start().await;
    site.qqq.surprise(next, json!({}));
    let card = site.ann.confirm(&site.ann.propose(restock()).await).await;
    assert_eq!(site.qqq.writes().len(), 2);
    assert_eq!(site.next(&card).await.shown.screen.unwrap().label, "next".into());
}

#[tokio::test]
async fn an_empty_screen_is_passed() {
    let site = Site::start().await;
    site.qqq.surprise(json!({"name": "next"}), json!({}));
    site.qqq.step("next", at("review", json!({})));
    let card = site.ann.confirm(&site.ann.propose(restock()).await).await;
    assert_eq!(site.qqq.writes()[2..], ["next {}"]);
    assert_eq!(site.status(&card).await.1["screen"]["label"], "review");
}

#[tokio::test]
async fn an_opening_screen_that_the_run_filled_in_needs_a_card_of_its_own() {
    let site = Site::start().await;
    site.qqq.post("/qqq/v1/processes/restock/init", at("form", json!({"reason": "the server's"})));
    let card = site.ann.confirm(&site.ann.propose(restock()).await).await;
    assert_eq!(site.qqq.writes().len(), 1);
    let input = site.next(&card).await.shown.inputs.remove(0);
    assert_eq!((input.value, input.default), (json!("the server's"), true));
    assert!(!site.folder.state_holds("the server's"));
}

#[tokio::test]
async fn a_list_shows_ten_records_and_how_many_more_without_what_is_off_the_whitelist() {
    let site = Site::start().await;
    let mut next = screen("next", "VALIDATION_REVIEW_SCREEN");
    next["viewFields"] = json!([field("cost"), field("drawing"), required("pin", "PASSWORD")]);
    let secret = "unlisted-cost";
    let values = json!({"recordCount": 40, "cost": secret, "drawing": secret, "pin": "1234"});
    site.qqq.surprise(next, values);
    let run = site.begun().await;
    let card = site.next(&run).await;

    let screen = card.shown.screen.as_ref().unwrap();
    assert_eq!(json!(screen.values), json!([{"label": "pin", "value": "set"}]));
    let list = screen.list.as_ref().unwrap();
    assert_eq!((list.rows.len(), list.more, &list.columns[..]), (10, 30, &["name".into()][..]));
    let seen = json!([card, site.ann.person.card(&run.id).await.unwrap(), site.status(&run).await]);
    assert!(!seen.to_string().contains(secret));
}

#[rstest]
#[case::closed(parts("vault"))]
#[case::unknown(parts("other"))]
#[case::mixed([parts("part"), parts("vault")].concat())]
#[tokio::test]
async fn a_run_whose_records_no_card_can_show_stays_stopped(#[case] records: Vec<Value>) {
    let site = Site::start().await;
    site.qqq.list(records);
    let refusal = site.try_next(&site.begun().await).await;
    assert!(refusal.text().contains("lists records that the assistant is not shown"));
    site.assert_nothing_sent();
}

#[rstest]
#[case::unknown(screen("next", "HOLOGRAM"), "beyond-a-card")]
#[case::upload(form_of("next", &[required("sheet", "BLOB")]), "a file upload")]
#[case::password(form_of("next", &[required("pin", "PASSWORD")]), "a password")]
#[case::reserved(form_of("next", &[required("reportName", "STRING")]), "a reserved name")]
#[tokio::test]
async fn a_screen_that_appears_mid_run_is_judged_like_any_other(
    #[case] next: Value,
    #[case] reason: &str,
) {
    let site = Site::start().await;
    site.qqq.surprise(next, json!({}));
    let run = site.begun().await;
    let refusal = site.try_next(&run).await;
    assert_eq!(refusal.code(), Some(Code::NotRunnable));
    assert!(refusal.text().contains(reason), "{}", refusal.text());
    assert_eq!(site.status(&run).await.1["cannot_go_on"]["code"], "not_runnable");
    site.assert_nothing_sent();

    let operator = site.folder.builder().unwrap().operator().await.unwrap();
    let found = |entry, _| panic!("entry {entry} is decided otherwise when it is replayed");
    assert!(operator.replay(Selection::default(), None, &|_, _| (), found).await.unwrap().same > 0);
}

#[rstest]
#[tokio::test]
async fn a_reserved_field_of_a_later_form_cannot_be_set_and_the_rest_can(
    #[values("reportName", "recordIds")] name: &str,
) {
    let site = Site::start().await;
    site.qqq.surprise(form_of("next", &[field(name), field("extra")]), json!({name: "kept"}));
    site.qqq.step("next", at("result", json!({})));
    let run = site.begun().await;
    let refusal = site.ann.call("run_process", json!({"run": run.id, "inputs": {name: "x"}})).await;
    assert_eq!(refusal.code(), Some(Code::ReservedName));
    site.ann
        .confirm(&site.ann.propose(json!({"run": run.id, "inputs": {"extra": "y"}})).await)
        .await;
    assert_eq!(site.qqq.writes(), [r#"next {"extra":"y"}"#]);
}

#[tokio::test]
async fn a_bulk_edit_whose_form_is_answered_anew_shows_the_new_change_on_every_later_card() {
    let site = Site::start().await;
    let edit = |fields| json!({"name": "edit", "components": [{"type": "BULK_EDIT_FORM"}], "formFields": fields});
    let mut process = json!({"tableName": "part", "isHidden": true, "hasPermission": true});
    process["frontendSteps"] = json!([edit(json!([field("name")])), review()]);
    let tables = json!({"part": {"readPermission": true}});
    site.qqq.get(
        "/qqq/v1/metaData",
        json!({"tables": tables, "processes": {"part.bulkEdit": process}}),
    );
    site.qqq.get("/qqq/v1/metaData/process/part.bulkEdit", process);
    let mut adjusted = at("edit", json!({}));
    let screens = json!([edit(json!([field("name"), field("cost")])), review()]);
    adjusted["processMetaDataAdjustment"] = json!({"updatedFrontendStepList": screens});
    let route = |path| format!("/qqq/v1/processes/part.bulkEdit/{path}");
    site.qqq.post(&route("init"), adjusted);
    site.qqq.post(&route("run-1/step/edit"), at("review", json!({})));
    site.qqq.upstream.on(&format!("GET {}", route("run-1/records")), Reply::json(json!({})));

    let first = json!({"process": "part.bulkEdit", "ids": ["p1"], "inputs": {"name": "Nut"}});
    let run = site.ann.confirm(&site.ann.propose(first).await).await;
    let second = site.ann.propose(json!({"run": run.id, "inputs": {"name": "Pin"}})).await;
    site.ann.confirm(&second).await;

    for card in [second, site.next(&run).await] {
        assert_eq!(card.shown.records[0].changes[0].after, "Pin");
    }
    assert_eq!(site.qqq.writes()[1..], [r#"edit {"name":"Pin","bulkEditEnabledFields":"name"}"#]);
}
