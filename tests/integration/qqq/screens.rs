//! Which screens halt a run, and what a card shows of them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use countersign_gateway::Code;
use countersign_gateway::card::RunState;
use countersign_review::{OpenOperator, Selection};
use rstest::rstest;
use serde_json::{Value, json};

use super::stand_in::{RUN, at, field, form, form_of, parts, required, review, screen, table};
use super::{CONNECTOR, Site, restock};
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
#[case::error(json!({"error": "unlisted-cost"}), "answered with an error")]
#[case::nothing(json!({}), "shows none of them")]
#[tokio::test]
async fn a_review_whose_records_are_not_served_gets_no_card(
    #[case] records: Value,
    #[case] reason: &str,
) {
    let site = Site::start().await;
    site.qqq.get(&format!("{RUN}/records"), records);
    let refusal = site.try_next(&site.begun().await).await;
    assert!(refusal.text().contains(reason), "{}", refusal.text());
    assert!(!refusal.text().contains("unlisted-cost"));
    site.assert_nothing_sent();
}

#[rstest]
#[case::midway(vec![review()], RunState::Stopped)]
#[case::at_the_end(Vec::new(), RunState::Finished)]
#[tokio::test]
async fn a_screen_shows_no_field_once_its_table_cannot_be_read(
    #[case] later: Vec<Value>,
    #[case] state: RunState,
) {
    let site = Site::with(&format!("cache_seconds = 0\n{CONNECTOR}")).await;
    let next = json!({"name": "next", "viewFields": [field("cost")]});
    let screens = [vec![form(), next], later].concat();
    site.qqq.offer(json!({"frontendSteps": screens}));
    let closed = Arc::new(AtomicBool::new(false));
    let closing = Arc::clone(&closed);
    site.qqq.upstream.handle(&format!("POST {RUN}/step/form"), move |_| {
        closing.store(true, Ordering::SeqCst);
        Reply::json(at("next", json!({"cost": "unlisted-cost"})))
    });
    site.qqq.upstream.handle("GET /qqq/v1/metaData/table/part", move |_| {
        if closed.load(Ordering::SeqCst) { Reply::empty(403) } else { Reply::json(table()) }
    });

    let card = site.begun().await;

    assert_eq!(card.run.as_ref().unwrap().state, state);
    assert!(!json!(card).to_string().contains("unlisted-cost"));
}

#[tokio::test]
async fn the_possible_values_of_a_reserved_field_are_not_listed() {
    let site =
        Site::with(&format!("{}[possible_values]\nenums = ['source']", super::CONNECTOR)).await;
    let fields = ["reason", "reportName"].map(|name| {
        let options = json!({"options": [{"id": "1", "label": format!("A {name}")}]});
        site.qqq.get(&format!("/processes/restock/possibleValues/{name}"), options);
        let mut field = field(name);
        field["possibleValueSourceName"] = "source".into();
        field
    });
    site.qqq.offer(json!({"frontendSteps": [form_of("form", &fields)]}));
    let described = site.ann.data("describe_process", json!({"process": "restock"})).await;
    let listed = json!({"values": [{"value": "1", "label": "A reason"}], "more": false});
    assert_eq!(described["possible_values"], json!({"reason": listed}));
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
    #[values(
        "reportName",
        "recordIds",
        "destinationTable",
        "durableJobId",
        "durableRunInline",
        "previewMessage",
        "processResults",
        "recordCount",
        "validationSummary"
    )]
    name: &str,
) {
    let site = Site::start().await;
    site.qqq.surprise(
        form_of("next", &[field(name), field("extra")]),
        json!({"recordIds": "kept", "reportName": "kept"}),
    );
    site.qqq.step("next", at("result", json!({})));
    let run = site.begun().await;
    let refusal = site.ann.call("run_process", json!({"run": run.id, "inputs": {name: "x"}})).await;
    assert_eq!(refusal.code(), Some(Code::ReservedName));
    site.ann
        .confirm(&site.ann.propose(json!({"run": run.id, "inputs": {"extra": "y"}})).await)
        .await;
    // A policy leaves the run's value in the request. The connector's own names are never sent.
    let kept = if name == "reportName" { r#""reportName":"kept","# } else { "" };
    assert_eq!(site.qqq.writes(), [format!(r#"next {{{kept}"extra":"y"}}"#)]);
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
