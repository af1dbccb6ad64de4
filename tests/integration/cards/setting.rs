//! Whatever an input sets is shown with its before, watched and verified.

use countersign_gateway::card::CardStatus;
use countersign_import::{Draft, Part};
use rstest::rstest;
use serde_json::{Value, json};

use super::{Wiki, changes, on_page};
use crate::rig::Folder;
use crate::upstream::Reply;

const ON_A_PAGE: &str = "entity = 'page'\ntakes = 'one'\nrequest = 'PATCH /pages/{id}'\n";

#[tokio::test]
async fn a_field_that_an_input_sets_is_shown_and_verified() {
    let wiki = Wiki::start().await;
    let card = wiki.ann.propose(on_page("edit", json!({"title": "New"}))).await;
    assert_eq!(changes(&card), json!([["title", "Old", "New"]]));
    wiki.set("body", "Nobody proposed to write this field.");

    wiki.ann.confirm(&card).await;

    assert_eq!(wiki.ann.outcomes(&card).await, ["1 accepted verified"]);
    assert_eq!(wiki.writes(), [r#"PATCH /pages/1 {"title":"New"}"#]);
}

#[tokio::test]
async fn a_colleagues_change_to_a_field_that_an_input_sets_is_not_overwritten() {
    let wiki = Wiki::start().await;
    let card = wiki.ann.propose(on_page("edit", json!({"title": "New"}))).await;
    wiki.set("title", "Theirs");

    assert_eq!(wiki.ann.confirm(&card).await.status, CardStatus::Refused);

    assert_eq!(wiki.ann.outcomes(&card).await, ["1 not_sent(changed) not_attempted"]);
    assert_eq!(wiki.writes(), [""; 0]);
}

#[rstest]
#[case::ignored(json!(null), "1 accepted contradicted")]
#[case::in_another_zone(json!("2030-01-31T10:00:00.000+01:00"), "1 accepted verified")]
#[tokio::test]
async fn a_fresh_read_is_compared_with_what_the_input_set(
    #[case] kept: Value,
    #[case] outcome: &str,
) {
    let wiki = Wiki::start().await;
    let page = wiki.page.clone();
    wiki.upstream.handle("PATCH /pages/1", move |_| {
        page.lock().unwrap()["due"] = kept.clone();
        Reply::empty(204)
    });
    assert_eq!(wiki.run(on_page("edit", json!({"due": "2030-01-31T09:00:00Z"}))).await, [outcome]);
    assert_eq!(wiki.writes().len(), 1);
}

#[rstest]
#[case::in_a_template(
    "inputs.it.sets = 'title'\nbody.title = 'Re: {it}'",
    json!("New"),
    json!([["title", "Old", "Re: New"]])
)]
#[case::as_a_member(
    "inputs.it.members.title.sets = 'title'\nbody.page = '{it}'",
    json!({"title": "New"}),
    json!([["title", "Old", "New"]])
)]
#[case::looked_up(
    "inputs.it = { sets = 'owner', lookup.list = [{ get = '/people' }] }\nbody.owner = '{it.id}'",
    json!("bo"),
    json!([["owner", 3, 8]])
)]
#[case::declared(
    "inputs.it.sets = 'title'\nbody.title = '{it}!'\neffect.set.title = '{it}!'",
    json!("New"),
    json!([["title", "Old", "New!"]])
)]
#[tokio::test]
async fn the_card_shows_the_value_that_the_field_will_hold(
    #[case] process: &str,
    #[case] given: Value,
    #[case] shown: Value,
) {
    let wiki = Wiki::with_other(&format!("{ON_A_PAGE}{process}")).await;
    wiki.upstream.on("GET /people", Reply::json(json!([{"id": 8, "name": "bo"}])));
    let card = wiki.ann.propose(on_page("other", json!({"it": given}))).await;
    assert_eq!(changes(&card), shown);

    wiki.ann.confirm(&card).await;

    assert_eq!(wiki.ann.outcomes(&card).await, ["1 accepted verified"]);
    assert_eq!(wiki.writes().len(), 1);
}

#[rstest]
#[tokio::test]
async fn adding_no_items_is_not_shown_as_emptying_the_list(
    #[values("", "inputs.more.sets = 'tags'")] sets: &str,
) {
    let add = "inputs.more.items = 'text'\nbody.more = '{more}'\neffect.add.tags = '{more}'";
    let wiki = Wiki::with_other(&format!("{ON_A_PAGE}{add}\n{sets}")).await;
    wiki.set("tags", json!(["kept"]));
    assert_eq!(changes(&wiki.ann.propose(on_page("other", json!({"more": []}))).await), json!([]));
}

#[rstest]
#[case::implied("inputs.it.sets = 'title'", CardStatus::Finished, 1)]
#[case::declared("inputs.it = 'text'\neffect.set.state = 'shut'", CardStatus::Refused, 0)]
#[tokio::test]
async fn a_pending_card_may_lack_an_implied_effect_but_no_declared_one(
    #[case] later: &str,
    #[case] status: CardStatus,
    #[case] writes: usize,
) {
    let input = "inputs.it = 'text'";
    let wiki = Wiki::with_other(&format!("{ON_A_PAGE}body.heading = '{{it}}'\n{input}")).await;
    let card = wiki.ann.propose(on_page("other", json!({"it": "New"}))).await;
    wiki.folder.replace("connector.toml", input, later);
    let gateway = wiki.folder.builder().unwrap().open().await.unwrap();

    let card = wiki.ann.on(&gateway).await.confirm(&card).await;

    assert_eq!((card.status, wiki.writes().len()), (status, writes));
}

