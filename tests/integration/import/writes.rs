//! Drafted processes: what they send, keep and verify, and which are skipped.

use countersign_import::Part;
use rstest::rstest;
use serde_json::{Value, json};

use super::{
    Served, connector, content, document, drafted, fates, giving, import, object, parameter,
    reference,
};
use crate::upstream::{Reply, Request};

const PAGE: &str = "id:integer title text version:integer";

/// Sends `{"title": "New"}` through the draft of `edit`, and returns the request and the outcome.
async fn retitle(method: &str, mut edit: Value) -> (Request, Vec<String>) {
    edit["operationId"] = "edit".into();
    let mut record = object(PAGE);
    record["required"] = json!(["id", "title", "text"]);
    let draft = drafted(json!({"/pages/{id}": {"get": giving(record), method: edit}}));
    let Served { upstream, ann, _kept } = Served::start(&draft, &[]).await;
    let page = |title| {
        let page = json!({"id": 7, "title": title, "text": "Long", "version": 3});
        Reply::json(page).header("etag", "\"v3\"")
    };
    let upstream = std::sync::Arc::new(upstream);
    let script = upstream.clone();
    upstream.on("GET /pages/7", page("Old"));
    upstream.handle(&format!("{} /pages/7", method.to_uppercase()), move |_| {
        script.on("GET /pages/7", page("New"));
        Reply::empty(204)
    });
    let card =
        ann.propose(json!({"process": "edit", "ids": ["7"], "inputs": {"title": "New"}})).await;
    let outcomes = ann.outcomes(&ann.confirm(&card).await).await;
    (upstream.take().into_iter().find(|it| !it.line.starts_with("GET")).unwrap(), outcomes)
}

#[rstest]
#[case("application/json", r#"{"title":"New"}"#)]
#[case("application/merge-patch+json", r#"{"title":"New"}"#)]
#[case("application/x-www-form-urlencoded", "title=New")]
#[case("application/json-patch+json", r#"[{"op":"replace","path":"/title","value":"New"}]"#)]
#[tokio::test]
async fn an_edit_is_sent_in_the_declared_type_and_is_verified(
    #[case] declared: &str,
    #[case] body: &str,
) {
    let content = json!({"text/xml": {}, declared: {"schema": object("title text")}});
    let (sent, outcomes) = retitle("patch", json!({"requestBody": {"content": content}})).await;
    assert_eq!((&*sent.headers["content-type"], &*sent.body), (declared, body));
    assert_eq!(outcomes, ["7 accepted verified"]);
}

#[rstest]
#[case::put("put", "title text", json!([]), json!([]), json!({"title": "New", "text": "Long"}))]
#[case::required("patch", "id title text", json!(["id", "title", "text"]), json!([]), json!({"id": "7", "title": "New", "text": "Long"}))]
#[case::numbered("put", "id:integer title", json!([]), json!([]), json!({"id": 7, "title": "New"}))]
#[case::optional("patch", "id title text", json!([]), json!([]), json!({"title": "New"}))]
#[case::masked("patch", "page title text", json!([]), json!([parameter("query", "update_mask", "string", "")]), json!({"page": "7", "title": "New", "text": "Long"}))]
#[case::versioned("patch", "title text version:integer", json!(["version"]), json!([]), json!({"title": "New", "version": 3}))]
#[case::version_in_query("patch", "title", json!([]), json!([{"name": "version", "in": "query", "required": true, "schema": {"type": "integer"}}]), json!({"title": "New"}))]
#[tokio::test]
async fn an_edit_sends_back_what_the_application_needs_unchanged(
    #[case] method: &str,
    #[case] properties: &str,
    #[case] required: Value,
    #[case] parameters: Value,
    #[case] expected: Value,
) {
    let (mut body, has_query) = (object(properties), parameters[0]["name"] == "version");
    body["required"] = required;
    let (sent, outcomes) =
        retitle(method, json!({"requestBody": content(body), "parameters": parameters})).await;
    assert_eq!(sent.body.parse::<Value>().unwrap(), expected);
    assert_eq!(sent.parameter("version"), has_query.then_some("3"));
    assert_eq!(outcomes, ["7 accepted verified"]);
}

#[rstest]
#[case("The record's ETag", "\"v3\"")]
#[case("The current version", "\"3\"")]
#[tokio::test]
async fn an_edit_that_takes_if_match_is_conditional(#[case] said: &str, #[case] expected: &str) {
    let parameters = [parameter("header", "If-Match", "string", said)];
    let edit = json!({"requestBody": content(object("title")), "parameters": parameters});
    assert_eq!(retitle("patch", edit).await.0.headers["if-match"], expected);
}

#[rstest]
#[case("openapi", json!({}), None)]
#[case("openapi", json!({"explode": false}), Some(","))]
#[case("openapi", json!({"style": "pipeDelimited"}), Some("|"))]
#[case("openapi", json!({"style": "spaceDelimited", "explode": false}), Some(" "))]
#[case("swagger", json!({}), Some(","))]
#[case("swagger", json!({"collectionFormat": "pipes"}), Some("|"))]
#[case("swagger", json!({"collectionFormat": "multi"}), None)]
fn a_list_in_a_query_is_written_in_its_style(
    #[case] format: &str,
    #[case] mut ids: Value,
    #[case] join: Option<&str>,
) {
    (ids["name"], ids["in"], ids["items"]) =
        (json!("ids"), json!("query"), json!({"type": "integer"}));
    let version = if format == "swagger" { "2.0" } else { "3.0.3" };
    let document = json!({format: version, "paths": {"/flag": {"post": {"parameters": [ids]}}}});
    let draft = import(document.to_string(), &Part::default()).unwrap();
    let expected = join.map_or(json!("{ids}"), |join| json!({"value": "{ids}", "join": join}));
    assert_eq!(connector(&draft)["processes"]["post_flag"]["query"]["ids"], expected);
}

#[test]
fn swaggers_form_data_is_sent_as_a_form() {
    let post = json!({"parameters": [{"name": "text", "in": "formData", "type": "string"}]});
    let document = json!({"swagger": "2.0", "paths": {"/notes": {"post": post}}});
    let connector = connector(&import(document.to_string(), &Part::default()).unwrap());
    let process = &connector["processes"]["post_notes"];
    assert_eq!(process["headers"]["Content-Type"], "application/x-www-form-urlencoded");
    assert_eq!(process["body"], json!({"text": "{text}"}));
}

#[test]
fn of_too_many_inputs_those_that_matter_stay_and_the_rest_are_listed() {
    let extras: Vec<_> = (0..50).map(|it| format!("attr_{it:02}")).collect();
    let mut body = object(&format!("{} text title zone", extras.join(" ")));
    body["required"] = json!(["zone"]);
    let read = giving(object("id title attr_49"));
    let draft =
        drafted(json!({"/tasks/{id}": {"get": read, "patch": {"requestBody": content(body)}}}));
    let inputs = &connector(&draft)["processes"]["patch_tasks"]["inputs"];
    assert!(
        ["zone", "title", "text", "attr_49"].iter().all(|it| inputs.get(it).is_some()),
        "{inputs}"
    );
    let listed = draft.connector.split_once("optional, and left out").unwrap().1;
    let listed = listed.split_once("review").unwrap().0;
    assert!(extras.iter().all(|it| inputs.get(it).is_some() != listed.contains(it)), "{listed}");
}

#[rstest]
#[case("delete", "/pages", json!({}), "it is a DELETE that names no record")]
#[case("delete", "/cache", json!({"parameters": [parameter("query", "kind", "string", "")]}), "it is a DELETE that names no record")]
#[case("delete", "/pages", json!({"requestBody": content(json!({"items": {"type": "integer"}}))}), "delete_pages")]
#[case("delete", "/cache", json!({"requestBody": content(object("force:boolean reason"))}), "it is a DELETE that names no record")]
#[case("delete", "/logs", json!({"parameters": [{"name": "confirm", "in": "query", "required": true, "schema": {"type": "boolean"}}]}), "it is a DELETE that names no record")]
#[case("post", "/timers", json!({"requestBody": content(object("when value"))}), "its body has only `when` and `value`")]
#[case("delete", "/blocks", json!({"requestBody": content(object("index:integer"))}), "delete_blocks")]
#[case("delete", "/state", json!({"parameters": [parameter("query", "map_index", "integer", "")]}), "it is a DELETE that names no record")]
#[case("delete", "/locks/{id}", json!({}), "delete_locks")]
#[case("post", "/pages/bulk_delete", json!({"requestBody": content(object("limit:integer"))}), "it changes records in bulk")]
#[case("patch", "/pages", json!({"requestBody": content(object("title"))}), "it edits a whole list")]
#[case("patch", "/locks/{id}", json!({"requestBody": content(object("title"))}), "no route reads the record")]
#[case("patch", "/pages/{id}", json!({"requestBody": content(object("other"))}), "it edits nothing that the record's reply has")]
fn a_change_that_a_card_could_not_show_is_skipped(
    #[case] method: &str,
    #[case] path: &str,
    #[case] operation: Value,
    #[case] fate: &str,
) {
    let mut paths = json!({"/pages": {"get": giving(json!({"items": object(PAGE)}))}, "/pages/{id}": {"get": giving(object(PAGE))}});
    paths[path][method] = operation;
    let draft = drafted(paths);
    let index = draft.operations.iter().position(|it| it.method != "GET").unwrap();
    assert!(fates(&draft)[index].starts_with(fate), "{:?}", fates(&draft));
}