#[tokio::test]
async fn a_request_that_may_do_more_than_its_inputs_set_is_never_skipped() {
    let process =
        "repeatable = true\ninputs.it.sets = 'title'\nbody = { title = '{it}', state = 'shut' }";
    let wiki = Wiki::with_other(&format!("{ON_A_PAGE}{process}")).await;
    assert_eq!(wiki.run(on_page("other", json!({"it": "Old"}))).await, ["1 accepted verified"]);
    assert_eq!(wiki.writes(), [r#"PATCH /pages/1 {"title":"Old","state":"shut"}"#]);
}

#[tokio::test]
async fn a_field_that_the_list_leaves_out_still_has_its_before() {
    let wiki = Wiki::start().await;
    wiki.upstream.on("GET /pages", Reply::json(json!([{"id": 1, "state": "open"}])));
    let edit = json!({"process": "edit", "filter": {"state": "open"}, "inputs": {"title": "New"}});
    let card = wiki.ann.propose(edit).await;
    assert_eq!(changes(&card), json!([["title", "Old", "New"]]));

    wiki.ann.confirm(&card).await;

    assert_eq!(wiki.writes(), [r#"PATCH /pages/1 {"title":"New"}"#]);
}

#[rstest]
#[case("Old", "1 accepted verified")]
#[case("New", "1 accepted contradicted")]
#[tokio::test]
async fn what_an_input_sets_in_a_new_record_is_verified(
    #[case] title: &str,
    #[case] outcome: &str,
) {
    let create = "takes = 'none'\nrequest = 'POST /pages'\ninputs.title.sets = 'title'\n\
                  body.title = '{title}'\neffect.create.entity = 'page'";
    let wiki = Wiki::with_other(create).await;
    wiki.upstream.on("POST /pages", Reply::json(json!({"id": 1})));
    assert_eq!(wiki.run(json!({"process": "other", "inputs": {"title": title}})).await, [outcome]);
    assert_eq!(wiki.writes().len(), 1);
}

/// A wiki behind the draft of a document whose one record is edited with `body` at `edited`.
async fn imported(edited: &str, body: Value) -> Wiki {
    let path = edited.trim_end_matches("/title").trim_end_matches("/rename");
    let content = |schema| json!({"content": {"application/json": {"schema": schema}}});
    let giving =
        |properties| json!({"responses": {"200": content(json!({"properties": properties}))}});
    let (text, id) = (json!({"type": "string"}), json!({"type": "integer"}));
    let parameters = path.contains('{').then(|| json!({"name": "id", "in": "path", "schema": id}));
    let mut document = json!({"openapi": "3.1.0", "paths": {
        "/me": {"get": giving(json!({"id": id, "name": text}))},
        path: {
            "parameters": Vec::from_iter(parameters),
            "get": giving(json!({"id": id, "title": text, "stage": {"properties": {"name": text}}})),
        },
    }});
    let edit = json!({"operationId": "edit", "requestBody": content(json!({"properties": body}))});
    document["paths"][edited]["patch"] = edit;
    let source = Folder::empty().with("api", document.to_string());
    let draft = Draft::from_openapi(&source.path().join("api"), &Part::default()).unwrap();
    let settings = "reviewed = ['edit']\nwritable = ['page']\nfields.page.title = 'show'";
    Wiki::with(|folder| {
        folder.write("connector.toml", &draft.connector);
        folder.write("standard.toml", settings);
    })
    .await
}

#[rstest]
#[case::plain("/pages/{id}", "1", json!({"title": {"type": "string"}}), json!({"title": "New"}))]
#[case::wrapped(
    "/pages/{id}",
    "1",
    json!({"page": {"properties": {"title": {"type": "string"}}}}),
    json!({"page": {"title": "New"}})
)]
#[case::beneath("/pages/{id}/title", "1", json!({"title": {"type": "string"}}), json!({"title": "New"}))]
#[case::the_only_record("/page", "page", json!({"title": {"type": "string"}}), json!({"title": "New"}))]
#[tokio::test]
async fn an_imported_edit_shows_and_watches_what_it_sets(
    #[case] path: &str,
    #[case] id: &str,
    #[case] body: Value,
    #[case] inputs: Value,
) {
    let wiki = imported(path, body).await;
    let page = wiki.page.clone();
    wiki.upstream.handle("GET /page", move |_| Reply::json(page.lock().unwrap().clone()));
    let card = wiki.ann.propose(json!({"process": "edit", "ids": [id], "inputs": inputs})).await;
    assert_eq!(changes(&card), json!([["title", "Old", "New"]]));
    wiki.set("title", "Theirs");

    assert_eq!(wiki.ann.confirm(&card).await.status, CardStatus::Refused);

    assert_eq!(wiki.writes(), [""; 0]);
}

#[rstest]
#[case::an_object_by_its_id("/pages/{id}", "stage", json!({"name": "Theirs"}))]
#[case::beneath_the_record("/pages/{id}/rename", "title", json!("Theirs"))]
#[tokio::test]
async fn an_imported_edit_watches_what_it_may_change(
    #[case] path: &str,
    #[case] field: &str,
    #[case] theirs: Value,
) {
    let wiki = imported(path, json!({field: {"type": "integer"}})).await;
    wiki.set("stage", json!({"name": "Draft"}));
    let card = wiki.ann.propose(on_page("edit", json!({field: 2}))).await;
    wiki.set(field, theirs);

    assert_eq!(wiki.ann.confirm(&card).await.status, CardStatus::Refused);

    assert_eq!(wiki.writes(), [""; 0]);
}