#[test]
fn a_put_keeps_what_a_reply_may_lack_and_never_an_object_that_holds_a_secret() {
    let mut hook = object("id:integer title note");
    (hook["properties"]["target"], hook["required"]) = (object("host password"), json!(["title"]));
    let draft = drafted(
        json!({"/alerts/{id}": {"get": giving(hook.clone()), "put": {"requestBody": content(hook)}}}),
    );
    assert_eq!(
        connector(&draft)["processes"]["put_alerts"]["keep"],
        json!(["id", "title", "note?"])
    );
    assert!(
        draft.connector.contains("cannot be copied from a read: target\n"),
        "{}",
        draft.connector
    );
}

#[test]
fn free_form_json_is_left_out_of_a_merge_patch() {
    let page = object("id title settings:object");
    let body = json!({"content": {"application/merge-patch+json": {"schema": page}}});
    let draft =
        drafted(json!({"/pages/{id}": {"get": giving(page), "patch": {"requestBody": body}}}));
    assert_eq!(connector(&draft)["processes"]["patch_pages"]["body"], json!({"title": "{title}"}));
}

#[test]
fn a_put_that_adds_a_record_does_not_read_it_first() {
    let draft =
        drafted(json!({"/members/{login}": {"get": giving(object("login name")), "put": {}}}));
    let process = &connector(&draft)["processes"]["put_members"];
    assert_eq!(
        (&process["takes"], &process["inputs"]["login"]["required"]),
        (&json!("none"), &json!(true))
    );
}

#[test]
fn a_record_that_only_its_list_gives_is_edited_by_the_key_that_the_edit_takes() {
    let draft = drafted(json!({
        "/users": {"get": giving(json!({"items": object("id login bio")}))},
        "/users/{login}": {"patch": {"requestBody": content(object("bio"))}},
    }));
    let connector = connector(&draft);
    assert_eq!(connector["entities"]["user"]["id"], "{login}");
    assert_eq!(connector["processes"]["patch_users"]["inputs"]["bio"]["sets"], "bio");
}

#[test]
fn an_action_on_a_record_gets_the_effect_that_its_name_and_reply_suggest() {
    let verdict =
        json!({"properties": {"status": {"enum": ["ACCEPT", "REJECT"]}}, "required": ["status"]});
    let mut set_state = giving(verdict);
    set_state["requestBody"] = content(object("state"));
    let paths = json!({
        "/jobs/{id}": {"get": giving(object("id state is_paused:boolean"))},
        "/runs/{id}": {"get": giving(reference("Run"))},
        "/jobs/{id}/resume": {"post": {}},
        "/jobs/{id}/set_state": {"post": set_state},
        "/jobs/{id}/create_run": {"post": giving(reference("Run"))},
    });
    let document = document(paths, json!({"Run": object("id name")}));
    let part = Part { paths: vec!["/jobs".into()], ..Part::default() };
    let processes = &connector(&import(document.to_string(), &part).unwrap())["processes"];
    assert_eq!(processes["post_jobs_resume"]["effect"], json!({"set": {"is_paused": false}}));
    assert_eq!(processes["post_jobs_create_run"]["effect"], json!({"create": {"entity": "run"}}));
    let set_state = &processes["post_jobs_set_state"];
    assert_eq!(set_state["inputs"]["state"]["sets"], "state");
    assert_eq!(set_state["accepted_if"], json!({"status": "ACCEPT"}));
}

#[rstest]
#[case("delete", "/pages")]
#[case("post", "/pages/bulk_delete")]
fn the_input_that_selects_records_is_required_and_force_is_marked(
    #[case] method: &str,
    #[case] path: &str,
) {
    let mut body = object("force:boolean");
    body["properties"]["ids"] = json!({"items": {"type": "integer"}, "nullable": true});
    let operation = json!({"operationId": "clear", "requestBody": content(body)});
    let draft = drafted(json!({path: {method: operation}}));
    assert_eq!(
        connector(&draft)["processes"]["clear"]["inputs"],
        json!({"force": "boolean", "ids": {"items": "integer", "required": true}})
    );
    assert!(
        draft
            .connector
            .contains("# review: these may override the application's own checks: force")
    );
}

#[rstest]
#[case::only_listed("/pages", "/pages/{id}")]
#[case::never_read("/others", "/pages/{id}")]
#[case::a_part("/pages", "/pages/{id}/layout")]
fn a_put_that_can_copy_nothing_requires_everything(#[case] list: &str, #[case] path: &str) {
    let mut body = object("title text");
    body["properties"]["margins"] = object("top");
    let put = json!({"operationId": "edit", "requestBody": content(body)});
    let rows = giving(json!({"items": object(PAGE)}));
    let draft = drafted(json!({list: {"get": rows}, path: {"put": put}}));
    let inputs = &connector(&draft)["processes"]["edit"]["inputs"];
    for input in [&inputs["title"], &inputs["text"], &inputs["margins"]["members"]["top"]] {
        assert_eq!(input["required"], true, "{inputs}");
    }
}

#[test]
fn a_put_that_wraps_the_record_as_its_read_does_keeps_the_rest() {
    let wrapped = |names| json!({"properties": {"data": object(names)}, "required": ["data"]});
    let put = json!({"requestBody": content(wrapped("title text"))});
    let draft = drafted(json!({"/pages/{id}": {"get": giving(wrapped(PAGE)), "put": put}}));
    let process = &connector(&draft)["processes"]["put_pages"];
    assert_eq!(process["takes"], "one");
    assert_eq!(process["keep"], json!(["data.title?", "data.text?"]));
}

#[test]
fn a_secret_is_never_sent_back() {
    let mut user = object("id title note password");
    user["properties"]["relay"] = object("name password");
    let put = json!({"requestBody": content(user.clone())});
    let draft = drafted(json!({"/users/{id}": {"get": giving(user), "put": put}}));
    assert_eq!(connector(&draft)["processes"]["put_users"]["keep"], json!(["title?", "note?"]));
    assert!(draft.connector.contains("cannot be copied from a read: password, relay\n"));
}

#[rstest]
#[case("application/json", "number", json!(5), r#"{"size":5}"#)]
#[case("application/json", "number", json!("5"), r#"{"size":"5"}"#)]
#[case("application/json", "boolean", json!(true), r#"{"size":true}"#)]
#[case("application/x-www-form-urlencoded", "number", json!("5"), "size=5")]
#[tokio::test]
async fn a_value_of_several_types_is_sent_as_given_and_is_verified(
    #[case] declared: &str,
    #[case] other: &str,
    #[case] size: Value,
    #[case] body: &str,
) {
    let (mut record, union) = (object(PAGE), json!({"type": ["string", other]}));
    record["properties"]["size"] = union.clone();
    let content = json!({declared: {"schema": {"properties": {"size": union}}}});
    let edit = json!({"operationId": "edit", "requestBody": {"content": content}});
    let draft = drafted(json!({"/pages/{id}": {"get": giving(record), "patch": edit}}));
    let Served { upstream, ann, _kept } = Served::start(&draft, &[]).await;
    let page = |size: &Value| {
        Reply::json(json!({"id": 7, "title": "A", "text": "B", "version": 3, "size": size}))
    };
    let upstream = std::sync::Arc::new(upstream);
    let (script, after) = (upstream.clone(), size.clone());
    upstream.on("GET /pages/7", page(&json!("auto")));
    upstream.handle("PATCH /pages/7", move |_| {
        script.on("GET /pages/7", page(&after));
        Reply::empty(204)
    });

    let card =
        ann.propose(json!({"process": "edit", "ids": ["7"], "inputs": {"size": size}})).await;

    assert_eq!(ann.outcomes(&ann.confirm(&card).await).await, ["7 accepted verified"]);
    let sent = upstream.take().into_iter().find(|it| !it.line.starts_with("GET")).unwrap();
    assert_eq!(sent.body, body);
}
